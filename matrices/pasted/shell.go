package pasted

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

const (
	maxStatements = 2000
	// folder is where the current directory is kept among a script's variables.
	folder = "PWD"
)

// script follows a shell script's assignments in order, and collects the
// commands that start a server.
type script struct {
	Input
	shared    Command // notes and unknown variables
	variables map[string]expand.Variable
	exported  []string
	found     []call
	// open is set while lines that start with a flag would continue the last call.
	open               bool
	statements, budget int
	err                error
}

type call struct {
	line  uint
	dir   string
	words []string // after NAME=value words
}

func readShell(in Input, text string) (*Command, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return nil, fmt.Errorf("it is not a valid shell command (line %w)", err)
	}
	s := &script{Input: in, variables: map[string]expand.Variable{folder: textVariable(in.Dir)}, budget: len(text) + 1<<20}
	if in.Path != "" {
		s.variables["0"], s.variables["BASH_SOURCE"] = textVariable(in.Path), textVariable(in.Path)
	}
	s.run(file.Stmts...)
	if s.err != nil {
		return nil, s.err
	} else if len(s.found) == 0 {
		return nil, errNoServer
	}
	var lines []string
	for _, found := range s.found {
		lines = append(lines, strconv.Itoa(int(found.line)))
	}
	i, err := pick("line that starts a server", in.Name, lines)
	if err != nil {
		return nil, err
	}
	c := &s.shared
	c.Dir = s.found[i].dir
	return c, c.fill(s.found[i].words)
}

func (s *script) run(statements ...*syntax.Stmt) {
	for _, statement := range statements {
		if s.statements++; s.statements > maxStatements {
			s.err = fmt.Errorf("it has over %d statements; give only the command that starts the server", maxStatements)
		}
		if s.err != nil {
			return
		}
		wasOpen := s.open
		s.open = false
		switch command := statement.Cmd.(type) {
		case *syntax.CallExpr:
			s.call(command, wasOpen)
		case *syntax.DeclClause:
			s.declare(command)
		case *syntax.Block:
			s.run(command.Stmts...)
		case *syntax.BinaryCmd:
			// What follows cd or an assignment always runs; what follows a test may not.
			first, plain := command.X.Cmd.(*syntax.CallExpr)
			s.open = wasOpen
			s.run(command.X)
			if command.Op == syntax.AndStmt && plain && (len(first.Args) == 0 || first.Args[0].Lit() == "cd") {
				s.run(command.Y)
			} else {
				s.maybe(command.Y)
			}
		case nil:
		default:
			s.branches(command)
		}
	}
}

// branches goes through an if, a case, a loop, a function or a subshell.
func (s *script) branches(command syntax.Command) {
	switch command := command.(type) {
	case *syntax.IfClause:
		var bodies [][]*syntax.Stmt
		for clause := command; clause != nil; clause = clause.Else {
			bodies = append(bodies, clause.Then)
		}
		s.oneOf(bodies...)
	case *syntax.CaseClause:
		var bodies [][]*syntax.Stmt
		for _, item := range command.Items {
			bodies = append(bodies, item.Stmts)
		}
		s.oneOf(bodies...)
	case *syntax.ForClause:
		if loop, ok := command.Loop.(*syntax.WordIter); ok {
			s.forget(loop.Name.Value, "changes in a loop")
		}
		s.maybe(command.Do...)
	case *syntax.WhileClause:
		s.maybe(command.Do...)
	case *syntax.FuncDecl:
		s.maybe(command.Body)
	case *syntax.Subshell:
		s.maybe(command.Stmts...)
	case *syntax.TimeClause:
		if command.Stmt != nil {
			s.run(command.Stmt)
		}
	}
}

func (s *script) maybe(body ...*syntax.Stmt) { s.oneOf(body) }

// oneOf follows bodies that may or may not run. What they set is unknown afterwards.
func (s *script) oneOf(bodies ...[]*syntax.Stmt) {
	before, changed := s.variables, map[string]uint{}
	for _, body := range bodies {
		s.variables = maps.Clone(before)
		s.run(body...)
		for name, now := range s.variables {
			if was := before[name]; was.Str != now.Str || !slices.Equal(was.List, now.List) {
				changed[name] = body[0].Pos().Line()
			}
		}
	}
	s.variables = before
	for name, line := range changed {
		s.forget(name, fmt.Sprintf("is set under a condition (line %d)", line))
	}
}

func (s *script) forget(name, why string) {
	s.variables[name] = textVariable(s.shared.unknown(name, why))
}

func (s *script) declare(clause *syntax.DeclClause) {
	exports := clause.Variant.Value == "export"
	for _, assign := range clause.Args {
		if assign.Name == nil {
			exports = exports || strings.Contains(assign.Value.Lit(), "x") // declare -x
			continue
		}
		if !assign.Naked {
			s.assign(assign)
		}
		if exports && !slices.Contains(s.exported, assign.Name.Value) {
			s.exported = append(s.exported, assign.Name.Value)
		}
	}
}

func (s *script) assign(assign *syntax.Assign) {
	name := assign.Name.Value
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
		s.variables[name] = textVariable(old.Str + s.literal(assign.Value))
	}
}

func (s *script) call(command *syntax.CallExpr, continues bool) {
	if len(command.Args) == 0 {
		for _, assign := range command.Assigns {
			s.assign(assign)
		}
		return
	}
	words := s.fields(command.Args...)
	switch {
	case len(words) == 0:
	case strings.HasPrefix(words[0], "-") && continues: // a line wrapped without a backslash
		last := &s.found[len(s.found)-1]
		last.words, s.open = append(last.words, words...), true
	case words[0] == "cd" && len(words) > 1:
		s.variables[folder] = textVariable(within(s.variables[folder].Str, words[len(words)-1]))
	case words[0] == "source" || words[0] == ".":
		s.shared.note("Line %d reads another script, which was not followed; add any variables it sets to env.", command.Pos().Line())
	case words[0] == "read" || words[0] == "unset":
		for _, name := range words[1:] {
			if delete(s.variables, name); words[0] == "read" {
				s.forget(name, "is read when the script runs")
			}
		}
	case serverAt(words) > 0:
		s.found = append(s.found, call{command.Pos().Line(), s.variables[folder].Str, append(s.environment(command), words...)})
		s.open = true
	}
}

// environment returns the variables that a script passes to a command.
func (s *script) environment(command *syntax.CallExpr) (entries []string) {
	for _, name := range s.exported {
		if variable, ok := s.variables[name]; ok {
			entries = append(entries, name+"="+variable.String())
		}
	}
	for _, assign := range command.Assigns {
		entries = append(entries, assign.Name.Value+"="+s.literal(assign.Value))
	}
	return entries
}
