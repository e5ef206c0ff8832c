package importer

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"llamasweep/probes/outside"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// index is what a results folder holds of imported tests.
type index struct {
	// commits holds the commit of each engine, by its name.
	commits map[string]string
	// rounds holds the first time that a test took in each of its rounds, which tells
	// one run from another.
	rounds map[testKey][]int64
}

type testKey struct {
	caseID, item string
	depth        int
}

func newIndex(held *results.Results) index {
	x := index{commits: map[string]string{}, rounds: map[testKey][]int64{}}
	for _, engine := range held.Plan.Engines {
		x.commits[engine.Name] = engine.Version
	}
	for _, l := range held.Launches {
		for _, m := range l.Measurements {
			if l.Imported() && m.Bench != nil && m.Repeat == 1 {
				x.add(l.Case, m.Measurement)
			}
		}
	}
	return x
}

// add returns the round that a test's first measurement begins, or 0 if it is held.
func (x index) add(caseID string, m *receipts.Measurement) (round int) {
	if x.holds(caseID, m) {
		return 0
	}
	key := testKey{caseID, m.Item, m.Depth}
	x.rounds[key] = append(x.rounds[key], m.Bench.Nanoseconds)
	return len(x.rounds[key])
}

func (x index) holds(caseID string, m *receipts.Measurement) bool {
	return slices.Contains(x.rounds[testKey{caseID, m.Item, m.Depth}], m.Bench.Nanoseconds)
}

// chooseLabel labels a file that the user did not. One that was imported before, and
// may have grown since, keeps its label. Any other gets its own name, with a number
// if the results or another of the files use that.
func (x index) chooseLabel(file *File, files []*File) string {
	for _, label := range slices.Sorted(maps.Keys(x.commits)) {
		if x.holdsFile(label, file) {
			return label
		}
	}
	name := strings.TrimSuffix(filepath.Base(file.Path), filepath.Ext(file.Path))
	label := name
	for n := 2; ; n++ {
		_, used := x.commits[label]
		if !used && !slices.ContainsFunc(files, func(other *File) bool { return other.Label == label }) {
			return label
		}
		label = fmt.Sprintf("%s-%d", name, n)
	}
}

// holdsFile reports whether a label has a file's first test, and no other run in place of
// any of its tests. A table's figures are so short that one of them may agree by chance.
func (x index) holdsFile(label string, file *File) bool {
	seen := map[testKey]bool{}
	for i, test := range file.Tests {
		id, m := caseID(label, test), &test.Measurements()[0]
		key := testKey{id, m.Item, m.Depth}
		if (i == 0 || !seen[key] && x.rounds[key] != nil) && !x.holds(id, m) {
			return false
		}
		seen[key] = true
	}
	return true
}

// engine names a test's engine: its label, followed by its commit if the label
// stands for another commit already.
func (x index) engine(label string, test outside.Test) string {
	if commit, used := x.commits[label]; used && commit != test.Commit {
		label += " " + test.Commit
	}
	x.commits[label] = test.Commit
	return label
}

// caseID identifies a configuration under a label. Stored results that were imported
// without labels have the engine "llama-bench COMMIT", which is no part of their ids.
func caseID(label string, test outside.Test) string {
	if label == strings.TrimSpace("llama-bench "+test.Commit) {
		return digest(test.Settings())[:12]
	}
	return digest(label, test.Settings())[:12]
}
