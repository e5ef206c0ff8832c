package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"llamasweep/launcher"
	"llamasweep/receipts"
)

func TestCountsThatMultiplyTooFar(t *testing.T) {
	for want, size := range map[string]struct{ cases, rounds, depths, depth int }{
		"<nil>":                      {10, 100, 100, 8},
		"101000 measurements in":     {1, 1, 101, 8},
		"has 101000000 measurements": {10, 101, 100, 8},
		"a depth of 1800000000":      {1, 1, 1, 1_800_000_000},
	} {
		work := receipts.Work{Depths: slices.Repeat([]int{size.depth}, size.depths), Repeats: 1000}
		p := Plan{
			Record:   receipts.Plan{Rounds: size.rounds},
			Commands: slices.Repeat([]*launcher.Command{{Case: receipts.Case{Work: []receipts.Work{work}}}}, size.cases),
		}
		if got := fmt.Sprint(p.CheckSize()); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
