package report

import (
	"cmp"
	"fmt"
	"slices"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
	"llamasweep/receipts/views/ranking"
)

// maxGreyLines is how many cases beyond the coloured ones a chart of lines holds.
const maxGreyLines = 40

// A curve is a case and how to draw it.
type curve struct {
	series
	of *results.Case
}

// curves picks the cases to draw: in grey an even spread of the ranking, then the
// baseline, and in colour the leaders and those next to them.
func (g *hardwareGroup) curves() (grey, named []curve) {
	taken := map[*results.Case]bool{}
	name := func(c *results.Case, class, role string) {
		if !taken[c] {
			taken[c] = true
			named = append(named, curve{series{Name: g.label(c) + role, Class: class, Line: true, Marks: true}, c})
		}
	}
	for i, r := range []results.Ranking{g.goal, g.prefill, g.decode} {
		if leader := r.Leader(); leader != nil {
			name(leader.Case, colour(len(named)), []string{" (leader)", " (fastest prefill)", " (fastest decode)"}[i])
		}
	}
	// The ranking depth says nothing of a case that goes deeper than the others.
	if len(g.goal.Entries) > 0 {
		deepest := slices.MaxFunc(g.goal.Entries, func(a, b results.Entry) int { return a.Case.Deepest() - b.Case.Deepest() })
		name(deepest.Case, colour(len(named)), " (best of the deepest)")
	}
	maxNamed := colours
	if len(g.goal.Entries) > colours {
		maxNamed = 4
	}
	for _, e := range g.goal.Entries {
		if len(named) < maxNamed && !e.Case.Baseline {
			name(e.Case, colour(len(named)), "")
		}
	}
	for i, e := range g.goal.Entries {
		if e.Case.Baseline {
			name(e.Case, "base", " (baseline)")
		}
		if !taken[e.Case] && i%(len(g.goal.Entries)/maxGreyLines+1) == 0 {
			grey = append(grey, curve{series{Class: "rest", Line: true, Marks: len(e.Case.Depths(results.Speed)) == 1}, e.Case})
		}
	}
	return grey, named
}

func (g *hardwareGroup) depths() []block {
	grey, named := g.curves()
	b := block{Notes: []string{"Points are geometric means of rounds. Whiskers span the launches, or the repeats of a case launched once."}}
	for _, c := range named {
		b.Legend = append(b.Legend, c.series)
	}
	if others := len(g.goal.Entries) - len(named); len(grey) < others {
		b.Legend = append(b.Legend, series{Name: fmt.Sprintf("%d of the %d others, from across the ranking", len(grey), others), Class: "rest"})
	} else if others > 0 {
		b.Legend = append(b.Legend, series{Name: plaintext.Plural(others, "other"), Class: "rest"})
	}
	slices.Reverse(named) // the leader is drawn last, on top
	for _, speed := range speeds {
		c := chart{Title: speed.title, X: scale{Label: "prompt depth, tokens", Tokens: true}, Y: scale{Label: "tokens/s"}}
		for _, line := range slices.Concat(grey, named) {
			line.Points = g.byDepth(line.of, speed.metric)
			c.Series = append(c.Series, line.series)
		}
		b.plot(c)
	}
	return append([]block{b}, g.depthTables()...)
}

