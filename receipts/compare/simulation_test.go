package compare_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts"
	"llamasweep/receipts/compare"
)

// world is a machine whose speed drifts, and a sweep of engines on it.
type world struct {
	engines, settings int
	noise             float64 // between launches
	trend, walk       float64 // drift for each launch: steady, and at random
	// noisy is how many times noisier the first setting is than the others.
	noisy float64
	// slowdown is the share of speed that every engine but the first loses.
	slowdown float64
}

// simulation runs a world's rounds in the order that the run loop uses.
type simulation struct {
	world
	*resultstest.Ledger
	random *rand.Rand
	order  [][]string // ids, by setting and engine
	drift  float64
	rounds int
}

func (w world) start(seed int) *simulation {
	s := &simulation{world: w, Ledger: resultstest.New(), random: rand.New(rand.NewPCG(uint64(seed), 1))}
	var cases []receipts.Case
	for setting := range w.settings {
		var ids []string
		for engine := range w.engines {
			ids = append(ids, fmt.Sprint(setting, "-", engine))
			cases = append(cases, resultstest.Case(ids[engine], fmt.Sprint("engine", engine), fmt.Sprint("ubatch=", setting), 2048, 8192, 16384, 28672))
		}
		s.order = append(s.order, ids)
	}
	s.Planned(receipts.Plan{}, cases...)
	return s
}

func (s *simulation) runTo(rounds int) {
	for s.rounds < rounds {
		s.rounds++
		for setting, ids := range s.order {
			for turn := range ids {
				if s.rounds%2 == 0 {
					turn = len(ids) - 1 - turn
				}
				s.launch(ids[turn], setting, turn)
			}
		}
	}
}

func (s *simulation) launch(id string, setting, engine int) {
	s.drift += s.trend + s.walk*s.random.NormFloat64()
	noise := s.noise
	if setting == 0 {
		noise *= max(s.noisy, 1)
	}
	speed := math.Exp(s.drift + noise*s.random.NormFloat64())
	if engine > 0 {
		speed *= 1 - s.slowdown
	}
	// Each figure also varies on its own, which makes for more chances to be wrong.
	own := func(rate float64) float64 { return rate * speed * math.Exp(noise/4*s.random.NormFloat64()) }
	var measurements []receipts.Measurement
	for unit := range s.Get(id).Work[0].Units {
		measurements = append(measurements, resultstest.Speed(unit, own(1000), own(30)))
	}
	s.Launch(id, s.rounds, receipts.End{Outcome: receipts.OK}, measurements...)
}

func namesAWinner(c *compare.Comparison) bool {
	wins := func(r *compare.Row) bool {
		return r != nil && r.Verdict != compare.Same && r.Verdict != compare.Undecided
	}
	return slices.ContainsFunc(c.Pairs, func(p *compare.Pair) bool { return slices.ContainsFunc(p.Rows, wins) }) ||
		slices.ContainsFunc(c.Scores, func(s *compare.Score) bool { return wins(s.Time) })
}

var worlds = map[string]world{
	"steady":         {engines: 2, settings: 1, noise: 0.02},
	"heating up":     {engines: 2, settings: 1, noise: 0.02, trend: -0.01},
	"wandering":      {engines: 2, settings: 1, noise: 0.02, trend: -0.003, walk: 0.007},
	"six settings":   {engines: 2, settings: 6, noise: 0.02, trend: -0.002, walk: 0.007},
	"four engines":   {engines: 4, settings: 1, noise: 0.02, trend: -0.002, walk: 0.005},
	"one noisy case": {engines: 2, settings: 6, noise: 0.005, noisy: 4, walk: 0.002},
}

// Rounds are added one by one, and a winner named at any look counts.
func TestEqualEnginesSeldomHaveAWinner(t *testing.T) {
	for name, w := range worlds {
		trials, wrong := 1200/(w.engines*w.settings), 0
		for seed := range trials {
			s := w.start(seed)
			for _, rounds := range []int{2, 3, 4, 5, 6, 8} {
				if s.runTo(rounds); namesAWinner(within(t, s.Ledger, "")) {
					wrong++
					break
				}
			}
		}
		t.Logf("%s: a winner in %d of %d", name, wrong, trials)
		if wrong*100 > 5*trials {
			t.Errorf("%s: that is over 5%%", name)
		}
	}
}

func TestTenPercentSlowdownIsFoundInFourRounds(t *testing.T) {
	for name, w := range worlds {
		w.slowdown = 0.1
		trials, found, goals := 1200/(w.engines*w.settings), 0, 0
		for seed := range trials {
			s := w.start(seed)
			s.runTo(4)
			for _, p := range within(t, s.Ledger, "").Pairs {
				if goals++; p.Rows[0].Goal && p.Rows[0].Verdict == compare.Slower {
					found++
				}
			}
		}
		t.Logf("%s: found %d of %d", name, found, goals)
		if found*100 < 90*goals {
			t.Errorf("%s: that is under 90%%", name)
		}
	}
}

// One folder is run after the other, so nothing cancels the drift.
func TestDriftBetweenFoldersIsNoWinner(t *testing.T) {
	const trials = 300
	wrong := 0
	for seed := range trials {
		w := world{engines: 1, settings: 1, noise: 0.02, trend: -0.005, walk: 0.007}
		before, after := w.start(2*seed), w.start(2*seed+1)
		before.runTo(6)
		after.drift = before.drift
		after.runTo(6)
		if namesAWinner(compare.Across(before.Results, after.Results, options(""))) {
			wrong++
		}
	}
	if t.Logf("a winner in %d of %d", wrong, trials); wrong*100 > 5*trials {
		t.Error("that is over 5%")
	}
}
