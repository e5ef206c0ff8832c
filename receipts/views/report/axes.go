package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"llamasweep/receipts/results"
	"llamasweep/receipts/stats"
)

// mapColumns is the most columns that a second axis may bring the map to.
const mapColumns = 16

// fitMap lays the cases out as tiles: the longest axes across, the others down.
func (f *field) fitMap() []block {
	if len(f.axes) == 0 {
		return nil
	}
	across, down := f.mapAxes()
	t := &table{Class: grid}
	for _, a := range down {
		t.Head = append(t.Head, column{Name: a.name})
	}
	columns := map[string]int{}
	for _, c := range sortedBy(across, f.cases) {
		if key := settings(across, c); columns[key] == 0 {
			last := across[len(across)-1]
			t.Head = append(t.Head, figures(cmp.Or(last.show(last.of(c)), "unset"), settings(across[:len(across)-1], c)))
			columns[key] = len(t.Head) // counting from 1
		}
	}
	rows := map[string][]cell{}
	for _, c := range sortedBy(down, f.cases) {
		key, column := settings(down, c), columns[settings(across, c)]-1
		if rows[key] == nil || rows[key][column].Text != "" { // hand-picked cases may share all their axes
			rows[key] = slices.Repeat([]cell{{Class: "n"}}, len(t.Head))
			for i, a := range down {
				rows[key][i] = text(a.show(a.of(c)))
			}
			t.add(rows[key]...)
		}
		rows[key][column] = f.tile(c)
	}
	intro := fmt.Sprintf("Across: %s. A number is the peak %s in %s of a case that finished. %s.",
		across[len(across)-1].name, f.memory.name, f.memory.unit, results.Tally(f.cases))
	return []block{{Intro: intro, Table: t.trimmed()}}
}

func (f *field) mapAxes() (across, down []axis) {
	longest := f.without()
	slices.SortStableFunc(longest, func(a, b axis) int { return len(b.values) - len(a.values) })
	for _, outer := range longest[1:] {
		if len(longest) > 2 && len(outer.values)*len(longest[0].values) <= mapColumns {
			return []axis{outer, longest[0]}, f.without(outer.name, longest[0].name)
		}
	}
	return longest[:1], f.without(longest[0].name)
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

func (f *field) tile(c *results.Case) cell {
	outcome, detail := c.Status()
	tile, short := outcomeCell(outcome), cmp.Or(looks[outcome].short, string(outcome))
	if mib := f.memory.peak(c); c.Sound() && mib != nil {
		tile.Class, short = "good", figure(*mib/f.memory.perUnit)
	}
	return cell{Text: short, Sub: c.Name, Class: "n " + tile.Class, Link: f.anchor(c), Tip: join("\n", f.label(c), join(": ", string(outcome), detail))}
}

// A pair is two sound cases that differ on one axis alone.
type pair struct{ from, to *results.Case }

// pairs returns an axis's reference value, and for each other value its pairs
// with the reference. That is the baseline's value if another case finished with
// it too, or else the first that most cases finished with.
func (f *field) pairs(a axis) (reference string, byValue map[string][]pair) {
	others := f.without(a.name)
	sound, counts := map[[2]string]*results.Case{}, map[string]int{}
	for _, e := range f.goal.Entries {
		sound[[2]string{a.of(e.Case), settings(others, e.Case)}] = e.Case
		counts[a.of(e.Case)]++
	}
	for _, e := range f.goal.Entries {
		if e.Case.Baseline && counts[a.of(e.Case)] > 1 {
			counts[a.of(e.Case)] += len(f.cases)
		}
	}
	reference = slices.MaxFunc(a.values, func(x, y string) int { return counts[x] - counts[y] })
	byValue = map[string][]pair{}
	for _, e := range f.goal.Entries {
		if from := sound[[2]string{reference, settings(others, e.Case)}]; from != nil && a.of(e.Case) != reference {
			byValue[a.of(e.Case)] = append(byValue[a.of(e.Case)], pair{from, e.Case})
		}
	}
	return reference, byValue
}

func (f *field) effects() []block {
	t := &table{Head: append(labels("axis", "change"), figures("prefill", ""), figures("decode", ""), figures(f.memory.name, "MiB"), figures("pairs", ""))}
	for _, a := range f.axes {
		reference, byValue := f.pairs(a)
		name := a.name
		for _, value := range a.values {
			pairs := byValue[value]
			if len(pairs) == 0 {
				continue
			}
			growth := over(pairs, f.memory.peak, func(from, to float64) float64 { return to - from })
			t.add(cell{Text: name, Class: "key"}, cell{Text: cmp.Or(a.show(reference), "unset") + " → " + cmp.Or(a.show(value), "unset"), Class: "line"},
				f.speedChange(pairs, results.PrefillTPS), f.speedChange(pairs, results.DecodeTPS),
				summary(growth, func(mib float64) string { return fmt.Sprintf("%+.0f", mib) }), count(len(pairs)))
			name = ""
		}
	}
	return []block{{Table: t.trimmed(), Intro: "What changing one axis did at depth " + tokens(f.goal.Objective.At) +
		": the median over the pairs of cases that differ in nothing else, and below it their range."}}
}

// over relates the two sides of each pair that has both.
func over(pairs []pair, read func(*results.Case) *float64, relate func(from, to float64) float64) []float64 {
	var out []float64
	for _, p := range pairs {
		if from, to := read(p.from), read(p.to); from != nil && to != nil {
			out = append(out, relate(*from, *to))
		}
	}
	return out
}

func summary(values []float64, format func(float64) string) cell {
	if len(values) == 0 {
		return cell{}
	}
	c := number(new(stats.Median(values)), format)
	if low, high := format(slices.Min(values)), format(slices.Max(values)); low != high {
		c.Sub = low + " to " + high
	}
	return c
}

// speedChange is coloured only where several pairs all point the same way.
func (f *field) speedChange(pairs []pair, metric string) cell {
	speed := func(c *results.Case) *float64 { return f.speed(c, metric) }
	doublings := over(pairs, speed, func(from, to float64) float64 { return math.Log2(to / from) })
	if len(doublings) == 0 {
		return cell{}
	}
	c, median := summary(doublings, func(d float64) string { return change(math.Exp2(d)) }), stats.Median(doublings)
	end := 50 + int(50*min(max(median, -1), 1)) // half or twice the speed fills its side
	c.Bar = &bar{min(end, 50), max(end, 50)}
	if len(doublings) > 1 && math.Abs(math.Exp2(median)-1) > results.Tolerance {
		if slices.Min(doublings) > 0 {
			c.Class += " good"
		} else if slices.Max(doublings) < 0 {
			c.Class += " bad"
		}
	}
	return c
}
