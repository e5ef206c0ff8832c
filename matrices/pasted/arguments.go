package pasted

import (
	"maps"
	"regexp"
	"strconv"

	"mvdan.cc/sh/v3/syntax"
)

// A script is read as if it were started without arguments. So the one kind of condition
// that is decided is whether an argument was given. All others may go either way.

// absentArgument matches the value of a variable that was assigned $1, $2 and so on.
var absentArgument = regexp.MustCompile(`^` + Mark + `[1-9]` + Mark + `$`)

// decide returns the result of a test for the presence of an argument, if a statement is one.
func (s *script) decide(statements ...*syntax.Stmt) (result, known bool) {
	if len(statements) != 1 || s.mayHaveArguments {
		return false, false
	}
	var words []*syntax.Word
	operator := ""
	switch command := statements[0].Cmd.(type) {
	case *syntax.CallExpr:
		switch args := command.Args; {
		case len(args) > 2 && args[0].Lit() == "[":
			words = args[1 : len(args)-1]
		case len(args) > 1 && args[0].Lit() == "test":
			words = args[1:]
		case len(args) == 3 && args[0].Lit() == "getopts" && s.arguments == nil:
			s.shared.note(noArguments)
			return statements[0].Negated, true
		}
		if at := len(words) - 2; at >= 0 {
			operator, words = words[at].Lit(), append(words[:at:at], words[at+1])
		}
	case *syntax.TestClause:
		switch test := command.X.(type) {
		case *syntax.Word:
			words = []*syntax.Word{test}
		case *syntax.UnaryTest:
			operator, words = test.Op.String(), wordsAmong(test.X)
		case *syntax.BinaryTest:
			operator, words = test.Op.String(), wordsAmong(test.X, test.Y)
		}
	case *syntax.ArithmCmd:
		if test, ok := command.X.(*syntax.BinaryArithm); ok {
			operator, words = test.Op.String(), wordsAmong(test.X, test.Y)
		}
	}
	if result, known = s.compare(operator, words); known {
		s.shared.note(noArguments)
	}
	return result != statements[0].Negated, known
}

const noArguments = "The script's own arguments ($@) were taken to be none."

// wordsAmong returns the nodes if all are words.
func wordsAmong(nodes ...syntax.Node) (words []*syntax.Word) {
	for _, node := range nodes {
		word, ok := node.(*syntax.Word)
		if !ok {
			return nil
		}
		words = append(words, word)
	}
	return words
}

// compare tests whether an argument is empty, or compares $# with a number.
func (s *script) compare(operator string, words []*syntax.Word) (result, known bool) {
	if len(words) == 0 {
		return false, false
	}
	name := onlyVariable(words[0].Parts)
	if name == "#" && len(words) == 2 && s.arguments == nil {
		n, err := strconv.Atoi(s.literal(words[1]))
		result, known = map[string]bool{
			"-eq": n == 0, "=": n == 0, "==": n == 0, "-ne": n != 0, "!=": n != 0,
			"-gt": n < 0, ">": n < 0, "-ge": n <= 0, ">=": n <= 0, "-lt": n > 0, "<": n > 0, "-le": n >= 0, "<=": n >= 0,
		}[operator]
		return result, known && err == nil
	}
	if !s.isAbsent(name) || len(words) > 2 || len(words) == 2 && s.literal(words[1]) != "" {
		return false, false
	}
	result, known = map[string]bool{"": false, "-n": false, "!=": false, "-z": true, "!": true, "=": true, "==": true}[operator]
	return result, known
}

// onlyVariable returns NAME for $NAME and ${NAME:-}, quoted or not, and otherwise "".
func onlyVariable(parts []syntax.WordPart) string {
	if len(parts) != 1 {
		return ""
	}
	switch part := parts[0].(type) {
	case *syntax.DblQuoted:
		return onlyVariable(part.Parts)
	case *syntax.ParamExp:
		if part.Param != nil && !part.Length && !part.Excl && (part.Exp == nil || part.Exp.Word == nil || len(part.Exp.Word.Parts) == 0) {
			return part.Param.Value
		}
	}
	return ""
}

// isAbsent reports whether a name is that of an argument that was not given, or of a copy of one.
func (s *script) isAbsent(name string) bool {
	n, _ := strconv.Atoi(name)
	return n > 0 && s.arguments == nil || s.emptyCopies[name] && s.Get(name).Str == "" || absentArgument.MatchString(s.Get(name).Str)
}

// emptyAbsent lets ${NAME:-default} give its default where NAME is a copy of an absent
// argument. It returns the function that undoes this.
func (s *script) emptyAbsent(word *syntax.Word) (undo func()) {
	values := map[string]string{}
	syntax.Walk(word, func(node syntax.Node) bool {
		if p, ok := node.(*syntax.ParamExp); ok && p.Param != nil && p.Exp != nil && (p.Exp.Op == syntax.DefaultUnsetOrNull || p.Exp.Op == syntax.AssignUnsetOrNull) {
			if value := s.variables[p.Param.Value].Str; absentArgument.MatchString(value) {
				values[p.Param.Value], s.variables[p.Param.Value] = value, textVariable("")
			}
		}
		return true
	})
	return func() {
		for name, value := range values {
			if s.variables[name].Str == "" {
				s.variables[name] = textVariable(value)
			}
		}
	}
}

// skip goes through statements that do not run without arguments. They set nothing, but
// a server among them can still be picked by its line.
func (s *script) skip(follow func()) {
	before := *s
	s.variables, s.mayHaveArguments = maps.Clone(s.variables), true
	s.conditions++
	follow()
	s.conditions--
	s.variables, s.exported, s.exportAll, s.exportAllLine = before.variables, before.exported, before.exportAll, before.exportAllLine
	s.arguments, s.returned, s.mayHaveArguments = before.arguments, before.returned, before.mayHaveArguments
}
