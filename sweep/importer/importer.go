// Package importer turns the output of llama-bench and its like into receipts.
package importer

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"llamasweep/probes/outside"
	"llamasweep/receipts"
	"llamasweep/receipts/ledger"
	"llamasweep/receipts/results"
)

// importMethod keeps imported figures apart from those that a sweep measured.
const importMethod = "imported"

// File is the tests that one file holds.
type File struct {
	Path string
	// Label names the engine of the file's cases. Only files with equal labels share
	// cases: llama-bench records too little to tell two builds of one commit apart.
	// Import chooses one if it is empty.
	Label string
	Tests []outside.Test
}

// Read reads the file that an argument of the form FILE or LABEL=FILE names.
func Read(arg string) (*File, error) {
	f := &File{Path: arg}
	if _, err := os.Stat(arg); err != nil { // a file's own name may hold a =
		if label, path, ok := strings.Cut(arg, "="); ok && !strings.Contains(label, "/") {
			f.Label, f.Path = strings.TrimSpace(label), path
		}
	}
	input, err := os.Open(f.Path)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	f.Tests, err = outside.ReadSaved(input)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Path, err)
	}
	return f, nil
}

// Import adds the files' tests to a results folder, and returns how many of them it
// did not already hold. A test that was run again under the same label becomes a
// further round of its case. host names the machine that ran them all, or is "".
func Import(dir, version, host string, files []*File) (added int, err error) {
	first := files[0].Tests[0]
	writer, chains, err := ledger.OpenWriter(dir, ledger.Worker{Name: "import-" + digest(first.Settings(), first.Samples)[:8]})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, writer.Close()) }()

	stored := results.From(dir, chains)
	held, known := newIndex(stored), stored.Machines
	var machines []*importedMachine
	for _, file := range files {
		if file.Label == "" {
			file.Label = held.chooseLabel(file, files)
		}
		for _, test := range file.Tests {
			id := caseID(file.Label, test)
			round := held.add(id, &test.Measurements()[0])
			if round == 0 {
				continue
			}
			added++
			machine := machineOf(test, host, known)
			at := slices.IndexFunc(machines, func(m *importedMachine) bool { return m.run.Machine.Kind == machine.Kind })
			if at < 0 {
				at, known = len(machines), append(known, machine)
				machines = append(machines, &importedMachine{
					run:    receipts.Run{Command: "import", Version: version, Machine: machine},
					plan:   receipts.Plan{Name: filepath.Base(files[0].Path), Rounds: 1},
					places: map[caseRound]int{}, defined: map[string]bool{},
				})
			}
			machines[at].add(test, held.engine(file.Label, test), id, round)
		}
	}
	if added == 0 {
		return 0, nil
	}
	var rows []receipts.Row
	for _, machine := range machines {
		rows = append(rows, machine.rows()...)
	}
	return added, writer.Append(rows...)
}

// digest is the SHA-256 of some values, in hex.
func digest(values ...any) string {
	return receipts.Hash(fmt.Appendf(nil, "%#v", values))
}

// importedMachine gathers the tests of one machine.
type importedMachine struct {
	run      receipts.Run
	plan     receipts.Plan
	cases    []receipts.Row
	launches [][]receipts.Row
	places   map[caseRound]int // in launches
	defined  map[string]bool
}

type caseRound struct {
	id    string
	round int
}

func (m *importedMachine) add(test outside.Test, engine, id string, round int) {
	if !m.defined[id] {
		m.defined[id] = true
		if !slices.ContainsFunc(m.plan.Engines, func(e receipts.Engine) bool { return e.Name == engine }) {
			m.plan.Engines = append(m.plan.Engines, receipts.Engine{Name: engine, Version: test.Commit})
		}
		m.plan.Cases = append(m.plan.Cases, id)
		// Work without repeats takes whatever there is, and is never short of any.
		work := []receipts.Work{{Probe: outside.Bench, Method: importMethod}}
		m.cases = append(m.cases, receipts.Row{Case: &receipts.Case{ID: id, Engine: engine, Axes: test.Axes(), Work: work}})
	}
	at, ok := m.places[caseRound{id, round}]
	if !ok {
		at = len(m.launches)
		m.places[caseRound{id, round}] = at
		launch := &receipts.Launch{ID: "import-" + digest(id, test.Samples)[:12], Case: id, Round: round}
		m.launches = append(m.launches, []receipts.Row{{Launch: launch}})
	}
	for _, measurement := range test.Measurements() {
		measurement.Launch, measurement.Method = m.launches[at][0].Launch.ID, importMethod
		m.launches[at] = append(m.launches[at], receipts.Row{Measurement: &measurement})
	}
}

func (m *importedMachine) rows() []receipts.Row {
	rows := slices.Concat([]receipts.Row{{Run: &m.run}}, m.cases, []receipts.Row{{Plan: &m.plan}})
	for _, launch := range m.launches {
		rows = append(append(rows, launch...), receipts.Row{End: &receipts.End{Launch: launch[0].Launch.ID, Outcome: receipts.OK}})
	}
	return rows
}
