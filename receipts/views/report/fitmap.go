package report

import (
	"cmp"
	"fmt"
	"slices"

	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
)

// mapColumns is the most columns that a second axis may bring the map to.
const mapColumns = 16

// fitMap lays the cases out as tiles: the longest axes across, the others down.
func (g *hardwareGroup) fitMap() []block {
	if len(g.axes) == 0 || onlyImported(g.cases) {
		return nil
	}
	across, down := g.mapAxes()
	t := &table{Class: grid}
	for _, a := range down {
		t.Head = append(t.Head, column{Name: a.name})
	}
	columns := map[string]int{}
	for _, c := range sortedBy(across, g.cases) {
		if key := settings(across, c); columns[key] == 0 {
			last := across[len(across)-1]
			t.Head = append(t.Head, figures(cmp.Or(last.show(last.of(c)), "unset"), settings(across[:len(across)-1], c)))
			columns[key] = len(t.Head) // counting from 1
		}
	}
	rows := map[string][]cell{}
	for _, c := range sortedBy(down, g.cases) {
		key, column := settings(down, c), columns[settings(across, c)]-1
		if rows[key] == nil || rows[key][column].Text != "" { // hand-picked cases may share all their axes
			rows[key] = slices.Repeat([]cell{{Class: "n"}}, len(t.Head))
			for i, a := range down {
				rows[key][i] = text(a.show(a.of(c)))
			}
			t.add(rows[key]...)
		}
		rows[key][column] = g.tile(c)
	}
	intro := fmt.Sprintf("Across: %s. A number is the peak %s in %s of a case that finished. %s.",
		across[len(across)-1].name, g.memory.Label, g.memory.unit, results.Tally(g.cases))
	return []block{{Intro: intro, Table: t.trimmed()}}
}

func (g *hardwareGroup) mapAxes() (across, down []axis) {
	longest := g.without()
	slices.SortStableFunc(longest, func(a, b axis) int { return len(b.values) - len(a.values) })
	for _, outer := range longest[1:] {
		if len(longest) > 2 && len(outer.values)*len(longest[0].values) <= mapColumns {
			return []axis{outer, longest[0]}, g.without(outer.name, longest[0].name)
		}
	}
	return longest[:1], g.without(longest[0].name)
}

func sortedBy(axes []axis, cases []*results.Case) []*results.Case {
	return slices.SortedStableFunc(slices.Values(cases), func(x, y *results.Case) int {
		for _, a := range axes {
			if p, q := a.of(x), a.of(y); p != q {
				return a.place[p] - a.place[q]
			}
		}
		return 0
	})
}

func (g *hardwareGroup) tile(c *results.Case) cell {
	outcome, detail := c.Status()
	tile, short := outcomeCell(outcome), cmp.Or(shortOutcomes[outcome], string(outcome))
	if mib := g.memory.Of(c); c.Sound() && mib != nil {
		tile.Class, short = "good", plaintext.Figure(*mib/g.memory.perUnit)
	}
	return cell{Text: short, Sub: c.Name, Class: "n " + tile.Class, Link: g.anchor(c), Tip: join("\n", g.label(c), join(": ", string(outcome), g.filter.Private(detail)), vramLeft(c))}
}
