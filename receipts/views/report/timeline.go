package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

const (
	// timelinePoints is how many samples of a launch are read, however long it ran.
	timelinePoints = 60
	// sampleWindow holds at least one whole line of a series, in bytes.
	sampleWindow = 4096
	// openTimelines is how many launches show without a click.
	openTimelines = 6
)

var pools = []struct {
	series
	read func(receipts.Sample) *float64
}{
	{series{Name: "VRAM of the whole board", Class: "rest", Line: true}, func(s receipts.Sample) *float64 { return s.BoardMiB }},
	{series{Name: "RSS", Class: "s1", Line: true}, func(s receipts.Sample) *float64 { return s.RSSMiB }},
	{series{Name: "VRAM", Class: "s0", Line: true}, func(s receipts.Sample) *float64 { return s.VRAMMiB }},
}

// timelines draws every launch: first the latest server of each case that the charts of
// speed name, and a failure's.
func (f *field) timelines() []block {
	var b block
	drawn := map[*results.Launch]bool{}
	draw := func(c *results.Case, l *results.Launch) {
		if !l.Superseded && !drawn[l] {
			drawn[l] = true
			b.plot(f.timeline(c, l))
		}
	}
	_, named := f.curves()
	for _, c := range named[:min(len(named), openTimelines-1)] {
		for _, l := range slices.Backward(c.of.Launches) {
			if l.Program == nil {
				draw(c.of, l)
				break
			}
		}
	}
	if i := slices.IndexFunc(f.cases, func(c *results.Case) bool { return c.Failure() != nil }); i >= 0 {
		draw(f.cases[i], f.cases[i].Failure())
	}
	for _, c := range f.cases {
		for _, l := range c.Launches {
			draw(c, l)
		}
	}
	for _, pool := range slices.Backward(pools) {
		b.Legend = append(b.Legend, b.drawn([]series{pool.series})...)
	}
	b.Intro = "In " + f.memory.unit + ". A line joins evenly spaced samples; the peak is taken from all of them."
	if len(b.Charts) <= openTimelines {
		return []block{b}
	}
	rest := block{Folded: plural(len(b.Charts)-openTimelines, "more launch"), Charts: b.Charts[openTimelines:]}
	b.Charts = b.Charts[:openTimelines]
	return []block{b, rest}
}

func (f *field) timeline(c *results.Case, l *results.Launch) chart {
	end := cmp.Or(l.End, &receipts.End{Outcome: "running"})
	drawing := chart{Title: f.label(c), Note: fmt.Sprintf("round %d, %s", l.Round, end.Outcome), Small: true, X: scale{Label: "seconds"}}
	if l.Program != nil {
		drawing.Note = "outside benchmark, " + drawing.Note
	}
	if mib := f.memory.read(end.Usage); mib != nil {
		drawing.Note += ", peak " + f.memory.name + " " + figure(*mib/f.memory.perUnit) + " " + f.memory.unit
	}
	samples := readSamples(filepath.Join(f.Dir, receipts.SamplesPath(l.ID)))
	for _, pool := range pools {
		for _, s := range samples {
			if mib := pool.read(s); mib != nil {
				pool.Points = append(pool.Points, point{X: s.Seconds, Y: *mib / f.memory.perUnit})
			}
		}
		// The board's line would flatten the server's own wherever others hold much of it.
		if len(pool.Points) > 1 && (pool.Class != "rest" || f.memory.name != "VRAM") {
			drawing.Series = append(drawing.Series, pool.series)
		}
	}
	return drawing
}

// readSamples returns evenly spaced samples of a series, the last among them. A
// file that is missing or damaged gives fewer or none: verify is what reports that.
func readSamples(path string) []receipts.Sample {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil
	}
	var samples []receipts.Sample
	var previous int64
	buffer := make([]byte, sampleWindow)
	for i := range int64(timelinePoints) {
		end := info.Size() * (i + 1) / timelinePoints
		start := max(end-sampleWindow, previous)
		n, _ := file.ReadAt(buffer[:end-start], start) // a short read only loses a sample
		lines := buffer[:bytes.LastIndexByte(buffer[:n], '\n')+1]
		if len(lines) == 0 {
			continue
		}
		previous = start + int64(len(lines))
		var s receipts.Sample
		if json.Unmarshal(lines[bytes.LastIndexByte(lines[:len(lines)-1], '\n')+1:], &s) == nil {
			samples = append(samples, s)
		}
	}
	return samples
}
