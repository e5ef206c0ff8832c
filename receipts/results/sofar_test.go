package results_test

import (
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

func TestTheBestSoFarMayBePartlyMeasuredAndHasNotFailed(t *testing.T) {
	l, goal := resultstest.New(), receipts.Goal{Maximize: "decode", Depth: 512}
	l.Planned(receipts.Plan{Goal: goal}, resultstest.Case("whole", "up", "kv=f16", 512, 1024),
		resultstest.Case("part", "up", "kv=q8_0", 512, 1024), resultstest.Case("crashed", "up", "kv=q4_0", 512, 1024))
	if _, best := results.BestSoFar(l.Cases(), goal); best != nil {
		t.Fatalf("%s leads before any launch", best.Case.ID)
	}
	l.Measure("whole", 1, 100, 10)
	l.Launch("part", 1, receipts.End{Outcome: receipts.OK}, l.Speeds("part", 100, 20)[0])
	l.Launch("crashed", 1, receipts.End{Outcome: receipts.Crashed, Failure: &receipts.Failure{Depth: 1024}}, l.Speeds("crashed", 100, 40)[0])
	if _, best := results.BestSoFar(l.Cases(), goal); best == nil || best.Case.ID != "part" {
		t.Errorf("got %+v", best)
	}
}
