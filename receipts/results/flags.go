package results

import (
	"slices"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// Flags gives each flag that serves the case, with the words after it as its value. The
// program and the model are left out, since their paths say nothing of their content.
func (c *Case) Flags() (flags receipts.Axes) {
	for _, word := range c.Serve {
		if settings.IsFlag(word) {
			name, value, _ := strings.Cut(word, "=")
			flags = append(flags, receipts.Axis{Name: name, Value: value})
		} else if len(flags) > 0 {
			last := &flags[len(flags)-1]
			last.Value = strings.TrimSpace(last.Value + " " + word)
		}
	}
	return slices.DeleteFunc(flags, func(flag receipts.Axis) bool { return settings.Model.Is(flag.Name) })
}
