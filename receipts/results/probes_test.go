package results_test

import (
	"testing"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

func TestOutputThatTheServerCouldNotParseProvesNoLimit(t *testing.T) {
	unparsed := receipts.Measurement{Flags: []string{receipts.FlagUnparsed}}
	expectGate(t, judged(planOf(receipts.Probes{Load: &receipts.LoadProbe{}}), "load", unparsed)[0], "")
	expectGate(t, judged(planOf(receipts.Probes{Load: &receipts.LoadProbe{P99Gap: 1}}), "load", unparsed)[0], "p99_gap is not proved")
	c := judged(planOf(receipts.Probes{Retrieval: &receipts.RetrievalProbe{}}), "retrieval", unparsed)[0]
	if note := results.UncheckedNote(c); c.Outcome() != receipts.OK || note != "not checked by retrieval" {
		t.Errorf("%s, with the note %q", c.Outcome(), note)
	}
}
