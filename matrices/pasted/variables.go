package pasted

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// declare follows export, declare, local and readonly.
func (s *script) declare(clause *syntax.DeclClause) {
	exports := clause.Variant.Value == "export"
	for _, assign := range clause.Args {
		switch {
		case assign.Name != nil:
			if !assign.Naked {
				s.assign(assign)
			}
			if exports {
				s.export(assign.Name.Value)
			}
		case strings.HasPrefix(assign.Value.Lit(), "-"):
			exports = exports || strings.Contains(assign.Value.Lit(), "x") // declare -x
		default:
			s.declareWords(s.fields(assign.Value), exports)
		}
	}
}

// declareWords follows the words of export "NAME=value" and of export $(cat FILE). One
// that is unknown is kept as a name, so that the command is refused and not run without it.
func (s *script) declareWords(words []string, exports bool) {
	for _, word := range words {
		name, value, assigns := strings.Cut(word, "=")
		if assigns || strings.Contains(name, Mark) {
			s.variables[name] = textVariable(value)
		}
		if exports {
			s.export(name)
		}
	}
}

// export passes a variable to commands.
func (s *script) export(name string) {
	if !slices.Contains(s.exported, name) {
		s.exported = append(s.exported, name)
	}
}

func (s *script) assign(assign *syntax.Assign) {
	name := assign.Name.Value
	// A variable that the script inherits stays exported when it gets a new value.
	if _, inherited := s.LookupEnv(name); inherited || s.exportAll {
		s.export(name)
	}
	old := s.variables[name]
	if !assign.Append {
		old = expand.Variable{}
	}
	switch {
	case assign.Index != nil:
		s.forget(name, "is set element by element")
	case assign.Array != nil:
		list := slices.Clone(old.List)
		if old.Str != "" {
			list = []string{old.Str}
		}
		for _, element := range assign.Array.Elems {
			list = append(list, s.fields(element.Value)...)
		}
		s.variables[name] = expand.Variable{Set: true, Kind: expand.Indexed, List: list}
	default:
		s.variables[name] = textVariable(old.Str + s.value(assign))
	}
}

// value expands an assignment. PATH=/opt/bin:$PATH needs no PATH before it.
func (s *script) value(assign *syntax.Assign) string {
	value, name := s.literal(assign.Value), assign.Name.Value
	if s.Get(name).IsSet() || value == Variable(name) {
		return value
	}
	return strings.ReplaceAll(value, Variable(name), "")
}

// environment returns the variables that a script passes to a command.
func (s *script) environment(command *syntax.CallExpr) (entries []string) {
	for _, name := range s.exported {
		if variable := s.variables[name]; variable.Kind == expand.String { // a shell passes no arrays
			entries = append(entries, name+"="+variable.Str)
		}
	}
	for _, assign := range command.Assigns {
		entries = append(entries, assign.Name.Value+"="+s.value(assign))
	}
	return entries
}
