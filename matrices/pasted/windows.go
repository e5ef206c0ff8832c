package pasted

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
)

var (
	windowsBreak    = regexp.MustCompile("(?: ?[\\^`]\n)|\n\\s*(-)")
	windowsPrompt   = regexp.MustCompile(`^(?:PS )?[A-Za-z]:\\[^>"]*> ?`)
	windowsComment  = regexp.MustCompile(`(?i)^(?:::|@?rem\b|#)`)
	windowsSet      = regexp.MustCompile(`(?i)^(?:set +"?|\$(env:)?)(\w+) *= *["']?(.*?)["']?$`)
	windowsVariable = regexp.MustCompile(`(?i)%(\w+)%|\$(?:env:)?(\w+)`)
	windowsStart    = regexp.MustCompile(`(?i)^(?:start +(?:"[^"]*" +)?(?:/\w+ +)*|call +|& +)`)
	windowsPath     = regexp.MustCompile(`^(?:([A-Za-z]):|\.\.?)\\|\\.*\.(?:gguf|exe)$`)
)

// readWindows reads cmd.exe and PowerShell, for running under WSL.
func readWindows(in Input, text string) (*Command, error) {
	c, variables := &Command{Dir: in.Dir}, map[string]string{}
	for line := range strings.Lines(windowsBreak.ReplaceAllString(text, " $1")) {
		if line = windowsPrompt.ReplaceAllString(strings.TrimSpace(line), ""); windowsComment.MatchString(line) {
			continue
		}
		set := windowsSet.FindStringSubmatch(line)
		if set != nil {
			line = set[3]
		}
		line, err := substitute(line, windowsVariable, func(groups []string) string {
			name := cmp.Or(groups[1:]...)
			return cmp.Or(variables[strings.ToUpper(name)], c.unknown(name, "is not set"))
		})
		if err != nil {
			return nil, err
		}
		if set != nil {
			if variables[strings.ToUpper(set[2])] = line; engineVariable.MatchString(set[2]) {
				c.setenv(set[2] + "=" + line)
			}
			continue
		}
		words, err := split(windowsStart.ReplaceAllString(line, ""), `"'`, func(_, next byte) bool { return next == '"' })
		if err != nil && strings.Contains(line, "llama") {
			return nil, err
		}
		for i, word := range words {
			words[i] = wslPath(word)
		}
		if at := serverAt(words); at > 0 {
			if c.Args != nil {
				return nil, errors.New("it starts more than one server; give only the command that you want")
			}
			c.Args = words[at:]
		}
	}
	if c.Args == nil {
		return nil, errNoServer
	}
	c.note("This is a Windows command, and llamasweep runs under WSL: drives became /mnt/c and so on, and a Linux llama-server replaces the .exe.")
	return c, nil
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
