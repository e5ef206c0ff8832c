package pasted

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"llamasweep/matrices"
)

const (
	maxStatements = 2000
	// folder is where the current directory is kept among a script's variables.
	folder = "PWD"
)

var errTooManyStatements = fmt.Errorf("it has over %d statements; give only the command that starts the server", maxStatements)

// script follows a shell script's assignments in order, and collects the
// commands that start a server.
type script struct {
	Input
	shared    Command // notes and unknown variables
	variables map[string]expand.Variable
	exported  []string
	// exportAll is set by "set -a", and exportAllLine is the line of a condition that
	// leaves it in doubt, or 0.
	exportAll     bool
	exportAllLine uint
	// returned is set once the function or the file being followed may have returned.
	returned  bool
	functions map[string][]*syntax.Stmt
	uncalled  []*syntax.Stmt
	// arguments are those of the function being followed, and nil outside one.
	arguments []string
	// shadowed holds the outer values of that function's local variables.
	shadowed map[string]expand.Variable
	// conditions counts those around the statement being followed.
	conditions int
	found      []call
	// afterServer is set while a line that starts with a flag would continue the last call.
	afterServer bool
	// statements and bytesLeft bound the work that a script can cause.
	statements, bytesLeft int
	err                   error
}

// call is a command that starts a server.
type call struct {
	line  uint
	dir   string
	words []string
	env   []string // NAME=value
}

func readShell(in Input, text string) (*Command, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return nil, fmt.Errorf("it is not a valid shell command (line %w)", err)
	}
	s := &script{
		Input:     in,
		variables: map[string]expand.Variable{folder: textVariable(in.Dir)},
		functions: map[string][]*syntax.Stmt{},
		bytesLeft: len(text) + matrices.MaxFileBytes,
	}
	if in.Path != "" {
		s.variables["0"], s.variables["BASH_SOURCE"] = textVariable(in.Path), textVariable(in.Path)
	}
	s.run(file.Stmts...)
	for _, body := range slices.Clone(s.uncalled) { // such a function may be named by an argument
		s.returned = false
		s.maybe(body)
	}
	if s.err != nil {
		return nil, s.err
	}
	found, err := s.choose()
	if err != nil {
		return nil, err
	}
	s.shared.Dir = found.dir
	for _, entry := range found.env {
		s.shared.setenv(entry)
	}
	return s.shared.start(in, found.words)
}

// choose picks among the commands found. Where some name a model, the others only
// mention a server, as "pidof llama-server" does.
func (s *script) choose() (call, error) {
	if len(s.found) == 0 {
		return call{}, errNoServer
	}
	calls := slices.DeleteFunc(slices.Clone(s.found), func(c call) bool { return !matrices.NamesModel(roughWords(c.words), c.env) })
	if len(calls) == 0 {
		calls = s.found
	}
	// A function's line starts another server for each set of values that it is called with.
	var names []string
	seen, times := map[string]bool{}, map[uint]int{}
	calls = slices.DeleteFunc(calls, func(c call) bool {
		key := fmt.Sprintf("%s %q %q", c.dir, c.env, c.words)
		again := seen[key]
		seen[key] = true
		return again
	})
	for _, c := range calls {
		name := strconv.Itoa(int(c.line))
		times[c.line]++
		if times[c.line] > 1 {
			name += "." + strconv.Itoa(times[c.line])
		}
		names = append(names, name)
	}
	i, err := pick("line that starts a server", s.Name, names)
	return calls[i], err
}

