package results_test

import (
	"strings"
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// warningsOf gives the labels of a case's warnings under a goal, which is a request's time by default.
func warningsOf(c *results.Case, goal ...receipts.Goal) string {
	var r results.Ranking
	if len(goal) > 0 {
		r.Objective.Goal = goal[0]
	}
	var labels []string
	for _, w := range r.Warnings([]results.Entry{{Case: c}}) {
		labels = append(labels, w.Label)
	}
	return strings.Join(labels, "; ")
}

func TestDraftingIsLabelledByTheTextThatItIsRankedOn(t *testing.T) {
	l, c := resultstest.New(), shallow("a")
	c.Work = append(c.Work, receipts.Work{Probe: results.Tasks, Items: []string{"1"}, Repeats: 1})
	l.Planned(receipts.Plan{}, c)
	speeds := l.Speeds("a", 1000, 30)
	speeds[0].Request.Draft = &receipts.Draft{Tokens: 8, Accepted: 4}
	task := receipts.Measurement{Unit: receipts.Unit{Probe: results.Tasks, Item: "1", Repeat: 1}, Request: speeds[0].Request}
	l.Launch("a", 1, endedWell, append(speeds, task)...)
	if got := warningsOf(l.Get("a")); got != "drafted on generated text only" {
		t.Errorf("ranked by a request, it has the labels %q", got)
	}
	if got := warningsOf(l.Get("a"), receipts.Goal{Maximize: "task_speed"}); got != "" {
		t.Errorf("ranked by its tasks, it has the labels %q", got)
	}
}

func TestTheTighterGuardGivesTheSpareVRAM(t *testing.T) {
	for _, test := range []struct {
		guards       receipts.Guards
		spare        float64
		guard, label string
	}{
		{receipts.Guards{}, 0, "", ""},
		{receipts.Guards{MinFreeVRAM: 256}, 744, "min_free_vram", ""},
		{receipts.Guards{MinFreeVRAM: 995, MaxVRAM: 8000}, 5, "min_free_vram", "near its VRAM guard"},
		{receipts.Guards{MinFreeVRAM: 256, MaxVRAM: 7020}, 20, "max_vram", "near its VRAM guard"},
	} {
		l := resultstest.New()
		l.Planned(receipts.Plan{Guards: test.guards}, shallow("a"))
		usage := receipts.Usage{PeakVRAMMiB: new(7000.0), MinFreeVRAMMiB: new(1000.0)}
		l.Launch("a", 1, receipts.End{Outcome: receipts.OK, Usage: usage}, l.Speeds("a", 1000, 30)...)
		if spare, guard := results.SpareVRAM(l.Get("a")); spare != test.spare || guard != test.guard || warningsOf(l.Get("a")) != test.label {
			t.Errorf("%+v: got %v MiB of %q, and %q", test, spare, guard, warningsOf(l.Get("a")))
		}
	}
}