// depthTables give the figures of the top of the ranking, with a table for each set of depths.
func (g *hardwareGroup) depthTables() (blocks []block) {
	var top []*results.Case
	for _, row := range ranking.New(g.goal, topPlaces, "").Rows {
		top = append(top, row.Case)
	}
	for _, cases := range results.Groups(top, func(c *results.Case) string { return fmt.Sprint(c.Depths(results.Speed)) }) {
		depths := cases[0].Depths(results.Speed)
		if len(depths) == 0 {
			continue
		}
		t := &table{Head: labels("at depth", "case")}
		for _, depth := range depths {
			t.Head = append(t.Head, figures(plaintext.Tokens(depth), ""))
		}
		addRows := func(name string, value func(*results.Case, int) *float64) {
			for _, c := range cases {
				cells := []cell{{Text: name, Class: "key"}, g.link(c)}
				for _, depth := range depths {
					cells = append(cells, number(value(c, depth), plaintext.Figure))
				}
				if slices.ContainsFunc(cells[2:], func(c cell) bool { return c.Text != "" }) {
					t.add(cells...)
					name = ""
				}
			}
		}
		for _, figure := range [][2]string{{"prefill tokens/s", results.PrefillTPS}, {"decode tokens/s", results.DecodeTPS}, {"TTFT s", results.TTFT}} {
			addRows(figure[0], func(c *results.Case, depth int) *float64 {
				return receipts.Known(c.Value(results.Figure{Probe: results.Speed, Metric: figure[1], Depth: depth}))
			})
		}
		addRows(g.memory.Label+" MiB", g.memory.At)
		blocks = append(blocks, block{Folded: fmt.Sprintf("The figures of %s, to depth %s",
			plaintext.Plural(len(cases), "case"), plaintext.Tokens(slices.Max(depths))), Table: t.trimmed()})
	}
	return blocks
}

var speeds = []struct{ title, metric string }{{"Prefill", results.PrefillTPS}, {"Decode", results.DecodeTPS}}

func (g *hardwareGroup) byDepth(c *results.Case, metric string) []point {
	var points []point
	for _, depth := range c.Depths(results.Speed) {
		at := results.Figure{Probe: results.Speed, Metric: metric, Depth: depth}
		value, ok := c.Value(at)
		if !ok {
			continue
		}
		values, what := results.Spread(c, at)
		p := point{X: float64(depth), Y: value, Low: slices.Min(values), High: slices.Max(values)}
		p.Tip = fmt.Sprintf("%s\n%s tokens/s at %s", g.label(c), plaintext.Figure(value), plaintext.Tokens(depth))
		if p.Low != p.High {
			p.Tip += fmt.Sprintf("\n%s to %s over %s", plaintext.Figure(p.Low), plaintext.Figure(p.High), plaintext.Plural(len(values), what))
		}
		if method := results.PrefillMethod(c, depth); metric == results.PrefillTPS && method != "fresh" {
			p.Tip += "\n" + method
		}
		points = append(points, p)
	}
	return points
}

func (g *hardwareGroup) pareto() []block {
	if len(g.goal.Entries) < 2 || g.goal.Entries[1].Barred != "" {
		return nil
	}
	by, groups := g.colouring()
	front := series{Name: "Pareto front: nothing is faster in less memory", Class: "base", Line: true}
	leader := series{Name: "leader", Class: "ring", Marks: true}
	var b block
	for _, speed := range speeds {
		c := chart{Title: speed.title + " at " + plaintext.Tokens(g.goal.Objective.At), Series: slices.Clone(groups),
			X: scale{Label: "peak " + g.memory.Label + ", " + g.memory.unit, Tight: true}, Y: scale{Label: "tokens/s"}}
		var all, unbeaten []point
		onFront := g.goal.SpeedFront(g.memory.UsageFigure, speed.metric)
		for _, e := range g.goal.Entries {
			mib, value := g.memory.Of(e.Case), g.speed(e.Case, speed.metric)
			if mib == nil || value == nil || e.Barred != "" {
				continue
			}
			p := point{X: *mib / g.memory.perUnit, Y: *value, Tip: fmt.Sprintf("%s\n%s tokens/s in %s", g.label(e.Case), plaintext.Figure(*value), size(*mib))}
			group := &c.Series[by.place[by.of(e.Case)]]
			group.Points, all = append(group.Points, p), append(all, p)
			if onFront.Holds(e.Case) {
				unbeaten = append(unbeaten, p)
			}
		}
		if len(all) > 0 { // the leader comes first
			ring := leader.through([]point{all[0]})
			c.Series = append(c.Series, front.through(steps(unbeaten, slices.MaxFunc(all, byX).X)), ring)
		}
		b.plot(c)
	}
	b.Legend = b.drawn(append(groups, leader, front))
	if g.memory.Label == "RSS" {
		b.Notes = []string{"No VRAM use was measured. RSS is resident memory, and counts memory-mapped weights."}
	}
	return []block{b}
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