// run follows statements in order. Those after a return may or may not run.
func (s *script) run(statements ...*syntax.Stmt) {
	for i, statement := range statements {
		if s.returned {
			s.returned = false
			s.maybe(statements[i:]...)
			s.returned = true
			return
		}
		s.statements++
		if s.statements > maxStatements {
			s.err = errTooManyStatements
		}
		if s.err != nil {
			return
		}
		afterServer := s.afterServer
		s.afterServer = false
		switch command := statement.Cmd.(type) {
		case *syntax.CallExpr:
			s.call(command, afterServer)
		case *syntax.DeclClause:
			s.declare(command)
		case *syntax.Block:
			s.run(command.Stmts...)
		case *syntax.BinaryCmd:
			// What follows cd or an assignment always runs; what follows a test may not.
			first, plain := command.X.Cmd.(*syntax.CallExpr)
			s.afterServer = afterServer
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
			s.forgetAssignedIn(clause.Cond)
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
	case *syntax.ArithmCmd, *syntax.LetClause:
		s.forgetAssignedIn([]*syntax.Stmt{{Cmd: command}})
	case *syntax.WhileClause:
		s.forgetAssignedIn(command.Cond)
		s.maybe(command.Do...)
	case *syntax.FuncDecl:
		s.define(command)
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
	mayHaveReturned := s.returned
	for _, body := range bodies {
		exportedBefore, argumentsBefore, exportAllBefore := len(s.exported), s.arguments, s.exportAll
		s.variables, s.returned = maps.Clone(before), false
		s.conditions++
		s.run(body...)
		s.conditions--
		if s.exportAll != exportAllBefore {
			s.exportAllLine = body[0].Pos().Line()
		}
		for name, now := range s.variables {
			if was := before[name]; was.Set != now.Set || was.Str != now.Str || !slices.Equal(was.List, now.List) {
				changed[name] = body[0].Pos().Line()
			}
		}
		for _, name := range s.exported[exportedBefore:] {
			changed[name] = body[0].Pos().Line()
		}
		if len(s.arguments) != len(argumentsBefore) {
			s.arguments = []string{s.unknownLine(body[0].Pos().Line(), "shifts the arguments under a condition")}
		}
		mayHaveReturned = mayHaveReturned || s.returned
	}
	s.returned = mayHaveReturned
	s.variables = before
	for name, line := range changed {
		s.forget(name, fmt.Sprintf("is set under a condition (line %d)", line))
	}
}

func (s *script) forget(name, why string) {
	s.variables[name] = textVariable(s.shared.unknown(name, why))
}

// unknownLine returns what stands for a value that a line leaves unknown.
func (s *script) unknownLine(line uint, why string) string {
	return s.shared.unknown(fmt.Sprint(linePrefix, line), why)
}

func (s *script) call(command *syntax.CallExpr, continues bool) {
	if len(command.Args) == 0 {
		for _, assign := range command.Assigns {
			s.assign(assign)
		}
		return
	}
	words, line := s.fields(command.Args...), command.Pos().Line()
	switch {
	case len(words) == 0:
	case strings.HasPrefix(words[0], "-") && continues: // a line wrapped without a backslash
		last := &s.found[len(s.found)-1]
		last.words, s.afterServer = append(last.words, words...), true
		s.shared.note("Line %d was read as part of the command above it. A shell would not, so remove its flags if your server runs without them.", line)
	case s.functions[words[0]] != nil:
		s.callFunction(s.functions[words[0]], words[1:])
	case s.builtin(words[0], words[1:], line):
	case serverAt(roughWords(words)) > 0:
		s.found = append(s.found, call{line, s.variables[folder].Str, words, s.environment(command)})
		s.afterServer = true
	case words[0] == "eval":
		if file, err := syntax.NewParser().Parse(strings.NewReader(shellText(words)), ""); err == nil {
			s.run(file.Stmts...)
		}
	}
}

// define records a function. One that is defined under a condition may or may not
// replace the earlier ones of its name.
func (s *script) define(function *syntax.FuncDecl) {
	if function.Name == nil {
		return
	}
	name := function.Name.Value
	if s.conditions == 0 {
		s.functions[name] = nil
	}
	s.functions[name] = append(s.functions[name], function.Body)
	s.uncalled = append(s.uncalled, function.Body)
}

// callFunction follows a function that has one of these bodies.
func (s *script) callFunction(bodies []*syntax.Stmt, arguments []string) {
	outerArguments, outerShadowed := s.arguments, s.shadowed
	s.arguments, s.shadowed = arguments, map[string]expand.Variable{}
	s.uncalled = slices.DeleteFunc(s.uncalled, func(body *syntax.Stmt) bool { return slices.Contains(bodies, body) })
	if len(bodies) == 1 {
		s.run(bodies[0])
	} else {
		s.oneOf(slices.Collect(slices.Chunk(bodies, 1))...)
	}
	maps.Copy(s.variables, s.shadowed)
	s.arguments, s.shadowed, s.returned = outerArguments, outerShadowed, false
}
