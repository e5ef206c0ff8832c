package serving

import (
	"regexp"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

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

// byFlag groups words so that each flag starts a group.
func byFlag(words []word) [][]word {
	var groups [][]word
	for _, w := range words {
		if len(groups) == 0 || settings.IsFlagName(w.text) {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], w)
	}
	return groups
}

// lines spells words as lines that keep a flag with its value, and fit 80 columns with an indent and a backslash.
func lines(words []word, spell func(word) string) []string {
	var out []string
	for _, group := range byFlag(words) {
		spelled := make([]string, len(group))
		for i, w := range group {
			spelled[i] = spell(w)
		}
		text := strings.Join(spelled, " ")
		if last := len(out) - 1; last >= 0 && len(out[last])+len(text) < 76 {
			out[last] += " " + text
		} else {
			out = append(out, text)
		}
	}
	return out
}
