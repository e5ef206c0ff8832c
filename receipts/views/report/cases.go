package report

import (
	"cmp"
	"slices"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// openFailures is how many failures show without a click.
const openFailures = 8

// failures lists first one case of each way of failing, then the others.
func (f *field) failures() []block {
	head := labels("case", "outcome", "deciding log line")
	first, rest := &table{Head: head, Class: stacked}, &table{Head: slices.Clone(head), Class: stacked}
	seen := map[string]int{}
	for _, c := range f.cases {
		outcome, detail := c.Status()
		failure, log := receipts.Failure{}, ""
		if l := c.Failure(); l != nil {
			outcome, failure, log = l.End.Outcome, *cmp.Or(l.End.Failure, &failure), receipts.LogPath(l.ID)
			detail = cmp.Or(failure.Detail, detail)
		}
		if slices.Contains([]receipts.Outcome{receipts.OK, receipts.Pending, receipts.Pruned}, outcome) {
			continue
		}
		line := code(cmp.Or(failure.Line, detail))
		if line.Sub = log; failure.Line != "" && !strings.Contains(detail, failure.Line) {
			line.Sub = join(" · ", detail, log)
		}
		t, way := rest, string(outcome)+string(failure.Cause)+failure.Device+c.Engine
		if seen[way]++; seen[way] <= 3 && len(first.Rows) < openFailures {
			t = first
		}
		state := outcomeCell(outcome)
		if failure.Depth > 0 {
			state.Sub = "at depth " + tokens(failure.Depth)
		}
		t.add(f.link(c), state, line)
	}
	if len(first.Rows)+len(rest.Rows) <= openFailures {
		first.Rows, rest.Rows = append(first.Rows, rest.Rows...), nil
	}
	return []block{{Table: first.trimmed()}, {Folded: plural(len(rest.Rows), "more failure"), Table: rest.trimmed()}}
}

// table lists the ranked cases, the best first, and then the others.
func (f *field) table() []block {
	name, unit, format := goalOf(f.goal.Objective)
	if f.goal.Objective.Maximize != "" {
		name = "goal"
	}
	t := &table{Searchable: true, Head: []column{figures("#", ""), {Name: "name"}}}
	for _, a := range f.axes {
		t.Head = append(t.Head, column{Name: a.name})
	}
	t.Head = append(t.Head, column{Name: "outcome"}, figures(name, unit), figures("prefill", "tokens/s"), figures("decode", "tokens/s"),
		figures("TTFT", "s"), figures("VRAM", "MiB"), figures("RSS", "MiB"), figures("load", "s"), column{Name: "id"}, column{Name: "note"})
	ranked := map[*results.Case]bool{}
	for i, e := range f.goal.Entries {
		ranked[e.Case] = true
		t.Rows = append(t.Rows, f.row(e.Case, f.place(i), number(e.Value, format), f.remark(i)))
	}
	for _, c := range f.cases {
		if !ranked[c] {
			t.Rows = append(t.Rows, f.row(c, cell{}, cell{}, ""))
		}
	}
	b := block{Table: t.trimmed(), Intro: "Click a heading to sort. To serve any case: llamasweep export RESULTS --case ID."}
	if at := f.goal.Objective.At; at > 0 {
		b.Intro = "Speeds at depth " + tokens(at) + "; memory at its peak, loading included. " + b.Intro
	}
	return []block{b}
}

func (f *field) row(c *results.Case, place, goal cell, remark string) row {
	cells := []cell{place, text(c.Name)}
	for _, a := range f.axes {
		value := text(a.show(a.of(c)))
		if value.Text != a.of(c) {
			value.Sort = a.of(c)
		}
		cells = append(cells, value)
	}
	outcome, detail := c.Status()
	notes := []string{remark, detail}
	var loads []results.Value
	for _, l := range c.Launches {
		if l.Ready != nil && !l.Superseded && !l.Imported() {
			loads, notes = append(loads, results.Value{Launch: l, Value: l.Ready.LoadSeconds}), append(notes, l.Ready.Notes...)
		}
	}
	for _, m := range c.Measurements() {
		notes = append(notes, m.Flags...)
	}
	usage := c.Usage()
	return row{f.anchor(c), append(cells, outcomeCell(outcome), goal,
		number(f.speed(c, results.PrefillTPS), figure), number(f.speed(c, results.DecodeTPS), figure), number(f.speed(c, results.TTFT), figure),
		number(usage.PeakVRAMMiB, whole), number(usage.PeakRSSMiB, whole), number(receipts.Known(results.Estimate(loads)), figure),
		cell{Text: c.ID, Class: "id"}, text(join("; ", distinct(notes)...)))}
}

// distinct keeps the first of equal items.
func distinct(items []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(items, func(item string) bool {
		again := seen[item]
		seen[item] = true
		return again
	})
}

// hosts sets the kinds of hardware side by side, in the sweep file's order.
func (s *sweep) hosts() []block {
	if len(s.fields) < 2 {
		return nil
	}
	t := &table{Head: labels("case")}
	rows := map[string][]cell{}
	for _, c := range s.cases {
		if rows[c.ID] == nil {
			rows[c.ID] = make([]cell, 1+len(speeds)*len(s.fields))
			rows[c.ID][0] = s.link(c)
			t.add(rows[c.ID]...)
		}
	}
	for _, speed := range speeds {
		for _, f := range s.fields {
			for _, c := range f.cases {
				value := number(f.speed(c, speed.metric), figure)
				if !c.Sound() {
					value = outcomeCell(c.Outcome())
					value.Class += " n"
				}
				rows[c.ID][len(t.Head)] = value
			}
			t.Head = append(t.Head, figures(f.name(), strings.ToLower(speed.title)+" tokens/s at "+tokens(f.goal.Objective.At)))
		}
	}
	return []block{{Table: t.trimmed(), Intro: "Different hardware is ranked apart, each at its own depth. For verdicts: llamasweep compare --by host."}}
}
