package launcher

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"llamasweep/receipts"
)

const (
	// minLoggedSecret is the length below which replacing a secret throughout a log
	// would destroy the log and hide nothing.
	minLoggedSecret = 4
	// minStraySecret is the length from which a secret is recognised by its value
	// alone, inside another word of a command.
	minStraySecret = 8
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

// isSecret reports whether a flag or variable of this name holds a secret. It must
// not err towards yes either, since cases that differ only in a secret are one case:
// --api-key-file, MAX_TOKENS and PER_TOKEN=on hold none.
func isSecret(name, value string) bool {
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

// secretsIn returns the secrets that names and shapes reveal in a command and in
// its NAME=value environment.
func secretsIn(argv, env []string) []string {
	var secrets []string
	add := func(name, value string) {
		if isSecret(name, value) {
			secrets = append(append(secrets, value), strings.FieldsFunc(value, isKeySeparator)...)
		}
		secrets = append(secrets, scriptSecrets(value)...)
	}
	for i, word := range argv {
		if name, value, ok := strings.Cut(word, "="); ok {
			add(name, value)
		}
		add(flagBefore(argv, i), word)
	}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		add(name, value)
	}
	return secrets
}

func isKeySeparator(r rune) bool { return r == ',' || r == '\n' || r == '\r' }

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
		if isSecret(groups[1], groups[2]) {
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

// redactor replaces known secrets. They are held longest first, since one may
// contain another.
type redactor []string

func newRedactor(secrets []string) redactor { return longSecrets(secrets, minLoggedSecret) }

func longSecrets(secrets []string, length int) redactor {
	secrets = slices.DeleteFunc(slices.Clone(secrets), func(secret string) bool { return len(secret) < length })
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(secrets)
}

func (r redactor) apply(text string) string {
	for _, secret := range r {
		text = strings.ReplaceAll(text, secret, receipts.Redacted)
	}
	return text
}

// safeCut returns a place to split an unfinished line that is inside no secret,
// whatever follows.
func (r redactor) safeCut(line []byte) int {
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
	return newRedactor(slices.Concat(scriptSecrets(text), inheritedSecrets())).apply(text)
}

// Secrets returns the secrets among the words of a command, longest first.
func Secrets(words ...string) []string { return longSecrets(secretsIn(words, nil), 1) }
