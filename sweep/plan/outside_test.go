package plan

import (
	"testing"

	"llamasweep/receipts"
)

// Another hash would make every stored sweep measure its command probe again.
func TestTheCommandProbeKeepsItsMethodHash(t *testing.T) {
	settings := receipts.CommandProbe{Scope: receipts.Scope{Where: "baseline"}, Run: receipts.Words{"bench"}, Metric: "ms"}
	if got, want := commandMethod("abc", settings), "2c891e9b87c2"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
