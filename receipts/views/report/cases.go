package report

import (
	"cmp"
	"slices"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
	"llamasweep/receipts/views/ranking"
)

// openFailures is how many failures show without a click.
const openFailures = 8

// failures lists first one case of each way of failing, then the others, and then the pruned.
func (g *hardwareGroup) failures() []block {
	head := labels("case", "outcome", "deciding log line")
	first, rest := &table{Head: head, Class: stacked}, &table{Head: slices.Clone(head), Class: stacked}
	pruned := &table{Head: labels("case", "outcome", "reason"), Class: stacked}
	seen := map[string]int{}
	for _, c := range g.cases {
		outcome, detail := c.Status()
		failure, log := receipts.Failure{}, ""
		if l := c.Failure(); l != nil {
			outcome, failure, log = l.End.Outcome, receipts.Or(l.End.Failure, receipts.Failure{}), receipts.LogPath(l.ID)
			detail = cmp.Or(failure.Detail, detail)
		}
		if outcome == receipts.Pruned {
			pruned.add(g.link(c), outcomeCell(outcome), cell{Text: g.filter.Private(detail), Class: "remark"})
		}
		if slices.Contains([]receipts.Outcome{receipts.OK, receipts.Pending, receipts.Pruned}, outcome) {
			continue
		}
		line := code(g.filter.Private(cmp.Or(failure.Line, detail)))
		if failure.Line != "" && !strings.Contains(detail, failure.Line) {
			log = join(" · ", detail, log)
		}
		line.Sub = g.filter.Private(log)
		t, way := rest, string(outcome)+string(failure.Cause)+failure.Device+c.Engine
		seen[way]++
		if seen[way] <= 3 && len(first.Rows) < openFailures {
			t = first
		}
		state := outcomeCell(outcome)
		if failure.Depth > 0 {
			state.Sub = "at depth " + plaintext.Tokens(failure.Depth)
		}
		t.add(g.link(c), state, line)
	}
	if len(first.Rows)+len(rest.Rows) <= openFailures {
		first.Rows, rest.Rows = append(first.Rows, rest.Rows...), nil
	}
	return []block{{Table: first.trimmed()}, {Folded: plaintext.Plural(len(rest.Rows), "more failure"), Table: rest.trimmed()},
		block{Heading: "Pruned"}.listing(pruned, "case")}
}

// table lists the ranked cases, the best first, and then the others.
func (g *hardwareGroup) table() []block {
	ranked, goal := ranking.New(g.goal, len(g.goal.Entries), g.goal.Title()), ranking.Goal(g.goal.Objective)
	if !g.goal.Objective.Kind().TakesRequest { // the filter needs names that differ
		goal.Name = "goal"
	}
	t := &table{Searchable: true, Class: numbered, Head: []column{figures("#", ""), {Name: "case"}, {Name: "outcome"},
		figures(goal.Name, goal.Unit), figures("prefill", "tokens/s"), figures("decode", "tokens/s"), figures("TTFT", "s"),
		figures(g.memory.Label, g.memory.Unit), freeVRAMColumn, {Name: "command"}, {Name: "note"}, figures("load", "s")}}
	for _, usage := range g.otherUsage() {
		t.Head = append(t.Head, figures(usage.Label, usage.Unit))
	}
	t.Head = append(t.Head, column{Name: "name"})
	for _, a := range g.axes {
		t.Head = append(t.Head, column{Name: a.name})
	}
	t.Head = append(t.Head, column{Name: "id"})
	for i, row := range ranked.Rows {
		t.Rows = append(t.Rows, g.row(row.Case, placeCell(row.Place), number(g.goal.Entries[i].Value, goal.Format), row.Remarks))
	}
	for _, c := range g.bestFirst()[len(ranked.Rows):] {
		t.Rows = append(t.Rows, g.row(c, cell{}, cell{}, ""))
	}
	b := block{Table: t.trimmed(), Intro: "Click a heading to sort. Copy gives the command that serves a case, as does llamasweep export RESULTS --format shell --case ID."}
	if at := g.goal.Objective.At; at > 0 {
		b.Intro = "Speeds at depth " + plaintext.Tokens(at) + "; memory at its peak, loading included. " + b.Intro
	}
	return []block{b}
}

