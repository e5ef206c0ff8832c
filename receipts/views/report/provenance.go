package report

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
)

const stamp = "2006-01-02 15:04 UTC"

func (s *sweep) title() string { return cmp.Or(s.filter.Prose(s.Plan.Title), s.Plan.Name, "Sweep") }

var blankLine = regexp.MustCompile(`\n\s*\n`)

// notes are the paragraphs of the sweep file's notes.
func (s *sweep) notes() (paragraphs []string) {
	for _, paragraph := range blankLine.Split(s.filter.Prose(s.Plan.Notes), -1) {
		if paragraph = strings.TrimSpace(paragraph); paragraph != "" {
			paragraphs = append(paragraphs, paragraph)
		}
	}
	return paragraphs
}

// facts say what was measured, on what and when.
func (s *sweep) facts() []string {
	var facts []string
	for _, g := range s.groups {
		facts = append(facts, hardware(g.machine), g.availableVRAM())
	}
	for _, m := range s.Plan.Models {
		facts = append(facts, modelName(m))
	}
	for _, e := range s.Plan.Engines {
		facts = append(facts, join(": ", e.Name, e.Version))
	}
	facts = append(facts, results.Tally(s.asked))
	if len(s.Workers) > 0 {
		last := slices.MaxFunc(s.Workers, func(a, b *results.Worker) int { return a.Last.Compare(b.Last) })
		facts = append(facts, last.Last.UTC().Format(time.DateOnly))
	}
	return slices.DeleteFunc(results.Distinct(facts), func(fact string) bool { return fact == "" })
}

// availableVRAM says how much VRAM the cases had, if others always held a good part of it.
func (g *hardwareGroup) availableVRAM() string {
	free, total := results.MostFreeVRAM(g.machine, g.cases)
	if free == 0 || free > 0.9*total {
		return ""
	}
	return "at most " + size(free) + " of VRAM was free"
}

func modelName(m receipts.Model) string {
	if len(m.Files) > 0 {
		return filepath.Base(m.Files[0].Path)
	}
	return cmp.Or(m.Name, "unnamed model")
}

// notices are what would mislead a reader who did not know it.
func (s *sweep) notices() []string {
	notices := s.Notices(s.asked)
	if s.where != "" {
		notices = slices.Insert(notices, 0, fmt.Sprintf("Only the cases where %s: %d of %d.", s.where, len(s.cases), len(s.Cases())))
	}
	return notices
}

func (s *sweep) corrections() []block {
	t := &table{Head: append(labels("when", "cases", "reason"), figures("launches superseded", ""))}
	for _, c := range s.Corrections {
		t.add(text(c.Time.UTC().Format(stamp)), code(s.filter.Private(c.Selector)), text(s.filter.Prose(c.Reason)), count(len(c.Launches)))
	}
	return []block{{Table: t.trimmed(), Intro: "Superseded launches stay in the ledger, and count for nothing in this report."}}
}

func (s *sweep) provenance() []block {
	t := &table{Head: labels("what", "which", "SHA-256"), Class: stacked}
	add := func(what, which, detail, hash string) {
		t.add(cell{Text: what, Class: "key"}, cell{Text: which, Sub: detail, Class: "label"}, code(hash))
	}
	for _, w := range s.Workers {
		run := w.Run
		add("chain head", join(", ", s.filter.Private(w.Name), plaintext.Plural(w.Head.Count, "row")),
			join(", ", "llamasweep "+run.Version+" "+run.Command, s.filter.Private(join(", ", run.Shard, run.Job)), w.Last.UTC().Format(stamp)), w.Head.Hash)
	}
	for _, g := range s.groups {
		system := []string{g.machine.OS, g.machine.Kernel}
		for _, gpu := range g.machine.GPUs {
			if gpu.Driver != "" {
				system = append(system, "driver "+gpu.Driver)
			}
		}
		add("machine", strings.Join(g.hostNames(), ", ")+": "+hardware(g.machine), join(", ", results.Distinct(system)...), "")
	}
	for _, e := range s.Plan.Engines {
		files := ""
		if len(e.Files) > 0 {
			files = plaintext.Plural(len(e.Files), "file")
		}
		add("engine", join(": ", e.Name, e.Version), files, e.SHA256)
	}
	for _, m := range s.Plan.Models {
		add("model", modelName(m), join(", ", m.Architecture, size(float64(m.Bytes())/(1<<20))), m.SHA256)
	}
	if len(s.cases) == 0 || !onlyImported(s.cases) {
		add("sweep file", s.Plan.Name, s.workload(), s.Plan.FileSHA256)
	}
	return []block{{Table: t.trimmed(), Notes: []string{
		"A chain head commits to every row before it. Publish it with the figures; llamasweep verify checks the ledger and prints the same head."}}}
}

// workload says in a line what was sent.
func (s *sweep) workload() string {
	w := s.Plan.Workload
	parts := []string{plaintext.Plural(max(s.Plan.Rounds, 1), "round"), "generated text", "greedy"}
	if len(w.Corpus) > 0 {
		parts[1] = "own text"
	}
	if w.Sampling.Temperature > 0 {
		parts[2] = fmt.Sprintf("temperature %g", w.Sampling.Temperature)
	} else if slices.ContainsFunc(s.cases, func(c *results.Case) bool { return c.Asked.SamplingSeed != nil }) {
		parts[2] = "the server's own sampling flags"
	}
	if w.Thinking {
		parts = append(parts, "thinking")
	}
	if speed := w.Probes.Speed; speed != nil && speed.Generate > 0 {
		parts = append(parts, plaintext.Plural(int(speed.Generate), "token")+" generated a request")
	}
	return strings.Join(parts, ", ")
}
