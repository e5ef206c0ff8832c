package forecast

import (
	"slices"

	"llamasweep/receipts/results"
)

// likely is the chance of fitting from which a case is run for its figures
// rather than to find the memory edge.
const likely = 0.9

// Next returns which of the open cases to launch next, or nil if there are none.
//
// The baseline goes first, and a case follows its twin on another engine. Then
// come those likely to fit, the least tried values first, so that a run cut
// short has covered the matrix. The rest go from the least memory to the most:
// the first failure in that order is the one that prunes the most.
func (f *Forecast) Next(open []*results.Case) *results.Case {
	if i := slices.IndexFunc(open, func(c *results.Case) bool { return c.Baseline }); i >= 0 {
		return open[i]
	}
	if twin := f.twinOfLatest(open); twin != nil {
		return twin
	}
	novelty := f.novelty()
	var safe, risky *results.Case
	var mostNovel, leastExcess float64
	for _, c := range open {
		novel := novelty(f.index[c])
		if safe != nil && novel <= mostNovel {
			continue
		}
		if chance, excess := f.fit(c); chance >= likely {
			safe, mostNovel = c, novel
		} else if risky == nil || excess < leastExcess {
			risky, leastExcess = c, excess
		}
	}
	if safe != nil {
		return safe
	}
	return risky
}

// twinOfLatest returns an open case with the axes of the one last launched, if
// that one fitted. Launched back to back, the two share the machine's drift.
func (f *Forecast) twinOfLatest(open []*results.Case) *results.Case {
	for _, l := range slices.Backward(f.results.Launches) {
		if l.Run.Machine.Kind != f.kind {
			continue
		}
		latest := f.results.Case(l.Case, f.kind)
		for _, c := range open {
			if c.Engine != latest.Engine && slices.Equal(c.Axes, latest.Axes) && latest.Shortage() == nil {
				return c
			}
		}
		break
	}
	return nil
}

// novelty returns a score that is the higher the less a case's values were tried.
func (f *Forecast) novelty() func(i int) float64 {
	tried := make([][]int, len(f.Dimensions))
	for j, d := range f.Dimensions {
		tried[j] = make([]int, len(d.Ranks))
		for i, c := range f.Cases {
			tried[j][d.Levels[i]] += len(c.Launches)
		}
	}
	return func(i int) (score float64) {
		for j, d := range f.Dimensions {
			score += 1 / float64(1+tried[j][d.Levels[i]])
		}
		return score
	}
}
