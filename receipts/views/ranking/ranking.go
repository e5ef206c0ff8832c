// Package ranking lays out the one table of a ranking, and words what goes with it.
// The terminal, Markdown and HTML each draw it in their own way.
package ranking

import (
	"slices"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
)

// Table is the top of a ranking. Whoever draws it names each row's case, and may
// leave out a column that is blank throughout.
type Table struct {
	Columns []Column
	Rows    []Row
	// More counts the entries that are left out.
	More int
	// Warnings are sentences that explain the warnings among the rows' remarks.
	Warnings []string
}

// Column heads one figure.
type Column struct {
	Name, Unit string
	Format     func(float64) string
	value      func(results.Entry) *float64
}

// Of returns an entry's figure in the column, or nil.
func (c Column) Of(e results.Entry) *float64 { return c.value(e) }

// Row is one entry.
type Row struct {
	Case *results.Case
	// Place counts from 1. It is 0 for a case that cannot lead.
	Place int
	// Figures are in the order of the columns, and nil where unknown.
	Figures []*float64
	Remarks string
}

// New lays out the first places of a ranking, and the baseline wherever it stands.
// leader is what to call the first place.
func New(r results.Ranking, places int, leader string) Table {
	t := Table{Columns: columns(r)}
	var shown []results.Entry
	for i, e := range r.Entries {
		if i >= places && !e.Case.Baseline {
			t.More++
			continue
		}
		row := Row{Case: e.Case, Remarks: strings.Join(r.Remarks(i, leader), "; ")}
		if e.Barred == "" {
			row.Place = i + 1
		}
		for _, column := range t.Columns {
			row.Figures = append(row.Figures, column.value(e))
		}
		t.Rows, shown = append(t.Rows, row), append(shown, e)
	}
	for _, w := range r.Warnings(shown) {
		t.Warnings = append(t.Warnings, plaintext.Capital(w.Label)+": "+w.Meaning)
	}
	t.Warnings = append(t.Warnings, qualityNotes(r)...)
	return t
}

// Goal is the column of what an objective ranks by.
func Goal(o results.Objective) Column {
	column := Column{o.Name(), o.Unit(), plaintext.Figure, func(e results.Entry) *float64 { return e.Value }}
	if o.ByContext() {
		column.Format = func(n float64) string { return plaintext.Tokens(int(n)) }
	}
	return column
}

func columns(r results.Ranking) []Column {
	o := r.Objective
	var all []Column
	if !o.IsSpeed() {
		all = append(all, Goal(o))
	}
	for _, name := range o.Kind().Beside {
		metric, _ := results.Figure{Probe: o.Kind().Probe, Metric: name}.Definition()
		all = append(all, Column{name, "", plaintext.Figure, func(e results.Entry) *float64 { return receipts.Known(o.Beside(e.Case, metric)) }})
	}
	speed := func(name, metric string) Column {
		return Column{name, "tokens/s", plaintext.Figure, func(e results.Entry) *float64 { return receipts.Known(o.Speed(e.Case, metric)) }}
	}
	all = append(all, speed("prefill", results.PrefillTPS), speed("decode", results.DecodeTPS))

	cases := make([]*results.Case, len(r.Entries))
	for i, e := range r.Entries {
		cases[i] = e.Case
	}
	if HasQuality(r) {
		all = append(all, klColumn)
	}
	if slices.ContainsFunc(cases, func(c *results.Case) bool { return c.ModelSHA256 != cases[0].ModelSHA256 }) {
		all = append(all, SizeColumn(cases))
	}
	usage := results.UsageFigures(results.Everywhere)
	if scarce := results.ScarceMemory(cases); scarce.Shown != results.Everywhere {
		usage = slices.Insert(usage, 0, scarce)
	}
	for _, f := range usage {
		all = append(all, Column{f.Label, f.Unit, plaintext.Whole, func(e results.Entry) *float64 { return f.Of(e.Case) }})
	}
	return append(all, Column{"launches", "", plaintext.Whole, func(e results.Entry) *float64 { return new(float64(len(e.Launches))) }})
}
