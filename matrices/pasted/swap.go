package pasted

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// swapModel is the part of a llama-swap entry that decides a command.
type swapModel struct {
	Cmd          string
	Env, Aliases []string
	Macros       map[string]string
}

const maxMacroDepth = 10

var (
	swapMacro = regexp.MustCompile(`\$\{([\w.-]+)\}`)
	swapNoise = regexp.MustCompile(`(?m)^\s*#.*$|\\$`)
)

func listSwap(in Input, text string) ([]entry, error) {
	var config struct {
		Macros map[string]string
		Models yaml.Node
	}
	if err := yaml.Unmarshal([]byte(text), &config); err != nil {
		return nil, fmt.Errorf("it is not a valid llama-swap config: %w", err)
	}
	return yamlEntries(&config.Models, text, func(e *entry, model swapModel) {
		// The port is llamasweep's to choose, so any will do.
		e.aliases, e.macros = model.Aliases, []map[string]string{model.Macros, config.Macros, {"PORT": "8080", "MODEL_ID": e.name}}
		e.read = func() (*Command, error) { return readSwap(in, model, e.macros) }
	})
}

// yamlEntries lists the members of a mapping. Fill completes each from its value.
func yamlEntries[T any](mapping *yaml.Node, text string, fill func(*entry, T)) (entries []entry, _ error) {
	var values map[string]T
	if err := mapping.Decode(&values); err != nil {
		return nil, err
	}
	add := func(e entry) {
		if value, ok := values[e.name]; ok {
			fill(&e, value)
			entries = append(entries, e)
			delete(values, e.name)
		}
	}
	for i := 0; i < len(mapping.Content); i += 2 {
		key, last := mapping.Content[i], len(text)
		if i+2 < len(mapping.Content) {
			last = max(mapping.Content[i+2].Line-1, key.Line)
		}
		add(entry{name: key.Value, first: key.Line, last: last})
	}
	for _, name := range slices.Sorted(maps.Keys(values)) { // those merged in with <<
		add(entry{name: name})
	}
	return entries, nil
}

// macros are those of an entry, by name; an earlier map overrides a later one.
type macros []map[string]string

func (m macros) lookup(name string) (string, bool) {
	for _, values := range m {
		if value, ok := values[name]; ok {
			return value, true
		}
	}
	return "", false
}

func readSwap(in Input, model swapModel, macros macros) (_ *Command, err error) {
	c := &Command{Dir: in.Dir}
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
	words, err := splitPOSIX(line)
	if err != nil {
		return nil, fmt.Errorf("in its cmd: %w", err)
	}
	return c.start(in, words)
}

func (c *Command) expandMacros(in Input, text string, macros macros) (_ string, err error) {
	for range maxMacroDepth {
		if text = swapNoise.ReplaceAllString(text, " "); !swapMacro.MatchString(text) {
			return text, nil
		}
		text, err = substitute(text, swapMacro, func(groups []string) string {
			if value, ok := macros.lookup(groups[1]); ok {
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
