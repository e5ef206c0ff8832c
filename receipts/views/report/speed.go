package report

import (
	"fmt"
	"slices"

	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
	"llamasweep/receipts/views/ranking"
)

// maxGreyLines is how many cases beyond the coloured ones a chart of lines holds.
const maxGreyLines = 40

var depthScale = scale{Label: "prompt depth, tokens", Tokens: true}

// A curve is a case and how to draw it.
type curve struct {
	series
	of *results.Case
}

// curves picks the cases to draw in colour at first: the leaders, those next to them, and the baseline.
func (g *hardwareGroup) curves() (named []curve) {
	taken := map[*results.Case]bool{}
	name := func(c *results.Case, class, role string) {
		if !taken[c] {
			taken[c] = true
			named = append(named, curve{series{Name: g.label(c) + role, Class: class, Link: g.anchor(c), Line: true, Marks: true}, c})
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
	for _, e := range g.goal.Entries {
		if e.Case.Baseline {
			name(e.Case, "base", " (baseline)")
		}
	}
	return named
}

// bestFirst lists the ranked cases in their order, and then the others.
func (g *hardwareGroup) bestFirst() (cases []*results.Case) {
	ranked := map[*results.Case]bool{}
	for _, e := range g.goal.Entries {
		cases, ranked[e.Case] = append(cases, e.Case), true
	}
	return append(cases, slices.DeleteFunc(slices.Clone(g.cases), func(c *results.Case) bool { return ranked[c] })...)
}

// depths holds a line for every case, so that the reader can pick any. Of those that are not
// picked, an even spread of the ranking shows in grey.
func (g *hardwareGroup) depths() []block {
	if g.post {
		return g.postedDepths()
	}
	b := block{Notes: append([]string{"Figures are geometric means of rounds. Whiskers span the launches, or the repeats of a case launched once."},
		g.prefillNotes()...)}
	named, picked := g.curves(), map[*results.Case]bool{}
	for _, c := range named {
		b.Legend, picked[c.of] = append(b.Legend, c.series), true
	}
	var others []curve
	for i, c := range g.bestFirst() {
		line := series{Class: "rest", Link: g.anchor(c), Line: true, Marks: true}
		if i >= len(g.goal.Entries) || i%(len(g.goal.Entries)/maxGreyLines+1) > 0 {
			line.Class = "rest off"
		}
		if !picked[c] {
			others = append(others, curve{line, c})
		}
	}
	grey := series{Class: "rest"} // there is always a legend, to which picked cases are added
	if len(g.goal.Entries) > len(named) {
		grey.Name = "others from across the ranking"
	}
	b.Legend = append(b.Legend, grey)
	slices.Reverse(named) // the leader is drawn last, on top
	for _, speed := range speeds {
		c := chart{Title: speed.title, X: depthScale, Y: scale{Label: "tokens/s"}}
		for _, line := range slices.Concat(others, named) {
			if line.Points = g.byDepth(line.of, speed.metric); len(line.Points) > 0 {
				c.Series = append(c.Series, line.series)
			}
		}
		b.plot(c)
	}
	if b.empty() {
		return nil
	}
	return []block{b, block{Intro: "Every case's figures at each depth of the prompt. Tick a case to draw it."}.listing(g.depthTable(picked), "case")}
}

// A depthFigure is something that the speed probe gives at each depth.
type depthFigure struct {
	name, unit string
	of         func(c *results.Case, depth int) *float64
}

func (g *hardwareGroup) depthFigures() []depthFigure {
	metric := func(name string) func(*results.Case, int) *float64 {
		return func(c *results.Case, depth int) *float64 { return speedAt(c, name, depth) }
	}
	return []depthFigure{{"prefill", "tokens/s", metric(results.PrefillTPS)}, {"decode", "tokens/s", metric(results.DecodeTPS)},
		{"TTFT", "s", metric(results.TTFT)}, {g.memory.Label, "MiB", g.memory.At}}
}

// depthTable has a row for each case that measured a speed, even if it failed later.
func (g *hardwareGroup) depthTable(picked map[*results.Case]bool) *table {
	var depths []int
	for _, c := range g.cases {
		depths = append(depths, c.Depths(results.Speed)...)
	}
	slices.Sort(depths)
	depths = slices.Compact(depths)
	t, all := &table{Head: labels("case")}, g.depthFigures()
	for _, figure := range all {
		for _, depth := range depths {
			t.Head = append(t.Head, figures(figure.name+" "+plaintext.Tokens(depth), figure.unit))
		}
	}
	for _, c := range g.bestFirst() {
		cells := []cell{g.link(c)}
		if cells[0].Pick = (&pick{picked[c]}); !c.Sound() {
			cells[0].Sub = string(c.Outcome())
		}
		for _, figure := range all {
			for _, depth := range depths {
				cells = append(cells, number(figure.of(c, depth), plaintext.Figure))
			}
		}
		if anyText(cells[1:]) {
			t.add(cells...)
		}
	}
	return t
}

func anyText(cells []cell) bool {
	return slices.ContainsFunc(cells, func(c cell) bool { return c.Text != "" })
}

// postedDepths give the figures of the top of the ranking. A post cannot scroll sideways, so
// each set of depths has a table, and each figure its rows.
func (g *hardwareGroup) postedDepths() (blocks []block) {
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
		for _, figure := range g.depthFigures() {
			name := figure.name + " " + figure.unit
			for _, c := range cases {
				cells := []cell{text(name), g.link(c)}
				for _, depth := range depths {
					cells = append(cells, number(figure.of(c, depth), plaintext.Figure))
				}
				if anyText(cells[2:]) {
					t.add(cells...)
					name = ""
				}
			}
		}
		blocks = append(blocks, block{Table: t.trimmed()})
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
