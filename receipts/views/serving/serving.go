// Package serving writes a measured case in the forms that people serve from: a
// shell command, a llama-swap entry, a router preset and a systemd unit.
//
// Each holds the case's own flags without those added only to measure, works
// from any folder, and reads a secret from a variable, since receipts hold none.
package serving

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"llamasweep/receipts"
)

// Formats maps the name of each form to its writer.
var Formats = map[string]func(*receipts.Plan, receipts.Case) (string, error){
	"shell":      script,
	"llama-swap": llamaSwap,
	"preset":     preset,
	"systemd":    systemd,
}

// defaultPort stands in for {port} where nothing else picks one. It is llama-server's own.
const (
	portPlaceholder = "{port}"
	defaultPort     = "8080"
)

// A command is a case's command line, ready to be quoted.
type command struct {
	name string // safe as a key, a section and in a comment
	id   string
	dir  string
	argv []word
	env  []setting
}

// A word is text that may hold a secret.
type word struct {
	text     string
	variable string // the name that the secret is read from; "" if there is none
}

func (w word) hasPort() bool { return strings.Contains(w.text, portPlaceholder) }

type setting struct {
	name  string
	value word
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

func newCommand(plan *receipts.Plan, c receipts.Case) command {
	name := cmp.Or(c.Name, plan.Name)
	if c.Baseline { // "today" is no name to serve a model under
		name = plan.Name
	}
	name = strings.Trim(unsafeInName.ReplaceAllString(name, "-"), "-")
	cmd := command{name: cmp.Or(name, "model"), id: unsafeInName.ReplaceAllString(c.ID, "-"), dir: plan.Dir}
	files := namedFiles(plan, c)
	for i, text := range c.Serve {
		cmd.argv = append(cmd.argv, newWord(absolute(text, plan.Dir, files), c.Serve[max(i-1, 0)]))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		cmd.env = append(cmd.env, setting{name, newWord(c.Env[name], name)})
	}
	return cmd
}

var unsafeInVariable = regexp.MustCompile(`^[^A-Za-z]+|[^A-Za-z0-9]+`)

// newWord names a secret after the key before it: NAME in NAME=secret, or for a
// whole word its owner, which is its flag or its variable.
func newWord(text, owner string) word {
	before, _, secret := strings.Cut(text, receipts.Redacted)
	if !secret {
		return word{text: text}
	}
	if key, assigned := strings.CutSuffix(before, "="); assigned {
		owner = key
	} else if text != receipts.Redacted {
		owner = ""
	}
	variable := strings.Trim(unsafeInVariable.ReplaceAllString(strings.ToUpper(owner), "_"), "_")
	return word{text, cmp.Or(variable, "SECRET")}
}

func namedFiles(plan *receipts.Plan, c receipts.Case) map[string]bool {
	files := slices.Clone(c.Files)
	for _, model := range plan.Models {
		files = append(files, model.Files...)
	}
	for _, engine := range plan.Engines {
		files = append(files, engine.Files...)
	}
	paths := map[string]bool{}
	for _, file := range files {
		paths[filepath.Clean(file.Path)] = true
	}
	return paths
}

// absolute anchors the items of a word that name files relative to dir. An item
// may end in :SCALE, as an adapter's does.
func absolute(text, dir string, files map[string]bool) string {
	items := strings.Split(text, ",")
	for i, item := range items {
		name, _, _ := strings.Cut(item, ":")
		relative := strings.HasPrefix(item, "./") || strings.HasPrefix(item, "../")
		if relative || !filepath.IsAbs(name) && (files[filepath.Join(dir, name)] || files[name]) {
			items[i] = strings.TrimSuffix(dir, "/") + "/" + strings.TrimPrefix(item, "./")
		}
	}
	return strings.Join(items, ",")
}

// secrets lists the variables that the command reads.
func (c command) secrets() []string {
	words := slices.Clone(c.argv)
	for _, s := range c.env {
		words = append(words, s.value)
	}
	var names []string
	for _, w := range words {
		if w.variable != "" && !slices.Contains(names, w.variable) {
			names = append(names, w.variable)
		}
	}
	return names
}

// A syntax says how one form spells plain text, a variable and the port.
type syntax struct {
	literal  func(string) string
	variable func(name string) string
	port     string
}

var placeholders = regexp.MustCompile(regexp.QuoteMeta(receipts.Redacted) + "|" + regexp.QuoteMeta(portPlaceholder))

func (s syntax) spell(w word) string {
	var out strings.Builder
	start := 0
	for _, at := range placeholders.FindAllStringIndex(w.text, -1) {
		if at[0] > start {
			out.WriteString(s.literal(w.text[start:at[0]]))
		}
		if w.text[at[0]:at[1]] == portPlaceholder {
			out.WriteString(s.port)
		} else {
			out.WriteString(s.variable(w.variable))
		}
		start = at[1]
	}
	if start < len(w.text) || start == 0 {
		out.WriteString(s.literal(w.text[start:]))
	}
	return out.String()
}

var flagPattern = regexp.MustCompile(`^--?[A-Za-z][\w.-]*$`)

// byFlag groups words so that each flag starts a group.
func byFlag(words []word) [][]word {
	var groups [][]word
	for _, w := range words {
		if len(groups) == 0 || flagPattern.MatchString(w.text) {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], w)
	}
	return groups
}

// lines spells words as lines of about 80 columns that keep a flag with its value.
func lines(words []word, spell func(word) string) []string {
	var out []string
	for _, group := range byFlag(words) {
		spelled := make([]string, len(group))
		for i, w := range group {
			spelled[i] = spell(w)
		}
		text := strings.Join(spelled, " ")
		if last := len(out) - 1; last >= 0 && len(out[last])+len(text) < 80 {
			out[last] += " " + text
		} else {
			out = append(out, text)
		}
	}
	return out
}
