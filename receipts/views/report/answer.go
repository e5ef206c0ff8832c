package report

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/serving"
)

// shortlist is how many places of the ranking open the report.
const shortlist = 6

func (f *field) answer() []block {
	ranking := block{Table: f.places(shortlist), Notes: f.caveats()}
	leader := f.goal.Leader()
	if leader == nil {
		return []block{ranking}
	}
	service := results.ServiceOf(leader.Case, nil) // the page opens with what is unfinished
	b := block{
		Intro:   "Ranked by " + f.goal.Objective.String() + ".",
		Command: serving.Shell(service),
		Notes:   service.Notes,
	}
	goal := f.card("Best for the goal", f.goal)
	goal.Main = true
	b.Cards = []card{goal}
	for _, speed := range []results.Ranking{f.prefill, f.decode} {
		if name := speed.Objective.Maximize; speed.Leader() != nil && name != f.goal.Objective.Maximize {
			b.Cards = append(b.Cards, f.card("Fastest "+name+" at "+tokens(speed.Objective.At), speed))
		}
	}
	return []block{b, ranking, f.byContext()}
}

// byContext ranks each context by itself: whoever needs a long one cannot serve
// the leader, and cases rank differently at depth.
func (f *field) byContext() block {
	i := slices.IndexFunc(f.axes, func(a axis) bool { return a.name == "context" })
	if i < 0 {
		return block{}
	}
	context := f.axes[i]
	t := &table{Head: []column{{Name: "context"}, {Name: "leader"}, figures("at depth", ""),
		figures("prefill", "tokens/s"), figures("decode", "tokens/s"), figures(f.memory.name, "MiB")}}
	for _, value := range context.values {
		cases := slices.DeleteFunc(slices.Clone(f.cases), func(c *results.Case) bool { return context.of(c) != value })
		for _, r := range f.Rank(cases, f.Plan.Goal) {
			if leader := r.Leader(); leader != nil && r.Objective.Maximize != "context" {
				cells := []cell{{Text: context.show(value), Class: "key"}, f.link(leader.Case), depth(r.Objective.At)}
				t.add(append(append(cells, speedCells(r.Objective, leader.Case)...), number(f.memory.peak(leader.Case), whole))...)
			}
		}
	}
	if len(t.Rows) < 2 {
		return block{}
	}
	return block{Heading: "The leader of each context", Table: t.trimmed()}
}

func speedCells(o results.Objective, c *results.Case) []cell {
	return []cell{number(receipts.Known(o.Speed(c, results.PrefillTPS)), figure), number(receipts.Known(o.Speed(c, results.DecodeTPS)), figure)}
}

// goalOf gives the name, the unit and the spelling of what an objective ranks by.
func goalOf(o results.Objective) (name, unit string, format func(float64) string) {
	if o.Maximize == "context" {
		return "context", "tokens", func(n float64) string { return tokens(int(n)) }
	}
	return cmp.Or(o.Maximize, "request"), o.Metric().Unit, figure
}

func (f *field) card(title string, r results.Ranking) card {
	leader := r.Leader()
	name, unit, format := goalOf(r.Objective)
	if r.Objective.Maximize == "" {
		unit += " per " + name
	}
	c := card{Title: title, Figure: format(*leader.Value), Unit: unit, Case: f.link(leader.Case), Gain: f.gain(r)}
	c.Lines = []string{capital(r.Title()) + ": " + plural(len(leader.Launches), "launch") + "."}
	if note := join("; ", leader.Case.DraftingNote(), leader.Case.UncheckedNote()); note != "" {
		c.Lines = append(c.Lines, capital(note)+".")
	}
	if unsteady(leader.Case, r.Objective) {
		c.Lines = append(c.Lines, "Unsteady: measure it again.")
	}
	var tied []string
	for _, e := range r.Entries {
		if e.Tied {
			tied = append(tied, f.difference(e.Case, leader.Case))
		}
	}
	if more := len(tied) - 2; more > 0 {
		tied = append(tied[:2], strconv.Itoa(more)+" more")
	}
	if len(tied) > 0 {
		c.Lines = append(c.Lines, "Tied with "+strings.Join(tied, "; ")+".")
	}
	return c
}

func capital(s string) string { return strings.ToUpper(s[:1]) + s[1:] }

// difference names a case by where it departs from another.
func (s *sweep) difference(c, from *results.Case) string {
	axes := slices.DeleteFunc(s.without(), func(a axis) bool { return a.of(c) == a.of(from) })
	if changed := settings(axes, c); c.Name == "" && changed != "" {
		return changed
	}
	return cmp.Or(c.Name, s.label(c))
}

// places is the top of the ranking, and the setting in use today wherever it stands.
func (f *field) places(limit int) *table {
	o := f.goal.Objective
	name, unit, format := goalOf(o)
	t := &table{Head: []column{figures("#", ""), {Name: "case"}, figures(name, unit), figures("prefill", "tokens/s"),
		figures("decode", "tokens/s"), figures(f.memory.name, "MiB"), figures("launches", ""), {Name: "note"}}}
	for place, e := range f.goal.Entries {
		if place >= limit && !e.Case.Baseline {
			continue
		}
		goal := number(e.Value, format)
		if o.Maximize == "prefill" || o.Maximize == "decode" {
			goal = cell{} // it has a column of its own
		}
		t.add(slices.Concat([]cell{f.place(place), f.link(e.Case), goal}, speedCells(o, e.Case),
			[]cell{number(f.memory.peak(e.Case), whole), count(len(e.Launches)), {Text: f.remark(place), Class: "remark"}})...)
	}
	return t.trimmed()
}

// place is an entry's rank; blank for one that cannot lead.
func (f *field) place(i int) cell {
	return number(receipts.Known(float64(i+1), f.goal.Entries[i].Barred == ""), whole)
}
