package results_test

import (
	"strings"
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

var endedWell = receipts.End{Outcome: receipts.OK}

func withWork(id, kv string, work receipts.Work) receipts.Case {
	c := resultstest.Case(id, "e", "id="+id)
	c.Work, c.Asked.KType, c.Asked.VType = []receipts.Work{work}, kv, kv
	return c
}

// judged measures one unit in a case for each finding, and returns the cases.
func judged(plan receipts.Plan, probe string, measurements ...receipts.Measurement) []*results.Case {
	work := receipts.Work{Probe: probe, Depths: []int{1024}, Items: []string{"2"}, Repeats: 1}
	var cases []receipts.Case
	for i := range measurements {
		cases = append(cases, withWork(string(rune('a'+i)), []string{"q4_0", "f16", "q8_0"}[i], work))
	}
	l := resultstest.New()
	l.Planned(plan, cases...)
	for i, m := range measurements {
		m.Unit = receipts.Unit{Probe: probe, Depth: 1024, Item: "2", Repeat: 1}
		l.Launch(cases[i].ID, 1, endedWell, m)
	}
	return l.Cases()
}

func planOf(probes receipts.Probes) receipts.Plan {
	return receipts.Plan{Workload: receipts.Workload{Probes: probes}}
}

func expectGate(t *testing.T, c *results.Case, want string) {
	t.Helper()
	if got := strings.Join(c.FailedGates(), "\n"); (got == "") != (want == "") || !strings.Contains(got, want) {
		t.Errorf("case %s fails %q, want %q", c.ID, got, want)
	}
}

// recalled finds the last so many of ten facts; none runs out of budget.
func recalled(found int) receipts.Measurement {
	r := &receipts.Retrieval{Answer: receipts.Answer{OutOfBudget: found == 0}}
	for i := range 10 {
		r.Facts = append(r.Facts, receipts.Fact{Position: float64(i) / 10, Found: i >= 10-found})
	}
	return receipts.Measurement{Findings: receipts.Findings{Retrieval: r}}
}

func TestRetrievalGate(t *testing.T) {
	for _, test := range []struct {
		own, peer int
		minimum   *receipts.Share
		want      string
	}{
		{9, 10, nil, ""},
		{8, 10, nil, "retrieval at depth 1024: 8 of 10 facts right; the best case has 100% right"},
		{6, 6, nil, ""},
		{4, 4, nil, "4 of 10 facts right"},
		{0, 0, nil, ""},
		{0, 10, nil, "the output budget ran out before any answer"},
		{8, 10, new(receipts.Share(0.8)), ""},
		{9, 9, new(receipts.Share(1)), "min_found is 100%"},
		{0, 0, new(receipts.Share(0.5)), "the output budget ran out"},
		{1, 10, new(receipts.Share(0)), ""},
	} {
		plan := planOf(receipts.Probes{Retrieval: &receipts.RetrievalProbe{MinFound: test.minimum}})
		expectGate(t, judged(plan, results.Retrieval, recalled(test.own), recalled(test.peer))[0], test.want)
	}
}

func TestRetrievalFigures(t *testing.T) {
	cases := judged(receipts.Plan{}, results.Retrieval, recalled(5), recalled(0))
	figure := func(metric string) results.Figure {
		return results.Figure{Probe: results.Retrieval, Metric: metric, Depth: 1024}
	}
	for metric, want := range map[string]float64{"found_share": 0.5, "found_start": 0, "found_middle": 2.0 / 3, "found_end": 1} {
		expectFigure(t, cases[0], figure(metric), want, 1e-9)
	}
	expectFigure(t, cases[1], figure("out_of_budget"), 1, 0)
	if share, ok := cases[1].Value(figure("found_share")); ok {
		t.Errorf("running out of budget was scored, as %v", share)
	}
	silent := judged(planOf(receipts.Probes{Retrieval: &receipts.RetrievalProbe{}}), results.Retrieval, recalled(0))[0]
	if note := warningsOf(silent); note != "retrieval ran out of budget" {
		t.Errorf("a case that never answered has the note %q", note)
	}
}

func TestTaskGate(t *testing.T) {
	task := func(task receipts.Task) receipts.Measurement {
		return receipts.Measurement{Findings: receipts.Findings{Task: &task}}
	}
	cases := judged(receipts.Plan{}, results.Tasks, task(receipts.Task{Checked: true, Refusal: "no tools"}), task(receipts.Task{Checked: true, Passed: true}))
	expectGate(t, cases[0], "0 of 1 tasks right (no tools)")
	expectGate(t, cases[1], "")
	strict := planOf(receipts.Probes{Tasks: &receipts.TasksProbe{MinPassed: new(receipts.Share(1))}})
	expectGate(t, judged(strict, results.Tasks, task(receipts.Task{}))[0], "min_passed is not proved")
}

func TestLoadFiguresAndCeilings(t *testing.T) {
	burst := receipts.Measurement{Findings: receipts.Findings{Load: &receipts.Load{WallMS: 4000, Streams: []receipts.Request{
		{GeneratedTokens: 51, FirstTokenMS: 1000, LastTokenMS: 3000},
		{GeneratedTokens: 51, FirstTokenMS: 2000, LastTokenMS: 4000},
	}}}}
	for gap := range 100 {
		burst.Load.GapsMS = append(burst.Load.GapsMS, float32(100-gap))
	}
	for want, ceilings := range map[string]receipts.LoadProbe{
		"":                               {P99TTFT: 2, P99Gap: 0.099},
		"is 2 s, over p99_ttft (1.5 s)":  {P99TTFT: 1.5},
		"is 99 ms, over p99_gap (50 ms)": {P99Gap: 0.05},
	} {
		c := judged(planOf(receipts.Probes{Load: &ceilings}), "load", burst)[0]
		expectGate(t, c, want)
		for metric, value := range map[string]float64{
			"total_tps": 25.5, "stream_tps": 25, "ttft_p50_s": 1, "ttft_samples": 2, "gap_p50_ms": 50, "gap_p95_ms": 95, "gap_samples": 100,
		} {
			expectFigure(t, c, results.Figure{Probe: "load", Metric: metric, Depth: 1024, Item: "2"}, value, 1e-9)
		}
	}
}

func TestTransportGate(t *testing.T) {
	plan := planOf(receipts.Probes{Transport: &receipts.TransportProbe{MaxSilence: 60}})
	for finding, want := range map[receipts.Transport]string{
		{SilenceMS: 59000}: "", {Unserved: true}: "", {SilenceMS: 61000}: "over max_silence", {Error: "cut"}: "cut",
	} {
		expectGate(t, judged(plan, "transport", receipts.Measurement{Findings: receipts.Findings{Transport: &finding}})[0], want)
	}
}

func TestReuseGate(t *testing.T) {
	plan := planOf(receipts.Probes{Reuse: &receipts.ReuseProbe{MinReused: 0.9}})
	for want, cached := range map[string]*int{"": new(1030), "10.0% of the reusable": new(100), "does not say": nil} {
		turn := receipts.Measurement{Request: &receipts.Request{CachedTokens: cached}, Findings: receipts.Findings{Reuse: &receipts.Reuse{Reusable: 1000}}}
		expectGate(t, judged(plan, "reuse", turn)[0], want)
	}
}

func TestOneLongAnswerIsNoWrongOne(t *testing.T) {
	l := resultstest.New()
	work := receipts.Work{Probe: results.Tasks, Items: []string{"x", "y", "z"}, Repeats: 1}
	l.Planned(receipts.Plan{}, withWork("a", "f16", work), withWork("b", "f16", work), withWork("c", "f16", work))
	for long, c := range l.Cases() {
		var answers []receipts.Measurement
		for unit := range work.Units {
			task := receipts.Task{Checked: true, Passed: len(answers) >= long, Answer: receipts.Answer{OutOfBudget: len(answers) < long}}
			answers = append(answers, receipts.Measurement{Unit: unit, Findings: receipts.Findings{Task: &task}})
		}
		l.Launch(c.ID, 1, endedWell, answers...)
	}
	expectGate(t, l.Get("b"), "")
	expectGate(t, l.Get("c"), "1 of 3 tasks right and 2 out of output budget")
}

func TestSkippingAProbeEscapesNoLimit(t *testing.T) {
	for want, probes := range map[string]receipts.Probes{
		"it does not run fidelity, so max_kl is not proved":     {Fidelity: &receipts.FidelityProbe{MaxKL: 0.02}},
		"it does not run retrieval, so min_found is not proved": {Retrieval: &receipts.RetrievalProbe{MinFound: new(receipts.Share(1))}},
		"leader, unconfirmed; not checked by retrieval":         {Retrieval: &receipts.RetrievalProbe{}, Fidelity: &receipts.FidelityProbe{}},
	} {
		l := resultstest.New()
		l.Planned(planOf(probes), shallow("a"))
		l.Measure("a", 1, 1000, 30)
		ranking := l.Rank(l.Cases(), receipts.Goal{})[0]
		if got := strings.Join(ranking.Remarks(0, ranking.Title()), "; "); !strings.Contains(got, want) || strings.Contains(got, "leader") != strings.Contains(want, "leader") {
			t.Errorf("want %q in %s", want, got)
		}
	}
}
