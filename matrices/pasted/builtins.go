package pasted

import (
	"errors"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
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
	case name == "cd":
		s.variables[lastFolder], s.variables[folder] = s.variables[folder], s.Get("HOME")
	case name == "exit" && s.conditions == 0, name == "set" && slices.Contains(args, "--"):
		s.mayHaveArguments = true
	case name == "set" && allExport.MatchString(joined):
		s.exportAll, s.exportAllLine = joined[0] == '-', 0
	case name == "shift":
		count, err := strconv.Atoi(joined)
		if err != nil {
			count = 1
		}
		s.arguments = s.arguments[min(max(count, 0), len(s.arguments)):]
	case name == "source" || name == ".":
		if len(args) == 0 || !s.source(args[0]) {
			s.shared.note("Line %d reads another script, which could not be followed in full. Read it in the shell that runs the sweep too, or add its variables to env.", line)
		}
	case name == "read" || name == "unset":
		for _, variable := range args {
			s.variables[variable] = expand.Variable{}
			if name == "read" {
				s.forget(variable, "is read when the script runs")
			}
		}
	case name == "return":
		s.returned = true
	default:
		return false
	}
	return true
}

// source follows another file, and reports whether it found the value of all that the
// file exports. A file such as a Python environment's activate sets variables under
// many conditions. Those keep the values that they had, unless they bear
// on a server's speed.
func (s *script) source(path string) (complete bool) {
	text, err := s.readText(within(s.variables[folder].Str, path))
	if err != nil && s.Path != "" { // the script may have been run from its own folder
		text, err = s.readText(within(filepath.Dir(s.Path), path))
	}
	if err != nil || !s.countBytes(len(text)) {
		return false
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(strings.ReplaceAll(text, "\r\n", "\n")), "")
	if err != nil {
		return false
	}
	before, uncalled := maps.Clone(s.variables), slices.Clone(s.uncalled)
	s.run(file.Stmts...)
	s.uncalled, s.returned = uncalled, false
	complete = true
	for _, name := range s.exported {
		value := s.variables[name].Str
		if value == before[name].Str || !strings.Contains(value, Mark) || forEngine(name) {
			continue
		}
		delete(s.variables, name)
		if old, had := before[name]; had {
			s.variables[name] = old
		}
		complete = false
	}
	return complete
}

var errCommand = errors.New("uses the output of a command, and nothing is ever run")

// substitute answers the commands with which scripts find their own folder:
// dirname, realpath, readlink -f, and pwd after a cd. It follows no links. It also
// answers nproc.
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
			case "nproc": // which obeys OpenMP's variables
				if len(call.Args) > 1 && path != "--all" || s.Processors == 0 || s.Get("OMP_THREAD_LIMIT").IsSet() {
					return errCommand
				}
				answer = strconv.Itoa(s.Processors)
				if threads := s.Get("OMP_NUM_THREADS"); threads.IsSet() && path != "--all" && slices.Contains(s.exported, "OMP_NUM_THREADS") {
					answer = threads.Str
				}
				s.shared.note("$(nproc) was taken to be %s, as on this machine.", answer)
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
