package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
	"llamasweep/receipts/views/ranking"
)

// tradeoff sets each case's size, memory and speed beside its quality, the best quality first.
func (g *hardwareGroup) tradeoff() []block {
	entries := slices.DeleteFunc(slices.Clone(g.goal.Entries), func(e results.Entry) bool { return e.KL == nil })
	if len(entries) < 2 {
		return nil
	}
	slices.SortStableFunc(entries, func(a, b results.Entry) int { return cmp.Compare(*a.KL, *b.KL) })
	o, front := g.goal.Objective, g.goal.QualityFront(g.memory.UsageFigure)
	goal, file := ranking.Goal(o), ranking.SizeColumn(g.cases)
	t := &table{Head: []column{{Name: "case"}, figures(file.Name, file.Unit), figures(g.memory.Label, "MiB"), figures(goal.Name, goal.Unit),
		figures("prefill", "tokens/s"), figures("decode", "tokens/s"), figures("KL", ""), figures("same top token", ""), {Name: "loss"}, {Name: "note"}}}
	for _, e := range entries {
		note := cell{Text: e.Barred, Class: "remark"}
		if by := front[e.Case]; by != nil {
			note.Text = join("; ", "beaten by "+g.difference(by, e.Case), e.Barred)
		} else if front.Holds(e.Case) {
			note.Text = join("; ", "on the front", e.Barred)
		}
		var value cell
		if !o.IsSpeed() {
			value = number(e.Value, goal.Format)
		}
		t.add(slices.Concat(
			[]cell{g.link(e.Case), number(file.Of(e), file.Format), number(g.memory.Of(e.Case), plaintext.Whole), value}, speedCells(o, e.Case),
			[]cell{number(e.KL, ranking.KL), number(o.Quality(e.Case, results.Top1Agreement), plaintext.Percent), text(ranking.Loss(*e.KL)), note})...)
	}
	b := block{
		Intro: fmt.Sprintf("A case is on the front if no other matches it in file size, %s, %s and KL while beating it in one. KLs within %g count as equal.",
			g.memory.Label, goal.Name, results.SameKL),
		Notes: append([]string{"Same top token is how often a case and the reference would write the same token. " +
			"Neither that nor KL tests answers: the tasks probe does."}, g.references(results.Fidelity)...),
	}
	g.plotTradeoff(&b, entries, front)
	return []block{b.listing(t, "case")}
}

// leastKL is where the chart puts the reference, as its scale has no zero.
const leastKL = 0.001

func (g *hardwareGroup) plotTradeoff(b *block, entries []results.Entry, front results.Front) {
	const largestRadius = 13
	o := g.goal.Objective
	across := ranking.Goal(o)
	acrossOf := across.Of
	if o.Kind().ByQuality && o.MinPrefillTPS == 0 { // the axis of the floor that such a goal usually has
		across.Name, across.Unit = "decode", "tokens/s"
		acrossOf = func(e results.Entry) *float64 { return g.speed(e.Case, results.DecodeTPS) }
	}
	c := chart{
		Title: "KL at " + plaintext.Tokens(o.QualityAt) + ", lower is better",
		Note:  "A mark's area is its file's size. Filled marks are on the front.",
		X:     scale{Label: across.Name + ", " + across.Unit, Tight: true}, Y: scale{Log: true},
		Rules: []rule{{results.SlightKL, "slight loss"}, {results.ClearKL, "clear loss"}, {results.SevereKL, "severe loss"}},
	}
	var largest int64
	for _, e := range entries {
		largest = max(largest, e.Case.Model().Bytes())
	}
	group := func(e results.Entry) string { return e.Case.ModelSHA256 }
	if len(entries) <= colours {
		group = func(e results.Entry) string { return e.Case.ID }
	}
	for i, same := range results.Groups(entries, group) {
		marks := series{Name: modelName(same[0].Case.Model()), Class: colour(i), Marks: true}
		for _, e := range same {
			bytes := float64(e.Case.Model().Bytes())
			facts := size(bytes/(1<<20)) + " file"
			if mib := g.memory.Of(e.Case); mib != nil {
				facts += ", " + size(*mib) + " " + g.memory.Label
			}
			if len(entries) <= colours {
				marks.Name = g.label(e.Case) + " (" + facts + ")"
			}
			if x := acrossOf(e); x != nil {
				marks.Points = append(marks.Points, point{X: *x, Y: max(*e.KL, leastKL), Hollow: !front.Holds(e.Case),
					Radius: max(3, int(math.Round(largestRadius*math.Sqrt(bytes/float64(max(largest, 1)))))),
					Tip:    fmt.Sprintf("%s\n%s\nKL %s, %s %s", g.label(e.Case), facts, ranking.KL(*e.KL), plaintext.Figure(*x), across.Unit)})
			}
		}
		c.Series, b.Legend = append(c.Series, marks), append(b.Legend, marks.through(nil))
	}
	b.plot(c)
}
