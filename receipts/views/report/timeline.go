package report

import (
	"cmp"
	"fmt"
	"slices"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
)

const (
	// timelinePoints is how many samples of a launch are read, however long it ran.
	timelinePoints = 60
	// openTimelines is how many launches show without a click.
	openTimelines = 6
)

var memoryLines = []struct {
	series
	read func(receipts.Sample) *float64
}{
	{series{Name: "VRAM of the whole board", Class: "rest", Line: true}, func(s receipts.Sample) *float64 { return s.BoardMiB }},
	{series{Name: "RSS", Class: "s1", Line: true}, func(s receipts.Sample) *float64 { return s.RSSMiB }},
	{series{Name: "VRAM", Class: "s0", Line: true}, func(s receipts.Sample) *float64 { return s.VRAMMiB }},
}

// timelines draws every launch: first the latest server of each case that the charts of
// speed name, and a failure's.
func (g *hardwareGroup) timelines() []block {
	var b block
	drawn := map[*results.Launch]bool{}
	draw := func(c *results.Case, l *results.Launch) {
		if !l.Superseded && !drawn[l] {
			drawn[l] = true
			b.plot(g.timeline(c, l))
		}
	}
	named := g.curves()
	for _, c := range named[:min(len(named), openTimelines-1)] {
		for _, l := range slices.Backward(c.of.Launches) {
			if l.Program == nil {
				draw(c.of, l)
				break
			}
		}
	}
	if i := slices.IndexFunc(g.cases, func(c *results.Case) bool { return c.Failure() != nil }); i >= 0 {
		draw(g.cases[i], g.cases[i].Failure())
	}
	for _, c := range g.cases {
		for _, l := range c.Launches {
			draw(c, l)
		}
	}
	for _, line := range slices.Backward(memoryLines) {
		b.Legend = append(b.Legend, b.drawn([]series{line.series})...)
	}
	b.Intro = "In " + g.memory.unit + ". A line joins evenly spaced samples; the peak is taken from all of them."
	if len(b.Charts) <= openTimelines {
		return []block{b}
	}
	rest := block{Folded: plaintext.Plural(len(b.Charts)-openTimelines, "more launch"), Charts: b.Charts[openTimelines:]}
	b.Charts = b.Charts[:openTimelines]
	return []block{b, rest}
}

func (g *hardwareGroup) timeline(c *results.Case, l *results.Launch) chart {
	end := cmp.Or(l.End, &receipts.End{Outcome: "running"})
	drawing := chart{Title: g.label(c), Note: fmt.Sprintf("round %d, %s", l.Round, end.Outcome), Small: true, X: scale{Label: "seconds"}}
	if l.Program != nil {
		drawing.Note = "outside benchmark, " + drawing.Note
	}
	if mib := g.memory.In(&end.Usage); mib != nil {
		drawing.Note += ", peak " + g.memory.Label + " " + plaintext.Figure(*mib/g.memory.perUnit) + " " + g.memory.unit
	}
	samples := g.Samples(l, timelinePoints)
	for _, line := range memoryLines {
		for _, s := range samples {
			if mib := line.read(s); mib != nil {
				line.Points = append(line.Points, point{X: s.Seconds, Y: *mib / g.memory.perUnit})
			}
		}
		// The board's line would flatten the server's own wherever others hold much of it.
		if len(line.Points) > 1 && (line.Class != "rest" || g.memory.Label != "VRAM") {
			drawing.Series = append(drawing.Series, line.series)
		}
	}
	return drawing
}