func (g *hardwareGroup) row(c *results.Case, place, goal cell, remark string) row {
	outcome, detail := c.Status()
	notes := []string{detail}
	for _, l := range c.Launches {
		if l.Ready != nil && !l.Superseded && !l.Imported() {
			notes = append(notes, l.Ready.Notes...)
		}
	}
	for _, m := range c.Measurements() {
		notes = append(notes, m.Flags...)
	}
	cells := []cell{place, {Text: g.label(c), Class: "label"}, outcomeCell(outcome), goal}
	for _, metric := range []string{results.PrefillTPS, results.DecodeTPS, results.TTFT} {
		cells = append(cells, number(g.speed(c, metric), plaintext.Figure))
	}
	cells = append(cells, number(g.memory.Of(c), plaintext.Whole), number(freeVRAM(c), plaintext.Whole), g.serveCell(c),
		cell{Text: join("; ", remark, g.filter.Private(join("; ", results.Distinct(notes)...))), Class: "remark"},
		number(receipts.Known(results.LoadSeconds(c)), plaintext.Figure))
	for _, usage := range g.otherUsage() {
		cells = append(cells, number(usage.Of(c), plaintext.Whole))
	}
	cells = append(cells, text(c.Name))
	for _, a := range g.axes {
		value := text(a.show(a.of(c)))
		if a.name == "context" {
			value.Sort = a.of(c)
		}
		cells = append(cells, value)
	}
	return row{g.anchor(c), append(cells, cell{Text: c.ID, Class: "id"})}
}

// otherUsage lists the figures of usage besides the memory that the cases compete for.
func (g *hardwareGroup) otherUsage() []results.UsageFigure {
	return slices.DeleteFunc(results.UsageFigures(results.Everywhere), func(f results.UsageFigure) bool { return f.Name == g.memory.Name })
}

// serveCell is blank for a case that has no command.
func (g *hardwareGroup) serveCell(c *results.Case) cell {
	command, notes := g.command(c)
	if command == "" {
		return cell{}
	}
	doubt := results.Doubt(c)
	if doubt != "" {
		doubt = plaintext.Capital(cmp.Or(g.filter.Private(doubt), "warning: this case is not known to work")) + "."
	}
	return cell{Text: "Copy", Serve: &serve{command, join(" ", append([]string{doubt}, notes...)...)}}
}

// hosts sets the kinds of hardware side by side, in the sweep file's order.
func (s *sweep) hosts() []block {
	if len(s.groups) < 2 || !slices.ContainsFunc(s.groups, func(g *hardwareGroup) bool { return g.goal.Objective.At > 0 }) {
		return nil
	}
	t := &table{Head: labels("case")}
	rows := map[string][]cell{}
	for _, c := range s.cases {
		if rows[c.ID] == nil {
			rows[c.ID] = make([]cell, 1+len(speeds)*len(s.groups))
			rows[c.ID][0] = s.link(c)
			t.add(rows[c.ID]...)
		}
	}
	for _, speed := range speeds {
		for _, g := range s.groups {
			for _, c := range g.cases {
				value := number(g.speed(c, speed.metric), plaintext.Figure)
				if !c.Sound() {
					value = outcomeCell(c.Outcome())
					value.Class += " n"
				}
				rows[c.ID][len(t.Head)] = value
			}
			t.Head = append(t.Head, figures(g.name(), strings.ToLower(speed.title)+" tokens/s at "+plaintext.Tokens(g.goal.Objective.At)))
		}
	}
	return []block{{Table: t.trimmed(), Intro: "Different hardware is ranked apart, each at its own depth. For verdicts: llamasweep compare --by host."}}
}
