package pasted

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"llamasweep/matrices"
)

var (
	iniComment    = regexp.MustCompile(`(?m)^\s*[#;].*\n?`)
	unitSpecifier = regexp.MustCompile(`%(.)`)
	unitVariable  = regexp.MustCompile(`\$\$|\$\{(\w+)\}`)
	unitWord      = regexp.MustCompile(`^\$(\w+)$`)
	userUnit      = regexp.MustCompile(`/systemd/users?/|/\.config/containers/`)
	// unitIgnored matches the settings that change a server's speed or memory but
	// have no place in a sweep file.
	unitIgnored = regexp.MustCompile(`^(?:CPUAffinity|AllowedCPUs|CPUQuota|Nice|NUMAPolicy|Memory(?:Max|High)|LimitMEMLOCK)$`)
)

// unit is a systemd service being read.
type unit struct {
	Input
	Command
	// unread names a file of variables that could not be read.
	unread string
}

// unitLine is a setting of a unit, with its specifiers replaced.
type unitLine struct{ section, key, value string }

// onlyUnit returns the one entry of a unit's text, which read makes of its lines.
func onlyUnit(in Input, text string, read func(*unit, []unitLine) (*Command, error)) []entry {
	name, service := "", "YOUR.service"
	if extension := filepath.Ext(in.Path); extension == ".service" || extension == ".container" {
		name = strings.TrimSuffix(filepath.Base(in.Path), extension)
		service = name + ".service"
	}
	return []entry{{name: name, first: 1, last: len(text), read: func() (*Command, error) {
		u := &unit{Input: in, Command: Command{Dir: in.Dir, Unit: []string{service}}}
		if userUnit.MatchString(in.Path) {
			u.Unit = []string{"--user", service}
		}
		return read(u, u.lines(text))
	}}}
}

func (u *unit) lines(text string) (lines []unitLine) {
	section := ""
	for line := range strings.Lines(strings.ReplaceAll(iniComment.ReplaceAllString(text, ""), "\\\n", " ")) {
		key, value, isSetting := strings.Cut(line, "=")
		if key = strings.TrimSpace(key); isSetting {
			lines = append(lines, unitLine{section, key, u.specifiers(strings.TrimSpace(value))})
		} else if key != "" {
			section = key
		}
		if unitIgnored.MatchString(key) {
			u.note("%s= is not applied; put a wrapper such as taskset or systemd-run before the command if it matters.", key)
		}
	}
	return lines
}

func listUnit(in Input, text string) ([]entry, error) {
	return onlyUnit(in, text, func(u *unit, lines []unitLine) (*Command, error) {
		var start string
		for _, line := range lines {
			switch line.key {
			case "ExecStart":
				start = strings.TrimLeft(line.value, "-+!:")
			case "WorkingDirectory":
				u.Command.Dir = u.specifiers(strings.Replace(strings.TrimPrefix(line.value, "-"), "~", "%h", 1))
			}
		}
		if err := u.readEnvironment(lines); err != nil {
			return nil, err
		}
		words, err := u.split(start)
		if err != nil {
			return nil, fmt.Errorf("in ExecStart: %w", err)
		}
		return u.start(in, words)
	}), nil
}

func (u *unit) readEnvironment(lines []unitLine) error {
	var files []string
	for _, line := range lines {
		switch line.key {
		case "EnvironmentFile":
			files = append(files, within(u.folder(), strings.TrimPrefix(line.value, "-")))
		case "Environment":
			entries, err := splitUnit(line.value)
			if err != nil {
				return fmt.Errorf("in Environment: %w", err)
			}
			for _, entry := range entries {
				u.setenv(entry)
			}
		}
	}
	for _, file := range files { // they override Environment=, wherever they stand
		if !u.readVariablesOrNote(u.Input, file) {
			u.unread = strings.ReplaceAll(file, Mark, "")
		}
	}
	return nil
}

func splitUnit(line string) ([]string, error) {
	return split(line, `"'`, func(_, next byte) bool { return strings.IndexByte(`\"'`, next) >= 0 })
}

func (u *unit) specifiers(text string) string {
	return unitSpecifier.ReplaceAllStringFunc(text, func(match string) string {
		if match == "%%" {
			return "%"
		}
		if value, ok := u.LookupEnv(map[string]string{"%h": "HOME", "%u": "USER"}[match]); ok {
			return value
		}
		return u.unknown(match, "is known only to systemd")
	})
}

// readVariablesOrNote reports whether it could read a file of variables.
func (c *Command) readVariablesOrNote(in Input, file string) bool {
	err := c.readVariables(in, file)
	if err != nil {
		c.note("%s could not be read; add any variables it sets to env.", strings.ReplaceAll(file, Mark, ""))
	}
	return err == nil
}

// readVariables sets the variables of a file with lines of NAME=value.
func (c *Command) readVariables(in Input, file string) error {
	text, err := in.readText(file)
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); assignment.MatchString(line) {
			name, value, _ := strings.Cut(line, "=")
			if words, err := splitUnit(value); err == nil && (len(words) == 1 || len(words) > 1 && strings.HasPrefix(words[1], "#")) {
				value = words[0]
			}
			c.setenv(name + "=" + value)
		}
	}
	return err
}

// split divides a command as systemd does: ${NAME} stays within its word, and
// $NAME alone becomes any number of words.
func (u *unit) split(line string) (words []string, err error) {
	raw, err := splitUnit(line)
	size := 0
	for _, word := range raw {
		more := []string{""}
		if match := unitWord.FindStringSubmatch(word); match != nil {
			more, err = splitUnit(u.value(match[1]))
		} else {
			more[0], err = substitute(word, unitVariable, func(groups []string) string {
				if groups[1] == "" {
					return "$"
				}
				return u.value(groups[1])
			})
		}
		size += len(strings.Join(more, " "))
		if size > matrices.MaxFileBytes {
			err = errTooLong
		}
		if err != nil {
			return nil, err
		}
		words = append(words, more...)
	}
	return words, err
}

func (u *unit) value(name string) string {
	if value, ok := u.lookup(u.Input, name); ok {
		return value
	} else if u.unread != "" {
		return u.unknown(name, "is not set in the unit, and "+u.unread+" could not be read")
	}
	return u.unknown(name, "is not set in the unit")
}
