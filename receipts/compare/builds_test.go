package compare_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts"
	"llamasweep/receipts/compare"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/report"
)

// rebuild plans two cases with a build of the engine "main".
func rebuild(l *resultstest.Ledger, build string) {
	var cases []receipts.Case
	for _, kv := range []string{"f16", "q8_0"} {
		c := of(build+"-"+kv, "main", "kv="+kv)
		c.EngineSHA256 = build
		cases = append(cases, c)
	}
	l.Planned(receipts.Plan{Goal: receipts.Goal{Maximize: "decode"}}, cases...)
}

func bootWith(l *resultstest.Ledger, host, driver string) {
	l.Worker = host
	machine := receipts.Machine{Host: host, Kind: "kind-box", GPUs: []receipts.GPU{{Driver: driver}}}
	l.Record(receipts.Row{Run: &receipts.Run{Machine: machine, NewDriver: l.DriverChanged(machine)}})
}

// goalVerdicts lists each pair's sides and its verdict on the goal.
func goalVerdicts(c *compare.Comparison) string {
	var verdicts []string
	for _, p := range c.Pairs {
		verdict := compare.Verdict("none")
		if len(p.Rows) > 0 {
			verdict = p.Rows[0].Verdict
		}
		verdicts = append(verdicts, fmt.Sprintf("%s > %s: %s", p.Baseline.Name, p.Candidate.Name, verdict))
	}
	return strings.Join(verdicts, "; ")
}

func expect(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("want %q in:\n%s", part, got)
		}
	}
}

func sincePrevious(l *resultstest.Ledger) string {
	return strings.Join(compare.SincePreviousBuild(l.Results, l.Cases()), "\n")
}

func TestRebuildIsSetAgainstThePreviousBuild(t *testing.T) {
	l := resultstest.New()
	rebuild(l, "first")
	if run(l, 4, 1, 2); sincePrevious(l) != "" {
		t.Errorf("one build has no previous one: %s", sincePrevious(l))
	}
	rebuild(l, "second")
	run(l, 4, 1, 2.4)
	rebuild(l, "third")
	run(l, 4, 1, 1.8)
	c := within(t, l, compare.ByBuild)
	if got := goalVerdicts(c); got != "second > third: same; second > third: slower" || c.Check() == nil {
		t.Errorf("got %s, and the check gave %v", got, c.Check())
	}
	expect(t, sincePrevious(l), "(second), main kv=q8_0 is slower", "-25% (95% interval", "Of 2 cases: 1 slower, 1 the same. See")
	var page bytes.Buffer
	if err := report.HTML(&page, l.Results, l.Cases(), ""); err != nil {
		t.Fatal(err)
	}
	_, history, _ := strings.Cut(page.String(), "the oldest first")
	expect(t, history, ">first<", "faster (&#43;20%)", "slower (-25%)")

	rebuild(l, "first") // going back needs no launch
	expect(t, goalVerdicts(within(t, l, compare.ByBuild)), "third > first: faster")

	rebuild(l, "fourth")
	l.Measure("fourth-f16", 1, 1000, 50)
	l.Launch("fourth-q8_0", 1, receipts.End{Outcome: receipts.OutOfMemory})
	expect(t, sincePrevious(l), "is failing: it is out_of_memory", "1 failing, 1 undecided")
	expect(t, within(t, l, compare.ByBuild).Advice, "--rounds 4")
}

func TestAnotherModelIsNoRebuild(t *testing.T) {
	l := run(planned(of("old", "main", "")), 2)
	other := of("new", "main", "")
	other.EngineSHA256, other.ModelSHA256 = "rebuilt", "replaced"
	l.Planned(receipts.Plan{}, other)
	if got := sincePrevious(run(l, 2)); got != "" {
		t.Error(got)
	}
}

