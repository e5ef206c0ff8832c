package tune

import (
	"math"

	"llamasweep/receipts"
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

// blame shares each failure among its case's values, mostly those that often
// failed and seldom succeeded, and returns a case's chance of success.
func (s *Search) blame(failed, succeeded []int) func(index int) float64 {
	dimensions := s.forecast.Dimensions
	if len(failed) == 0 {
		return func(int) float64 { return 1 }
	}
	type level struct{ failures, successes, blame float64 }
	levels := make([][]level, len(dimensions))
	for j, d := range dimensions {
		levels[j] = make([]level, len(d.Ranks))
		for _, i := range failed {
			levels[j][d.Levels[i]].failures++
		}
		for _, i := range succeeded {
			levels[j][d.Levels[i]].successes++
		}
	}
	suspicion := func(l level) float64 { return l.failures * l.failures / ((1 + l.successes) * (1 + l.successes)) }
	for _, i := range failed {
		total := 0.0
		for j, d := range dimensions {
			total += suspicion(levels[j][d.Levels[i]])
		}
		for j, d := range dimensions {
			l := &levels[j][d.Levels[i]]
			l.blame += suspicion(*l) / total
		}
	}
	return func(index int) float64 {
		chance := 1.0
		for j, d := range dimensions {
			l := levels[j][d.Levels[index]]
			chance *= math.Pow((l.successes+1)/(l.successes+4), l.blame)
		}
		return chance
	}
}
