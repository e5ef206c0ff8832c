package pasted

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"llamasweep/matrices"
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

func readPreset(in Input, text string) (*Command, error) {
	sections, current := map[string][]presetLine{}, "*"
	var names []string
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(presetComment.ReplaceAllString(line, ""))
		key, value, isSetting := strings.Cut(line, "=")
		if section := presetSection.FindStringSubmatch(line); section != nil {
			if current = section[1]; current != "*" {
				names = append(names, current)
			}
		} else if isSetting {
			sections[current] = append(sections[current], presetLine{i + 1, strings.TrimSpace(key), strings.TrimSpace(value)})
		} else if line != "" {
			return nil, fmt.Errorf("line %d of the preset is neither [NAME] nor KEY = VALUE", i+1)
		}
	}
	i, err := pick("section", in.Name, names)
	if err != nil {
		return nil, err
	}
	c, own := &Command{Dir: in.Dir}, sections[names[i]]
	shared := slices.DeleteFunc(sections["*"], func(s presetLine) bool {
		return slices.ContainsFunc(own, func(other presetLine) bool { return other.key == s.key })
	})
	for _, s := range append(shared, own...) {
		if err := c.apply(in, s); err != nil {
			return nil, fmt.Errorf("line %d: %w", s.line, err)
		}
	}
	// A section without a model is named after one that the server downloads.
	if !matrices.NamesModel(c.Args, c.Env) && strings.Contains(names[i], "/") {
		c.Args = append([]string{"-hf", names[i]}, c.Args...)
	}
	return c, nil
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
