package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
)

// effects has a row for each step along each axis.
func (g *hardwareGroup) effects() []block {
	t := &table{Head: append(labels("axis", "change"), figures("goal", "speed"), figures("prefill", ""), figures("decode", ""), figures(g.memory.Label, "MiB"), figures("pairs", ""))}
	for _, a := range g.axes {
		effects := results.Effects(g.cases, a.name)
		slices.SortFunc(effects, func(x, y results.Effect) int {
			return cmp.Or(a.place[x.From]-a.place[y.From], a.place[x.To]-a.place[y.To])
		})
		name := a.name
		for _, e := range effects {
			step := cmp.Or(a.show(e.From), "unset") + " → " + cmp.Or(a.show(e.To), "unset")
			changes := []cell{g.goalChange(e), g.speedChange(e, results.PrefillTPS), g.speedChange(e, results.DecodeTPS),
				summary(e.Growth(g.memory.UsageFigure), func(mib float64) string { return fmt.Sprintf("%+.0f", mib) })}
			if anyText(changes) {
				t.add(slices.Concat([]cell{{Text: name, Class: "key"}, {Text: step, Class: "line"}}, changes, []cell{count(len(e.Pairs))})...)
				name = ""
			}
		}
	}
	intro := "What changing one axis did"
	if at := g.goal.Objective.At; at > 0 {
		intro += " at depth " + plaintext.Tokens(at)
	}
	return []block{{Table: t.trimmed(), Intro: intro +
		": the median over the pairs of cases that differ in nothing else that the sweep file sets, and below it their range."}}
}

func summary(r results.Range, format func(float64) string) cell {
	if r.Count == 0 {
		return cell{}
	}
	c := number(&r.Median, format)
	if low, high := format(r.Low), format(r.High); low != high {
		c.Sub = low + " to " + high
	}
	return c
}

var directionClasses = map[results.Direction]string{results.Higher: " good", results.Lower: " bad"}

// goalChange is blank where the goal follows from the speeds beside it.
func (g *hardwareGroup) goalChange(e results.Effect) cell {
	if !g.goal.Objective.Kind().NoDepth {
		return cell{}
	}
	return change(e.Speedups(g.goal.Objective.Figure()))
}

func (g *hardwareGroup) speedChange(e results.Effect, metric string) cell {
	return change(e.Speedups(results.Figure{Probe: results.Speed, Metric: metric, Depth: g.goal.Objective.At}))
}

func change(ratios results.Range, direction results.Direction) cell {
	if ratios.Count == 0 {
		return cell{}
	}
	c := summary(ratios, plaintext.Change)
	end := 50 + int(50*min(max(math.Log2(ratios.Median), -1), 1)) // half or twice the speed fills its side
	c.Bar, c.Class = &bar{min(end, 50), max(end, 50)}, c.Class+directionClasses[direction]
	return c
}
