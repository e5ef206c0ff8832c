package starter

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"llamasweep/matrices/pasted"
	"llamasweep/receipts/secrets"
)

// standInKey is the API key of a measured server unless the user exports their own.
const standInKey = "stand-in-key"

// hideSecrets replaces each secret in the command with a variable. Any other
// variable that is left has no value, which is an error.
func (o *outline) hideSecrets() error {
	c := &o.command
	c.Program, c.Args, c.Env = slices.Clone(c.Program), slices.Clone(c.Args), slices.Clone(c.Env)
	variableOf := map[string]string{} // by secret
	for _, words := range [][]string{c.Program, c.Args} {
		for i := range words {
			words[i] = hideInWord(secrets.FlagBefore(words, i), words[i], variableOf)
		}
	}
	inCommand := secrets.Known(slices.Collect(maps.Keys(variableOf)))
	for i, entry := range c.Env {
		// A script's variable may hold the key of its command under any name.
		name, value, _ := strings.Cut(entry, "=")
		if variableOf[value] == "" && (len(secrets.InWords(entry)) > 0 || inCommand.Value("", value) != value) {
			variableOf[value] = cmp.Or(variableIn(value), name)
		}
		if variableOf[value] != "" {
			c.Env[i] = name + "=" + pasted.Variable(variableOf[value])
		}
	}
	hidden := slices.Compact(slices.Sorted(maps.Values(variableOf)))
	if len(hidden) > 0 {
		o.Notes = append(o.Notes, "Secrets are not kept in this file. If a server needs the real ones, export "+strings.Join(hidden, " and ")+".")
	}
	return o.checkVariables(hidden)
}

// hideInWord replaces the secrets in a word that follows a flag, or "", and records
// the variable that it chose for each.
func hideInWord(flag, word string, variableOf map[string]string) string {
	hidden := word
	for _, secret := range secrets.InWords(flag, word) {
		// A short secret may also be a part of its own flag, which comes first.
		if at := strings.LastIndex(hidden, secret); at >= 0 && strings.Count(hidden[:at], pasted.Mark)%2 == 0 {
			variableOf[secret] = secretName(flag, word, secret)
			hidden = hidden[:at] + pasted.Variable(variableOf[secret]) + hidden[at+len(secret):]
		}
	}
	return hidden
}

// variableIn returns the name of the variable that is the whole of a text, or "".
func variableIn(text string) string {
	if name := strings.Trim(text, pasted.Mark); name != text && syntax.ValidName(name) {
		return name
	}
	return ""
}

// secretName returns the variable to keep a secret in: the one it came from, the
// one it was assigned to, or one named after its flag.
func secretName(flag, word, secret string) string {
	if name := variableIn(secret); name != "" {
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

// CheckVariables reports the variables in a command that have no value and are no secrets.
func CheckVariables(command pasted.Command) error {
	return (&outline{command: command}).hideSecrets()
}

func (o *outline) checkVariables(hidden []string) error {
	c := o.command
	var causes []string
	for _, word := range slices.Concat(c.Program, c.Args, c.Env) {
		for i, name := range strings.Split(word, pasted.Mark) {
			if i%2 == 0 || slices.Contains(hidden, name) {
				continue
			}
			cause := fmt.Sprintf("%s %s", strings.Replace(name, ":", " ", 1), cmp.Or(c.Unknown[name], "has no known value"))
			if name == "PWD" {
				cause = "the folder" + strings.TrimPrefix(cause, name)
			} else if syntax.ValidName(name) {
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
	return errors.New(strings.Join(causes, "; ") + ": write the value in its place, or paste the server's command as it runs, with --from -")
}

// withReferences writes a word with its plain parts escaped, and with each secret as a
// reference to its variable, between quotes.
func withReferences(word string, escape func(string) string, quote string) string {
	parts := strings.Split(word, pasted.Mark) // every second one is a variable's name
	for i, part := range parts {
		switch {
		case i%2 == 1 && strings.Contains(part, "KEY"):
			parts[i] = quote + "${" + part + ":-" + standInKey + "}" + quote
		case i%2 == 1:
			parts[i] = quote + "${" + part + ":-}" + quote
		case part != "" || len(parts) == 1:
			parts[i] = escape(part)
		}
	}
	return strings.Join(parts, "")
}
