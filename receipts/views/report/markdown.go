package report

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
	"llamasweep/receipts/views/public"
	"llamasweep/receipts/views/ranking"
	"llamasweep/receipts/views/serving"
)

// markdownPlaces is how much of a ranking a post holds.
const markdownPlaces = 20

type post struct {
	strings.Builder
	filter public.Filter
}

// Markdown writes the ranking of some cases for a post. As that is public, it
// holds no folder, host name or log text.
func Markdown(w io.Writer, r *results.Results, cases []*results.Case, where string) error {
	s := newSweep(r, cases, where)
	p := &post{filter: public.NewFilter(r)}
	for i, a := range s.axes {
		s.axes[i].mask = func(value string) string { return p.filter.Axis(a.name, value) }
	}
	p.paragraph("### ", cmp.Or(r.Plan.Name, "Sweep"))
	p.paragraph("", s.facts()...)
	for _, notice := range s.notices() {
		p.paragraph("> ", notice)
	}
	for _, g := range s.groups {
		if len(s.groups) > 1 {
			p.paragraph("#### ", hardware(g.machine))
		}
		p.ranking(g)
	}
	var heads []string
	for _, worker := range r.Workers {
		heads = append(heads, fmt.Sprintf("`%s` (%s)", worker.Head.Hash, plaintext.Plural(worker.Head.Count, "row")))
	}
	fmt.Fprintf(p, "Measured with llamasweep. Chain head: %s.\n", strings.Join(heads, ", "))
	_, err := io.WriteString(w, p.String())
	return err
}

func (p *post) ranking(g *hardwareGroup) {
	places := g.places(markdownPlaces)
	t := places.Table
	if t == nil {
		return
	}
	p.paragraph("", "Ranked by "+g.goal.Objective.String()+".")
	p.table(t)
	if more := len(g.goal.Entries) - len(t.Rows); more > 0 {
		p.paragraph("", plaintext.Plural(more, "more case")+" ranked lower.")
	}
	if leader := g.goal.Leader(); leader != nil {
		service := results.ServiceOf(leader.Case)
		shown := results.Service{Plan: &receipts.Plan{}, Case: receipts.Case{Serve: p.filter.Argv(service.Serve), Env: p.filter.Env(service.Env)}}
		p.paragraph("", join(" ", plaintext.Capital(g.goal.Title())+": "+g.label(leader.Case)+".", ranking.Gain(g.goal)))
		// An indented block has no fence that its text could close.
		for line := range strings.SplitSeq(serving.Shell(shown), "\n") {
			p.WriteString("    " + plaintext.Printable(line) + "\n")
		}
		p.WriteString("\n")
		p.paragraph("", strings.Join(service.Notes, " "))
	}
	p.paragraph("", strings.Join(places.Notes, " "))
}

func (p *post) paragraph(prefix string, parts ...string) {
	for i, part := range parts {
		parts[i] = p.text(part)
	}
	if text := join(" · ", parts...); text != "" {
		p.WriteString(prefix + text + "\n\n")
	}
}

func (p *post) table(t *table) {
	var names, rules []string
	for _, column := range t.Head {
		rule := "---"
		if column.Number {
			rule += ":"
		}
		names, rules = append(names, join(" ", column.Name, column.Unit)), append(rules, rule)
	}
	line := func(cells []string) { p.WriteString("| " + strings.Join(cells, " | ") + " |\n") }
	line(names)
	line(rules)
	for _, r := range t.Rows {
		cells := make([]string, len(r.Cells))
		for i, c := range r.Cells {
			cells[i] = p.text(c.Text)
		}
		line(cells)
	}
	p.WriteString("\n")
}

var (
	// markup matches what Markdown would act on. An underscore inside a word is text.
	markup = regexp.MustCompile("[\\\\`*\\[\\]<>|~&$#]|\\b_|_\\b|^[-+]")
	// GitHub finds mentions and issue numbers after it has read escapes; a word
	// joiner keeps them text.
	references = strings.NewReplacer("@", "@&#8288;", `\#`, `\#&#8288;`)
)

func (p *post) text(s string) string {
	return references.Replace(markup.ReplaceAllString(plaintext.Printable(p.filter.Label(s)), `\$0`))
}
