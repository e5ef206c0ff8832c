package sweep

import (
	"slices"
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts"
)

func TestMeasuringInFullTakesTheRepeatThatNewFiguresNeed(t *testing.T) {
	l, c := resultstest.New(), resultstest.Case("a", "main", "ubatch=512", 8192)
	c.Work[0].Repeats, c.Work[0].Agreement = 3, 0.03
	l.Planned(receipts.Plan{Rounds: 2}, c)
	sampled := l.Speeds("a", 1000, 50)[:2]
	for _, m := range sampled {
		m.Prefill.Sampled = true
	}
	l.Launch("a", 1, receipts.End{Outcome: receipts.OK}, sampled...)
	inFull := task{c: l.Get("a"), round: 1, work: c.Work, inFull: true}
	if missing := inFull.missing(); len(missing) != 2 {
		t.Fatalf("it would take %+v", missing)
	}
	l.Record(receipts.Row{Launch: &receipts.Launch{ID: "again", Case: "a", Round: 1, InFull: true}})
	for i, decode := range []float64{50, 60} {
		m := resultstest.Speed(sampled[i].Unit, 1000, decode)
		m.Launch = "again"
		l.Record(receipts.Row{Measurement: &m})
	}
	if missing := inFull.missing(); len(missing) != 1 || missing[0].Repeat != 3 {
		t.Errorf("after two repeats that differ, it would take %+v", missing)
	}
	if inFull.round = 2; len(inFull.missing()) > 0 {
		t.Error("it would take a round that was never begun")
	}
}

func TestAContendersCounterpartOnAnotherEngineIsMeasuredWithIt(t *testing.T) {
	l := resultstest.New()
	l.Planned(receipts.Plan{},
		resultstest.Case("leader", "main", "ubatch=512", 8192), resultstest.Case("close", "main", "ubatch=256", 8192),
		resultstest.Case("counterpart", "fork", "ubatch=512", 8192), resultstest.Case("slow", "fork", "ubatch=64", 8192))
	for id, speed := range map[string]float64{"leader": 100, "close": 98, "counterpart": 50, "slow": 40} {
		l.Measure(id, 1, 10*speed, speed)
	}
	var ids []string
	for _, c := range l.Rank(l.Cases(), receipts.Goal{})[0].ToMeasureInFull() {
		ids = append(ids, c.ID)
	}
	if want := []string{"counterpart", "close", "leader"}; !slices.Equal(ids, want) {
		t.Errorf("got %v, want %v", ids, want)
	}
}
