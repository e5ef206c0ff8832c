package report

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
)

// quality shows the checks that failed, and a table for each probe but speed.
func (g *hardwareGroup) quality() []block {
	failed := &table{Head: labels("case", "check")}
	var probes []string
	for _, c := range g.cases {
		for _, gate := range c.FailedGates() {
			failed.add(g.link(c), cell{Text: gate, Class: "label bad"})
		}
		for _, m := range c.Measurements() {
			if m.Probe != results.Speed && m.Probe != results.Bench && m.Outside == nil && !slices.Contains(probes, m.Probe) {
				probes = append(probes, m.Probe)
			}
		}
	}
	blocks := []block{block{Heading: "Failed checks", Intro: "A case that fails a check cannot lead."}.listing(failed, "failed check")}
	for _, probe := range probes {
		blocks = append(blocks, block{Heading: plaintext.Capital(probe), Notes: g.references(probe)}.listing(g.figureTable(probe), "row"))
		if probe == results.Tasks {
			blocks = append(blocks, block{Heading: "One round of the tasks, in all"}.listing(g.taskTotals(), "row"))
		}
	}
	return blocks
}

func (g *hardwareGroup) taskTotals() *table {
	t := &table{Head: labels("case")}
	for _, total := range results.TaskTotals {
		t.Head = append(t.Head, figures(total.Name, total.Unit))
	}
	for _, c := range g.cases {
		cells := []cell{g.link(c)}
		for _, total := range results.TaskTotals {
			cells = append(cells, number(receipts.Known(c.TaskTotal(total)), exact))
		}
		if cells[1].Text != "" {
			t.add(cells...)
		}
	}
	return t
}

// references say what fidelity was measured against, or why it was not.
func (g *hardwareGroup) references(probe string) []string {
	if probe != results.Fidelity {
		return nil
	}
	var notes []string
	for _, c := range g.cases {
		for _, m := range c.Measurements() {
			if m.Fidelity == nil {
				continue
			}
			if reference, err := m.Reference(); err != nil {
				notes = append(notes, "Where figures are missing: "+err.Error()+".")
			} else if own := g.Case(reference.Case, c.Kind); own != nil {
				notes = append(notes, "Measured against "+g.label(own)+".")
			} else {
				notes = append(notes, "Measured against the saved case "+reference.Case+".")
			}
		}
	}
	return results.Distinct(notes)
}

var unitSuffix = regexp.MustCompile(`_(s|ms|tps|tokens)$`)

// figureTable has a column for each of a probe's metrics, and a row for each
// case, depth and item.
func (g *hardwareGroup) figureTable(probe string) *table {
	metrics := slices.DeleteFunc(slices.Clone(results.Metrics(probe)), func(m results.Metric) bool {
		return strings.HasPrefix(m.Name, "draft_") || strings.HasPrefix(m.Name, "accepted_") // drafting has its own section
	})
	t := &table{Head: []column{{Name: "case"}, figures("depth", ""), {Name: cmp.Or(results.ProbeNamed(probe).Item, "item")}}}
	fixed := len(t.Head)
	for _, metric := range metrics {
		t.Head = append(t.Head, figures(strings.ReplaceAll(unitSuffix.ReplaceAllString(metric.Name, ""), "_", " "), metric.Unit))
	}
	for _, c := range g.cases {
		if !slices.ContainsFunc(c.Measurements(), func(m *results.Measurement) bool { return m.Probe == probe }) {
			continue // listing a case's figures is costly
		}
		rows := map[results.Figure][]cell{}
		for _, at := range c.Figures() {
			i := slices.IndexFunc(metrics, func(m results.Metric) bool { return m.Name == at.Metric })
			if at.Probe != probe || i < 0 {
				continue
			}
			key := results.Figure{Depth: at.Depth, Item: at.Item}
			if rows[key] == nil {
				rows[key] = append([]cell{g.link(c), depth(at.Depth), text(at.Item)}, make([]cell, len(metrics))...)
				t.add(rows[key]...)
			}
			rows[key][fixed+i] = number(receipts.Known(c.Value(at)), exact)
		}
	}
	return t
}

// outside shows what other programs measured. It is never set beside server figures.
func (g *hardwareGroup) outside() []block {
	bench := block{Heading: "llama-bench", Intro: "Measured on random tokens without a server, so not comparable with the server's figures."}
	if slices.ContainsFunc(g.cases, imported) {
		bench.Intro += " Some or all were imported, and so ran under no guard of ours."
	}
	printed := block{Heading: "Rows that a command printed", Intro: "A value is the geometric mean over the rounds in which no row of it failed. For verdicts: llamasweep compare --by solution."}
	return []block{bench.listing(g.figureTable(results.Bench), "row"), printed.listing(g.printedRows(), "row")}
}

// printedRows has a row for each workload and solution.
func (g *hardwareGroup) printedRows() *table {
	t := &table{Head: append(labels("case", "workload", "solution", "metric"), figures("value", ""), column{Name: "error"})}
	for _, c := range g.cases {
		rows := map[string][]cell{}
		for _, m := range c.Measurements() {
			o := m.Outside
			if o == nil {
				continue
			}
			if rows[m.Item] == nil {
				rows[m.Item] = []cell{g.link(c), text(o.Workload), text(o.Solution), text(o.Metric), {}, {}}
				t.add(rows[m.Item]...)
				for _, metric := range results.Metrics(m.Probe) {
					if value, ok := c.Value(results.Figure{Probe: m.Probe, Metric: metric.Name, Item: m.Item}); ok {
						rows[m.Item][4] = number(&value, plaintext.Figure)
					}
				}
			}
			if reason := cmp.Or(o.Error, join("; ", c.Problems(m)...)); reason != "" {
				rows[m.Item][5] = cell{Text: cmp.Or(g.filter.Private(reason), "failed"), Class: "code bad"}
			}
		}
	}
	return t
}
