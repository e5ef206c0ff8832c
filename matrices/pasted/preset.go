package pasted

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"llamasweep/matrices"
	"llamasweep/receipts/settings"
)

var (
	presetComment = regexp.MustCompile(`[;#].*`)
	presetSection = regexp.MustCompile(`^\[(.+)\]$`)
	presetEnv     = regexp.MustCompile(`^[A-Z][A-Z0-9]*_[A-Z0-9_]+$`)
	// routerKeys are for the router itself.
	routerKeys = []string{"version", "load-on-startup", "stop-timeout"}
)

type presetLine struct {
	line       int
	key, value string
}

const sectionEntry = "section"

func listPreset(in Input, text string) (entries []entry, _ error) {
	sections, current := map[string][]presetLine{}, "*"
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(presetComment.ReplaceAllString(line, ""))
		key, value, isSetting := strings.Cut(line, "=")
		if section := presetSection.FindStringSubmatch(line); section != nil {
			if current = section[1]; current != "*" {
				name := current
				entries = append(entries, entry{name: name, first: i + 1, last: i + 1, read: func() (*Command, error) { return readPreset(in, name, sections) }})
			}
		} else if isSetting {
			sections[current] = append(sections[current], presetLine{i + 1, strings.TrimSpace(key), strings.TrimSpace(value)})
			if current != "*" {
				entries[len(entries)-1].last = i + 1
			}
		} else if line != "" {
			return nil, fmt.Errorf("line %d of the preset is neither [NAME] nor KEY = VALUE", i+1)
		}
	}
	return entries, nil
}

func readPreset(in Input, name string, sections map[string][]presetLine) (*Command, error) {
	c, lines := &Command{Dir: in.Dir}, slices.Concat(sections["*"], sections[name])
	last := map[string]presetLine{} // the router keeps one line for a key, even of a flag that may be repeated
	for _, s := range lines {
		last[presetKey(s.key)] = s
	}
	for _, s := range lines {
		if last[presetKey(s.key)] != s {
			continue
		}
		if err := c.apply(in, s); err != nil {
			return nil, fmt.Errorf("line %d: %w", s.line, err)
		}
	}
	// A section without a model is named after one that the server downloads.
	if !matrices.NamesModel(c.Args, c.Env) && strings.Contains(name, "/") {
		c.Args = append([]string{"-hf", name}, c.Args...)
	}
	return c, nil
}

// presetKey is the same for all the spellings of a key.
func presetKey(key string) string {
	for _, name := range []string{key, "--" + key, "-" + key} {
		if s := settings.Spelled(name); s != nil {
			return s.Flags[0]
		}
	}
	return key
}

func (c *Command) apply(in Input, s presetLine) error {
	if slices.Contains(routerKeys, s.key) {
		return nil
	} else if presetEnv.MatchString(s.key) {
		c.setenv(s.key + "=" + s.value)
		return nil
	}
	option, err := in.Option(s.key)
	switch {
	case err != nil:
		return err
	case option.Flag == "":
		return fmt.Errorf("the server has no flag for the key %q; name the build that you use with --engine", s.key)
	case option.TakesValue:
		c.Args = append(c.Args, option.Flag, s.value)
	case slices.Contains([]string{"1", "on", "true", "enabled"}, s.value):
		c.Args = append(c.Args, option.Flag)
	case slices.Contains([]string{"0", "off", "false", "disabled"}, s.value):
		// A switch that is off is its opposite if it has one, and otherwise the default.
		opposite, negative := strings.CutPrefix(s.key, "no-")
		if !negative {
			opposite = "no-" + s.key
		}
		if option, err = in.Option(opposite); option.Flag != "" {
			c.Args = append(c.Args, option.Flag)
		}
	default:
		return fmt.Errorf("%s is a switch; write true or false", s.key)
	}
	return err
}
