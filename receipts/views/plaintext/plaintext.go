// Package plaintext spells figures, words and tables as plain text. It knows
// nothing of results, so every view and command can use it.
package plaintext

import (
	"fmt"
	"math"
	"regexp"
	"slices"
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

// Figure is Number for a value that is known, and may be zero or negative.
func Figure(value float64) string {
	switch {
	case value == 0:
		return "0"
	case value < 0:
		return "-" + Figure(-value)
	}
	return Number(&value)
}

// Whole rounds a figure to a whole number.
func Whole(value float64) string { return strconv.FormatFloat(value, 'f', 0, 64) }

// Tenths formats a figure to one decimal, or as "" if it is unknown.
func Tenths(value *float64) string {
	if value == nil {
		return ""
	}
	return strconv.FormatFloat(*value, 'f', 1, 64)
}

// Tokens spells a count with k where that is exact.
func Tokens(n int) string {
	if n >= 1024 && n%512 == 0 {
		return strconv.FormatFloat(float64(n)/1024, 'f', -1, 64) + "k"
	}
	return strconv.Itoa(n)
}

// Percent spells a share of one.
func Percent(share float64) string { return Whole(100*share) + "%" }

// Change spells a ratio as a signed percentage, or from twice on as a multiple.
func Change(ratio float64) string {
	switch {
	case ratio >= 2:
		return fmt.Sprintf("%.1f×", ratio)
	case math.Abs(ratio-1) < 0.0995:
		return fmt.Sprintf("%+.1f%%", 100*(ratio-1))
	}
	return fmt.Sprintf("%+.0f%%", 100*(ratio-1))
}

// ChangeInterval spells the ends of a ratio's interval, or is "" if they are nil.
func ChangeInterval(low, high *float64) string {
	if low == nil {
		return ""
	}
	return Change(*low) + " to " + Change(*high)
}

// ChangeWithin is Change, followed by its 95% interval unless that is nil.
func ChangeWithin(ratio float64, low, high *float64) string {
	if low == nil {
		return Change(ratio)
	}
	return fmt.Sprintf("%s (95%% interval %s)", Change(ratio), ChangeInterval(low, high))
}

// Plural counts a regular noun.
func Plural(n int, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "ch"):
		noun += "e"
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// Capital makes a sentence of our own words start with a capital letter.
func Capital(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

// Printable keeps a name or a log line from steering the terminal.
func Printable(text string) string {
	if allIn(text, printableASCII) {
		return text
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// Quote makes text one word for any POSIX shell.
func Quote(text string) string {
	if text != "" && text[0] != '=' && allIn(text, plainToShell) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// These sets are tables, since a plan may have three million words.
var (
	printableASCII = bytesMatching(`[ -~]`)
	plainToShell   = bytesMatching(`[\w/.@%+=:,-]`)
)

func bytesMatching(class string) *[256]bool {
	var set [256]bool
	pattern := regexp.MustCompile(class)
	for b := range set {
		set[b] = pattern.Match([]byte{byte(b)})
	}
	return &set
}

func allIn(text string, set *[256]bool) bool {
	for i := range len(text) {
		if !set[text[i]] {
			return false
		}
	}
	return true
}

// SharedStem returns the start that several paths have in common, up to its last dash, dot or slash.
func SharedStem(paths []string) string {
	if len(paths) < 2 {
		return ""
	}
	stem, last := slices.Min(paths), slices.Max(paths)
	for !strings.HasPrefix(last, stem) {
		stem = stem[:len(stem)-1]
	}
	return stem[:strings.LastIndexAny(stem, "-./")+1]
}
