package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"llamasweep/receipts"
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
	command, notes := g.command(leader.Case)
	b := block{
		Intro:    "Ranked by " + g.goal.Objective.String() + ".",
		Findings: g.findings(),
		Command:  command,
		Notes:    notes,
	}
	goal := g.card("Best for the goal", g.goal)
	goal.Main = true
	if over := g.goal.AgainstAutomatic(); over.Gain().Baseline != nil && !over.Gain().Baseline.Case.Baseline {
		goal.Lines = slices.Insert(goal.Lines, 0, ranking.Gain(over))
	}
	b.Cards = []card{goal}
	for _, speed := range []results.Ranking{g.prefill, g.decode} {
		if name := speed.Objective.Name(); speed.Leader() != nil && name != g.goal.Objective.Name() {
			c := g.card("Fastest "+name+" at "+plaintext.Tokens(speed.Objective.At), speed)
			if speed.Leader().Case == leader.Case { // the first card has said it
				c.Lines = slices.DeleteFunc(c.Lines, func(line string) bool { return slices.Contains(goal.Lines, line) })
			}
			b.Cards = append(b.Cards, c)
		}
	}
	return []block{b, places, g.byContext()}
}

// command is what serves a case, with the notes that must go with it.
func (s *sweep) command(c *results.Case) (command string, notes []string) {
	service := results.ServiceOf(c)
	if s.filter.Public() {
		service = results.Service{Plan: &receipts.Plan{}, Notes: service.Notes,
			Case: receipts.Case{Serve: s.filter.Argv(service.Serve), Env: s.filter.Env(service.Env)}}
	}
	return serving.Shell(service), service.Notes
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

// unit is that of a ranking's figure, with what a time is for.
func unit(r results.Ranking) string {
	goal := ranking.Goal(r.Objective)
	if r.Objective.Better() == results.Lower {
		return goal.Unit + " per " + goal.Name
	}
	return goal.Unit
}

func (g *hardwareGroup) card(title string, r results.Ranking) card {
	leader := r.Leader()
	c := card{Title: title, Figure: ranking.Goal(r.Objective).Format(*leader.Value), Unit: unit(r), Case: g.link(leader.Case)}
	c.Lines = []string{plaintext.Capital(r.Title()) + ": " + plaintext.Plural(len(leader.Launches), "launch") + "."}
	c.labels = r.Remarks(0, r.Title())
	for _, label := range c.labels[1:] {
		if label != "baseline" { // its gain says so
			c.Lines = append(c.Lines, plaintext.Capital(label)+".")
		}
	}
	// That the first engine is the best of the first engine goes without saying.
	if gain := r.Gain(); gain != nil && (gain.Baseline != leader || leader.Case.Baseline) {
		c.Gain = ranking.Gain(r)
	}
	if room := vramLeft(leader.Case); room != "" {
		c.Lines = append(c.Lines, room)
	}
	if unfitted := leader.Case.FittedFor(); unfitted != nil {
		c.Lines = append(c.Lines, "Its "+unfitted.Fit+" was chosen by fit, which searches for the most that memory allows.")
	}
	if off, agrees := leader.Case.ProofError(); off != 0 && agrees && r.Objective.Kind().Prompt {
		c.Lines = append(c.Lines, fmt.Sprintf("One whole fresh prompt proved its prefill, to within %.1f%%.", math.Ceil(1000*math.Abs(off))/10))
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

// vramLeft says in a sentence how much room a case leaves on the GPU, or is "".
func vramLeft(c *results.Case) string {
	free := freeVRAM(c)
	if free == nil {
		return ""
	}
	text := fmt.Sprintf("It leaves %.0f MiB of VRAM free", *free)
	if spare, guard := results.SpareVRAM(c); guard != "" && spare >= 0 && spare < 1024 { // far from it, the guard is no news
		text += fmt.Sprintf(", with %.0f MiB to spare before its %s guard", spare, guard)
	}
	return text + "."
}

func freeVRAM(c *results.Case) *float64 { return c.Usage().MinFreeVRAMMiB }

var freeVRAMColumn = figures("free VRAM", "MiB")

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
	t := &table{Class: numbered, Head: []column{figures("#", ""), {Name: "case"}}}
	beside := 1 + slices.IndexFunc(ranked.Columns, func(c ranking.Column) bool { return c.Name == g.memory.Label })
	ranked.Columns = slices.Insert(ranked.Columns, beside, ranking.Column{Name: freeVRAMColumn.Name, Unit: freeVRAMColumn.Unit, Format: plaintext.Whole})
	for _, column := range ranked.Columns {
		t.Head = append(t.Head, figures(column.Name, column.Unit))
	}
	t.Head = append(t.Head, column{Name: "note"})
	for _, row := range ranked.Rows {
		cells := []cell{placeCell(row.Place), g.link(row.Case)}
		for i, value := range slices.Insert(row.Figures, beside, freeVRAM(row.Case)) {
			cells = append(cells, number(value, ranked.Columns[i].Format))
		}
		t.add(append(cells, cell{Text: row.Remarks, Class: "remark"})...)
	}

	var notes []string
	if g.post && ranked.More > 0 {
		notes = append(notes, plaintext.Plural(ranked.More, "more case")+" ranked lower.")
	}
	if warning := ranking.QualityWarning(g.goal); warning != "" {
		notes = append(notes, warning)
	}
	return block{Table: t.trimmed(), Notes: append(notes, g.prefillNotes()...)}
}

// prefillNotes say how prefill was timed, unless by whole fresh prompts.
func (g *hardwareGroup) prefillNotes() []string {
	anyBy := func(method string) bool {
		return slices.ContainsFunc(g.goal.Entries, func(e results.Entry) bool { return results.PrefillMethod(e.Case, g.goal.Objective.At) == method })
	}
	if anyBy("sampled") {
		return []string{"Prefill is sampled: most launches restored a saved prompt, and timed a few batches at each depth. The leader is then checked against one whole prompt."}
	} else if anyBy("summed") {
		return []string{"Prefill is summed: the steps that extended one prompt to each depth, added up."}
	}
	return nil
}

// placeCell is blank for a case that cannot lead.
func placeCell(place int) cell {
	return number(receipts.Known(float64(place), place > 0), plaintext.Whole)
}
