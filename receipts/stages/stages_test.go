package stages_test

import (
	"fmt"
	"strings"
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts"
	"llamasweep/receipts/stages"
)

func record(l *resultstest.Ledger, ok bool, names ...string) {
	for _, name := range names {
		l.Record(receipts.Row{Stage: &receipts.Stage{Engine: "patch", Name: name, OK: ok, Files: []receipts.File{{Path: name + ".log"}}}})
	}
}

func want(t *testing.T, l *resultstest.Ledger, want string) {
	t.Helper()
	var got []string
	for _, s := range stages.Of(l.Results) {
		got = append(got, fmt.Sprintf("%s %s", s.Name, s.State))
	}
	if strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnotherAttemptReplacesTheStagesFromWhereItBegan(t *testing.T) {
	l := resultstest.New()
	record(l, true, "resolve", "apply")
	record(l, false, "build")
	want(t, l, "resolve ok, apply ok, build failed")
	if log := stages.Of(l.Results)[2].Log; log != "build.log" {
		t.Errorf("the log is %q", log)
	}
	record(l, false, "apply")
	want(t, l, "resolve ok, apply failed")
}

// built has a baseline that was given, and a candidate that was built.
func built() *resultstest.Ledger {
	l := resultstest.New()
	record(l, true, "build", "hash")
	l.Planned(receipts.Plan{Rounds: 3}, resultstest.Case("a", "main", "", 512), resultstest.Case("b", "patch", "", 512))
	return l
}

func TestTheRunAndTheScoreFollowFromTheLaunches(t *testing.T) {
	l := built()
	for round := 1; round <= 3; round++ {
		want(t, l, "build ok, hash ok, run pending, score pending")
		l.Measure("a", round, 100, 10)
		l.Measure("b", round, 200, 20)
	}
	want(t, l, "build ok, hash ok, run ok, score ok")
	if detail := stages.Of(l.Results)[3].Detail; !strings.HasPrefix(detail, "+0.500 against main") {
		t.Errorf("twice the speed scores %q", detail)
	}
}

func TestABuildThatCrashesFailsItsRunAndItsScore(t *testing.T) {
	l := built()
	l.Measure("a", 1, 100, 10)
	l.Launch("b", 1, receipts.End{Outcome: receipts.Crashed})
	want(t, l, "build ok, hash ok, run failed, score failed")
}

func TestAnEngineThatIsNoLongerBuiltHasNoStages(t *testing.T) {
	l := built()
	l.Record(receipts.Row{Plan: &receipts.Plan{Engines: []receipts.Engine{{Name: "patch"}}}})
	want(t, l, "")
}
