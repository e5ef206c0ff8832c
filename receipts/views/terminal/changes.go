package terminal

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"llamasweep/receipts/results"
	"llamasweep/receipts/settings"
	"llamasweep/receipts/views/plaintext"
)

// writeChanges lists what a leader's command does otherwise than its baseline's.
func writeChanges(s plaintext.Screen, r results.Ranking) {
	gain := r.Gain()
	if gain == nil || gain.Baseline == nil {
		return
	}
	from, to := commandOf(gain.Baseline.Case), commandOf(r.Leader().Case)
	both := maps.Clone(from)
	maps.Copy(both, to)
	var rows [][]string
	for _, name := range slices.Sorted(maps.Keys(both)) {
		if r.Leader().Case.Alters(gain.Baseline.Case, name, from[name], to[name]) {
			rows = append(rows, []string{name, cmp.Or(from[name], "unset"), cmp.Or(to[name], "unset")})
		}
	}
	if len(rows) > 0 {
		fmt.Fprintln(s)
		plaintext.WriteTable(s, []string{"changed", "from", "to"}, rows)
	}
}

// commandOf gives the parts of a case's command by name, with one spelling for each known flag.
func commandOf(c *results.Case) map[string]string {
	parts := map[string]string{"engine": c.Engine}
	if files := c.Model().Files; len(files) > 0 {
		parts["model"] = filepath.Base(files[0].Path)
	}
	maps.Copy(parts, c.Env)
	for _, flag := range c.Flags() {
		name := flag.Name
		if known := settings.Spelled(name); known != nil && flag.Value != "" {
			name = known.Flags[0]
		}
		parts[name] = strings.TrimSpace(parts[name] + " " + cmp.Or(flag.Value, "set"))
	}
	return parts
}
