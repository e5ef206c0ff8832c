package results_test

import (
	"slices"
	"strings"
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

func TestLaunchesThatRanOtherSettingsAreNotPooled(t *testing.T) {
	s := newStory(t, func(s *story) { s.plan.Rounds = 4 })
	launch := func(round int, layers *int, decode float64) {
		id := s.Launch("a", round, receipts.End{}, s.Speeds("a", 1000, decode)...)
		s.Record(receipts.Row{Ready: &receipts.Ready{Launch: id, Effective: receipts.Settings{GPULayers: layers, KType: "f16"}}},
			receipts.Row{End: &receipts.End{Launch: id, Outcome: receipts.OK}})
	}
	launch(1, new(24), 30)
	launch(2, nil, 30) // unknown is no difference
	launch(3, new(24), 30)
	launch(4, new(20), 10)
	s.want(receipts.OK, "1 launch is left out for running with gpu_layers 20 in place of 24")
	c := s.Get("a")
	values := c.Values(results.Figure{Probe: results.Speed, Metric: results.DecodeTPS, Depth: 1024})
	if len(values) != 3 || slices.ContainsFunc(values, func(v results.Value) bool { return v.Value < 29 }) {
		t.Errorf("got %v, want the three launches at 30", values)
	}
	if notes := results.ServiceOf(c).Notes; len(notes) != 1 || !strings.Contains(notes[0], "gpu_layers 20") {
		t.Errorf("the command's notes are %q", notes)
	}
}

func TestOfEqualsTheLaterCountsAndAWrappersFlagsStayPrivate(t *testing.T) {
	s := newStory(t, func(s *story) { s.plan.Rounds = 2 })
	for round, added := range []string{"--grammar private", receipts.NothingAdded} {
		id := s.Launch("a", round+1, receipts.End{}, s.speeds()...)
		s.Record(receipts.Row{Ready: &receipts.Ready{Launch: id, Effective: receipts.Settings{Added: added}}},
			receipts.Row{End: &receipts.End{Launch: id, Outcome: receipts.OK}})
	}
	s.want(receipts.OK, "running with other flags from the wrapper")
	if live := s.Get("a").Measurements(); len(live) != 2 || live[0].From.Round != 2 {
		t.Errorf("%d measurements count, the first of round %d", len(live), live[0].From.Round)
	}
}

func TestTheLaunchThatWentDeepestCounts(t *testing.T) {
	l := resultstest.New()
	l.Planned(receipts.Plan{Rounds: 1}, resultstest.Case("a", "e", "", 64, 128, 256))
	speeds := l.Speeds("a", 1000, 30)
	for layers, part := range [][]receipts.Measurement{speeds[:2], speeds[2:]} {
		id := l.Launch("a", 1, receipts.End{}, part...)
		l.Record(receipts.Row{Ready: &receipts.Ready{Launch: id, Effective: receipts.Settings{GPULayers: new(20 + layers)}}})
	}
	if live := l.Get("a").Measurements(); len(live) != 1 || live[0].Depth != 256 {
		t.Errorf("%d measurements count, the first at depth %d", len(live), live[0].Depth)
	}
}
