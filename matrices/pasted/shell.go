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
	"llamasweep/receipts/views/plaintext"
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
	// mayHaveArguments is set where the script cannot have been started without any.
	mayHaveArguments bool
	// emptyCopies names the variables that were assigned ${1:-} or the like.
	emptyCopies map[string]bool
	// shadowed holds the outer values of that function's local variables.
	shadowed map[string]expand.Variable
	// conditions counts those around the statement being followed.
	conditions int
	found      []call
	others     [][]string
	// afterServer is set while a line that starts with a flag would continue the last call.
	afterServer bool
	// statements and bytesLeft bound the work that a script can cause.
	statements, bytesLeft int
	err                   error
}

// call is a command that starts a server.
type call struct {
	// line is where it starts, and last where it ends.
	line, last uint
	dir        string
	words      []string
	env        []string          // NAME=value
	variables  map[string]string // as each would be written out
}

func listShell(in Input, text string) ([]entry, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return nil, fmt.Errorf("it is not a valid shell command (line %w)", err)
	}
	s := &script{
		Input:       in,
		variables:   map[string]expand.Variable{folder: textVariable(in.Dir)},
		emptyCopies: map[string]bool{},
		functions:   map[string][]*syntax.Stmt{},
		bytesLeft:   len(text) + matrices.MaxFileBytes,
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
	if len(s.found) == 0 {
		return nil, ErrNoServer
	}
	slices.SortStableFunc(s.found, func(a, b call) int { return int(a.line) - int(b.line) })
	return s.entries(), nil
}

func (s *script) read(found call) (*Command, error) {
	c := &Command{Dir: found.dir, Unknown: maps.Clone(s.shared.Unknown), Notes: slices.Clone(s.shared.Notes)}
	for _, entry := range found.env {
		c.setenv(entry)
	}
	return c.start(s.Input, slices.Clone(found.words))
}

// entries lists the commands found. Where some name a model, the others only
// mention a server, as "pidof llama-server" does.
func (s *script) entries() (entries []entry) {
	calls := slices.DeleteFunc(slices.Clone(s.found), func(c call) bool { return !matrices.NamesModel(roughWords(c.words), c.env) })
	if len(calls) == 0 {
		calls = s.found
	}
	// A function's line starts another server for each set of values that it is called with.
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
		entries = append(entries, entry{
			name: name, first: int(c.line), last: int(c.last), macros: macros{c.variables}, otherCommands: s.others,
			read: func() (*Command, error) { return s.read(c) },
		})
	}
	return entries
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
			holds, known := s.decide(command.X)
			if plain && command.Op == syntax.AndStmt && (len(first.Args) == 0 || first.Args[0].Lit() == "cd") {
				holds, known = true, true
			}
			switch {
			case !known || command.Op != syntax.AndStmt && command.Op != syntax.OrStmt:
				s.maybe(command.Y)
			case holds == (command.Op == syntax.AndStmt):
				s.run(command.Y)
			default:
				s.skip(func() { s.run(command.Y) })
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
		s.ifClause(command)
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
		if holds, known := s.decide(command.Cond...); known && holds == command.Until {
			s.skip(func() { s.maybe(command.Do...) })
			return
		}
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

func (s *script) ifClause(clause *syntax.IfClause) {
	if clause == nil {
		return
	}
	switch holds, known := s.decide(clause.Cond...); {
	case len(clause.Cond) == 0 || known && holds: // an else has no condition
		s.skip(func() { s.ifClause(clause.Else) })
		s.run(clause.Then...)
	case known:
		s.skip(func() { s.run(clause.Then...) })
		s.ifClause(clause.Else)
	default:
		var bodies [][]*syntax.Stmt
		for ; clause != nil; clause = clause.Else {
			s.forgetAssignedIn(clause.Cond)
			bodies = append(bodies, clause.Then)
		}
		s.oneOf(bodies...)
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
		s.found = append(s.found, call{line, command.End().Line(), s.variables[folder].Str, words, s.environment(command), s.writtenOut()})
		s.afterServer = true
	case words[0] == "eval":
		if file, err := syntax.NewParser().Parse(strings.NewReader(shellText(words)), ""); err == nil {
			s.run(file.Stmts...)
		}
	case words[0] != "echo" && words[0] != "printf":
		s.others = append(s.others, words)
	}
}

// writtenOut returns the variables that hold flags, as the words that would replace them.
func (s *script) writtenOut() map[string]string {
	texts := map[string]string{}
	for name, variable := range s.variables {
		words := slices.Clone(variable.List)
		for i, word := range words {
			words[i] = plaintext.Quote(word)
		}
		if text := variable.Str + strings.Join(words, " "); strings.Contains(text, "-") && s.countBytes(len(text)-len(variable.Str)) {
			texts[name] = text
		}
	}
	return texts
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
