package sweep

import (
	"slices"
	"strings"
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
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

func TestAContenderIsMeasuredWithItsCounterpartAndWithWhatItsGainIsOver(t *testing.T) {
	l := resultstest.New()
	today, automatic := resultstest.Case("today", "main", "ubatch=32", 8192), resultstest.Case("automatic", "main", "ubatch=16", 8192)
	today.Baseline, automatic.Name = true, results.AutomaticName
	l.Planned(receipts.Plan{}, today, automatic,
		resultstest.Case("leader", "main", "ubatch=512", 8192), resultstest.Case("close", "main", "ubatch=256", 8192),
		resultstest.Case("counterpart", "fork", "ubatch=512", 8192), resultstest.Case("slow", "fork", "ubatch=64", 8192))
	for id, speed := range map[string]float64{"leader": 100, "close": 98, "counterpart": 50, "slow": 40, "automatic": 30, "today": 20} {
		l.Measure(id, 1, 10*speed, speed)
	}
	var ids []string
	for _, c := range l.Rank(l.Cases(), receipts.Goal{})[0].ToMeasureInFull() {
		ids = append(ids, c.ID)
	}
	if want := []string{"today", "automatic", "counterpart", "close", "leader"}; !slices.Equal(ids, want) {
		t.Errorf("got %v, want %v", ids, want)
	}
}

func TestRetryingTakesAnInvalidProofAndAnAddedRoundWhereTheyWere(t *testing.T) {
	l, c := resultstest.New(), resultstest.Case("a", "main", "ubatch=512", 8192)
	l.Planned(receipts.Plan{}, c)
	l.Measure("a", 1, 1000, 50)
	take := func(round int, unit receipts.Unit, problems ...string) {
		m := resultstest.Speed(unit, 1000, 50)
		m.Problems = problems
		l.Launch("a", round, receipts.End{Outcome: receipts.OK}, m)
	}
	unit := l.Speeds("a", 1000, 50)[0].Unit
	proof := unit
	proof.Item = receipts.ProofItem
	take(2, proof, "the clock jumped")
	take(3, unit, "the clock jumped")
	tasks := unplannedRetries(l.Get("a"))
	if l.Get("a").Outcome() != receipts.Invalid || len(tasks) != 2 || !tasks[0].proof || tasks[1].proof {
		t.Fatalf("the case is %s, and would take %+v", l.Get("a").Outcome(), tasks)
	}
	for _, retry := range tasks {
		retry.c, retry.retry = l.Get("a"), true
		take(retry.round, retry.missing()[0])
	}
	if outcome := l.Get("a").Outcome(); outcome != receipts.OK || len(unplannedRetries(l.Get("a"))) > 0 {
		t.Errorf("the case is still %s", outcome)
	}
}

func TestACandidateOfFitCanBeTheBestSoFar(t *testing.T) {
	l := resultstest.New()
	l.Planned(receipts.Plan{}, resultstest.Case("today", "main", "n_cpu_moe=16", 8192), resultstest.Case("candidate", "main", "n_cpu_moe=9", 8192))
	l.Measure("today", 1, 500, 20)
	l.Measure("candidate", 1, 1000, 50)
	if got := standing(l.Get("candidate"), l.Cases()[:1], receipts.Goal{}); !strings.Contains(got, "best so far: this case") {
		t.Errorf("got %q", got)
	}
}
