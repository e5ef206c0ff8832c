package pasted

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Windows scripts are not interpreted. A plain assignment that is sure to run gives a
// variable its value, and anything else that may change the variable makes it unknown,
// which is refused if it reaches the server. These shapes are read:
//
//   - set NAME=text in cmd.exe, and $name = or $env:NAME = in PowerShell, of a string, a
//     number, a variable or a Join-Path of those;
//   - defaults: param(…), and an if that assigns when a variable or an argument is empty;
//   - cd, pushd, Set-Location, and a server behind start or cmd /k.

var (
	// The plain assignments: set NAME=text, set "NAME=text", and $NAME = a string, a
	// number or another variable.
	cmdAssignment        = regexp.MustCompile(`(?i)^set +(?:"(\w+)=([^"]*(?:"[^"&|]*"[^"]*)*)"|(\w+)=((?:"[^"]*"|[^"&|<>^])*))$`)
	powerShellAssignment = regexp.MustCompile(`(?i)^\$(env:)?(\w+) *= *(?:'([^']*)'|"([^"` + "`" + `]*)"|(-?[\d.]+|\$[\w:]+(?:\[\d\])?)) *;? *(?:#.*)?$`)

	// cmdVariable and powerShellVariable have the name of a plain variable as a group.
	// Their other matches, such as %1, !NAME! and $(command), have no known value.
	cmdVariable        = regexp.MustCompile(`%%[A-Za-z]\b|%~\w*?\d|%(\w+)%|%\w+:[^%]*%|%[\d*]|!\w+!`)
	powerShellVariable = regexp.MustCompile(`(?i)\$\w+\[|\$\{(?:env:)?(\w+)\}|\$(?:env:)?(\w+)|\$\(|^@\w+$|^\(\$`)

	windowsSign = regexp.MustCompile("(?im)^@echo |^\\$env:| [\\^`]$|(?:^|[ \"])(?:[a-z]:|\\.)\\\\\\w|llama-server\\.exe|Join-Path ")
)

// windowsScript follows a cmd.exe or PowerShell script's assignments in order.
type windowsScript struct {
	Input
	Command
	lines []windowsLine
	// variables are keyed in upper case, since Windows ignores the case of a name.
	variables map[string]*windowsVariable
	entries   []entry
	others    [][]string
}

type windowsVariable struct {
	name, value string
	// exported is set if programs get the variable, and read if cmd.exe uses it itself.
	exported, read bool
	// absent is set while it holds nothing but an argument, and unset until a line changes it.
	absent, unset bool
	// inFunction is set if a function changes it, which may happen at any later line.
	inFunction bool
}

// listWindows reads cmd.exe and PowerShell, for running under WSL.
func listWindows(in Input, text string) ([]entry, error) {
	s := &windowsScript{Input: in, Command: Command{Dir: in.Dir}, lines: windowsLines(withJoinedPaths(text)), variables: map[string]*windowsVariable{}}
	statements := 0
	for _, line := range s.lines {
		statements += max(len(line.changes), 1)
	}
	if statements > maxStatements {
		return nil, errTooManyStatements
	}
	if in.Path != "" {
		*s.variable("PSScriptRoot") = windowsVariable{value: in.folder()}
	}
	s.note("This is a Windows command, and llamasweep runs under WSL: drives became /mnt/c and so on, and a Linux llama-server replaces the .exe.")
	for rest := s.lines; len(rest) > 0; {
		count, err := s.followDefaults(rest)
		if count == 0 && err == nil {
			count, err = 1, s.follow(rest[0])
		}
		switch {
		case errors.Is(err, errOtherScript) && len(s.entries) > 0 && !slices.ContainsFunc(rest, givesModel):
			count = len(rest)
		case err != nil:
			return nil, fmt.Errorf("line %d: %w", rest[0].number, err)
		}
		rest = rest[count:]
	}
	if len(s.entries) == 0 {
		return nil, ErrNoServer
	}
	for i := range s.entries {
		s.entries[i].otherCommands = s.others
	}
	return s.entries, nil
}

func givesModel(line windowsLine) bool { return hasModelFlag([]string{line.text}) }

var errOtherScript = errNotFollowed("it runs another script, which may set any variable")

func (s *windowsScript) follow(line windowsLine) error {
	for _, other := range s.linesInDoubtAt(line) {
		if len(other.changes) > 0 {
			s.forgetChanges(other, fmt.Sprintf("may or may not have its value from line %d, because of line %d", other.number, line.number))
		}
		if other.changesFolder {
			s.Command.Dir = s.unknownFolder(other)
		}
	}
	isPlain, err := s.assign(line)
	switch {
	case line.inBlock || windowsControl.MatchString(line.text):
		s.forgetChanges(line, fmt.Sprintf("is set under a condition (line %d)", line.number))
	case !isPlain:
		s.forgetChanges(line, fmt.Sprintf("is set to something that is known only when the script runs (line %d)", line.number))
	}
	if isPlain {
		return err
	}
	if otherScript.MatchString(line.text) {
		return errOtherScript
	}
	return s.findServer(line)
}

