// Package serving writes a measured case in the forms that people serve from: a
// shell command, a llama-swap entry, a router preset and a systemd unit.
//
// Each holds the case's own flags without those added only to measure, works
// from any folder, and reads a secret from a variable, since receipts hold none.
package serving

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
)

// Formats maps the name of each form to its writer.
var Formats = map[string]func(results.Service) (string, error){
	"shell":      script,
	"llama-swap": llamaSwap,
	"preset":     preset,
	"systemd":    systemd,
}

// An engine's own command may hold these placeholders. The alias becomes the entry's
// name, and the port llama-server's default wherever nothing else picks one.
const (
	portPlaceholder  = "{port}"
	aliasPlaceholder = "{alias}"
	defaultPort      = "8080"
)

// A command is a case's command line, ready to be quoted.
type command struct {
	// name is safe as a file's or a container's name, and key is the one that clients ask for.
	name, key string
	// stop ends the server, if a signal does not.
	stop []word
	id   string
	dir  string
	argv []word
	env  []assignment
	// unset names the inherited variables that must not reach the server.
	unset []string
	// searchPath is the sweep's PATH, if the command may find a program through it.
	searchPath string
	notes      []string
}

// A word is text that may hold a secret.
type word struct {
	text     string
	variable string // the name that the secret is read from; "" if there is none
}

func (w word) hasPort() bool { return strings.Contains(w.text, portPlaceholder) }

type assignment struct {
	name  string
	value word
}

var (
	unsafeInName = regexp.MustCompile(`[^A-Za-z0-9._-]+`)
	unsafeInKey  = regexp.MustCompile(`[\p{C}\[\];#]`)
)

// protectsServer matches the variables that hold a server's key or certificate.
// They change no figure, and unsetting them would open the server to anyone.
var protectsServer = regexp.MustCompile(`API_KEY|_SSL_`)

func newCommand(s results.Service) command {
	plan := s.Plan
	name := cmp.Or(plan.From.Name, s.Name, plan.Name)
	if s.Baseline { // "today" is no name to serve a model under
		name = cmp.Or(plan.From.Name, plan.Name)
	}
	name = cmp.Or(strings.Trim(unsafeInName.ReplaceAllString(name, "-"), "-"), "model")
	cmd := command{name: name, key: name, id: unsafeInName.ReplaceAllString(s.ID, "-"), dir: plan.Dir, notes: s.Notes}
	if plan.From.Name != "" && !unsafeInKey.MatchString(plan.From.Name) {
		cmd.key = plan.From.Name
	}
	files := namedFiles(s)
	fill := func(text, owner string) word {
		return newWord(absolute(strings.ReplaceAll(text, aliasPlaceholder, name), plan.Dir, files), owner)
	}
	for i, text := range s.Serve {
		if i == 0 {
			text = locateProgram(s, text)
		}
		cmd.argv = append(cmd.argv, fill(text, s.Serve[max(i-1, 0)]))
	}
	for i, text := range s.Stop {
		cmd.stop = append(cmd.stop, fill(text, s.Stop[max(i-1, 0)]))
	}

	env := map[string]string{}
	maps.Copy(env, plan.Shell.Paths)
	if _, own := s.Env["PATH"]; !own && !cmd.startsServerDirectly() {
		cmd.searchPath = env["PATH"]
	}
	delete(env, "PATH")
	maps.Copy(env, s.Env)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		cmd.env = append(cmd.env, assignment{name, fill(env[name], name)})
	}
	for _, name := range plan.Shell.Withheld {
		if _, own := env[name]; !own && !protectsServer.MatchString(name) {
			cmd.unset = append(cmd.unset, name)
		}
	}
	return cmd
}

// forService returns the command for a manager of services, which has a PATH of its
// own and looks programs up before it applies ours.
func (c command) forService() command {
	if c.searchPath != "" {
		c.env = append(slices.Clip(c.env), assignment{"PATH", word{text: c.searchPath}})
	}
	hasPath := slices.ContainsFunc(c.env, func(s assignment) bool { return s.name == "PATH" })
	if hasPath && len(c.argv) > 0 && !strings.Contains(c.argv[0].text, "/") {
		c.argv = append(plainWords("env"), c.argv...)
	}
	return c
}

// unsetting returns the words that start a command without the withheld variables.
func (c command) unsetting() []word {
	if len(c.unset) == 0 {
		return nil
	}
	words := plainWords("env")
	for _, name := range c.unset {
		words = append(words, plainWords("-u", name)...)
	}
	return words
}

func plainWords(texts ...string) []word {
	words := make([]word, len(texts))
	for i, text := range texts {
		words[i].text = text
	}
	return words
}

// comments writes the notes as lines that start with a comment's mark.
func (c command) comments(mark string) string {
	var out strings.Builder
	for _, note := range c.notes {
		out.WriteString(mark + " " + plaintext.Printable(note) + "\n")
	}
	return out.String()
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

// secrets lists the variables that the command reads.
func (c command) secrets() []string {
	words := slices.Concat(c.argv, c.stop)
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
