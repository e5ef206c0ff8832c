package tune

import (
	"iter"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"llamasweep/receipts"
)

const (
	// A cause's odds are multiplied by explained for each failed case that has it,
	// and by denied for each that succeeded. A pair's start at pairOdds.
	explained = 5
	denied    = 0.02
	pairOdds  = 0.3
	// maxFailures bounds those that each case is compared with.
	maxFailures = 32
)

// trust returns a case's chance of escaping the failures, other than of memory,
// that met cases with the same values: crashes, and failed quality checks.
func (s *Search) trust() func(index int) float64 {
	var broke, ran, gated, passed []int
	for _, c := range s.cases {
		if len(c.Launches) == 0 {
			continue
		}
		switch i, outcome := s.forecast.Index(c), c.Outcome(); {
		case c.Shortage() != nil || outcome == receipts.Pruned || len(c.Measurements()) == 0 && outcome == receipts.Pending:
		case outcome != receipts.OK && outcome != receipts.Pending:
			broke = append(broke, i)
		case len(c.FailedGates()) > 0:
			gated, ran = append(gated, i), append(ran, i)
		case c.Sound():
			passed, ran = append(passed, i), append(ran, i)
		default:
			ran = append(ran, i)
		}
	}
	runs, passes := s.blame(broke, ran), s.blame(gated, passed)
	return func(index int) float64 { return runs(index) * passes(index) }
}

// cause is a value, or a pair of values, that may make cases fail. It holds two
// dimensions, which are equal for a single value, and a level of each.
type cause struct{ a, b, levelA, levelB int }

// causes yields all that a case could fail by, always in the same order.
func (s *Search) causes(index int) iter.Seq2[int, cause] {
	return func(yield func(int, cause) bool) {
		dimensions, n := s.forecast.Dimensions, 0
		for a := range dimensions {
			for b := range a + 1 {
				if !yield(n, cause{a, b, dimensions[a].Levels[index], dimensions[b].Levels[index]}) {
					return
				}
				n++
			}
		}
	}
}

// blame returns a case's chance of not sharing the cause of a failure. A cause is
// the likelier the more failures it explains, and the fewer successes deny it.
// Pairs count too, so that an engine which fails with one setting is still tried
// with the others.
func (s *Search) blame(failed, succeeded []int) func(index int) float64 {
	if len(failed) == 0 {
		return func(int) float64 { return 1 }
	}
	evidence := map[cause]float64{} // logarithms of odds
	tally := func(cases []int, odds float64) {
		for _, i := range cases {
			for _, c := range s.causes(i) {
				evidence[c] += math.Log(odds)
			}
		}
	}
	tally(failed, explained)
	tally(succeeded, denied)
	failed = failed[max(len(failed)-maxFailures, 0):]
	shares := make([][]float64, len(failed))
	for f, i := range failed {
		for _, c := range s.causes(i) {
			odds := evidence[c]
			if c.a != c.b {
				odds += math.Log(pairOdds)
			}
			shares[f] = append(shares[f], odds)
		}
		// The failure may also be that one case's own.
		total := floats.LogSumExp(append(slices.Clone(shares[f]), math.Log(explained*pairOdds)))
		for n, odds := range shares[f] {
			shares[f][n] = math.Exp(odds - total)
		}
	}
	return func(index int) float64 {
		dimensions, worst := s.forecast.Dimensions, 0.0
		for f, i := range failed {
			risk := 0.0
			for n, c := range s.causes(i) {
				if dimensions[c.a].Levels[index] == c.levelA && dimensions[c.b].Levels[index] == c.levelB {
					risk += shares[f][n]
				}
			}
			worst = max(worst, risk)
		}
		return 1 - worst
	}
}
