package terminal_test

import (
	"fmt"
	"strings"
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts"
	"llamasweep/receipts/views/terminal"
)

func TestStatusShowsTheDecidingLineAsPlainText(t *testing.T) {
	l := resultstest.New()
	l.Planned(receipts.Plan{}, resultstest.Case("a", "main", "kv=f16", 1000), resultstest.Case("b", "main", "kv=q8_0", 1000))
	l.Launch("a", 1, receipts.End{Outcome: receipts.Crashed, Failure: &receipts.Failure{Detail: "aborted", Line: "assert\x1b[2J"}})
	l.Record(receipts.Row{Stage: &receipts.Stage{Engine: "patch", Name: "build", Detail: "no compiler"}})
	var out strings.Builder
	terminal.WriteStatus(&out, l.Results, l.Cases())
	for _, want := range []string{"crashed aborted: assert [2J (logs/box-1.log)", "2 cases: 1 crashed, 1 pending", "patch build failed 0.0 no compiler"} {
		if !strings.Contains(strings.Join(strings.Fields(out.String()), " "), want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}

func TestRankingHasTheGainTheRemarksAndTheCommand(t *testing.T) {
	l := resultstest.New()
	cases := []receipts.Case{resultstest.Case("today", "up", "", 512)}
	cases[0].Baseline = true
	for i := range 22 {
		cases = append(cases, resultstest.Case(fmt.Sprint("c", i), "up", fmt.Sprint("threads=", i), 512))
	}
	l.Planned(receipts.Plan{Goal: receipts.Goal{Maximize: "decode"}}, cases...)
	l.Measure("today", 1, 100, 10)
	for i := range 21 {
		l.Measure(fmt.Sprint("c", i), 1, 100, 20)
	}
	l.Measure("c3", 2, 100, 80)
	l.RunOn("other", "kind-other")
	l.Measure("c0", 1, 900, 300)

	var out strings.Builder
	terminal.WriteRankings(&out, l.Results, l.Cases())
	here, there, _ := strings.Cut(out.String(), "On other (hardware")
	for _, want := range []string{
		"leader; unsteady", "undecided; baseline\nand 1 more\n", "Unsteady: its repeats", "4.0× as fast as what you run today (10.0 tokens/s)",
		"Case c3 is the leader: up threads=3\n4.0×", "The sweep is unfinished", "To serve it:\n\nup -m model.gguf\n",
	} {
		if !strings.Contains(here, want) {
			t.Errorf("no %q in\n%s", want, here)
		}
	}
	if !strings.Contains(there, "Case c0 is the leader, unconfirmed") || strings.Contains(there, "The sweep is unfinished") {
		t.Errorf("the other hardware has\n%s", there)
	}
}
