package report

import (
	"cmp"
	"io"
	"regexp"
	"slices"
	"strings"

	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
	"llamasweep/receipts/views/public"
)

// postedRows is the most rows of a table in Markdown, since forums limit a post's length.
const postedRows = 100

// Markdown writes the report of some cases for a post. As that is public, it
// holds no folder, host name or log text.
func Markdown(w io.Writer, r *results.Results, cases []*results.Case, where string) error {
	s := newSweep(r, cases, where, public.NewFilter(r))
	s.post = true
	return s.page().writeMarkdown(w)
}

type post struct{ strings.Builder }

// writeMarkdown leaves out the charts, and the blocks and sections that hold nothing else.
func (p *page) writeMarkdown(w io.Writer) error {
	var out post
	out.paragraph("### ", p.Title)
	out.paragraph("", strings.Join(p.Facts, " · "))
	for _, note := range p.Notes {
		lines := strings.Split(note, "\n")
		for i, line := range lines {
			lines[i] = escape(line)
		}
		out.WriteString(strings.Join(lines, "  \n") + "\n\n") // two spaces keep a line break
	}
	for _, notice := range p.Notices {
		out.paragraph("> ", notice)
	}
	for _, part := range p.Parts {
		title, heading := part.Title, ""
		for _, b := range part.Blocks {
			// A heading may name the hardware of the blocks that follow.
			heading = cmp.Or(b.Heading, heading)
			if b.Charts = nil; !b.empty() {
				out.paragraph("#### ", title)
				out.paragraph("##### ", heading)
				out.block(b)
				title, heading = "", ""
			}
		}
		for _, t := range part.Terms {
			out.paragraph("", plaintext.Capital(t.Label)+": "+t.Meaning)
		}
	}
	_, err := io.WriteString(w, out.String()+"Measured with llamasweep.\n")
	return err
}

func (p *post) block(b block) {
	p.paragraph("", b.Intro)
	for _, f := range b.Findings {
		p.paragraph("- ", join(" ", f.Question, f.Answer+".", f.Detail))
	}
	for _, c := range b.Cards {
		p.paragraph("- ", join(" ", slices.Concat([]string{c.Title + ":", c.Figure, c.Unit + ",", c.Case.Text + ".", c.Gain}, c.Lines)...))
	}
	if b.Command != "" {
		// An indented block has no fence that its text could close.
		p.paragraph("", "To serve it:")
		for line := range strings.SplitSeq(b.Command, "\n") {
			p.WriteString("    " + plaintext.Printable(line) + "\n")
		}
		p.WriteString("\n")
	}
	if b.Table != nil {
		p.table(b.Table)
	}
	for _, note := range b.Notes {
		p.paragraph("", note)
	}
}

func (p *post) paragraph(prefix, text string) {
	if text = escape(text); text != "" {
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
		names, rules = append(names, escapeInline(join(" ", column.Name, column.Unit))), append(rules, rule)
	}
	line := func(cells []string) { p.WriteString("| " + strings.Join(cells, " | ") + " |\n") }
	if names[0] == escapeInline("#") {
		names[0] = "#" // with no number after it, it refers to nothing
	}
	line(names)
	line(rules)
	for _, r := range t.Rows[:min(len(t.Rows), postedRows)] {
		cells := make([]string, len(r.Cells))
		for i, c := range r.Cells {
			if cells[i] = escapeInline(c.Text); c.Sub != "" {
				cells[i] += " (" + escapeInline(c.Sub) + ")"
			}
		}
		line(cells)
	}
	p.WriteString("\n")
	if more := len(t.Rows) - postedRows; more > 0 {
		p.paragraph("", "The table leaves out "+plaintext.Plural(more, "more row")+"; --where picks fewer cases.")
	}
}

var (
	// markup matches what Markdown would act on. An underscore inside a word is text.
	markup = regexp.MustCompile("[\\\\`*\\[\\]<>|~&$#]|\\b_|_\\b")
	// listMark matches what would make a paragraph a list, a rule or a heading.
	listMark = regexp.MustCompile(`^()([-+=:])|^(\d+)([.)](?: |$))`)
	// GitHub finds mentions and issue numbers after it has read escapes; a word
	// joiner keeps them text.
	references = strings.NewReplacer("@", "@&#8288;", `\#`, `\#&#8288;`)
)

// escape keeps text from being read as Markdown at the start of a line.
func escape(text string) string {
	return listMark.ReplaceAllString(escapeInline(text), `$1$3\$2$4`)
}

func escapeInline(text string) string {
	return references.Replace(markup.ReplaceAllString(strings.TrimSpace(plaintext.Printable(text)), `\$0`))
}
