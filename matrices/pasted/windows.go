package pasted

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"llamasweep/matrices"
	"llamasweep/receipts/settings"
)

// Windows scripts are not interpreted. A plain assignment that is sure to run gives a
// variable its value, and anything else that may change the variable makes it unknown,
// which is refused if it reaches the server.

var (
	// The plain assignments: set NAME=text, set "NAME=text", and $NAME = a string, a
	// number or another variable.
	cmdAssignment        = regexp.MustCompile(`(?i)^set +(?:"(\w+)=([^"]*(?:"[^"&|]*"[^"]*)*)"|(\w+)=((?:"[^"]*"|[^"&|<>^])*))$`)
	powerShellAssignment = regexp.MustCompile(`(?i)^\$(env:)?(\w+) *= *(?:'([^']*)'|"([^"` + "`" + `]*)"|(-?[\d.]+|\$[\w:]+)) *;? *(?:#.*)?$`)

	// cmdVariable and powerShellVariable have the name of a plain variable as a group.
	// Their other matches, such as %1, !NAME! and $(command), have no known value.
	cmdVariable        = regexp.MustCompile(`%%[A-Za-z]\b|%~\w*?\d|%(\w+)%|%\w+:[^%]*%|%[\d*]|!\w+!`)
	powerShellVariable = regexp.MustCompile(`(?i)\$\{(?:env:)?(\w+)\}|\$(?:env:)?(\w+)|\$\(|^@\w+$|^\(\$`)

	windowsStart = regexp.MustCompile(`(?i)^(?:start +(?:"[^"]*" +)?(?:/\w+ +)*|call +|& +)`)
	windowsPath  = regexp.MustCompile(`^(?:([A-Za-z]):|\.\.?)\\|\\.*\.(?:gguf|exe)$`)
)

// windowsScript follows a cmd.exe or PowerShell script's assignments in order.
type windowsScript struct {
	Input
	Command
	lines []windowsLine
	// variables are keyed in upper case, since Windows ignores the case of a name.
	variables map[string]*windowsVariable
	// serverLine is 0 until a line starts a server.
	serverLine int
}

type windowsVariable struct {
	name, value string
	// exported is set if programs get the variable, and read if cmd.exe uses it itself.
	exported, read bool
	// inFunction is set if a function changes it, which may happen at any later line.
	inFunction bool
}

// readWindows reads cmd.exe and PowerShell, for running under WSL.
func readWindows(in Input, text string) (*Command, error) {
	s := &windowsScript{Input: in, Command: Command{Dir: in.Dir}, lines: windowsLines(text), variables: map[string]*windowsVariable{}}
	statements := 0
	for _, line := range s.lines {
		statements += max(len(line.changes), 1)
	}
	if statements > maxStatements {
		return nil, errTooManyStatements
	}
	for _, line := range s.lines {
		if err := s.follow(line); err != nil {
			return nil, fmt.Errorf("line %d: %w", line.number, err)
		}
	}
	if s.serverLine == 0 {
		return nil, errNoServer
	}
	s.note("This is a Windows command, and llamasweep runs under WSL: drives became /mnt/c and so on, and a Linux llama-server replaces the .exe.")
	return &s.Command, nil
}

