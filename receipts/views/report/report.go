// Package report writes results for people: as one self-contained HTML page, or
// as a post in Markdown. Both draw the same sections. The figures and rankings are those of package
// results; this package chooses, labels and draws them.
package report

import (
	"bytes"
	"io"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"llamasweep/receipts/results"
	"llamasweep/receipts/views/public"
)

// FileName is the report's name in a results folder.
const FileName = "report.html"

// Save writes the report of all cases into a results folder, and returns its
// path. It reads the ledger afresh, for the chain heads and other workers' rows.
func Save(dir string) (string, error) {
	r, err := results.Load(dir)
	if err != nil {
		return "", err
	}
	var html bytes.Buffer
	if err := HTML(&html, r, r.Cases(), ""); err != nil {
		return "", err
	}
	path := filepath.Join(dir, FileName)
	return path, renameio.WriteFile(path, html.Bytes(), 0o644)
}

// HTML writes the report of some cases. where is the expression that picked
// them, if any did.
func HTML(w io.Writer, r *results.Results, cases []*results.Case, where string) error {
	return pageTemplate().Execute(w, newSweep(r, cases, where, public.Filter{}).page())
}

// PublicHTML is HTML without folders, host names and log text.
func PublicHTML(w io.Writer, r *results.Results, cases []*results.Case, where string) error {
	return pageTemplate().Execute(w, newSweep(r, cases, where, public.NewFilter(r)).page())
}

// page gathers the sections. Whatever puts a log line, a host's name or a flag's value into
// one must pass it through s.filter; all other text is filtered here, as a label.
func (s *sweep) page() *page {
	p := &page{Title: s.title(), Facts: s.facts(), Notes: s.notes(), Notices: s.notices()}
	p.add("answer", "Answer", s.each((*hardwareGroup).answer))
	p.add("hosts", "Hosts", s.hosts())
	p.add("tradeoff", "Size, speed and quality", s.each((*hardwareGroup).tradeoff))
	p.add("depth", "Speed by depth", s.each((*hardwareGroup).depths))
	p.add("memory", "Speed for memory", s.each((*hardwareGroup).pareto))
	p.add("fit", "What fitted", s.each((*hardwareGroup).fitMap))
	p.add("axes", "Axes", s.each((*hardwareGroup).effects))
	p.add("engines", "Engines", s.engines())
	p.add("history", "History of builds", s.history())
	p.add("builds", "Builds", s.builds())
	p.add("drafting", "Drafting", s.each((*hardwareGroup).drafting))
	p.add("quality", "Quality", s.each((*hardwareGroup).quality))
	p.add("outside", "Outside benchmarks", s.each((*hardwareGroup).outside))
	if !s.post {
		p.add("timelines", "Memory over time", s.each((*hardwareGroup).timelines))
		p.add("failures", "Failures", s.each((*hardwareGroup).failures))
		p.add("cases", "All cases", s.each((*hardwareGroup).table))
	}
	p.add("corrections", "Corrections", s.corrections())
	p.add("provenance", "Provenance", s.provenance())
	for i, part := range p.Parts {
		// A post must stay short, and the states of builds are not those of cases.
		if part.ID == "answer" || !s.post && part.ID != "builds" {
			p.Parts[i].Terms = termsOf(part.Blocks, !s.post)
		}
	}
	p.publish(s.filter)
	return p
}

// add appends a section, unless none of its blocks has data.
func (p *page) add(id, title string, blocks []block) {
	if blocks = slices.DeleteFunc(blocks, block.empty); len(blocks) > 0 {
		p.Parts = append(p.Parts, section{ID: id, Title: title, Blocks: blocks})
	}
}

// each gathers a section's blocks for every kind of hardware, and names the
// hardware if there are several.
func (s *sweep) each(draw func(*hardwareGroup) []block) []block {
	var blocks []block
	for _, g := range s.groups {
		own := slices.DeleteFunc(draw(g), block.empty)
		if len(s.groups) > 1 && len(own) > 0 {
			own[0].Heading = join(": ", g.name(), own[0].Heading)
		}
		blocks = append(blocks, own...)
	}
	return blocks
}
