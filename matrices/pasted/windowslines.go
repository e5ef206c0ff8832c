package pasted

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

var (
	windowsPrompt       = regexp.MustCompile(`^(?:PS )?[A-Za-z]:\\[^>"]*> ?`)
	windowsComment      = regexp.MustCompile(`(?i)^(?:::|rem\b|#)`)
	windowsBlockComment = regexp.MustCompile(`(?s)<#.*?#>`)
	// windowsText matches the parts of a line in which a bracket is only a character.
	windowsText = regexp.MustCompile(`"[^"]*"|'[^']*'|\^.| #.*`)

	windowsControl  = regexp.MustCompile(`(?i)^(?:[(){}]|(?:if|else|elseif|for|foreach|while|do|switch|try|catch|function)\b)`)
	windowsFunction = regexp.MustCompile(`(?i)^(?:function|filter)\b|= *\{`)
	windowsJump     = regexp.MustCompile(`(?i)\bgoto\b|\bcall +:`)
	subroutineCall  = regexp.MustCompile(`(?i)\bcall +:`)
	otherScript     = regexp.MustCompile(`(?i)\bcall +(?:"[^"]*|[^" ]*)\.(?:bat|cmd)\b|(?:^|[{;] *)[.&] +.*\.ps1\b|\bset +"?%`)

	// cmdChange and powerShellChange find whatever may change a variable, wherever it
	// stands in a line. The name is one of their groups.
	cmdChange        = regexp.MustCompile(`(?i)\bset +(?:/[ap] +)?"?(\w+) *[-+*/]?=`)
	powerShellChange = regexp.MustCompile(`(?i)\$\{?(?:\w+:)?(\w+)\}? *(?:[-+*/?]*=(?:[^=]|$)|\+\+|--(?:\W|$))|\( *\$(\w+) +in\b|` +
		`(?:-Variable +(?:-Name +)?|-Item +(?:-Path +)?["']?env:\\?|SetEnvironmentVariable\( *)["']?(\w+)`)
	powerShellEnv = regexp.MustCompile(`(?i)env:|Environment`)
)

// windowsLine is a command of a Windows script, with the lines that continue it.
type windowsLine struct {
	// number is where it starts, and last where it ends.
	number, last int
	text         string
	// inBlock is set between the brackets of a condition, a loop or a function.
	inBlock, inFunction   bool
	isJump, changesFolder bool
	changes               []variableChange
}

// variableChange names a variable that a line may change.
type variableChange struct {
	name     string
	exported bool
}

func (l windowsLine) isLabel() bool { return strings.HasPrefix(l.text, ":") }

// windowsLines divides a script into commands, without its comments and prompts.
func windowsLines(text string) []windowsLine {
	lines := joinWindowsLines(text)
	var closers []rune // of the open blocks, the innermost last
	inFunction := false
	for i := range lines {
		line := &lines[i]
		inFunction = inFunction || windowsFunction.MatchString(line.text)
		line.inBlock, line.inFunction = len(closers) > 0, inFunction
		line.isJump, line.changes = windowsJump.MatchString(line.text), changesIn(line.text)
		line.changesFolder = changesFolder.MatchString(windowsText.ReplaceAllString(line.text, `""`))
		for _, c := range windowsText.ReplaceAllString(line.text, "") {
			switch last := len(closers) - 1; {
			case c == '(':
				closers = append(closers, ')')
			case c == '{':
				closers = append(closers, '}')
			case last >= 0 && c == closers[last]:
				closers = closers[:last]
				inFunction = inFunction && (last > 0 || c != '}')
			}
		}
	}
	return lines
}

// joinWindowsLines joins to a line those after a ^ or a backtick, and those that start
// with a flag, which a terminal or a web page has wrapped.
func joinWindowsLines(text string) (lines []windowsLine) {
	text = windowsBlockComment.ReplaceAllStringFunc(text, func(comment string) string {
		return strings.Repeat("\n", strings.Count(comment, "\n"))
	})
	var parts [][]string
	continued := false
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimPrefix(windowsPrompt.ReplaceAllString(strings.TrimSpace(line), ""), "@")
		if line == "" || windowsComment.MatchString(line) {
			continued = false
			continue
		}
		if len(lines) == 0 || !continued && line[0] != '-' {
			lines, parts = append(lines, windowsLine{number: i + 1}), append(parts, nil)
		}
		part := strings.TrimRight(line, "^`")
		continued, lines[len(lines)-1].last = part != line, i+1
		parts[len(parts)-1] = append(parts[len(parts)-1], strings.TrimSpace(part))
	}
	for i := range lines {
		lines[i].text = strings.Join(parts[i], " ")
	}
	return lines
}

func changesIn(text string) (changes []variableChange) {
	for _, match := range cmdChange.FindAllStringSubmatch(text, -1) {
		changes = append(changes, variableChange{match[1], true})
	}
	for _, match := range powerShellChange.FindAllStringSubmatch(text, -1) {
		changes = append(changes, variableChange{cmp.Or(match[1:]...), powerShellEnv.MatchString(match[0])})
	}
	return changes
}

// linesInDoubtAt returns the lines whose assignments may or may not be in force from
// a line on, because of the jumps of cmd.exe.
func (s *windowsScript) linesInDoubtAt(at windowsLine) []windowsLine {
	from, to := len(s.lines), 0
	switch {
	case strings.EqualFold(at.text, "endlocal"): // undoes assignments
		from, to = 0, s.indexOf(at)
	case subroutineCall.MatchString(at.text): // runs some of what follows a label
		if first := slices.IndexFunc(s.lines, windowsLine.isLabel); first >= 0 {
			from, to = first, len(s.lines)
		}
	case at.isLabel(): // may be reached from any jump, before or after it
		for i, line := range s.lines {
			if line.isJump || line.number == at.number {
				from, to = min(from, i), i
			}
		}
	}
	return s.lines[min(from, to):to]
}

func (s *windowsScript) indexOf(at windowsLine) int {
	return slices.IndexFunc(s.lines, func(line windowsLine) bool { return line.number == at.number })
}
