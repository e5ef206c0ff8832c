package report

import (
	"io"

	"llamasweep/receipts/compare"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
	"llamasweep/receipts/views/public"
)

// Comparison writes a comparison of some results as Markdown, for a pull request. It must
// have been made with their public filter.
func Comparison(w io.Writer, c *compare.Comparison, sides ...*results.Results) error {
	filter := public.NewFilter(sides...)
	p := &page{Notices: c.Summary()}
	for _, r := range sides {
		s := newSweep(r, r.Cases(), "", filter)
		p.Title, p.Notes = s.title(), s.notes()
		p.Facts, p.Notices = append(p.Facts, s.facts()...), append(p.Notices, s.notices()...)
	}
	if c.Advice != "" {
		p.Notices = append(p.Notices, "To settle what is open, "+c.Advice+".")
	}
	for _, pair := range c.Pairs {
		b := block{Table: comparisonTable(pair)}
		for _, note := range pair.Notes {
			b.Notes = append(b.Notes, "Note: "+note+".")
		}
		if b.Table == nil {
			p.Notices = append(p.Notices, join("; ", append([]string{c.Title(pair) + ": nothing was measured on both sides"}, pair.Notes...)...)+".")
		}
		p.add("", c.Title(pair), []block{b})
	}
	p.Facts, p.Notices = results.Distinct(p.Facts), results.Distinct(p.Notices)
	p.publish(filter)
	return p.writeMarkdown(w)
}

func comparisonTable(pair *compare.Pair) *table {
	t := &table{Head: []column{{Name: "probe"}, figures("depth", ""), {Name: "item"}, {Name: "metric"}, figures("baseline", ""),
		figures("candidate", ""), figures("change", ""), {Name: "95% interval"}, figures("rounds", ""), {Name: "verdict"}}}
	for _, r := range pair.Rows {
		metric := text(r.Metric)
		if r.Goal {
			metric.Sub = "goal"
		}
		t.add(text(r.Probe), depth(r.Depth), text(r.Item), metric, number(&r.Baseline, plaintext.Figure), number(&r.Candidate, plaintext.Figure),
			number(r.Ratio, plaintext.Change), text(plaintext.ChangeInterval(r.Low, r.High)), count(r.Rounds), text(string(r.Verdict)))
	}
	return t.trimmed()
}
