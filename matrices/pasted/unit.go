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

func readUnit(in Input, text string) (*Command, error) {
	u := &unit{Input: in, Command: Command{Dir: in.Dir}}
	var start string
	var files []string
	for line := range strings.Lines(strings.ReplaceAll(iniComment.ReplaceAllString(text, ""), "\\\n", " ")) {
		key, value, _ := strings.Cut(line, "=")
		key, value = strings.TrimSpace(key), u.specifiers(strings.TrimSpace(value))
		switch key {
		case "ExecStart":
			start = strings.TrimLeft(value, "-+!:")
		case "WorkingDirectory":
			u.Command.Dir = u.specifiers(strings.Replace(strings.TrimPrefix(value, "-"), "~", "%h", 1))
		case "EnvironmentFile":
			files = append(files, strings.TrimPrefix(value, "-"))
		case "Environment":
			entries, err := splitUnit(value)
			if err != nil {
				return nil, fmt.Errorf("in Environment: %w", err)
			}
			for _, entry := range entries {
				u.setenv(entry)
			}
		}
		if unitIgnored.MatchString(key) {
			u.note("%s= is not applied; put a wrapper such as taskset or systemd-run before the command if it matters.", key)
		}
	}
	for _, file := range files { // they override Environment=, wherever they stand
		u.readVariables(file)
	}
	u.identify()
	words, err := u.words(start)
	if err != nil {
		return nil, fmt.Errorf("in ExecStart: %w", err)
	}
	return u.start(in, words)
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

func (u *unit) readVariables(file string) {
	text, err := u.readText(file)
	if err != nil {
		u.unread = strings.ReplaceAll(file, Mark, "")
		u.note("%s could not be read; add any variables it sets to env.", u.unread)
		return
	}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); assignment.MatchString(line) {
			name, value, _ := strings.Cut(line, "=")
			if words, err := splitUnit(value); err == nil && len(words) == 1 {
				value = words[0]
			}
			u.setenv(name + "=" + value)
		}
	}
}

func (u *unit) identify() {
	u.Unit = []string{"YOUR.service"}
	if filepath.Ext(u.Path) == ".service" {
		u.Unit = []string{filepath.Base(u.Path)}
	}
	if strings.Contains(u.Path, "/systemd/user/") {
		u.Unit = append([]string{"--user"}, u.Unit...)
	}
}

// words splits a command as systemd does: ${NAME} stays within its word, and
// $NAME alone becomes any number of words.
func (u *unit) words(line string) (words []string, err error) {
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
