package pasted

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"llamasweep/internal/docker"
	"llamasweep/matrices"
	"llamasweep/receipts/settings"
)

var (
	// windowsStart matches what only opens a window for a command, with the folder of start /D.
	windowsStart = regexp.MustCompile(`(?i)^(?:start +(?:"[^"]*" +)?(?:/d *("[^"]*"|\S+) +|/affinity +\w+ +|/\w+ +)*|call +|& +)`)
	windowsCmd   = regexp.MustCompile(`(?i)^cmd(?:\.exe)? +(?:/\w +)*?/[ck] +(.*)`)
	// windowsFolder has the folder that a command changes to, and any command after it.
	windowsFolder = regexp.MustCompile(`(?i)^(?:cd|chdir|pushd|sl|set-location|push-location) +(?:/d +|-(?:Literal)?Path +)?` +
		`("[^"]*"|'[^']*'|[^"&|;]*?) *(?:(?:&&?|;) *(.*)|\|\|.*)?$`)
	// changesFolder matches any line that may do so.
	changesFolder = regexp.MustCompile(`(?i)(?:^|[({&|;] *|^if .* )(?:cd|chdir|pushd|popd|set-location|push-location|pop-location)\b`)
	// windowsEnd matches a redirection, a pipe, or the mark before the next command.
	windowsEnd = regexp.MustCompile(`^(?:[\d*]?>|[|&;])`)
	joinPath   = regexp.MustCompile(`(?i)(\$?\( *)?Join-Path +(?:-Path +)?("[^"]*"|'[^'$]*'|\$[\w:]+) +(?:-ChildPath +)?` +
		`("[^"]*"|'[^'$]*'|\$[\w:]+|[\w.\\/-]+)( *\))?`)
	windowsPath = regexp.MustCompile(`^(?:([A-Za-z]):|\.\.?|/.*)\\|\\.*\.(?:gguf|exe|jinja|json|txt)$`)
	// windowsMentions are the commands that may show a server's whole command line.
	windowsMentions = regexp.MustCompile(`(?i)^(?:echo|title|write-\w+)\b[^&|;]*$`)
)

// withJoinedPaths writes PowerShell's Join-Path of plain parts as one string.
func withJoinedPaths(text string) string {
	for range maxNesting {
		text = joinPath.ReplaceAllStringFunc(text, func(match string) string {
			groups := joinPath.FindStringSubmatch(match)
			joined := `"` + strings.TrimRight(strings.Trim(groups[2], `"'`), `\`) + "/" + strings.ReplaceAll(strings.Trim(groups[3], `"'`), `\`, "/") + `"`
			if (groups[1] == "") != (groups[4] == "") { // it has more parts, or the bracket is another's
				return groups[1] + joined + groups[4]
			}
			return joined
		})
	}
	return text
}

// command returns the words of the program that a line runs, and the folder that it runs in.
// cmd.exe expands its variables before it splits a line, and PowerShell afterwards.
func (s *windowsScript) command(line windowsLine) (words []string, dir string, err error) {
	text, err := s.expand(line.text, cmdVariable, line)
	if err != nil {
		return nil, "", err
	}
	if windowsFolder.MatchString(text) {
		text = s.enter(text, &s.Command.Dir, line)
	} else if line.changesFolder {
		s.Command.Dir = s.unknownFolder(line)
	}
	dir = s.Command.Dir
	if match := windowsStart.FindStringSubmatch(text); match != nil {
		text = text[len(match[0]):]
		if match[1] != "" {
			s.enter("cd "+match[1], &dir, line)
		}
	}
	if match := windowsCmd.FindStringSubmatch(text); match != nil {
		text = s.enter(withoutOuterQuotes(match[1]), &dir, line)
	}
	words, err = split(text, `"'`, func(_, next byte) bool { return next == '"' })
	if err != nil && strings.Contains(text, "llama") { // elsewhere a lone quote is only prose
		return nil, "", err
	}
	size := 0
	for i, word := range words {
		word, err := s.expand(word, powerShellVariable, line)
		size += len(word)
		if err != nil || size > matrices.MaxFileBytes {
			return nil, "", errTooLong
		}
		words[i] = wslPath(word)
	}
	return words, dir, nil
}

// withoutOuterQuotes applies the rule of cmd /k: it drops the first and the last quote,
// unless the first two enclose a program.
func withoutOuterQuotes(text string) string {
	last := strings.LastIndex(text, `"`)
	if first, _, _ := strings.Cut(strings.TrimPrefix(text, `"`), `"`); last < 1 || text[0] != '"' || strings.HasSuffix(strings.ToLower(first), ".exe") {
		return text
	}
	return text[1:last] + text[last+1:]
}

// enter follows a change of folder at the start of a text, and returns the command after it.
func (s *windowsScript) enter(text string, dir *string, line windowsLine) string {
	match := windowsFolder.FindStringSubmatch(text)
	if match == nil {
		return text
	}
	target, err := s.expand(strings.Trim(match[1], `"'`), powerShellVariable, line)
	if line.inBlock || err != nil || strings.HasPrefix(target, `\`) { // the drive is not followed
		*dir = s.unknownFolder(line)
	} else {
		*dir = within(*dir, strings.ReplaceAll(wslPath(target+`\`), `\`, "/"))
	}
	return match[2]
}

// startsServer reports whether a command's first word is the program. Elsewhere, as after
// taskkill or "if not exist", the program's name is only mentioned.
func startsServer(words []string) bool {
	at := serverAt(words)
	if at == 0 {
		return false
	}
	program := path.Base(strings.ReplaceAll(words[0], `\`, "/"))
	return at == 1 || at == 2 && words[1] == "serve" || docker.Runs(program) || program == "wsl"
}

// untilEnd cuts a command's words at a redirection, or where another command begins.
func untilEnd(words []string) []string {
	if end := slices.IndexFunc(words, windowsEnd.MatchString); end >= 0 {
		return words[:end]
	}
	return words
}

// hasModelFlag reports whether a line gives a model to a program, however it quotes them.
func hasModelFlag(words []string) bool {
	loose := strings.FieldsFunc(strings.Join(words, " "), func(r rune) bool { return strings.ContainsRune(" ,(", r) })
	return slices.ContainsFunc(loose, func(word string) bool { return settings.IsFlag(word) && settings.NamesModel(word) })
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
