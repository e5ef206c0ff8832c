package report

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/goals"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
	"llamasweep/receipts/views/ranking"
	"llamasweep/receipts/views/serving"
)

// How many places of the ranking open the HTML report, and how many a table of the top holds.
const shortlist, topPlaces = 6, 20

func (g *hardwareGroup) answer() []block {
	limit := shortlist
	if g.post {
		limit = topPlaces
	}
	places := g.places(limit)
	leader := g.goal.Leader()
	if leader == nil {
		return []block{places}
	}
	service := results.ServiceOf(leader.Case)
	if g.filter.Public() {
		service = results.Service{Plan: &receipts.Plan{}, Notes: service.Notes,
			Case: receipts.Case{Serve: g.filter.Argv(service.Serve), Env: g.filter.Env(service.Env)}}
	}
	b := block{
		Intro:   "Ranked by " + g.goal.Objective.String() + ".",
		Command: serving.Shell(service),
		Notes:   service.Notes,
	}
	goal := g.card("Best for the goal", g.goal)
	goal.Main = true
	b.Cards = []card{goal}
	for _, speed := range []results.Ranking{g.prefill, g.decode} {
		if name := speed.Objective.Name(); speed.Leader() != nil && name != g.goal.Objective.Name() {
			b.Cards = append(b.Cards, g.card("Fastest "+name+" at "+plaintext.Tokens(speed.Objective.At), speed))
		}
	}
	return []block{b, places, g.byContext()}
}

// byContext ranks each context by itself: whoever needs a long one cannot serve
// the leader, and cases rank differently at depth.
func (g *hardwareGroup) byContext() block {
	i := slices.IndexFunc(g.axes, func(a axis) bool { return a.name == "context" })
	if i < 0 {
		return block{}
	}
	context := g.axes[i]
	t := &table{Head: []column{{Name: "context"}, {Name: "leader"}, figures("at depth", ""),
		figures("prefill", "tokens/s"), figures("decode", "tokens/s"), figures(g.memory.Label, "MiB")}}
	for _, value := range context.values {
		cases := slices.DeleteFunc(slices.Clone(g.cases), func(c *results.Case) bool { return context.of(c) != value })
		for _, r := range g.Rank(cases, g.Plan.Goal) {
			if leader := r.Leader(); leader != nil && !r.Objective.ByContext() {
				cells := []cell{{Text: context.show(value), Class: "key"}, g.link(leader.Case), depth(r.Objective.At)}
				t.add(append(append(cells, speedCells(r.Objective, leader.Case)...), number(g.memory.Of(leader.Case), plaintext.Whole))...)
			}
		}
	}
	if len(t.Rows) < 2 {
		return block{}
	}
	return block{Heading: "The leader of each context", Table: t.trimmed()}
}

func speedCells(o results.Objective, c *results.Case) []cell {
	return []cell{number(receipts.Known(o.Speed(c, results.PrefillTPS)), plaintext.Figure), number(receipts.Known(o.Speed(c, results.DecodeTPS)), plaintext.Figure)}
}

func (g *hardwareGroup) card(title string, r results.Ranking) card {
	leader := r.Leader()
	goal := ranking.Goal(r.Objective)
	if r.Objective.Kind().Metric == goals.RequestSeconds && !r.Objective.ByContext() {
		goal.Unit += " per " + goal.Name
	}
	c := card{Title: title, Figure: goal.Format(*leader.Value), Unit: goal.Unit, Case: g.link(leader.Case), Gain: ranking.Gain(r)}
	c.Lines = []string{plaintext.Capital(r.Title()) + ": " + plaintext.Plural(len(leader.Launches), "launch") + "."}
	for _, w := range r.Warnings(r.Entries[:1]) {
		c.Lines = append(c.Lines, plaintext.Capital(w.Label)+".")
	}
	if leader.KL != nil {
		c.Lines = append(c.Lines, "KL "+ranking.KL(*leader.KL)+": a "+ranking.Loss(*leader.KL)+" loss of quality.")
	}
	var tied []string
	for _, e := range r.Entries {
		if e.Standing == results.Tied {
			tied = append(tied, g.difference(e.Case, leader.Case))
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

// difference names a case by where it departs from another.
func (s *sweep) difference(c, from *results.Case) string {
	axes := slices.DeleteFunc(s.without(), func(a axis) bool { return a.of(c) == a.of(from) })
	if changed := settings(axes, c); c.Name == "" && changed != "" {
		return changed
	}
	return cmp.Or(c.Name, s.label(c))
}

// places draws the top of the ranking, and gives the notes that explain it.
func (g *hardwareGroup) places(limit int) block {
	ranked := ranking.New(g.goal, limit, g.goal.Title())
	t := &table{Head: []column{figures("#", ""), {Name: "case"}}}
	for _, column := range ranked.Columns {
		t.Head = append(t.Head, figures(column.Name, column.Unit))
	}
	t.Head = append(t.Head, column{Name: "note"})
	for _, row := range ranked.Rows {
		cells := []cell{placeCell(row.Place), g.link(row.Case)}
		for i, value := range row.Figures {
			cells = append(cells, number(value, ranked.Columns[i].Format))
		}
		t.add(append(cells, cell{Text: row.Remarks, Class: "remark"})...)
	}

	var notes []string
	if g.post && ranked.More > 0 {
		notes = append(notes, plaintext.Plural(ranked.More, "more case")+" ranked lower.")
	}
	if g.goal.Leader() != nil {
		notes = append(notes, "A leader is the best figure seen; only compare and tune name a winner. Tied is shown to be within "+
			plaintext.Percent(results.Tolerance)+" of it, and undecided is shown to be neither tied nor slower.")
	}
	anyBy := func(method string) bool {
		return slices.ContainsFunc(g.goal.Entries, func(e results.Entry) bool { return results.PrefillMethod(e.Case, g.goal.Objective.At) == method })
	}
	if anyBy("sampled") {
		notes = append(notes, "Prefill is sampled: most launches restored a saved prompt, and timed a few batches at each depth.")
	} else if anyBy("summed") {
		notes = append(notes, "Prefill is summed: the steps that extended one prompt to this depth, added up.")
	}
	return block{Table: t.trimmed(), Notes: append(notes, ranked.Warnings...)}
}

// placeCell is blank for a case that cannot lead.
func placeCell(place int) cell {
	return number(receipts.Known(float64(place), place > 0), plaintext.Whole)
}
