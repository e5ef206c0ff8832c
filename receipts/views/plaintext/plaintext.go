// Package plaintext spells figures, words and tables as plain text. It knows
// nothing of results, so every view and command can use it.
package plaintext

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Number formats a figure to at least three digits, or as "" if it is unknown.
func Number(value *float64) string {
	switch {
	case value == nil:
		return ""
	case *value >= 99.95:
		return strconv.FormatFloat(*value, 'f', 0, 64)
	}
	return fmt.Sprintf("%#.3g", *value)
}

// Printable keeps a name or a log line from steering the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// Quote makes text one word for any POSIX shell.
func Quote(text string) string {
	if text != "" && text[0] != '=' && !strings.ContainsFunc(text, specialToShell) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func specialToShell(r rune) bool {
	alphanumeric := r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
	return !alphanumeric && !strings.ContainsRune("-/._@%+=:,", r)
}
