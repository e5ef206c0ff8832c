package pasted

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// The one kind of condition that is decided asks whether a value is empty, in order to
// give it a default. As in a shell script, the arguments are taken to be none.

var (
	// emptyTests match such a condition. The groups are a word that negates it, the
	// value, and the statement's rest. Each says what it holds for without that word.
	emptyTests = []struct {
		pattern   *regexp.Regexp
		whenEmpty bool
	}{
		{regexp.MustCompile(`(?is)^if +(?:/i +)?(not +)?["\[](%~?\d|%\w+%)["\]] *(?:==|equ) *(?:""|\[\]) *(.*)`), true},
		{regexp.MustCompile(`(?is)^if +(not +)?defined +(\w+) +(.*)`), false},
		{regexp.MustCompile(`(?is)^if *\( *(-not +|! *)?(\$[\w:]+(?:\[\d\]|\.Count -gt 0)?) *\)\s*(.*)`), false},
		{regexp.MustCompile(`(?is)^if *\( *(-not +|! *)?\[string\]::IsNullOr\w+\((\$[\w:]+)\) *\)\s*(.*)`), true},
	}
	cmdBranches        = regexp.MustCompile(`(?is)^\(((?:"[^"\n]*"|[^()"])*)\)(?: *else *\(((?:"[^"\n]*"|[^()"])*)\))?$`)
	powerShellBranches = regexp.MustCompile(`(?is)^\{([^{}]*)\}(?:\s*else\s*\{([^{}]*)\})?$`)
	windowsArgument    = regexp.MustCompile(`(?i)^(?:%~?[1-9]|\$args(?:\[\d\]|\.Count -gt 0)?)$`)
	powerShellGoesOn   = regexp.MustCompile(`(?i)^(?:else|\{)`)

	// powerShellParameters matches param(…), and powerShellParameter each one in it with any default.
	powerShellParameters = regexp.MustCompile(`(?i)^param *\(`)
	powerShellParameter  = regexp.MustCompile(`(?m)(?:^|[\](,]) *(\$\w+) *(=(?:'[^']*'|"[^"]*"|[^,)#\n])*)?`)
	windowsEcho          = regexp.MustCompile(`(?i)^(?:echo|write-host)\b[^&|;]*$`)
)

// statementAt returns the lines from one on that make a statement with its blocks.
func statementAt(lines []windowsLine) (text string, count int) {
	var texts []string
	for i, line := range lines {
		if i > 0 && !line.inBlock && !powerShellGoesOn.MatchString(line.text) {
			break
		}
		texts = append(texts, line.text)
	}
	return strings.Join(texts, "\n"), len(texts)
}

// followDefaults follows a statement that only gives defaults, and returns how many
// lines it has. For any other statement it returns 0.
func (s *windowsScript) followDefaults(lines []windowsLine) (count int, err error) {
	first := lines[0]
	if first.inBlock {
		return 0, nil
	}
	text, count := statementAt(lines)
	assignments, ok := s.chosenAssignments(text)
	if powerShellParameters.MatchString(text) {
		for _, line := range lines[:count] {
			s.forgetChanges(line, "has a default that is known only when the script runs")
		}
		for _, parameter := range powerShellParameter.FindAllStringSubmatch(text, -1) {
			assignments = append(assignments, parameter[1]+cmp.Or(parameter[2], "= $args[0]"))
		}
	} else if !ok {
		return 0, nil
	}
	s.note("Line %d was read as if the script were started without arguments, and without variables of Windows.", first.number)
	for _, text := range assignments {
		if _, err := s.assign(windowsLine{number: first.number, text: text}); err != nil {
			return 0, err
		}
	}
	return count, nil
}

// chosenAssignments returns the lines that run in a test for an empty value, if
// both branches hold only plain assignments.
func (s *windowsScript) chosenAssignments(text string) (assignments []string, ok bool) {
	for _, test := range emptyTests {
		match := test.pattern.FindStringSubmatch(text)
		if match == nil {
			continue
		}
		empty, known := s.isEmpty(match[2], changesIn(match[3]))
		chosen, other := match[3], ""
		for _, pattern := range []*regexp.Regexp{cmdBranches, powerShellBranches} {
			if branches := pattern.FindStringSubmatch(match[3]); branches != nil {
				chosen, other = branches[1], branches[2]
			}
		}
		if negated := match[1] != ""; (empty == test.whenEmpty) == negated {
			chosen, other = other, chosen
		}
		assignments, ok = onlyAssignments(chosen)
		_, otherOK := onlyAssignments(other)
		return assignments, known && ok && otherOK
	}
	return nil, false
}

func onlyAssignments(block string) (assignments []string, ok bool) {
	for line := range strings.Lines(block) {
		switch line = strings.TrimSpace(line); {
		case cmdAssignment.MatchString(line) || powerShellAssignment.MatchString(line):
			assignments = append(assignments, line)
		case line != "" && !windowsEcho.MatchString(line):
			return nil, false
		}
	}
	return assignments, true
}

// isEmpty takes an argument, or a variable in any of its spellings. One that the script
// has not set may come from Windows, so it counts as empty only where it gets its own default.
func (s *windowsScript) isEmpty(value string, changes []variableChange) (empty, known bool) {
	if windowsArgument.MatchString(value) {
		return true, true
	}
	_, inEnv, _ := strings.Cut(value, ":")
	name := cmp.Or(inEnv, strings.Trim(value, "%$"))
	variable := s.variable(name)
	if variable.unset {
		return true, slices.ContainsFunc(changes, func(change variableChange) bool { return strings.EqualFold(change.name, name) })
	}
	// PowerShell takes 0 for false, and cmd.exe does not.
	certain := !strings.Contains(variable.value, Mark) && variable.value != "0"
	return variable.absent || variable.value == "", variable.absent || certain
}
