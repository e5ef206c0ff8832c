package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"llamasweep/receipts/results"
	"llamasweep/receipts/stats"
)

const draftSpeedup = "draft_speedup"

// draftColumns are the drafting metrics, with their headings.
var draftColumns = []struct {
	metric string
	head   column
	format func(float64) string
}{
	{draftSpeedup, figures("decode gain", "over drafting off"), change},
	{"accepted_per_token", figures("accepted", "per token generated"), figure},
	{"draft_acceptance", figures("accepted", "of those drafted"), percent},
	{"accepted_span", figures("span", "tokens a step"), figure},
}

// A drafter is the cases that draft in one way, to one depth.
type drafter struct {
	way   string
	depth int // 0 if the engine chose
	cases []*results.Case
}

func (d drafter) String() string {
	if d.depth == 0 {
		return d.way
	}
	return fmt.Sprintf("%s, draft depth %d", d.way, d.depth)
}

func (f *field) drafters() []*drafter {
	var all []*drafter
	for _, c := range f.cases {
		if !c.Sound() || !slices.ContainsFunc(c.Measurements(), drafted) {
			continue
		}
		own := drafter{way: cmp.Or(c.Asked.Drafter, "drafting"), depth: *cmp.Or(c.Asked.DraftDepth, new(0))}
		if len(f.Plan.Engines) > 1 {
			own.way = c.Engine + " " + own.way
		}
		i := slices.IndexFunc(all, func(d *drafter) bool { return d.way == own.way && d.depth == own.depth })
		if i < 0 {
			i, all = len(all), append(all, &own)
		}
		all[i].cases = append(all[i].cases, c)
	}
	slices.SortFunc(all, func(a, b *drafter) int { return cmp.Or(cmp.Compare(a.way, b.way), a.depth-b.depth) })
	return all
}

func drafted(m *results.Measurement) bool {
	return m.Request != nil && m.Request.Draft != nil && m.Request.Draft.Tokens > 0
}

// values gives a figure for each of the drafter's cases that has it.
func (d *drafter) values(at results.Figure) []float64 {
	var values []float64
	for _, c := range d.cases {
		if value, ok := c.Value(at); ok {
			values = append(values, value)
		}
	}
	return values
}

// depths lists those at which any of the drafter's cases drafted in a probe, rising.
func (d *drafter) depths(probe string) []int {
	seen := map[int]bool{}
	for _, c := range d.cases {
		for _, m := range c.Measurements() {
			if m.Probe == probe && drafted(m) {
				seen[m.Depth] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(seen))
}

// gain is the point for the speed-up at a depth, in percent, if it is known.
func (d *drafter) gain(depth int, x float64) []point {
	ratios := d.values(results.Figure{Probe: results.Speed, Metric: draftSpeedup, Depth: depth})
	if len(ratios) == 0 {
		return nil
	}
	median := stats.Median(ratios)
	return []point{{X: x, Y: 100 * (median - 1), Low: 100 * (slices.Min(ratios) - 1), High: 100 * (slices.Max(ratios) - 1),
		Tip: fmt.Sprintf("%s\n%s at %s, over %s", d, change(median), tokens(depth), plural(len(ratios), "case"))}}
}

func (d *drafter) acceptance() []point {
	var valid []*results.Measurement
	for _, c := range d.cases {
		for _, m := range c.Measurements() {
			if len(c.Problems(m)) == 0 {
				valid = append(valid, m)
			}
		}
	}
	var points []point
	for i, share := range results.AcceptanceByPosition(valid) {
		points = append(points, point{X: float64(i + 1), Y: 100 * share, Tip: fmt.Sprintf("%s\n%s at position %d", d, percent(share), i+1)})
	}
	return points
}

func (f *field) drafting() []block {
	drafters, at := f.drafters(), f.goal.Objective.At
	gain, off := scale{Label: "% decode speed"}, []rule{{0, "drafting off"}}
	byDraft := chart{Title: "Gain by draft depth, at " + tokens(at), X: scale{Label: "draft depth", Whole: true}, Y: gain, Rules: off}
	byContext := chart{Title: "Gain by context depth", X: scale{Label: "prompt depth, tokens", Tokens: true}, Y: gain, Rules: off}
	byPosition := chart{Title: "Acceptance by position", X: scale{Label: "position in the draft", Whole: true, Tight: true}, Y: scale{Label: "% of drafts"}}
	var b block
	ways := map[string][]point{}
	for i, d := range drafters {
		line := series{Name: d.String(), Class: colour(i), Line: true, Marks: true}
		b.Legend = append(b.Legend, line)
		if d.depth > 0 {
			points := d.gain(at, float64(d.depth))
			byDraft.Series, ways[d.way] = append(byDraft.Series, line.through(points)), append(ways[d.way], points...)
		}
		for _, depth := range d.depths(results.Speed) {
			line.Points = append(line.Points, d.gain(depth, float64(depth))...)
		}
		byContext.Series, byPosition.Series = append(byContext.Series, line), append(byPosition.Series, line.through(d.acceptance()))
	}
	for _, way := range slices.Sorted(maps.Keys(ways)) {
		if points := ways[way]; len(points) > 0 {
			byDraft.Series = slices.Insert(byDraft.Series, 0, series{Class: "rest", Line: true, Points: append([]point{{}}, points...)})
		}
	}
	b.plot(byDraft)
	b.plot(byContext)
	b.plot(byPosition)
	b.Intro = "Medians and ranges over the cases, each against the same case with drafting off."
	if f.cases[0].OnGeneratedText(results.Speed) {
		b.Intro += " The charts' gains were seen on generated text, and may not hold on real work: the tasks probe or a corpus measures that."
	}
	return []block{b, block{}.listing(f.draftTable(drafters), "row")}
}

func (f *field) draftTable(drafters []*drafter) *table {
	t := &table{Head: append(labels("drafter", "probe"), figures("depth", ""))}
	for _, column := range draftColumns {
		t.Head = append(t.Head, column.head)
	}
	for _, d := range drafters {
		for _, probe := range []string{results.Speed, results.Retrieval, results.Tasks} {
			kind := "real text"
			if d.cases[0].OnGeneratedText(probe) {
				kind = "generated text"
			}
			for _, at := range d.depths(probe) {
				cells := []cell{{Text: d.String(), Class: "line"}, {Text: probe, Sub: kind}, depth(at)}
				for _, column := range draftColumns {
					cells = append(cells, summary(d.values(results.Figure{Probe: probe, Metric: column.metric, Depth: at}), column.format))
				}
				t.add(cells...)
			}
		}
	}
	return t
}
