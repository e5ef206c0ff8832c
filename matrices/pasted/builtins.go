package pasted

import (
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// lastFolder is where a script was before its last cd or pushd.
const lastFolder = "OLDPWD"

var allExport = regexp.MustCompile(`^(?:[-+][a-z]*a[a-z]*(?: |$)|[-+]o allexport)`)

// builtin follows a command that changes the shell itself, and reports whether it is one.
func (s *script) builtin(name string, args []string, line uint) bool {
	joined := strings.Join(args, " ")
	switch {
	case name == "popd" || name == "cd" && joined == "-":
		s.variables[folder] = s.variables[lastFolder]
		s.forget(lastFolder, "is not followed through nested folders")
	case (name == "cd" || name == "pushd") && len(args) > 0:
		s.variables[lastFolder] = s.variables[folder]
		s.variables[folder] = textVariable(within(s.variables[folder].Str, args[len(args)-1]))
	case name == "set" && allExport.MatchString(joined):
		s.exportAll = joined[0] == '-'
	case name == "shift":
		count, err := strconv.Atoi(joined)
		if err != nil {
			count = 1
		}
		s.arguments = s.arguments[min(max(count, 0), len(s.arguments)):]
	case name == "source" || name == ".":
		if len(args) == 0 || !s.source(args[0]) {
			s.shared.note("Line %d reads another script, which was not followed; check the values that it sets.", line)
		}
	case name == "read" || name == "unset":
		for _, variable := range args {
			if delete(s.variables, variable); name == "read" {
				s.forget(variable, "is read when the script runs")
			}
		}
	default:
		return false
	}
	return true
}

// source follows a file that only sets variables, and reports whether it did.
func (s *script) source(path string) bool {
	data, err := s.ReadFile(within(s.variables[folder].Str, path))
	if s.budget -= len(data); s.budget < 0 {
		s.err = errTooLong
	}
	if err != nil || s.err != nil {
		return false
	}
	file, err := syntax.NewParser().Parse(bytes.NewReader(data), "")
	if err != nil || slices.ContainsFunc(file.Stmts, func(statement *syntax.Stmt) bool {
		_, declares := statement.Cmd.(*syntax.DeclClause)
		call, calls := statement.Cmd.(*syntax.CallExpr)
		return !declares && (!calls || len(call.Args) > 0)
	}) {
		return false
	}
	s.sourcing = true
	s.run(file.Stmts...)
	s.sourcing = false
	return true
}

var errCommand = errors.New("uses the output of a command, and nothing is ever run")

// substitute answers the commands with which scripts find their own folder:
// dirname, realpath, readlink -f, and pwd after a cd. It follows no links.
func (s *script) substitute(output io.Writer, substitution *syntax.CmdSubst) error {
	dir, answer := s.variables[folder].Str, ""
	for _, statement := range substitution.Stmts {
		commands := []*syntax.Stmt{statement}
		if both, ok := statement.Cmd.(*syntax.BinaryCmd); ok && both.Op == syntax.AndStmt {
			commands = []*syntax.Stmt{both.X, both.Y}
		}
		for _, command := range commands {
			call, ok := command.Cmd.(*syntax.CallExpr)
			if !ok || len(call.Args) == 0 {
				return errCommand
			}
			path := s.literal(call.Args[len(call.Args)-1])
			switch call.Args[0].Lit() {
			case "cd":
				dir = within(dir, path)
			case "pwd":
				answer = dir
			case "dirname":
				answer = filepath.Dir(path)
			case "realpath", "readlink":
				answer = within(dir, path)
			default:
				return errCommand
			}
			if strings.Contains(path, Mark) {
				return errCommand
			}
		}
	}
	_, err := io.WriteString(output, answer)
	return err
}
