package results_test

import (
	"strings"
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// aheadByTwoPercent has four exact rounds of two cases. The faster one's may be sampled.
func aheadByTwoPercent(sampled bool) *resultstest.Ledger {
	l := resultstest.New()
	l.Planned(receipts.Plan{Rounds: 4, Goal: receipts.Goal{Maximize: "prefill"}},
		resultstest.Case("a", "main", "ubatch=512", 8192), resultstest.Case("b", "main", "ubatch=1024", 8192))
	for round := 1; round <= 4; round++ {
		drift := 1 + float64(round)/1e4
		l.Measure("a", round, 1000*drift, 50*drift)
		speeds := l.Speeds("b", 1025, 51.25)
		for _, m := range speeds {
			m.Prefill.Sampled, m.Prefill.Summed = sampled, !sampled
		}
		l.Launch("b", round, receipts.End{Outcome: receipts.OK}, speeds...)
	}
	return l
}

func TestMethodsAreNotComparedMoreCloselyThanTheyWereChecked(t *testing.T) {
	for _, test := range []struct {
		sampled bool
		goal    string
		want    results.Standing
	}{{false, "prefill", results.Slower}, {true, "prefill", results.Undecided}, {true, "decode", results.Slower}} {
		l := aheadByTwoPercent(test.sampled)
		if got := l.Rank(l.Cases(), receipts.Goal{Maximize: test.goal})[0].Entries[1].Standing; got != test.want {
			t.Errorf("%+v: %s", test, got)
		}
	}
}

func TestALeaderWithoutItsProofIsExportedWithAWarning(t *testing.T) {
	for _, sampled := range []bool{false, true} {
		l := aheadByTwoPercent(sampled)
		if _, standing, err := l.Best(l.Cases()); err != nil || strings.Contains(standing, "not yet proved") != sampled {
			t.Errorf("sampled %v: %q, %v", sampled, standing, err)
		}
	}
}

// A run may stop between a proof that disagrees and the launches that replace the samples.
func TestARefutedSampleDoesNotCountAsProved(t *testing.T) {
	for proofTPS, warns := range map[float64]bool{1025: false, 800: true} {
		l := aheadByTwoPercent(true)
		proof := l.Speeds("b", proofTPS, 51.25)[:1]
		proof[0].Item, proof[0].Prefill.Sampled, proof[0].Prefill.Summed = receipts.ProofItem, false, false
		l.Launch("b", 1, receipts.End{Outcome: receipts.OK}, proof...)
		best, standing, err := l.Best(l.Cases())
		if err != nil || best.ProofWork() != nil || strings.Contains(standing, "not yet proved") != warns {
			t.Errorf("proof at %g tokens a second: %q, %v", proofTPS, standing, err)
		}
	}
}

func TestASampleBesideTheProofTellsALuckyLaunchFromAFaultOfTheMethod(t *testing.T) {
	for beside, want := range map[float64]bool{0.98: true, 1.1: true, 0.9: false} {
		l := aheadByTwoPercent(true)
		proof := l.Speeds("b", 900, 51.25)[:1]
		prefill := proof[0].Prefill
		proof[0].Item, prefill.Sampled, prefill.Summed, prefill.SampledMS = receipts.ProofItem, false, false, new(beside**prefill.MS)
		l.Launch("b", 1, receipts.End{Outcome: receipts.OK}, proof...)
		if off, agrees := l.Get("b").ProofError(); agrees != want || off > -0.12 {
			t.Errorf("a sample of %g times the fresh prompt: %+.2f, agrees %v", beside, off, agrees)
		}
	}
}
