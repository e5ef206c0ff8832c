package results

import (
	"math"
	"slices"

	"llamasweep/receipts/stats"
)

// An Effect is what changing one axis from one value to another did, seen in the
// pairs of sound cases that differ in nothing else.
type Effect struct {
	From, To string
	Pairs    []Pair
}

// Effects lists those of an axis among some cases.
func Effects(cases []*Case, axis string) []Effect {
	sound := slices.DeleteFunc(slices.Clone(cases), func(c *Case) bool { return !c.Sound() })
	step := func(p Pair) [2]string { return [2]string{AxisValue(p.From, axis), AxisValue(p.To, axis)} }
	var effects []Effect
	for _, pairs := range Groups(PairsByAxis(sound, axis), step) {
		values := step(pairs[0])
		effects = append(effects, Effect{values[0], values[1], pairs})
	}
	return effects
}

// A Range sums up one figure over several cases or pairs.
type Range struct {
	Median, Low, High float64
	Count             int
}

func rangeOf(values []float64) Range {
	if len(values) == 0 {
		return Range{}
	}
	return Range{stats.Median(values), slices.Min(values), slices.Max(values), len(values)}
}

// RangeOf sums up a figure over the cases that have it.
func RangeOf(cases []*Case, f Figure) Range {
	var values []float64
	for _, c := range cases {
		if value, ok := c.Value(f); ok {
			values = append(values, value)
		}
	}
	return rangeOf(values)
}

// Speedups sums up the factors by which the effect improved a speed or a time. Its direction
// is Neither unless several pairs all point the same way, typically beyond the Tolerance.
func (e Effect) Speedups(f Figure) (Range, Direction) {
	metric, _ := f.Definition()
	var logs []float64
	for _, p := range e.Pairs {
		from, hasFrom := p.From.Value(f)
		if to, hasTo := p.To.Value(f); hasFrom && hasTo {
			logs = append(logs, float64(metric.Better)*math.Log(to/from))
		}
	}
	r := rangeOf(logs)
	r.Median, r.Low, r.High = math.Exp(r.Median), math.Exp(r.Low), math.Exp(r.High)
	switch clearly := r.Count > 1 && math.Abs(r.Median-1) > Tolerance; {
	case clearly && r.Low > 1:
		return r, Higher
	case clearly && r.High < 1:
		return r, Lower
	}
	return r, Neither
}

// Growth sums up what the effect added to a figure of usage.
func (e Effect) Growth(f UsageFigure) Range {
	var added []float64
	for _, p := range e.Pairs {
		if from, to := f.Of(p.From), f.Of(p.To); from != nil && to != nil {
			added = append(added, *to-*from)
		}
	}
	return rangeOf(added)
}
