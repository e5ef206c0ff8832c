package estimate

import (
	"slices"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// Next returns which of the open cases to launch next, or nil if there are none.
//
// The baseline goes first, and a case follows its twin on another engine. Then
// come those that should fit, the least tried values first, so that a run cut
// short has covered the matrix. The rest go from the least memory to the most:
// the first failure in that order is the one that prunes the most.
func (e *Estimator) Next(open []*results.Case) *results.Case {
	if i := slices.IndexFunc(open, func(c *results.Case) bool { return c.Baseline }); i >= 0 {
		return open[i]
	}
	if twin := e.twinOfLatest(open); twin != nil {
		return twin
	}
	novelty := e.novelty()
	var safe, risky *results.Case
	var mostNovel, mostSpare float64
	for _, c := range open {
		novel := novelty(c)
		if safe != nil && novel <= mostNovel {
			continue
		}
		if memory := e.Memory(c); memory.Fits() {
			safe, mostNovel = c, novel
		} else if risky == nil || memory.SpareMiB > mostSpare {
			risky, mostSpare = c, memory.SpareMiB
		}
	}
	if safe != nil {
		return safe
	}
	return risky
}

// twinOfLatest returns an open case with the axes of the one last launched, if
// that one fitted. Launched back to back, the two share the machine's drift.
func (e *Estimator) twinOfLatest(open []*results.Case) *results.Case {
	if e.follow(); len(e.ended) == 0 {
		return nil
	}
	latest := e.caseOf(e.ended[len(e.ended)-1])
	for _, c := range open {
		if c.Engine != latest.Engine && slices.Equal(c.Axes, latest.AxesAsWritten()) && latest.Shortage() == nil {
			return c
		}
	}
	return nil
}

// novelty returns a score that is the higher the less a case's values were tried.
func (e *Estimator) novelty() func(*results.Case) float64 {
	tried := map[receipts.Axis]int{}
	for _, l := range e.ended {
		c := e.caseOf(l)
		tried[receipts.Axis{Value: c.Engine}]++
		for _, axis := range c.Axes {
			tried[axis]++
		}
	}
	return func(c *results.Case) float64 {
		score := 1 / float64(1+tried[receipts.Axis{Value: c.Engine}])
		for _, axis := range c.Axes {
			score += 1 / float64(1+tried[axis])
		}
		return score
	}
}
