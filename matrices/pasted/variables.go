package pasted

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"llamasweep/matrices"
)

// declare follows export, declare, local and readonly.
func (s *script) declare(clause *syntax.DeclClause) {
	exports := clause.Variant.Value == "export"
	for _, assign := range clause.Args {
		switch {
		case assign.Name != nil:
			if clause.Variant.Value == "local" {
				s.shadow(assign.Name.Value)
			}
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

// shadow keeps a variable's value, to be restored when the function returns.
func (s *script) shadow(name string) {
	if _, kept := s.shadowed[name]; !kept && s.shadowed != nil {
		s.shadowed[name] = s.Get(name)
	}
}

// forgetAssignedIn makes unknown what a test or a calculation assigns, since neither is followed.
func (s *script) forgetAssignedIn(statements []*syntax.Stmt) {
	for _, statement := range statements {
		syntax.Walk(statement, func(node syntax.Node) bool {
			if name := assignedBy(node); name != "" {
				s.forget(name, fmt.Sprintf("is set in a test or a calculation (line %d)", node.Pos().Line()))
			}
			return true
		})
	}
}

// arithmeticAssignment matches the operators that change their first operand.
var arithmeticAssignment = regexp.MustCompile(`^(?:[-+*/%&|^]?=|<<=|>>=|\+\+|--)$`)

// assignedBy returns the name of the variable that a node assigns, or "".
func assignedBy(node syntax.Node) string {
	var operator string
	var operand syntax.ArithmExpr
	switch node := node.(type) {
	case *syntax.Assign:
		if node.Name != nil {
			return node.Name.Value
		}
	case *syntax.BinaryArithm:
		operator, operand = node.Op.String(), node.X
	case *syntax.UnaryArithm:
		operator, operand = node.Op.String(), node.X
	}
	if word, ok := operand.(*syntax.Word); ok && arithmeticAssignment.MatchString(operator) {
		return word.Lit()
	}
	return ""
}

// export passes a variable to commands.
func (s *script) export(name string) {
	switch {
	case slices.Contains(s.exported, name):
	case len(s.exported) == matrices.MaxVariables:
		s.err = fmt.Errorf("it exports over %d variables; give only the command that starts the server", matrices.MaxVariables)
	default:
		s.exported = append(s.exported, name)
	}
}

func (s *script) assign(assign *syntax.Assign) {
	name := assign.Name.Value
	// A variable that the script inherits stays exported when it gets a new value.
	if _, inherited := s.LookupEnv(name); inherited || s.exportAll && s.exportAllLine == 0 {
		s.export(name)
	}
	s.emptyCopies[name] = assign.Value != nil && s.isAbsent(onlyVariable(assign.Value.Parts))
	old := s.variables[name]
	if !assign.Append {
		old = expand.Variable{}
	}
	switch {
	case s.exportAllLine > 0 && !slices.Contains(s.exported, name):
		s.export(name)
		s.forget(name, fmt.Sprintf("is exported under a condition (line %d)", s.exportAllLine))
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
