package terminal_test

import (
	"fmt"
	"strings"
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts"
	"llamasweep/receipts/views/plaintext"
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
		"Case c3 is the leader: threads=3\n4.0×", "The sweep is unfinished", "To serve it:\n\nup -m model.gguf\n",
	} {
		if !strings.Contains(here, want) {
			t.Errorf("no %q in\n%s", want, here)
		}
	}
	if !strings.Contains(there, "Case c0 is the leader, unconfirmed") || strings.Contains(there, "The sweep is unfinished") {
		t.Errorf("the other hardware has\n%s", there)
	}
}

func TestAtEightyColumnsTheAnswerLeadsAndEachThingIsSaidOnce(t *testing.T) {
	today := resultstest.Case("0123456789ab", "up", "args=custom", 512)
	today.Name, today.Baseline, today.Serve = "today", true, []string{"up", "-c", "4096", "-ub", "8"}
	cases := []receipts.Case{today}
	for i, ubatch := range []string{"512", "4096"} {
		c := resultstest.Case(fmt.Sprint(i, "bcdef012345"), "up", "context=4096 ubatch="+ubatch, 512)
		c.Serve = []string{"up", "--ctx-size", "4096", "--ubatch-size", ubatch}
		cases = append(cases, c)
	}
	l := resultstest.New()
	l.Planned(receipts.Plan{Goal: receipts.Goal{Maximize: "decode"}}, cases...)
	for i, c := range cases {
		l.Measure(c.ID, 1, 100, float64(10+5*i))
	}
	var out strings.Builder
	terminal.WriteStatus(plaintext.Screen{Writer: &out, Width: 80}, l.Results, l.Cases())
	want := `Case 1bcdef012345 is the leader, unconfirmed: ubatch=4096
2.0× as fast as what you run today (10.0 tokens/s). The rounds so far do not
prove it.

changed        from  to
--ubatch-size  8     4096

Ranked by decode speed at depth 512:
#  case    ubatch  prefill t/s  decode t/s  launches  note
1  1bcdef  4096            100        20.0         1  leader
2  0bcdef  512             100        15.0         1  undecided
3  today                   100        10.0         1  undecided
Every row but today has context=4096.

To serve it:

up --ctx-size 4096 --ubatch-size 4096

3 cases: 3 ok
`
	if out.String() != want {
		t.Errorf("got\n%s", &out)
	}
}

func TestManyAxesLeaveRoomForTheSpeeds(t *testing.T) {
	l := resultstest.New()
	l.Planned(receipts.Plan{Goal: receipts.Goal{Maximize: "decode"}},
		resultstest.Case("a", "up", "n_cpu_moe=9 ubatch=512 threads=8 load_mode=auto gpu_layers=9 context=4096", 512),
		resultstest.Case("b", "up", "n_cpu_moe=8 ubatch=256 threads=4 load_mode=none gpu_layers=8 context=8192", 512))
	l.Measure("a", 1, 111, 20)
	l.Measure("b", 1, 222, 10)
	var out strings.Builder
	terminal.WriteRankings(plaintext.Screen{Writer: &out, Width: 80}, l.Results, l.Cases())
	if want := "222    10.0  undecided\n    gpu_layers=8 context=8192\n"; !strings.Contains(out.String(), want) {
		t.Errorf("no %q in\n%s", want, &out)
	}
}

func TestStatusOnlyCountsTheCasesThatASearchLeftOut(t *testing.T) {
	l := resultstest.New()
	l.Planned(receipts.Plan{}, resultstest.Case("a", "main", "kv=f16", 1000), resultstest.Case("b", "main", "kv=q8_0", 1000))
	l.Measure("a", 1, 100, 10)
	for command, listed := range map[string]bool{"run": true, "tune": false} {
		l.Launches[0].Run.Command = command
		var out strings.Builder
		terminal.WriteStatus(plaintext.Screen{Writer: &out, Width: 80}, l.Results, l.Cases())
		if strings.Contains(out.String(), "q8_0") != listed || strings.Contains(out.String(), "Not listed: 1 case.") == listed {
			t.Errorf("after %s:\n%s", command, &out)
		}
	}
}