func (s *windowsScript) follow(line windowsLine) error {
	if s.serverLine > 0 { // only a second server still matters
		return s.findServer(line)
	}
	for _, other := range s.linesInDoubtAt(line) {
		if len(other.changes) > 0 {
			s.forgetChanges(other, fmt.Sprintf("may or may not have its value from line %d, because of line %d", other.number, line.number))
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
		return errNotFollowed("it runs another script, which may set any variable")
	}
	return s.findServer(line)
}

func errNotFollowed(what string) error {
	return fmt.Errorf("%s; paste the server's command as it runs, with --from -", what)
}

// assign follows a plain assignment, and reports whether the line is one.
func (s *windowsScript) assign(line windowsLine) (isPlain bool, err error) {
	var name, value string
	exported := true
	if match := cmdAssignment.FindStringSubmatch(line.text); match != nil {
		name = cmp.Or(match[1], match[3])
		value, err = s.expand(cmp.Or(match[2], match[4]), cmdVariable, line)
	} else if match := powerShellAssignment.FindStringSubmatch(line.text); match != nil {
		name, exported = match[2], match[1] != ""
		value, err = s.expand(cmp.Or(match[4], match[5]), powerShellVariable, line)
		value += match[3] // nothing is expanded between single quotes
	} else {
		return false, nil
	}
	variable := s.variable(name)
	variable.exported = variable.exported || exported
	if !variable.inFunction {
		variable.value = value
	}
	return true, err
}

// variable returns the variable of that name, which starts out unknown.
func (s *windowsScript) variable(name string) *windowsVariable {
	key := strings.ToUpper(name)
	if s.variables[key] == nil {
		s.variables[key] = &windowsVariable{name: name, value: s.unknown(name, "is not set")}
	}
	return s.variables[key]
}

// forgetChanges makes unknown each variable that a line may change.
func (s *windowsScript) forgetChanges(line windowsLine, why string) {
	for _, change := range line.changes {
		variable := s.variable(change.name)
		variable.value = s.unknown(variable.name, why)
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
			return filepath.Dir(s.Path) + "/"
		case groups[0] == "%~dp0":
			return unknown + "/"
		}
		return unknown
	})
}

// words splits a command. cmd.exe expands its variables before it splits, and
// PowerShell afterwards.
func (s *windowsScript) words(line windowsLine) ([]string, error) {
	text, err := s.expand(windowsStart.ReplaceAllString(line.text, ""), cmdVariable, line)
	if err != nil {
		return nil, err
	}
	words, err := split(text, `"'`, func(_, next byte) bool { return next == '"' })
	if err != nil && strings.Contains(text, "llama") { // elsewhere a lone quote is only prose
		return nil, err
	}
	size := 0
	for i, word := range words {
		word, err := s.expand(word, powerShellVariable, line)
		size += len(word)
		if err != nil || size > matrices.MaxFileBytes {
			return nil, errTooLong
		}
		words[i] = wslPath(word)
	}
	return words, nil
}

// findServer takes the command from a line that starts a server.
func (s *windowsScript) findServer(line windowsLine) error {
	words, err := s.words(line)
	at := serverAt(words)
	switch compound := windowsControl.MatchString(line.text) || len(line.changes) > 0; {
	case err != nil || at == 0:
		return err
	case compound && !matrices.NamesModel(words, nil): // it only mentions the program
		return nil
	case compound:
		return errNotFollowed("the server shares its line with a condition, a loop or an assignment")
	case line.inFunction:
		return errNotFollowed("the server is started inside a function")
	case s.serverLine > 0:
		return fmt.Errorf("it starts a server, and so does line %d; give only the command that you want", s.serverLine)
	}
	s.serverLine, s.Args = line.number, words[at:]
	s.exportVariables()
	return nil
}

// exportVariables gives the command the variables that Windows would pass to it now.
// In cmd.exe that is all of them, so one that only serves the script may be unknown.
func (s *windowsScript) exportVariables() {
	for _, key := range slices.Sorted(maps.Keys(s.variables)) {
		variable := s.variables[key]
		forEngine := (settings.OfEngine | settings.ChangesSpeed).Match(key)
		switch {
		case !variable.exported || variable.value == "": // Windows has no empty variables
		case key == "PATH": // it lists Windows programs, and would hide those of Linux
		case forEngine: // Linux minds the case of a name
			s.setenv(key + "=" + wslPath(variable.value))
		case !variable.read || !strings.Contains(variable.value, Mark):
			s.setenv(variable.name + "=" + wslPath(variable.value))
		}
	}
}

func wslPath(word string) string {
	match := windowsPath.FindStringSubmatch(word)
	if match == nil {
		return word
	}
	if match[1] != "" {
		word = "/mnt/" + strings.ToLower(match[1]) + word[2:]
	}
	return strings.ReplaceAll(word, `\`, "/")
}
