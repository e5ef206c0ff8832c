// Package secrets keeps credentials out of all that is stored or shown.
//
// A secret is found by the name of its flag or variable, by its shape in a text, or by
// its value once that is [Known]. Identities take [WithoutCredentials] instead, which
// depends on nothing but the text and leaves in whatever might be a setting.
package secrets

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

const (
	// minInText is the length below which replacing a value throughout a log would
	// destroy the log and hide nothing.
	minInText = 4
	// minDistinct is the length from which a value is unlikely to be anything else, so
	// that it is hidden inside other words too.
	minDistinct = 8
	// maxKnown bounds the work that a program's output can cause by printing secrets.
	maxKnown = 256
)

// Known holds the values of secrets, which are hidden wherever they appear.
type Known []string

// In returns the secrets that names and shapes reveal in a command and in NAME=value entries.
func In(argv, env []string) (known Known) {
	for i, word := range slices.Concat(argv, env) {
		flag := ""
		if i < len(argv) {
			flag = FlagBefore(argv, i)
		}
		for _, s := range findInValue(flag, word) {
			secret := word[s.start:s.end]
			known = known.With(secret).With(SplitKeys(secret)...)
		}
	}
	return known
}

// InWords returns the secrets among the words of a command, longest first.
func InWords(words ...string) []string {
	return slices.SortedStableFunc(slices.Values(In(words, nil)), func(a, b string) int { return len(b) - len(a) })
}

// Inherited returns the secrets in our own environment, which $NAME in a sweep file
// may have copied anywhere.
func Inherited() Known {
	return slices.DeleteFunc(In(nil, os.Environ()), func(secret string) bool { return len(secret) < minDistinct })
}

// With returns the known values and some more. It leaves k as it is.
func (k Known) With(values ...string) Known {
	for _, value := range values {
		if value != "" && !slices.Contains(k, value) {
			k = append(slices.Clip(k), value)
		}
	}
	return k
}

// Learn returns the known values with those that the shapes in a text reveal, so that a
// secret which a script assigns is also hidden where the script prints it alone.
func (k Known) Learn(text string) Known {
	for _, s := range findShapes(text) {
		if secret := text[s.start:s.end]; len(secret) >= minDistinct && len(k) < maxKnown {
			k = k.With(secret)
		}
	}
	return k
}

// Text returns free text, such as a line of a log or a hook's command, without secrets.
func (k Known) Text(text string) string {
	return replace(text, append(k.find(text, minInText), findShapes(text)...))
}

// Value returns the value of a flag, variable or axis without secrets. The name may be empty.
func (k Known) Value(name, text string) string {
	return replace(text, append(k.find(text, minDistinct), findInValue(name, text)...))
}

// Redact is [Known.Text] with the secrets of our own environment.
func Redact(text string) string { return Inherited().Text(text) }

// RedactWords is Redact for a command line.
func RedactWords(argv []string) []string {
	inherited, shown := Inherited(), slices.Clone(argv)
	for i, word := range argv {
		shown[i] = inherited.Value(FlagBefore(argv, i), word)
	}
	return shown
}

// WithoutCredentials returns what of a value belongs in an identity: all but what is
// certainly a credential. The name may be empty. The result is for hashing, not for showing.
func WithoutCredentials(name, text string) string {
	return replace(text, slices.DeleteFunc(findInValue(name, text), span.isUncertain))
}

// TextWithoutCredentials is WithoutCredentials for shell text.
func TextWithoutCredentials(text string) string {
	return replace(text, slices.DeleteFunc(findShapes(text), span.isUncertain))
}

// Is reports whether the flag or variable of that name may hold a secret.
func Is(name, value string) bool { return judge(name, value) != ordinary }

// SafeCut returns a place to split an unfinished line so that no secret is parted from
// the text that reveals it, whatever follows. It may be 0.
func (k Known) SafeCut(line string) int {
	reach := maxNamedValue
	for _, secret := range k {
		reach = max(reach, len(secret))
	}
	cut := max(0, len(line)-reach)
	spans := append(k.find(line, minInText), findShapes(line)...)
	slices.SortFunc(spans, func(a, b span) int { return b.evidence - a.evidence })
	for _, s := range spans {
		if s.evidence < cut && cut < s.end {
			cut = s.evidence
		}
	}
	return cut
}

// SplitKeys splits a list of API keys, as an argument or a file gives it.
func SplitKeys(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == '\n' || r == '\r' })
}

// FlagBefore returns the flag whose value words[i] seems to be, or "". A key may
// begin with one dash.
func FlagBefore(words []string, i int) string {
	if i > 0 && settings.IsFlagName(words[i-1]) && !strings.HasPrefix(words[i], "--") {
		return words[i-1]
	}
	return ""
}

// findInValue returns the secrets in one word: all of it, all after its =, or its shapes.
func findInValue(name, text string) []span {
	if c := judge(name, text); c != ordinary {
		return []span{{end: len(text), certainty: c}}
	}
	if name, value, ok := strings.Cut(text, "="); ok && !strings.ContainsAny(name, " /?") {
		if c := judge(name, value); c != ordinary {
			return []span{{start: len(name) + 1, end: len(text), certainty: c}}
		}
	}
	return findShapes(text)
}

// find returns where the known values of at least that length stand in a text. A value
// that a person chose may also be the name of a folder, a number or a piece of a word.
func (k Known) find(text string, minLength int) (spans []span) {
	for _, secret := range k {
		if len(secret) < minLength || !strings.Contains(text, secret) {
			continue
		}
		short, generated := len(secret) < minDistinct, looksGenerated(secret)
		if short && strings.Trim(secret, "0123456789") == "" {
			continue
		}
		for end := 0; ; {
			at := strings.Index(text[end:], secret)
			if at < 0 {
				break
			}
			start := end + at
			end = start + len(secret)
			inWord := start > 0 && isAlphanumeric(text[start-1]) || end < len(text) && isAlphanumeric(text[end])
			if generated || (!short || !inWord) && !inPath(text, start, end) {
				spans = append(spans, span{start: start, end: end, evidence: start})
			}
		}
	}
	return spans
}

// inPath reports whether text[start:end] is part of a file's path, and not of a URL.
func inPath(text string, start, end int) bool {
	const delimiters, maxName = " \t\r\n\"'=,", 256
	before, after := text[max(0, start-maxName):start], text[end:min(len(text), end+maxName)]
	before = before[strings.LastIndexAny(before, delimiters)+1:]
	if at := strings.IndexAny(after, delimiters); at >= 0 {
		after = after[:at]
	}
	return strings.Contains(before+after, "/") && !strings.ContainsAny(before+after, ":@") || strings.HasSuffix(after, ".gguf")
}

// replace puts one mark in the place of each run of overlapping spans.
func replace(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	done := 0
	for _, s := range spans {
		if s.start >= done {
			out.WriteString(text[done:s.start] + receipts.Redacted)
		}
		done = max(done, s.end)
	}
	return out.String() + text[done:]
}