var errPaste = errors.New("paste the server's command as it runs, with --from -")

func errNotFollowed(what string) error { return fmt.Errorf("%s; %w", what, errPaste) }

// assign follows a plain assignment, and reports whether the line is one.
func (s *windowsScript) assign(line windowsLine) (isPlain bool, err error) {
	var name, value, written string
	exported := true
	if match := cmdAssignment.FindStringSubmatch(line.text); match != nil {
		name, written = cmp.Or(match[1], match[3]), cmp.Or(match[2], match[4])
		value, err = s.expand(written, cmdVariable, line)
	} else if match := powerShellAssignment.FindStringSubmatch(line.text); match != nil {
		name, written, exported = match[2], cmp.Or(match[4], match[5]), match[1] != ""
		value, err = s.expand(written, powerShellVariable, line)
		value += match[3] // nothing is expanded between single quotes
	} else {
		return false, nil
	}
	variable := s.variable(name)
	variable.exported = variable.exported || exported
	if !variable.inFunction {
		variable.value, variable.absent, variable.unset = value, windowsArgument.MatchString(written), false
	}
	return true, err
}

// variable returns the variable of that name, which starts out unknown.
func (s *windowsScript) variable(name string) *windowsVariable {
	key := strings.ToUpper(name)
	if s.variables[key] == nil {
		s.variables[key] = &windowsVariable{name: name, unset: true, value: s.unknown(name, "is not set")}
	}
	return s.variables[key]
}

// forgetChanges makes unknown each variable that a line may change.
func (s *windowsScript) forgetChanges(line windowsLine, why string) {
	for _, change := range line.changes {
		variable := s.variable(change.name)
		variable.value, variable.absent, variable.unset = s.unknown(variable.name, why), false, false
		variable.exported = variable.exported || change.exported
		variable.inFunction = variable.inFunction || line.inFunction
	}
}

// expand replaces the variables that a pattern finds in a text.
func (s *windowsScript) expand(text string, pattern *regexp.Regexp, line windowsLine) (string, error) {
	return substitute(text, pattern, func(groups []string) string {
		if name := cmp.Or(groups[1:]...); name != "" {
			variable := s.variable(name)
			variable.read = variable.read || pattern == cmdVariable
			return variable.value
		}
		unknown := s.unknown(fmt.Sprint(linePrefix, line.number), "uses "+groups[0]+", which is known only when the script runs")
		switch {
		case groups[0] == "%*":
			s.note("The script's own arguments (%%*) were taken to be none.")
			return ""
		case groups[0] == "%~dp0" && s.Path != "": // the script's folder
			return s.folder() + "/"
		case groups[0] == "%~dp0":
			return unknown + "/"
		}
		return unknown
	})
}

func (s *windowsScript) unknownFolder(line windowsLine) string {
	return s.unknown(folder, fmt.Sprintf("may or may not be changed by line %d", line.number))
}

// findServer takes the command from a line that starts a server.
func (s *windowsScript) findServer(line windowsLine) error {
	words, dir, err := s.command(line)
	if windowsMentions.MatchString(line.text) {
		return nil
	}
	compound := windowsControl.MatchString(line.text) || len(line.changes) > 0
	mayStart := hasModelFlag(words) && llamaService.MatchString(strings.Join(words, " "))
	switch starts := !compound && startsServer(untilEnd(words)); {
	case err != nil || !starts && !mayStart:
		if !compound {
			s.others = append(s.others, words)
		}
		return err
	case compound:
		return errNotFollowed("the server's command, or a part of it, stands in a condition, a loop or an assignment")
	case !starts:
		return errNotFollowed("it starts the server in a way that is not followed")
	case line.inFunction:
		return errNotFollowed("the server is started inside a function")
	}
	words = untilEnd(words)
	c := &Command{Args: words[serverAt(words):], Dir: dir, Unknown: maps.Clone(s.Unknown), Notes: slices.Clone(s.Notes)}
	s.exportVariables(c)
	s.entries = append(s.entries, entry{name: strconv.Itoa(line.number), first: line.number, last: line.last, read: func() (*Command, error) {
		own := *c
		own.Args, own.Env = slices.Clone(c.Args), slices.Clone(c.Env)
		return &own, nil
	}})
	return nil
}

// exportVariables gives the command the variables that Windows would pass to it now.
// In cmd.exe that is all of them, so one that only serves the script may be unknown.
func (s *windowsScript) exportVariables(c *Command) {
	for _, key := range slices.Sorted(maps.Keys(s.variables)) {
		variable := s.variables[key]
		switch {
		case !variable.exported || variable.value == "": // Windows has no empty variables
		case key == "PATH": // it lists Windows programs, and would hide those of Linux
		case forEngine(key): // Linux minds the case of a name
			c.setenv(key + "=" + wslPath(variable.value))
		case !variable.read || !strings.Contains(variable.value, Mark):
			c.setenv(variable.name + "=" + wslPath(variable.value))
		}
	}
}
