package compare_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts"
	"llamasweep/receipts/compare"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/export"
	"llamasweep/receipts/views/terminal"
)

var ok = receipts.End{Outcome: receipts.OK}

func options(by string) compare.Options { return compare.Options{By: by, Tolerance: results.Tolerance} }

func within(t *testing.T, l *resultstest.Ledger, by string) *compare.Comparison {
	t.Helper()
	c, err := compare.Within(l.Results, options(by))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func planned(cases ...receipts.Case) *resultstest.Ledger {
	l := resultstest.New()
	l.Planned(receipts.Plan{}, cases...)
	return l
}

func of(id, engine, axes string) receipts.Case { return resultstest.Case(id, engine, axes, 1024, 4096) }

// run measures the plan's cases in balanced rounds, each at its multiple of one
// speed (1 if not given), with a little noise.
func run(l *resultstest.Ledger, rounds int, speeds ...float64) *resultstest.Ledger {
	for round := 1; round <= rounds; round++ {
		for i := range l.Plan.Cases {
			if round%2 == 0 {
				i = len(l.Plan.Cases) - 1 - i
			}
			speed := 1 + 0.001*[]float64{1, -1, -0.5, 0.5}[(round+i)%4]
			if i < len(speeds) {
				speed *= speeds[i]
			}
			l.Measure(l.Plan.Cases[i], round, 1000*speed, 30*speed)
		}
	}
	return l
}

func duel(rounds int, speed float64) *resultstest.Ledger {
	return run(planned(of("a", "main", ""), of("b", "patch", "")), rounds, 1, speed)
}

func pairs(c *compare.Comparison) string {
	var names []string
	for _, p := range c.Pairs {
		names = append(names, p.Candidate.Case.ID+"/"+p.Baseline.Case.ID)
	}
	return strings.Join(names, " ")
}

func wantText(t *testing.T, c *compare.Comparison, wants ...string) {
	t.Helper()
	var text strings.Builder
	terminal.WriteComparison(&text, c)
	for _, want := range wants {
		if !strings.Contains(text.String(), want) {
			t.Errorf("no %q in:\n%s", want, &text)
		}
	}
}

func TestVerdictsScoresAndChecks(t *testing.T) {
	for _, test := range []struct {
		speed   float64
		verdict compare.Verdict
		fails   bool
	}{{2, compare.Faster, false}, {1, compare.Same, false}, {0.99, compare.Same, false}, {0.981, compare.Slower, true}, {0.8, compare.Slower, true}} {
		c := within(t, duel(4, test.speed), "")
		if rows := c.Pairs[0].Rows; len(rows) != 7 || !rows[0].Goal || rows[0].Depth != 4096 {
			t.Fatalf("want the goal and three metrics at two depths, got %d rows", len(rows))
		}
		for _, row := range c.Pairs[0].Rows {
			want := math.Pow(test.speed, float64(row.Definition.Better))
			if row.Verdict != test.verdict || *row.Low > want || *row.High < want {
				t.Errorf("speed %v, %s: %s in %v to %v", test.speed, row.Metric, row.Verdict, *row.Low, *row.High)
			}
		}
		s, want := c.Scores[0], 1-1/test.speed
		if math.Abs(*s.Value-want) > 0.003 || *s.Low > want || *s.High < want || s.Time.Verdict != test.verdict || s.Requests != 4 {
			t.Errorf("speed %v: score %v in %v to %v, %s", test.speed, *s.Value, *s.Low, *s.High, s.Time.Verdict)
		}
		if err := c.Check(); (err != nil) != test.fails {
			t.Errorf("speed %v: the check gave %v", test.speed, err)
		}
	}
}

func TestScoreFollowsTheGoal(t *testing.T) {
	for goal, want := range map[receipts.Goal]float64{
		{Maximize: "decode"}:         0,
		{Maximize: "prefill"}:        0.5,
		{Prompt: 1000, Generate: 30}: 0.25,
	} {
		l := resultstest.New()
		l.Planned(receipts.Plan{Goal: goal}, of("a", "main", "kv=f16"), of("b", "patch", "kv=f16"), of("c", "main", "kv=q8_0"), of("d", "patch", "kv=q8_0"))
		for round := 1; round <= 4; round++ {
			for i, id := range l.Plan.Cases {
				l.Measure(id, round, float64(1000*(1+i%2)), 30)
			}
		}
		if scores := within(t, l, "").Scores; len(scores) != 1 || math.Abs(*scores[0].Value-want) > 1e-9 || scores[0].Requests != 8 || scores[0].Low == nil {
			t.Errorf("%+v: got %+v, want %v", goal, scores[0], want)
		}
	}
}

func TestAScoreNamesTheDepthThatItWasTakenAt(t *testing.T) {
	l := resultstest.New()
	l.Planned(receipts.Plan{Goal: receipts.Goal{Maximize: "context"}}, of("a", "main", ""), of("b", "patch", ""))
	wantText(t, within(t, run(l, 4), ""), "by the time of a request (4096 tokens in, 512 out) at depth 4096")
}

func TestNoScore(t *testing.T) {
	drifted := duel(3, 1)
	drifted.Measure("b", 4, 900, 27)
	drifted.Measure("a", 4, 900, 27)
	crashed := duel(3, 2)
	crashed.Launch("b", 4, receipts.End{Outcome: receipts.Crashed})
	died := planned(of("a", "main", ""), of("b", "patch", ""))
	died.Measure("a", 1, 1000, 30)
	died.Launch("b", 1, receipts.End{Outcome: receipts.OutOfMemory, Failure: &receipts.Failure{Detail: "no room"}})
	unbuilt := duel(4, 1)
	unbuilt.Record(receipts.Row{Stage: &receipts.Stage{Engine: "patch", Name: "apply", Detail: "does not apply"}})
	for _, test := range []struct {
		ledger *resultstest.Ledger
		want   string
		gate   bool
	}{
		{duel(1, 0.5), "too few rounds", false},
		{drifted, "the baseline drifted by 11.", false},
		{crashed, "it is crashed, where the baseline ran: in round 4", true},
		{died, "it is out_of_memory, where the baseline ran: no room", true},
		{unbuilt, "its apply stage failed: does not apply", true},
	} {
		c := within(t, test.ledger, "")
		wantText(t, c, "No score for patch against main: "+test.want)
		if len(c.Scores) != 1 || c.Scores[0].Value != nil || c.Scores[0].GateFailed != test.gate || test.gate && c.Check() == nil {
			t.Errorf("%s: scores %+v, check %v", test.want, c.Scores[0], c.Check())
		}
	}
	if within(t, planned(of("a", "main", ""), of("b", "patch", "")), "").Check() == nil {
		t.Error("a check passed with nothing measured")
	}
}

func TestSkippedProbeFailsTheGateOnlyIfTheBaselineRanIt(t *testing.T) {
	for _, baselineRuns := range []bool{false, true} {
		base := of("a", "main", "")
		if baselineRuns {
			base.Work = append(base.Work, receipts.Work{Probe: "load", Repeats: 1})
		}
		l := resultstest.New()
		l.Planned(receipts.Plan{Workload: receipts.Workload{Probes: receipts.Probes{Load: &receipts.LoadProbe{P99TTFT: 9}}}}, base, of("b", "patch", ""))
		if err := within(t, run(l, 4), "").Check(); (err != nil) != baselineRuns {
			t.Errorf("baseline runs load: %v, and the check gives %v", baselineRuns, err)
		}
	}
}

func TestOneRoundIsUndecidedInJSON(t *testing.T) {
	var out bytes.Buffer
	if err := export.WriteComparison(&out, within(t, run(planned(of("a", "main", "context=4096"), of("b", "patch", "context=4096")), 1, 1, 3), "")); err != nil {
		t.Fatal(err)
	}
	if !strings.HasPrefix(out.String(), `{"baseline":"main","candidate":"patch","axes":{"context":4096},"depth":4096,"metric":"request_s","ratio":0.33`) {
		t.Errorf("got %s", &out)
	}
	for line := range bytes.Lines(out.Bytes()) {
		if !json.Valid(line) || !bytes.Contains(line, []byte(`"low":null,"high":null,"verdict":"undecided"`)) || !bytes.Contains(line, []byte("--rounds 4")) {
			t.Errorf("got %s", line)
		}
	}
}

func TestPairing(t *testing.T) {
	today, lacking := of("b", "main", "kv=q8_0"), of("a", "main", "mtp=2")
	today.Baseline, lacking.Skip = true, "no such flag"
	for _, test := range []struct {
		by, want string
		cases    []receipts.Case
	}{
		{"", "c/a d/b", []receipts.Case{of("a", "main", "kv=f16 n=1"), of("b", "main", "kv=f16 n=2"), of("c", "ik", "n=1 kv=f16"), of("d", "ik", "n=2 kv=f16"), of("e", "ik", "n=3 kv=f16")}},
		{"", "c/b", []receipts.Case{lacking, of("b", "ik", "mtp=2"), of("c", "fork", "mtp=2")}},
		{"", "c/a d/b", []receipts.Case{of("a", "main", "n=1 mtp=2"), of("b", "main", "n=2 mtp=2"), of("c", "pack", "n=1 mtp=3"), of("d", "pack", "n=2 mtp=3")}},
		{"", "", []receipts.Case{of("a", "main", "n=1"), of("b", "main", "n=2")}},
		{"kv", "b/a d/c", []receipts.Case{of("a", "main", "kv=f16"), of("b", "main", "kv=q8_0"), of("c", "ik", "kv=f16"), of("d", "ik", "kv=q8_0"), of("e", "ik", "")}},
		{"kv", "a/b c/b", []receipts.Case{of("a", "main", "kv=f16"), today, of("c", "main", "kv=q4_0")}},
	} {
		if got := pairs(within(t, planned(test.cases...), test.by)); got != test.want {
			t.Errorf("by %q: got %q, want %q", test.by, got, test.want)
		}
	}
	if _, err := compare.Within(planned(today).Results, options("vk")); err == nil || !strings.Contains(err.Error(), "kv") {
		t.Errorf("an unknown axis gave %v", err)
	}
}

func TestHosts(t *testing.T) {
	for _, kind := range []string{"kind-box", "kind-other"} {
		l := run(planned(of("a", "main", "")), 4)
		l.RunOn("other", kind)
		l.Planned(receipts.Plan{}, of("a", "main", ""))
		c := within(t, run(l, 4, 2), "host")
		if p := c.Pairs[0]; len(c.Pairs) != 1 || p.Baseline.Name != "box" || p.Candidate.Name != "other" || p.Rows[0].Verdict != compare.Faster {
			t.Errorf("%s: got %+v", kind, p)
		}
	}
	l := planned(of("a", "main", ""), of("b", "patch", ""))
	l.Measure("a", 1, 1000, 30)
	l.RunOn("other", "kind-other")
	l.Measure("b", 1, 1000, 30)
	if rows := within(t, l, "").Pairs[0].Rows; len(rows) > 0 {
		t.Error("engines were compared across hardware")
	}
}

func TestRebuiltEngineAcrossFolders(t *testing.T) {
	rebuilt := of("new", "main", "kv=f16")
	rebuilt.EngineSHA256 = "sha-rebuilt"
	before, after := run(planned(of("old", "main", "kv=f16"), of("x", "main", "kv=q8_0")), 4), run(planned(rebuilt), 4, 0.8)
	before.Dir, after.Dir = "before", "after"
	c := compare.Across(before.Results, after.Results, options(""))
	if pairs(c) != "new/old" || c.Check() == nil {
		t.Errorf("pairs %q, check %v", pairs(c), c.Check())
	}
	wantText(t, c, "after against before with main at kv=f16", "engine build differs: sha-rebuilt", "did not take turns", "after against before with main: slower (speed -20%).\n  Its score is -0.25")
}

func TestSidesThatDidNotTakeTurnsAreNotPaired(t *testing.T) {
	l := planned(of("a", "main", ""), of("b", "patch", ""))
	for launch := range 8 { // a steady drift, with all of a before all of b
		speed := 1 - 0.01*float64(launch)
		l.Measure(l.Plan.Cases[launch/4], 1+launch%4, 1000*speed, 30*speed)
	}
	c := within(t, l, "")
	if row := c.Pairs[0].Rows[0]; row.Interleaved || row.Verdict != compare.Undecided {
		t.Errorf("got %+v", row)
	}
	// The rounds that it advises do take turns, and they alone settle it.
	wantText(t, c, "--rounds 8")
	for launch, id := range []string{"a", "b", "b", "a", "a", "b", "b", "a"} {
		speed := 0.8 + 0.0005*float64(launch)
		l.Measure(id, 5+launch/2, 1000*speed, 30*speed)
	}
	wantText(t, within(t, l, ""), ": same (speed ", "0.000 (95%", "4 paired requests in 4 rounds")
}

func TestNotesNameWhatElseDiffers(t *testing.T) {
	a, b := of("a", "main", ""), of("b", "patch", "")
	a.Asked.Ubatch, b.Asked.Ubatch = new(512), new(256)
	b.ModelSHA256, b.Env, b.Serve = "sha-other", map[string]string{"TAG": "1"}, append(b.Serve, "--seed", "-1")
	l := planned(a, b)
	l.Measure("a", 1, 1000, 30)
	l.RunOn("twin", "kind-box")
	m := l.Speeds("b", 1000, 30)
	m[0].Request.PromptSHA256, m[1].Request.OutputSHA256, m[1].Prefill.Summed = "other", "other", false
	l.Launch("b", 1, ok, m...)
	wantText(t, within(t, l, ""), "model differs: sha-other", "host differs: twin against the baseline's box", "effective ubatch differs: 256",
		"environment differs: TAG=1", "command line differs: --seed -1 against the baseline's none",
		"prompt hashes differ in 1 of 2", "greedy outputs diverge in 1 of 2", "the prefill methods differ")
	if notes := within(t, duel(2, 1), "").Pairs[0].Notes; len(notes) > 0 {
		t.Errorf("equal sides got %q", notes)
	}
}

func TestSolutionsPairEqualWorkloadsOnly(t *testing.T) {
	c := of("a", "main", "")
	c.Work = []receipts.Work{{Probe: "command", Repeats: 1}}
	l := planned(c)
	for round := 1; round <= 4; round++ {
		rows := []receipts.Measurement{{Unit: receipts.Unit{Probe: "command", Repeat: 1}}}
		for i, o := range []receipts.Outside{
			{Workload: "small", Solution: "plain", Value: new(10.0)}, {Workload: "small", Solution: "fused", Value: new(5.0)},
			{Workload: "large", Solution: "plain", Value: new(90.0)}, {Workload: "large", Solution: "fused", Error: "mismatch"},
			{Workload: "odd", Solution: "fused", Value: new(1.0)},
		} {
			o.Metric = "median_us"
			rows = append(rows, receipts.Measurement{Unit: receipts.Unit{Probe: "command", Item: fmt.Sprint(i), Repeat: 1}, Findings: receipts.Findings{Outside: &o}})
		}
		l.Launch("a", round, ok, rows...)
	}
	got := within(t, l, "solution")
	if p := got.Pairs[0]; len(got.Pairs) != 1 || len(p.Rows) != 1 || p.Rows[0].Item != "small" || math.Abs(*p.Rows[0].Ratio-0.5) > 1e-9 ||
		p.Rows[0].Verdict != compare.Faster || !slices.Contains(p.Notes, "fused failed on large: mismatch") || got.Check() == nil {
		t.Errorf("got %+v", p)
	}
}

func TestFiguresThatCanBeZero(t *testing.T) {
	for _, test := range []struct {
		base, candidate, rounds int
		want                    compare.Verdict
	}{{8, 0, 4, compare.Worse}, {0, 8, 4, compare.Better}, {0, 0, 2, compare.Same}, {7, 8, 2, compare.Undecided}} {
		l := planned(of("a", "main", ""), of("b", "patch", ""))
		for round := 1; round <= test.rounds; round++ {
			for i, accepted := range []int{test.base, test.candidate} {
				m := l.Speeds(l.Plan.Cases[i], 1000, 30)
				m[1].Request.Draft = &receipts.Draft{Tokens: 10, Accepted: accepted}
				l.Launch(l.Plan.Cases[i], round, ok, m...)
			}
		}
		c := within(t, l, "")
		rows := c.Pairs[0].Rows
		row := rows[slices.IndexFunc(rows, func(r *compare.Row) bool { return r.Metric == "draft_acceptance" })]
		if err := export.WriteComparison(io.Discard, c); row.Verdict != test.want || err != nil {
			t.Errorf("%+v: got %s, %v", test, row.Verdict, err)
		}
	}
}
