package results_test

import (
	"testing"

	"llamasweep/receipts"
)

func TestOutputThatTheServerCouldNotParseProvesNoLimit(t *testing.T) {
	unparsed := receipts.Measurement{Flags: []string{receipts.FlagUnparsed}}
	expectGate(t, judged(planOf(receipts.Probes{Load: &receipts.LoadProbe{}}), "load", unparsed)[0], "")
	expectGate(t, judged(planOf(receipts.Probes{Load: &receipts.LoadProbe{P99Gap: 1}}), "load", unparsed)[0], "p99_gap is not proved")
	c := judged(planOf(receipts.Probes{Retrieval: &receipts.RetrievalProbe{}}), "retrieval", unparsed)[0]
	if note := warningsOf(c); c.Outcome() != receipts.OK || note != "retrieval gave no answer" {
		t.Errorf("%s, with the note %q", c.Outcome(), note)
	}
}
