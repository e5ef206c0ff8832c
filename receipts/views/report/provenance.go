package report

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

const stamp = "2006-01-02 15:04 UTC"

// facts say what was measured, on what and when.
func (s *sweep) facts() []string {
	var facts []string
	for _, f := range s.fields {
		facts = append(facts, hardware(f.machine), f.room())
	}
	for _, m := range s.Plan.Models {
		facts = append(facts, modelName(m))
	}
	for _, e := range s.Plan.Engines {
		facts = append(facts, join(": ", e.Name, e.Version))
	}
	facts = append(facts, results.Tally(s.cases))
	if len(s.Workers) > 0 {
		last := slices.MaxFunc(s.Workers, func(a, b *results.Worker) int { return a.Last.Compare(b.Last) })
		facts = append(facts, last.Last.UTC().Format(time.DateOnly))
	}
	return slices.DeleteFunc(distinct(facts), func(fact string) bool { return fact == "" })
}

// room says how much VRAM the cases had, if others always held a good part of it.
func (f *field) room() string {
	var total, most float64
	for _, gpu := range f.machine.GPUs {
		total += *cmp.Or(gpu.VRAMMiB, new(0.0))
	}
	for _, c := range f.cases {
		for _, l := range c.Launches {
			free := 0.0
			for _, mib := range l.Free.VRAMMiB {
				free += *cmp.Or(mib, &total) // unknown, so perhaps all of it
			}
			most = max(most, free)
		}
	}
	if most == 0 || most > 0.9*total {
		return ""
	}
	return "at most " + size(most) + " of VRAM was free"
}

func modelName(m receipts.Model) string {
	if len(m.Files) > 0 {
		return filepath.Base(m.Files[0].Path)
	}
	return cmp.Or(m.Name, "unnamed model")
}

// notices are what would mislead a reader who did not know it.
func (s *sweep) notices() []string {
	var notices []string
	if slices.ContainsFunc(s.Plan.Models, func(m receipts.Model) bool { return m.Name == receipts.SyntheticModel }) {
		notices = append(notices, "The model is a generated one with random weights. Its speeds mean nothing for a real model.")
	}
	if s.where != "" {
		notices = append(notices, fmt.Sprintf("Only the cases where %s: %d of %d.", s.where, len(s.cases), len(s.Cases())))
	}
	if unfinished := results.Unfinished(s.cases); unfinished != "" {
		notices = append(notices, unfinished)
	}
	settled := func(c *results.Case) bool { return c.Outcome() != receipts.Pending }
	if slices.ContainsFunc(s.cases, settled) && !slices.ContainsFunc(s.cases, (*results.Case).Sound) {
		notices = append(notices, "No case succeeded.")
	}
	if s.sharedHost() {
		notices = append(notices, "Workers shared a host: they ran at the same time on its processor and memory, and may have slowed each other.")
	}
	if slices.ContainsFunc(s.Workers, func(w *results.Worker) bool { return w.Doubt != nil }) {
		notices = append(notices, "The ledger may be incomplete: run llamasweep verify.")
	}
	return notices
}

// sharedHost reports whether launches of two workers overlapped on one host.
func (s *sweep) sharedHost() bool {
	until := map[string]map[string]time.Time{} // by host and worker
	for _, l := range s.Launches {
		host := l.Run.Machine.Host
		for worker, end := range until[host] {
			if worker != l.Worker && end.After(l.Time) {
				return true
			}
		}
		if until[host] == nil {
			until[host] = map[string]time.Time{}
		}
		if l.End != nil {
			until[host][l.Worker] = l.Time.Add(time.Duration(l.End.WallSeconds * float64(time.Second)))
		}
	}
	return false
}

func (s *sweep) corrections() []block {
	t := &table{Head: append(labels("when", "cases", "reason"), figures("launches superseded", ""))}
	for _, c := range s.Corrections {
		t.add(text(c.Time.UTC().Format(stamp)), code(c.Selector), text(c.Reason), count(len(c.Launches)))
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
		add("chain head", w.Name+", "+plural(w.Head.Count, "row"),
			join(", ", "llamasweep "+run.Version+" "+run.Command, run.Shard, run.Job, w.Last.UTC().Format(stamp)), w.Head.Hash)
	}
	for _, f := range s.fields {
		system := []string{f.machine.OS, f.machine.Kernel}
		for _, gpu := range f.machine.GPUs {
			if gpu.Driver != "" {
				system = append(system, "driver "+gpu.Driver)
			}
		}
		add("machine", strings.Join(f.hostNames(), ", ")+": "+hardware(f.machine), join(", ", distinct(system)...), "")
	}
	for _, e := range s.Plan.Engines {
		add("engine", join(": ", e.Name, e.Version), plural(len(e.Files), "file"), e.SHA256)
	}
	for _, m := range s.Plan.Models {
		var bytes int64
		for _, file := range m.Files {
			bytes += file.Bytes
		}
		add("model", modelName(m), join(", ", m.Architecture, size(float64(bytes)/(1<<20))), m.SHA256)
	}
	add("sweep file", s.Plan.Name, s.workload(), s.Plan.FileSHA256)
	return []block{{Table: t.trimmed(), Notes: []string{
		"A chain head commits to every row before it. Publish it with the figures; llamasweep verify checks the ledger and prints the same head."}}}
}

// workload says in a line what was sent.
func (s *sweep) workload() string {
	w := s.Plan.Workload
	parts := []string{plural(max(s.Plan.Rounds, 1), "round"), "generated text", "greedy"}
	if len(w.Corpus) > 0 {
		parts[1] = "own text"
	}
	if w.Sampling.Temperature > 0 {
		parts[2] = fmt.Sprintf("temperature %g", w.Sampling.Temperature)
	}
	if w.Thinking {
		parts = append(parts, "thinking")
	}
	if speed := w.Probes.Speed; speed != nil && speed.Generate > 0 {
		parts = append(parts, plural(int(speed.Generate), "token")+" generated a request")
	}
	return strings.Join(parts, ", ")
}
