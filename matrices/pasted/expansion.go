package pasted

import (
	"errors"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"llamasweep/matrices"
)

// linePrefix starts the name of what a line leaves unknown. A space would let a
// shell split the name.
const linePrefix = "line:"

const maxUnsetInWord = 10

func textVariable(value string) expand.Variable {
	return expand.Variable{Set: true, Kind: expand.String, Str: value}
}

// Get implements expand.Environ.
func (s *script) Get(name string) expand.Variable {
	variable, ok := s.variables[name]
	if name == "@" || name == "*" {
		if s.arguments == nil {
			s.shared.note(noArguments)
		}
		variable, ok = expand.Variable{Set: true, Kind: expand.Indexed, List: append([]string{}, s.arguments...)}, true
	} else if n, _ := strconv.Atoi(name); n > 0 && n <= len(s.arguments) {
		variable, ok = textVariable(s.arguments[n-1]), true
	}
	if value, inherited := s.LookupEnv(name); !ok && inherited {
		variable = textVariable(value)
	}
	if !s.countBytes(len(variable.Str) + len(strings.Join(variable.List, " "))) {
		return textVariable("")
	}
	return variable
}

// countBytes counts expanded or sourced text, and reports whether it is within the limit.
func (s *script) countBytes(n int) bool {
	s.bytesLeft -= n
	if s.bytesLeft < 0 {
		s.err = errTooLong
	}
	return s.bytesLeft >= 0
}

// Each implements expand.Environ.
func (s *script) Each(func(string, expand.Variable) bool) {}

// Set implements expand.WriteEnviron, for ${NAME:=value}.
func (s *script) Set(name string, variable expand.Variable) error {
	s.variables[name] = variable
	return nil
}

func (s *script) fields(words ...*syntax.Word) (fields []string) {
	for _, word := range words {
		fields = append(fields, s.expand(word, func(config *expand.Config) ([]string, error) { return expand.Fields(config, word) })...)
	}
	return fields
}

func (s *script) literal(word *syntax.Word) string {
	return strings.Join(s.expand(word, func(config *expand.Config) ([]string, error) {
		value, err := expand.Literal(config, word)
		return []string{value}, err
	}), "")
}

// expand expands one word. What cannot be known becomes an unknown variable, which
// is a mistake only if it reaches the server's command line.
func (s *script) expand(word *syntax.Word, how func(*expand.Config) ([]string, error)) []string {
	if word == nil {
		return nil
	}
	line := word.Pos().Line()
	unknown := func(why string) []string { return []string{s.unknownLine(line, why)} }
	if why := s.unknowable(word); why != "" {
		return unknown(why)
	}
	defer s.emptyAbsent(word)()
	config := &expand.Config{Env: s, NoUnset: true, CmdSubst: s.substitute}
	var unsetNames []string
	defer func() {
		for _, name := range unsetNames {
			delete(s.variables, name)
		}
	}()
	for {
		fields, err := how(config)
		var unset expand.UnsetParameterError
		switch {
		case err == nil:
			return fields
		case !errors.As(err, &unset) || len(unsetNames) == maxUnsetInWord:
			return unknown(err.Error())
		}
		// The library stops at the first variable that is not set. Mark it, and try again.
		unsetNames = append(unsetNames, unset.Node.Param.Value)
		s.forget(unset.Node.Param.Value, "is not set")
	}
}

// unknowable says why expanding a word would give a wrong value or cost too much.
func (s *script) unknowable(word *syntax.Word) (why string) {
	if matrices.HasBraceList(*word) {
		return "has unquoted {…,…}, which a shell splits into several words"
	}
	syntax.Walk(word, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.ProcSubst:
			why = errCommand.Error()
		case *syntax.ParamExp:
			if node.Repl != nil {
				why = "edits a variable with ${NAME/…/…}"
			}
		case *syntax.ArithmExp: // where an unset name would count as 0
			syntax.Walk(node.X, func(node syntax.Node) bool {
				switch node := node.(type) {
				case *syntax.Lit:
					if v := s.Get(node.Value); syntax.ValidName(node.Value) && (!v.IsSet() || strings.Contains(v.Str, Mark)) {
						why = "calculates with $" + node.Value + ", whose value is not known"
					}
				case *syntax.ParamExp, *syntax.CmdSubst:
					part := &syntax.Word{Parts: []syntax.WordPart{node.(syntax.WordPart)}}
					if _, err := strconv.Atoi(s.literal(part)); err != nil {
						why = "calculates with a value that is not a known number"
					}
					return false
				}
				return true
			})
			return false
		}
		return why == ""
	})
	return why
}
