package starter

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"llamasweep/matrices/pasted"
)

// standInKey is the API key of a measured server unless the user exports their own.
// It is redacted wherever it appears, so it must be no part of any path.
const standInKey = "stand-in-key"

// hideSecrets replaces each secret in the command with a variable. Any other
// variable that is left has no value, which is an error.
func (d *draft) hideSecrets() error {
	c := &d.command
	c.Program, c.Args, c.Env = slices.Clone(c.Program), slices.Clone(c.Args), slices.Clone(c.Env)
	var hidden []string
	for _, words := range [][]string{c.Program, c.Args, c.Env} {
		previous := ""
		for i, word := range words {
			if secrets := d.Secrets(previous, word); len(secrets) > 0 && strings.Contains(word, secrets[0]) {
				name := secretName(previous, word, secrets[0])
				at := strings.LastIndex(word, secrets[0])
				words[i], hidden = word[:at]+pasted.Variable(name)+word[at+len(secrets[0]):], append(hidden, name)
			}
			if previous = ""; strings.HasPrefix(word, "-") && !strings.Contains(word, "=") {
				previous = word
			}
		}
	}
	if hidden = slices.Compact(slices.Sorted(slices.Values(hidden))); len(hidden) > 0 {
		d.Notes = append(d.Notes, "Secrets are not kept in this file. If a server needs the real ones, export "+strings.Join(hidden, " and ")+".")
	}
	return d.checkVariables(hidden)
}

// secretName returns the variable to keep a secret in: the one it came from, the
// one it was assigned to, or one named after its flag.
func secretName(flag, word, secret string) string {
	if name := strings.Trim(secret, pasted.Mark); name != secret && syntax.ValidName(name) {
		return name
	}
	if name, _, ok := strings.Cut(word, "="); ok && word != secret {
		if syntax.ValidName(name) {
			return name
		}
		flag = name
	}
	switch name := strings.ToUpper(strings.ReplaceAll(strings.TrimLeft(flag, "-"), "-", "_")); {
	case strings.HasPrefix(name, "HF"):
		return "HF_TOKEN"
	case syntax.ValidName(name):
		return "LLAMA_" + name
	}
	return "LLAMA_SECRET"
}

// CheckVariables reports the variables in a command that have no value and are no
// secrets. Secrets is as in Facts.
func CheckVariables(command pasted.Command, secrets func(...string) []string) error {
	return (&draft{Facts: Facts{Secrets: secrets}, command: command}).hideSecrets()
}

func (d *draft) checkVariables(hidden []string) error {
	c := d.command
	var causes []string
	for _, word := range slices.Concat(c.Program, c.Args, c.Env) {
		for i, name := range strings.Split(word, pasted.Mark) {
			if i%2 == 0 || slices.Contains(hidden, name) {
				continue
			}
			cause := fmt.Sprintf("%s %s", strings.Replace(name, ":", " ", 1), cmp.Or(c.Unknown[name], "has no known value"))
			if syntax.ValidName(name) {
				cause = "the variable " + cause
			}
			if !slices.Contains(causes, cause) {
				causes = append(causes, cause)
			}
		}
	}
	if len(causes) == 0 {
		return nil
	}
	return errors.New(strings.Join(causes, "; ") + ": write the value in its place")
}

// spell writes a word with text applied to its plain parts, and with each
// secret as a variable between quotes.
func spell(word string, text func(string) string, quote string) string {
	parts := strings.Split(word, pasted.Mark)
	for i, part := range parts {
		switch {
		case i%2 == 1 && strings.Contains(part, "KEY"):
			parts[i] = quote + "${" + part + ":-" + standInKey + "}" + quote
		case i%2 == 1:
			parts[i] = quote + "${" + part + ":-}" + quote
		case part != "" || len(parts) == 1:
			parts[i] = text(part)
		}
	}
	return strings.Join(parts, "")
}
