package report

import (
	"cmp"
	"fmt"
	"slices"

	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
	"llamasweep/receipts/views/ranking"
)

var (
	frontLine  = series{Name: "Pareto front: nothing is better in less memory", Class: "base", Line: true}
	leaderRing = series{Name: "leader", Class: "ring", Marks: true}
	todayRing  = series{Name: "what you run today", Class: "ring today", Marks: true}
)

// pareto plots the goal, and then each speed, against memory.
func (g *hardwareGroup) pareto() []block {
	if len(g.goal.Entries) < 2 || g.goal.Leader() == nil {
		return nil
	}
	var b block
	o := g.goal.Objective
	if goal := ranking.Goal(o); !o.IsSpeed() {
		better := map[results.Direction]string{results.Higher: "higher", results.Lower: "lower"}[o.Better()]
		c := chart{Title: "The goal, " + better + " is better", Y: scale{Label: unit(g.goal), Tokens: o.ByContext()}}
		b.plot(g.againstMemory(c, goal.Of, goal.Format, g.goal.GoalFront(g.memory.UsageFigure)))
	}
	for _, speed := range speeds {
		c := chart{Title: speed.title + " at " + plaintext.Tokens(o.At), Y: scale{Label: "tokens/s"}}
		value := func(e results.Entry) *float64 { return g.speed(e.Case, speed.metric) }
		b.plot(g.againstMemory(c, value, plaintext.Figure, g.goal.SpeedFront(g.memory.UsageFigure, speed.metric)))
	}
	_, groups := g.colouring()
	b.Legend = b.drawn(append(groups, leaderRing, todayRing, frontLine))
	if g.memory.Label == "RSS" {
		b.Notes = []string{"No VRAM use was measured. RSS is resident memory, and counts memory-mapped weights."}
	}
	return []block{b}
}

// againstMemory fills a chart with a mark for each case that can lead, and for today's even if it cannot.
func (g *hardwareGroup) againstMemory(c chart, valueOf func(results.Entry) *float64, format func(float64) string, front results.Front) chart {
	by, groups := g.colouring()
	c.X = scale{Label: "peak " + g.memory.Label + ", " + g.memory.unit, Tight: true}
	var all, unbeaten []point
	var rings []series
	for i, e := range g.goal.Entries {
		mib, value := g.memory.Of(e.Case), valueOf(e)
		if mib == nil || value == nil || e.Barred != "" && !e.Case.Baseline {
			continue
		}
		p := point{X: *mib / g.memory.perUnit, Y: *value,
			Tip: join("\n", g.label(e.Case), fmt.Sprintf("%s %s in %s", format(*value), c.Y.Label, size(*mib)), vramLeft(e.Case))}
		group := &groups[by.place[by.of(e.Case)]]
		group.Points, all = append(group.Points, p), append(all, p)
		if front.Holds(e.Case) {
			unbeaten = append(unbeaten, p)
		}
		if i == 0 {
			rings = append(rings, leaderRing.through([]point{p}))
		}
		if p.Label = "today"; e.Case.Baseline {
			rings = append(rings, todayRing.through([]point{p}))
		}
	}
	if len(unbeaten) > 0 {
		groups = append(groups, frontLine.through(steps(unbeaten, slices.MaxFunc(all, byX).X)))
	}
	c.Series = append(groups, rings...)
	return c
}

// colouring picks the axis that colours a scatter chart's cases, and gives a series for
// each of its values.
func (g *hardwareGroup) colouring() (axis, []series) {
	i := slices.IndexFunc(g.axes, func(a axis) bool { return len(a.values) <= colours })
	if i < 0 {
		return axis{}, []series{{Class: colour(0), Marks: true}}
	}
	var groups []series
	for n, value := range g.axes[i].values {
		groups = append(groups, series{Name: cmp.Or(g.axes[i].setting(value), g.axes[i].name+" unset"), Class: colour(n), Marks: true})
	}
	return g.axes[i], groups
}

func byX(a, b point) int { return cmp.Compare(a.X, b.X) }

// steps joins points as a staircase that goes on level to the right, as far as end.
func steps(points []point, end float64) []point {
	slices.SortFunc(points, byX)
	stairs := []point{points[0]}
	for i, p := range points[1:] {
		stairs = append(stairs, point{X: p.X, Y: points[i].Y}, p)
	}
	return append(stairs, point{X: end, Y: points[len(points)-1].Y})
}
