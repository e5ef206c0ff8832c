package forecast_test

import (
	"math"
	"slices"
	"testing"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
	"llamasweep/sweep/forecast"
	"llamasweep/sweep/internal/replay"
)

// run launches open cases in the forecast's order, at most limit of them.
func run(m *replay.Machine, limit int) (failed int) {
	for range limit {
		open := slices.DeleteFunc(slices.Clone(m.All), func(c *results.Case) bool { return !c.Open(false) })
		c := forecast.New(m.Results, replay.Kind).Next(open)
		if c == nil {
			break
		}
		if m.Run(c, 1, c.Work[0]); !m.Works(c) {
			failed++
		}
	}
	return failed
}

func TestTheOrderFindsTheEdgeInFewFailures(t *testing.T) {
	for _, l := range append(replay.Practice()[3:6], replay.MemoryGrid()) {
		m := l.Start(1)
		failed := run(m, len(m.All))
		for _, c := range m.All {
			if m.Works(c) != (c.Outcome() == receipts.OK) {
				t.Errorf("%s: %s is %s", l.Name, c.Label(), c.Outcome())
			}
		}
		// An oracle knows every need, and goes from the least to the most.
		oracle := l.Start(1)
		slices.SortStableFunc(oracle.All, func(a, b *results.Case) int { return int(oracle.At(a, 0).VRAM - oracle.At(b, 0).VRAM) })
		least, doomed := 0, 0
		for _, c := range oracle.All {
			if !oracle.Works(c) {
				doomed++
				if c.Open(false) {
					oracle.Run(c, 1, c.Work[0])
					least++
				}
			}
		}
		t.Logf("%s: %d of %d cases cannot work; %d launches failed, and %d with an oracle", l.Name, doomed, len(m.All), failed, least)
		if failed > least+least/10 {
			t.Errorf("%s: %d launches failed where %d would do", l.Name, failed, least)
		}
	}
}

func TestNothingThatFittedOnARealGPUIsPruned(t *testing.T) {
	l, err := replay.Recorded("../../testdata/landscapes/h200.csv")
	if err != nil {
		t.Fatal(err)
	}
	// With every failure on record, any unsound proof would show.
	m := l.Start(1)
	doomed := slices.DeleteFunc(slices.Clone(m.All), m.Works)
	for _, c := range doomed {
		m.Run(c, 1, c.Work[0])
	}
	for _, c := range m.All {
		if outcome, detail := c.Status(); outcome == receipts.Pruned {
			t.Errorf("%s fitted, but %s", c.Label(), detail)
		}
	}
	m = l.Start(1)
	if failed := run(m, len(m.All)); 2*failed > len(doomed) {
		t.Errorf("%d launches failed, of %d that could", failed, len(doomed))
	} else {
		t.Logf("%d launches failed, of %d that could", failed, len(doomed))
	}
}

func TestARunCutShortHasCoveredTheMatrix(t *testing.T) {
	m := replay.Practice()[3].Start(1)
	run(m, 12)
	names, values := m.Axes()
	for i, name := range names {
		for _, value := range values[i] {
			if !slices.ContainsFunc(m.All, func(c *results.Case) bool {
				return len(c.Launches) > 0 && (c.Engine == value || slices.Contains(c.Axes, receipts.Axis{Name: name, Value: value}))
			}) {
				t.Errorf("%s=%s was not among the first 12 of %d launches", name, value, len(m.All))
			}
		}
	}
}

func TestExpectations(t *testing.T) {
	m := replay.Practice()[4].Start(1)
	f := forecast.New(m.Results, replay.Kind)
	if c := m.All[0]; f.PeakVRAM(c) != nil || f.Seconds(c, c.Work) != nil || f.SecondsLeft(m.All) != nil {
		t.Error("there are expectations with nothing to learn from")
	}
	run(m, 20)
	f = forecast.New(m.Results, replay.Kind)
	open := slices.DeleteFunc(slices.Clone(m.All), func(c *results.Case) bool { return !c.Open(false) })
	left := 0.0
	for _, c := range open {
		if want, got := m.At(c, c.Deepest()).VRAM, f.PeakVRAM(c); got == nil || math.Abs(*got/want-1) > 0.02 {
			t.Errorf("%s: expected %s MiB of %.0f", c.Label(), plaintext.Number(got), want)
		}
		if m.Works(c) {
			want, got := m.Cost(c, c.Work[0]), *f.Seconds(c, c.Work)
			if left += want; math.Abs(got/want-1) > 0.25 {
				t.Errorf("%s: expected %.0f s of %.0f", c.Label(), got, want)
			}
		}
	}
	if got := *f.SecondsLeft(open); math.Abs(got/left-1) > 0.1 {
		t.Errorf("expected %.0f s left of %.0f", got, left)
	}
}

func TestCostGrowsWithTheWork(t *testing.T) {
	cost := func(bytes int64, ubatch, depth, repeats int) float64 {
		c := receipts.Case{Asked: receipts.Settings{Ubatch: &ubatch}, Work: []receipts.Work{{Depths: []int{depth}, Repeats: repeats}}}
		return forecast.Cost(&c, receipts.Model{Files: []receipts.File{{Bytes: bytes}}})
	}
	base := cost(1e9, 2048, 8192, 1)
	if more := min(cost(1e11, 2048, 8192, 1), cost(1e9, 512, 8192, 1), cost(1e9, 2048, 65536, 1), cost(1e9, 2048, 8192, 3)); more <= base {
		t.Errorf("more work costs %g against %g", more, base)
	}
}

// BenchmarkNext times the choice of a launch halfway through 5,040 cases.
func BenchmarkNext(b *testing.B) {
	l := replay.Practice()[2]
	l.Matrix += " --poll=0,1,2,3,4,5,6,7,8,9"
	m := l.Start(1)
	var open []*results.Case
	for i, c := range m.All {
		if i%2 == 0 {
			m.Run(c, 1, c.Work[0])
		} else {
			open = append(open, c)
		}
	}
	for b.Loop() {
		forecast.New(m.Results, replay.Kind).Next(open)
	}
}
