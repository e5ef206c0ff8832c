package results_test

import (
	"strings"
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts/results"
)

func TestALabelHasOnlyWhatTellsCasesApart(t *testing.T) {
	for given, want := range map[string]string{
		"up kv=f16":                                    "up kv=f16",
		"up kv=f16 ub=1, up kv=f16 ub=2":               "ub=1, ub=2",
		"up kv=f16, fork kv=f16":                       "up, fork",
		"up kv=f16, up kv=f16 ub=2":                    "up, ub=2",
		"today, up kv=f16":                             "today, kv=f16",
		"today, up kv=f16 ub=1, up kv=f16 ub=2":        "today, ub=1, ub=2",
		"today kv=q8, up kv=f16 ub=1, up kv=f16 ub=2":  "today, kv=f16 ub=1, kv=f16 ub=2",
		"up kv=f16 ub=1, up kv=f16 ub=2, fork kv=f16 ": "up ub=1, up ub=2, fork",
	} {
		var cases []*results.Case
		for text := range strings.SplitSeq(given, ", ") {
			engine, axes, _ := strings.Cut(text, " ")
			c := resultstest.Case(text, engine, axes, 512)
			if engine == "today" {
				c.Name, c.Engine = "today", "up"
			}
			cases = append(cases, &results.Case{Case: &c})
		}
		var labels []string
		for _, c := range cases {
			labels = append(labels, results.ConstantsOf(cases).Label(c))
		}
		if got := strings.Join(labels, ", "); got != want {
			t.Errorf("%s: got %s, want %s", given, got, want)
		}
	}
}
