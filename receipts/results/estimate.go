package results

import (
	"slices"
	"time"

	"llamasweep/receipts/stats"
)

// Round is a case's value in one round, and when the round's last launch began.
type Round struct {
	Number int
	Value  float64
	at     time.Time
	method string // as in Value
}

// ByRound returns a value for each round, the oldest first. A round that was
// resumed has several launches, which count as one.
func ByRound(values []Value) []Round {
	var rounds []Round
	for _, launches := range Groups(values, func(v Value) int { return v.Launch.Round }) {
		var own []float64
		for _, v := range launches {
			own = append(own, v.Value)
		}
		last := launches[len(launches)-1].Launch
		rounds = append(rounds, Round{last.Round, stats.Typical(own), last.Time, launches[len(launches)-1].method})
	}
	slices.SortStableFunc(rounds, func(a, b Round) int { return a.at.Compare(b.at) })
	return rounds
}

// Estimate makes one figure of some launches' values, if there are any: the
// stats.Typical of their rounds. Every command and view shows this figure.
func Estimate(values []Value) (float64, bool) {
	if len(values) == 0 {
		return 0, false
	}
	return stats.Typical(valuesOf(ByRound(values))), true
}

func valuesOf(rounds []Round) []float64 {
	values := make([]float64, len(rounds))
	for i, r := range rounds {
		values[i] = r.Value
	}
	return values
}
