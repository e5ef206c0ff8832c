package report

import (
	"fmt"
	"maps"
	"slices"

	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
)

const draftSpeedup = "draft_speedup"

// draftColumns are the drafting metrics, with their headings.
var draftColumns = []struct {
	metric string
	head   column
	format func(float64) string
}{
	{draftSpeedup, figures("decode gain", "over drafting off"), plaintext.Change},
	{"accepted_per_token", figures("accepted", "per token generated"), plaintext.Figure},
	{"draft_acceptance", figures("accepted", "of those drafted"), plaintext.Percent},
	{"accepted_span", figures("span", "tokens a step"), plaintext.Figure},
}

// draftGain is the point for a drafter's speed-up at a depth, in percent, if it is known.
func draftGain(d results.Drafter, depth int, x float64) []point {
	ratios := results.RangeOf(d.Cases, results.Figure{Probe: results.Speed, Metric: draftSpeedup, Depth: depth})
	if ratios.Count == 0 {
		return nil
	}
	return []point{{X: x, Y: 100 * (ratios.Median - 1), Low: 100 * (ratios.Low - 1), High: 100 * (ratios.High - 1),
		Tip: fmt.Sprintf("%s\n%s at %s, over %s", d, plaintext.Change(ratios.Median), plaintext.Tokens(depth), plaintext.Plural(ratios.Count, "case"))}}
}

func acceptance(d results.Drafter) []point {
	var points []point
	for i, share := range d.Acceptance() {
		points = append(points, point{X: float64(i + 1), Y: 100 * share, Tip: fmt.Sprintf("%s\n%s at position %d", d, plaintext.Percent(share), i+1)})
	}
	return points
}

func (g *hardwareGroup) drafting() []block {
	drafters, at := g.Drafters(g.cases), g.goal.Objective.At
	gain, off := scale{Label: "% decode speed"}, []rule{{0, "drafting off"}}
	byDraft := chart{Title: "Gain by draft depth, at " + plaintext.Tokens(at), X: scale{Label: "draft depth", Whole: true}, Y: gain, Rules: off}
	byContext := chart{Title: "Gain by context depth", X: depthScale, Y: gain, Rules: off}
	byPosition := chart{Title: "Acceptance by position", X: scale{Label: "position in the draft", Whole: true, Tight: true}, Y: scale{Label: "% of drafts"}}
	var b block
	ways := map[string][]point{}
	for i, d := range drafters {
		line := series{Name: d.String(), Class: colour(i), Line: true, Marks: true}
		b.Legend = append(b.Legend, line)
		if d.Depth > 0 {
			points := draftGain(d, at, float64(d.Depth))
			byDraft.Series = append(byDraft.Series, line.through(points))
			ways[d.Way] = append(ways[d.Way], points...)
		}
		for _, depth := range d.PromptDepths(results.Speed) {
			line.Points = append(line.Points, draftGain(d, depth, float64(depth))...)
		}
		byContext.Series = append(byContext.Series, line)
		byPosition.Series = append(byPosition.Series, line.through(acceptance(d)))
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
	if g.cases[0].OnGeneratedText(results.Speed) {
		b.Intro += " The charts' gains were seen on generated text, and may not hold on real work: the tasks probe or a corpus measures that."
	}
	return []block{b, block{}.listing(g.draftTable(drafters), "row")}
}

func (g *hardwareGroup) draftTable(drafters []results.Drafter) *table {
	t := &table{Head: append(labels("drafter", "probe"), figures("depth", ""))}
	for _, column := range draftColumns {
		t.Head = append(t.Head, column.head)
	}
	for _, d := range drafters {
		for _, probe := range []string{results.Speed, results.Retrieval, results.Tasks} {
			kind := "real text"
			if d.Cases[0].OnGeneratedText(probe) {
				kind = "generated text"
			}
			for _, at := range d.PromptDepths(probe) {
				cells := []cell{{Text: d.String(), Class: "line"}, {Text: probe, Sub: kind}, depth(at)}
				for _, column := range draftColumns {
					cells = append(cells, summary(results.RangeOf(d.Cases, results.Figure{Probe: probe, Metric: column.metric, Depth: at}), column.format))
				}
				t.add(cells...)
			}
		}
	}
	return t
}
