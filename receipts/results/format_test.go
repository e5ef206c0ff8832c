package results_test

import (
	"math"
	"slices"
	"testing"

	"llamasweep/receipts/ledger"
	"llamasweep/receipts/results"
)

// The folder is from a real run, with its paths renamed and its logs cut short.
// Never write it anew: people have results like it, and they must keep opening.
func TestFormat1KeepsOpening(t *testing.T) {
	const dir = "../../testdata/format1"
	if audit, err := ledger.Verify(dir); err != nil || len(audit.Files) != 8 {
		t.Fatalf("%d files verified: %v", len(audit.Files), err)
	}
	r, err := results.Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, c := range r.Cases() {
		got = append(got, c.Label()+" "+string(c.Outcome()))
	}
	if want := []string{"main mtp=0 ok", "main mtp=1 ok", "too-big unsupported", "bad-flag crashed"}; !slices.Equal(got, want) {
		t.Fatalf("got %q", got)
	}
	drafting := r.Cases()[1] // measured twice, the first time superseded
	for metric, want := range map[string]float64{results.PrefillTPS: 1370.442, results.DecodeTPS: 230.847, "draft_acceptance": 0.875} {
		if values := drafting.Values(results.Figure{Probe: results.Speed, Metric: metric, Depth: 256}); len(values) != 1 || math.Abs(values[0].Value-want) > 0.001 {
			t.Errorf("%s: got %v, want %v", metric, values, want)
		}
	}
	if usage := drafting.Usage(); *usage.PeakRSSMiB != 91.6 || usage.PeakVRAMMiB != nil {
		t.Errorf("got %+v", usage)
	}
}
