package results_test

import (
	"math"
	"strings"
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

func places(r results.Ranking) string {
	var ids []string
	for _, e := range r.Entries {
		switch {
		case e.Barred != "":
			ids = append(ids, "("+e.Case.ID+")")
		case e.Standing == results.Tied:
			ids = append(ids, "="+e.Case.ID)
		default:
			ids = append(ids, e.Case.ID)
		}
	}
	return strings.Join(ids, " ")
}

// study has caches that decode alike when shallow and far apart when deep.
func study() *resultstest.Ledger {
	l := resultstest.New()
	cases := []receipts.Case{
		resultstest.Case("q8", "main", "kv=q8_0", 8192, 65536, 131072), resultstest.Case("f16", "main", "kvf16", 8192, 65536),
		resultstest.Case("twin", "main", "kv=bf16", 8192, 65536), resultstest.Case("died", "main", "kv=f32", 8192, 65536),
	}
	for i := range cases {
		cases[i].Asked.Context = new(2 * cases[i].Work[0].Depths[len(cases[i].Work[0].Depths)-1])
	}
	l.Planned(receipts.Plan{}, cases...)
	for id, decode := range map[string][]float64{"q8": {33, 16.8, 9}, "f16": {30, 26.8}, "twin": {29.9, 26.7}, "died": {90}} {
		m := l.Speeds(id, 1000, 1)[:len(decode)]
		for i := range m {
			m[i] = resultstest.Speed(m[i].Unit, 1000, decode[i])
		}
		end := receipts.End{Outcome: receipts.OK}
		if id == "died" {
			end.Outcome = receipts.OutOfMemory
		}
		l.Launch(id, 1, end, m...)
	}
	return l
}

func TestRankingFollowsTheGoal(t *testing.T) {
	l := study()
	for _, test := range []struct {
		goal         receipts.Goal
		places, name string
		value        float64
	}{
		{receipts.Goal{}, "f16 twin q8", "(65536 tokens in, 512 out) at depth 65536", 65.536 + 512/26.8},
		{receipts.Goal{Prompt: 8000, Generate: 330}, "q8 f16 twin", "(8000 tokens in, 330 out) at depth 8192", 18},
		{receipts.Goal{Prompt: 200000}, "q8 (f16) (twin)", "at depth 131072, as no case reached the goal's 200000", 131.072 + 512/9.0},
		{receipts.Goal{Maximize: "decode"}, "f16 twin q8", "decode speed at depth 65536", 26.8},
		{receipts.Goal{Maximize: "prefill", Depth: 8192}, "q8 f16 twin", "prefill speed at depth 8192", 1000},
		{receipts.Goal{Maximize: "context"}, "q8 f16 twin", "context", 262144},
		{receipts.Goal{Maximize: "context", MinDecodeTPS: 10}, "f16 twin (q8)", "context", 131072},
	} {
		r := l.Rank(l.Cases(), test.goal)[0]
		if places(r) != test.places || !strings.Contains(r.Objective.String(), test.name) || math.Abs(*r.Leader().Value-test.value) > 1e-6 {
			t.Errorf("%+v: got %s by %s, at %v", test.goal, places(r), r.Objective, *r.Leader().Value)
		}
	}
}

func TestEqualContextsAreOrderedAtTheirOwnDeepestDepth(t *testing.T) {
	l := study()
	small := resultstest.Case("small", "main", "kvf16", 8192) // so that all share only a shallow depth
	small.Asked.Context = new(16384)
	q8 := *l.Get("q8").Case
	q8.Work, q8.Asked = l.Get("f16").Work, l.Get("f16").Asked
	l.Planned(receipts.Plan{}, q8, *l.Get("f16").Case, small)
	l.Measure("small", 1, 1000, 30)
	if got := places(l.Rank(l.Cases(), receipts.Goal{Maximize: "context"})[0]); got != "f16 q8 small" {
		t.Errorf("got %s", got)
	}
}

func TestRatesAreSumsOfTokensOverSumsOfTimes(t *testing.T) {
	s := newStory(t, func(s *story) { s.spec.Work[0].Repeats = 2 })
	m := s.speeds()
	m[1] = resultstest.Speed(m[1].Unit, 1000, 10)
	for _, m := range m[2:] { // a server without timings
		m.Request.DecodeMS, m.Request.PromptMS, m.Prefill.MS = nil, nil, nil
		m.Request.FirstTokenMS, m.Request.LastTokenMS, m.Prefill.WallMS = 500, 2500, 2048
	}
	s.finish(m...)
	c := s.Get("a")
	for f, want := range map[results.Figure]float64{
		{Metric: results.DecodeTPS, Depth: 1024}: 15, {Metric: results.DecodeTPS, Depth: 4096}: 50,
		{Metric: results.PrefillTPS, Depth: 4096}: 2000, {Metric: results.TTFT, Depth: 4096}: 2.048,
	} {
		f.Probe = results.Speed
		if values := c.Values(f); len(values) != 1 || math.Abs(values[0].Value-want) > 1e-9 {
			t.Errorf("%v: got %v, want %v", f, values, want)
		}
	}
	if live := c.Measurements(); live[0].Clock() != "server" || live[2].Clock() != "client" {
		t.Errorf("got clocks %s and %s", live[0].Clock(), live[2].Clock())
	}
}

// standings ranks cases that decode at the given speeds, a list for each round.
func standings(rounds ...[]float64) (r results.Ranking, said string) {
	l := resultstest.New()
	var cases []receipts.Case
	for i := range rounds[0] {
		cases = append(cases, resultstest.Case(string(rune('a'+i)), "main", "", 512))
	}
	cases[len(cases)-1].Baseline = true
	l.Planned(receipts.Plan{}, cases...)
	for round, speeds := range rounds {
		for i, speed := range speeds {
			l.Measure(cases[i].ID, round+1, 1000, speed)
		}
	}
	r = l.Rank(l.Cases(), receipts.Goal{Maximize: "decode"})[0]
	for _, e := range r.Entries[1:] {
		said += e.Case.ID + " " + string(e.Standing) + ";"
	}
	return r, said
}

func TestTiedMeansShownToBeWithinTheTolerance(t *testing.T) {
	for want, rounds := range map[string][][]float64{
		"b undecided;c undecided;": {{100, 99.9, 50}},
		"b undecided;":             {{100, 40}, {101, 100.5}, {99, 70}}, // their launches overlap
		"b tied;c slower;":         {{100, 99.5, 90}, {100.1, 99.4, 90.1}, {99.9, 99.6, 90}, {100, 99.5, 89.9}},
	} {
		if _, got := standings(rounds...); got != want {
			t.Errorf("%v: got %q, want %q", rounds, got, want)
		}
	}
}

func TestTheGainIsTheRatioOfTheFiguresShown(t *testing.T) {
	r, _ := standings([]float64{100, 50}, []float64{104, 51}, []float64{99, 49}, []float64{101, 52})
	gain := r.Gain()
	if want := *r.Leader().Value / *gain.Baseline.Value; math.Abs(gain.Ratio-want) > 1e-9 || *gain.Low > want || *gain.High < want || gain.Standing != results.Slower {
		t.Errorf("got %+v, want %v", gain, want)
	}
}

func TestAnUnfinishedBaselineStillShowsTheGain(t *testing.T) {
	l := resultstest.New()
	today := resultstest.Case("today", "main", "n=1", 512, 4096)
	today.Baseline = true
	l.Planned(receipts.Plan{}, today, resultstest.Case("new", "main", "n=2", 512, 4096))
	l.Launch("today", 1, receipts.End{Outcome: receipts.OK}, l.Speeds("today", 500, 15)[0])
	l.Measure("new", 1, 1000, 30)
	r := l.Rank(l.Cases(), receipts.Goal{Prompt: 512})[0]
	if gain := r.Gain(); places(r) != "new (today)" || math.Abs(gain.Ratio-2) > 1e-9 {
		t.Errorf("got %s, with the gain %+v", places(r), gain)
	}
}

func TestOnlyACaseThatHoldsTheWholeGoalLeads(t *testing.T) {
	l := resultstest.New()
	small, split, large := resultstest.Case("small", "main", "", 256, 900), resultstest.Case("split", "main", "", 256, 900), resultstest.Case("large", "main", "", 256, 900)
	small.Asked.Context, large.Asked.Context = new(1024), new(4096)
	split.Asked.Context, split.Asked.SlotContext = new(4096), new(1024)
	l.Planned(receipts.Plan{}, small, split, large)
	for i, id := range l.Plan.Cases {
		l.Measure(id, 1, 1000, float64(90-30*i))
	}
	for goal, want := range map[receipts.Goal]string{
		{}:                                "small split large",
		{Prompt: 900, Generate: 124}:      "small split large",
		{Prompt: 900, Generate: 125}:      "large (small) (split)",
		{Generate: 512}:                   "small split large", // at the depth that leaves room
		{Generate: 2048}:                  "large (small) (split)",
		{Prompt: 900, Generate: 4096}:     "(small) (split) (large)",
		{Maximize: "decode", Depth: 8192}: "(small) (split) (large)",
	} {
		if got := places(l.Rank(l.Cases(), goal)[0]); got != want {
			t.Errorf("%+v: got %s, want %s", goal, got, want)
		}
	}
}
