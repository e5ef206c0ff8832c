package pasted

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// swapConfig is the part of a llama-swap config that decides a command.
type swapConfig struct {
	Macros map[string]string
	Models map[string]struct {
		Cmd    string
		Env    []string
		Macros map[string]string
	}
}

const maxMacroDepth = 10

var (
	swapMacro = regexp.MustCompile(`\$\{([\w.-]+)\}`)
	swapNoise = regexp.MustCompile(`(?m)^\s*#.*$|\\$`)
)

func readSwap(in Input, text string) (*Command, error) {
	var config swapConfig
	if err := yaml.Unmarshal([]byte(text), &config); err != nil {
		return nil, fmt.Errorf("it is not a valid llama-swap config: %w", err)
	}
	names := slices.Sorted(maps.Keys(config.Models))
	i, err := pick("model", in.Name, names)
	if err != nil {
		return nil, err
	}
	c, model := &Command{Dir: in.Dir}, config.Models[names[i]]
	// The port is llamasweep's to choose, so any will do.
	macros := map[string]string{"PORT": "8080", "MODEL_ID": names[i]}
	maps.Copy(macros, config.Macros)
	maps.Copy(macros, model.Macros)
	for _, entry := range model.Env {
		if entry, err = c.expandMacros(in, entry, macros); err != nil {
			return nil, err
		}
		c.setenv(entry)
	}
	line, err := c.expandMacros(in, model.Cmd, macros)
	if err != nil {
		return nil, err
	}
	words, err := split(line, `"'`, func(quote, next byte) bool {
		return quote == 0 || quote == '"' && strings.IndexByte("\"\\$`", next) >= 0
	})
	if err != nil {
		return nil, fmt.Errorf("in the cmd of %s: %w", names[i], err)
	}
	return c.start(in, words)
}

func (c *Command) expandMacros(in Input, text string, macros map[string]string) (_ string, err error) {
	for range maxMacroDepth {
		if text = swapNoise.ReplaceAllString(text, " "); !swapMacro.MatchString(text) {
			return text, nil
		}
		text, err = substitute(text, swapMacro, func(groups []string) string {
			if value, ok := macros[groups[1]]; ok {
				return value
			}
			name, fromEnv := strings.CutPrefix(groups[1], "env.")
			if value, ok := in.LookupEnv(name); fromEnv && ok {
				return value
			}
			return c.unknown(name, "is not set")
		})
		if err != nil {
			return "", err
		}
	}
	return "", fmt.Errorf("its macros nest more than %d deep, or one refers to itself", maxMacroDepth)
}
