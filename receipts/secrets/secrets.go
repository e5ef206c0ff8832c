// Package secrets finds credentials in commands, variables and output, and keeps them out of all that is stored.
package secrets

import (
	"bytes"
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"

	"llamasweep/receipts"
)

const (
	// minLoggedSecret is the length below which replacing a secret throughout a log
	// would destroy the log and hide nothing.
	minLoggedSecret = 4
	// MinStray is the length from which a secret is recognised by its value
	// alone, inside another word of a command.
	MinStray = 8
)

var (
	// embeddedSecret finds a password or a lone token in a URL, a bearer token, and a secret
	// in a query, in JSON or in shell text. One of its groups is the secret.
	embeddedSecret = regexp.MustCompile(`(?i)://[^/\s:@]*:([^/\s]+)@|https?://([\w-]{16,})@|\bbearer\s+([^\s"']+)|` +
		`(?:api[-_]?key|(?:access|auth|hf)[-_]token|[?&](?:token|key)|secret|password)"?\s*[=:]\s*["']?([^\s"'&,}$][^\s"'&,}]*)|` +
		`--(?:api[-_]key|hf[-_]token)\s+["']?([^\s"'$][^\s"']*)`)
	secretFlag     = regexp.MustCompile(`^-(hft|-(.*[-_])?(api[-_]?keys?|(access|secret|auth|admin|private)[-_]key|(hf|api|auth|access|bearer)[-_]token|secret|password)|-token|-key)$`)
	secretVariable = regexp.MustCompile(`(^|[._])(token|secret|password|passwd|credentials|api_?keys?)($|_)|_(key|pat|pass)$`)
	namesPlace     = regexp.MustCompile(`_(file|path|dir|url)$`)
	plainSetting   = regexp.MustCompile(`^(\d{1,3}|on|off|true|false)$`)
	secretHints    = []string{"key", "token", "secret", "pass", "credentials", "hft", "_pat"}
)

// Is reports whether a flag or variable of this name holds a secret. It must
// not err towards yes either, since cases that differ only in a secret are one case:
// --api-key-file, MAX_TOKENS and PER_TOKEN=on hold none.
func Is(name, value string) bool {
	name = strings.ToLower(name)
	switch {
	case value == "" || !slices.ContainsFunc(secretHints, func(hint string) bool { return strings.Contains(name, hint) }):
		return false
	case strings.HasPrefix(name, "-"):
		return secretFlag.MatchString(name)
	}
	return secretVariable.MatchString(name) && !namesPlace.MatchString(name) &&
		(strings.HasSuffix(name, "api_key") || !plainSetting.MatchString(value))
}

// In returns the secrets that names and shapes reveal in a command and in
// its NAME=value environment.
func In(argv, env []string) []string {
	var secrets []string
	add := func(name, value string) {
		if Is(name, value) {
			secrets = append(append(secrets, value), strings.FieldsFunc(value, IsKeySeparator)...)
		}
		secrets = append(secrets, scriptSecrets(value)...)
	}
	for i, word := range argv {
		if name, value, ok := strings.Cut(word, "="); ok {
			add(name, value)
		}
		add(FlagBefore(argv, i), word)
	}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		add(name, value)
	}
	return secrets
}

func IsKeySeparator(r rune) bool { return r == ',' || r == '\n' || r == '\r' }

func embeddedSecrets(text string) (secrets []string) {
	if !strings.ContainsAny(text, ":= ") {
		return nil
	}
	for _, groups := range embeddedSecret.FindAllStringSubmatch(text, -1) {
		secrets = append(secrets, cmp.Or(groups[1:]...))
	}
	return secrets
}

var (
	// assignment finds NAME=value in shell text, and login the password in curl's -u.
	assignment = regexp.MustCompile(`\b([A-Z]\w*)=["']?([^\s"'$][^\s"']*)`)
	login      = regexp.MustCompile(`\s(?:-u|--user)\s+["']?[^\s"':]+:([^\s"'$][^\s"']*)`)
)

// scriptSecrets is embeddedSecrets for text that a shell may run, where a secret
// may end at an operator.
func scriptSecrets(text string) []string {
	secrets := embeddedSecrets(text)
	for _, groups := range assignment.FindAllStringSubmatch(text, -1) {
		if Is(groups[1], groups[2]) {
			secrets = append(secrets, groups[2])
		}
	}
	if strings.Contains(text, "curl") {
		for _, groups := range login.FindAllStringSubmatch(text, -1) {
			secrets = append(secrets, groups[1])
		}
	}
	for _, secret := range secrets {
		if end := strings.IndexAny(secret, ";&|)>`"); end > 0 {
			secrets = append(secrets, secret[:end])
		}
	}
	return secrets
}

// Redactor replaces known secrets. They are held longest first, since one may
// contain another.
type Redactor []string

func NewRedactor(secrets []string) Redactor { return Long(secrets, minLoggedSecret) }

func Long(secrets []string, length int) Redactor {
	secrets = slices.DeleteFunc(slices.Clone(secrets), func(secret string) bool { return len(secret) < length })
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(secrets)
}

func (r Redactor) Apply(text string) string {
	for _, secret := range r {
		text = strings.ReplaceAll(text, secret, receipts.Redacted)
	}
	return text
}

// SafeCut returns a place to split an unfinished line that is inside no secret,
// whatever follows.
func (r Redactor) SafeCut(line []byte) int {
	if len(r) == 0 {
		return len(line)
	}
	cut := max(0, len(line)-len(r[0]))
	for _, secret := range r {
		from := max(0, cut-len(secret)+1)
		if at := bytes.Index(line[from:], []byte(secret)); at >= 0 && from+at < cut {
			return from + at + len(secret)
		}
	}
	return cut
}

// Redact returns text, such as a hook's command or a URL, without the secrets
// that its own shape or our environment reveals.
func Redact(text string) string {
	return NewRedactor(slices.Concat(scriptSecrets(text), Inherited())).Apply(text)
}

// InWords returns the secrets among the words of a command, longest first.
func InWords(words ...string) []string { return Long(In(words, nil), 1) }

// Inherited are the secrets in our own environment, which ${NAME} in a
// sweep file may have copied anywhere.
func Inherited() Redactor { return Long(In(nil, os.Environ()), MinStray) }

// FlagBefore returns the flag whose value words[i] seems to be, or "". A key may
// begin with one dash.
func FlagBefore(words []string, i int) string {
	if i > 0 && strings.HasPrefix(words[i-1], "-") && !strings.HasPrefix(words[i], "--") && !strings.Contains(words[i-1], "=") {
		return words[i-1]
	}
	return ""
}

// Hide returns a value without secrets.
func (r Redactor) Hide(name, text string) string {
	if Is(name, text) {
		return receipts.Redacted
	}
	if name, value, ok := strings.Cut(text, "="); ok && Is(name, value) && !strings.ContainsAny(name, " /?") {
		return name + "=" + receipts.Redacted
	}
	return r.Apply(Long(embeddedSecrets(text), 1).Apply(text))
}

// RedactWords is Redact for a command line.
func RedactWords(argv []string) []string {
	inherited, shown := Inherited(), slices.Clone(argv)
	for i, word := range argv {
		shown[i] = inherited.Hide(FlagBefore(argv, i), word)
	}
	return shown
}