func TestNewDriverIsMeasuredAgainAndCompared(t *testing.T) {
	l := resultstest.New()
	bootWith(l, "box", "570")
	rebuild(l, "b1")
	run(l, 4, 1, 2)
	for _, harmless := range [][2]string{{"twin", "590"}, {"box", ""}, {"box", "570"}} {
		if bootWith(l, harmless[0], harmless[1]); l.Get("b1-f16").Outcome() != receipts.OK {
			t.Fatalf("%q reopened a case", harmless)
		}
	}
	if bootWith(l, "box", "580"); l.Get("b1-f16").Outcome() != receipts.Pending || len(l.Get("b1-f16").Measurements()) > 0 {
		t.Fatal("the old driver's measurements still count")
	}
	run(l, 4, 1.1, 2)
	if got, want := goalVerdicts(within(t, l, compare.ByBuild)), "b1 on driver 570 > b1 on driver 580: faster; b1 on driver 570 > b1 on driver 580: same"; got != want {
		t.Errorf("got %s", got)
	}
	bootWith(l, "box", "570")
	expect(t, goalVerdicts(within(t, l, compare.ByBuild)), "b1 on driver 580 > b1 on driver 570: slower")
}

func TestByCaseSetsAnyCaseAgainstTheBaseline(t *testing.T) {
	today := of("c", "main", "kv=f16 ubatch=512")
	today.Baseline = true
	l := run(planned(of("a", "main", "kv=q8_0 ubatch=1024"), of("b", "fork", "kv=f16"), today), 4, 1.2, 1, 1)
	if got, want := goalVerdicts(within(t, l, compare.ByCase)),
		"main kv=f16 ubatch=512 > main kv=q8_0 ubatch=1024: faster; main kv=f16 ubatch=512 > fork kv=f16: same"; got != want {
		t.Errorf("got %s", got)
	}
	picked := options(compare.ByCase)
	picked.Filter = func(c *results.Case) bool { return c.ID == "b" }
	if c, _ := compare.Within(l.Results, picked); goalVerdicts(c) != "main kv=f16 ubatch=512 > fork kv=f16: same" {
		t.Errorf("without the baseline among the cases, got %s", goalVerdicts(c))
	}
}

func TestEachBuildsFitIsComparedWhateverItsNumber(t *testing.T) {
	l := resultstest.New()
	for i, numbers := range [][]string{{"12", "10"}, {"10", "12"}} { // the last is the one that fits
		build := fmt.Sprint("b", i)
		at := func(value string) receipts.Case {
			c := of(build+"-"+value, "main", "n_cpu_moe="+value)
			c.EngineSHA256, c.Fit = build, "n_cpu_moe"
			return c
		}
		l.Planned(receipts.Plan{}, at(receipts.FitValue))
		for _, number := range numbers {
			c := at(number)
			l.Record(receipts.Row{Case: &c}, receipts.Row{Fit: &receipts.Fit{Of: at(receipts.FitValue).ID, Case: c.ID}})
			l.Measure(c.ID, 1, 1000, 50)
		}
	}
	if pairs := within(t, l, compare.ByBuild).Pairs; len(pairs) != 1 || pairs[0].Baseline.Case.ID != "b0-10" || pairs[0].Candidate.Case.ID != "b1-12" {
		t.Errorf("got %+v", pairs)
	}
}

func TestAnotherWayOfTimingIsNoDifferenceBesideTheBuild(t *testing.T) {
	for _, otherPrompt := range []bool{false, true} {
		l := resultstest.New()
		rebuild(l, "first")
		run(l, 2, 1, 2)
		rebuild(l, "second")
		run(l, 2, 1, 2)
		for _, c := range l.Cases() {
			for _, m := range c.Measurements() {
				if m.Prefill.Summed, m.Prefill.Sampled = false, true; otherPrompt {
					m.Request.PromptSHA256 = "other"
				}
			}
		}
		if line := sincePrevious(l); line == "" || strings.Contains(line, "More than the build differs") != otherPrompt {
			t.Errorf("with another prompt %v: %s", otherPrompt, line)
		}
	}
}
