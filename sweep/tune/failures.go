package tune

import (
	"math"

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

// chanceOfWorking returns a case's chance of escaping the failures, other than of memory,
// that met cases with the same values: crashes, and failed quality checks.
func (s *Search) chanceOfWorking() func(index int) float64 {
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
	runs, passes := s.chanceOfEscaping(broke, ran), s.chanceOfEscaping(gated, passed)
	return func(index int) float64 { return runs(index) * passes(index) }
}

// cause is what may make cases fail: a value in dimension b, alone (a equals b)
// or together with a value in dimension a. A side of +1 or -1 takes in the larger
// or the smaller values of b too.
type cause struct{ a, b, levelA, levelB, side int }

// causes lists all that some cases could have failed by.
func (s *Search) causes(failed []int) (causes []cause) {
	dimensions, listed := s.forecast.Dimensions, map[cause]bool{}
	for _, i := range failed {
		for a := range dimensions {
			for b := range dimensions {
				for side := -1; side <= 1; side++ {
					c := cause{a, b, dimensions[a].Levels[i], dimensions[b].Levels[i], side}
					ordered := !math.IsNaN(dimensions[b].Rank(i))
					if !listed[c] && (side == 0 && a <= b || side != 0 && ordered) {
						listed[c], causes = true, append(causes, c)
					}
				}
			}
		}
	}
	return causes
}

func (s *Search) has(index int, c cause) bool {
	a, b := &s.forecast.Dimensions[c.a], &s.forecast.Dimensions[c.b]
	return (c.a == c.b || a.Levels[index] == c.levelA) &&
		(b.Levels[index] == c.levelB || float64(c.side)*(b.Rank(index)-b.Ranks[c.levelB]) > 0)
}

// odds returns the logarithm of the odds on a cause. It is the likelier the more
// failures it explains, and the fewer successes deny it.
func (s *Search) odds(c cause, failed, succeeded []int) float64 {
	count := func(cases []int) (n float64) {
		for _, i := range cases {
			if s.has(i, c) {
				n++
			}
		}
		return n
	}
	odds := count(failed)*math.Log(explained) + count(succeeded)*math.Log(denied)
	if c.a != c.b {
		odds += math.Log(pairOdds)
	}
	return odds
}

// chanceOfEscaping returns a case's chance of not sharing the cause of a failure. Pairs and
// ranges count too, so that an engine which fails with deep drafts is still tried
// with shallow ones.
func (s *Search) chanceOfEscaping(failed, succeeded []int) func(index int) float64 {
	type suspect struct {
		cause
		share float64
	}
	sample := failed[max(len(failed)-maxFailures, 0):]
	causes := s.causes(sample)
	odds := make([]float64, len(causes))
	for n, c := range causes {
		odds[n] = s.odds(c, failed, succeeded)
	}
	suspects := make([][]suspect, len(sample))
	for f, i := range sample {
		own := []float64{math.Log(explained * pairOdds)} // the failure may be that one case's alone
		for n, c := range causes {
			if s.has(i, c) {
				own = append(own, odds[n])
			}
		}
		total := floats.LogSumExp(own)
		for n, c := range causes {
			if share := math.Exp(odds[n] - total); share > 1e-4 && s.has(i, c) {
				suspects[f] = append(suspects[f], suspect{c, share})
			}
		}
	}
	return func(index int) float64 {
		worst := 0.0
		for _, ofOne := range suspects {
			risk := 0.0
			for _, suspect := range ofOne {
				if s.has(index, suspect.cause) {
					risk += suspect.share
				}
			}
			worst = max(worst, risk)
		}
		return 1 - worst
	}
}
