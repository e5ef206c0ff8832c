// Package importer turns llama-bench's output into receipts.
package importer

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"llamasweep/probes/outside"
	"llamasweep/receipts"
	"llamasweep/receipts/ledger"
	"llamasweep/receipts/results"
)

// importMethod keeps imported figures apart from those that a sweep measured.
const importMethod = "imported"

// ReadBench reads files that llama-bench wrote.
func ReadBench(paths []string) (tests []outside.Test, err error) {
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		before := len(tests)
		err = outside.ReadTests(file, func(test outside.Test) error {
			tests = append(tests, test)
			return nil
		})
		file.Close()
		if err == nil && len(tests) == before {
			err = errors.New("it holds no test; run llama-bench with -o json or -o jsonl")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return tests, nil
}

// Import adds the tests to a results folder, and returns how many of them it did
// not already hold. A test that was run again becomes a further round of its case.
func Import(dir, name, version string, tests []outside.Test) (added int, err error) {
	writer, chains, err := ledger.OpenWriter(dir, ledger.Worker{Name: "import-" + digest(tests[0].Settings(), tests[0].Samples)[:8]})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, writer.Close()) }()

	known := taken{}
	for _, l := range results.From(dir, chains).Launches {
		for _, m := range l.Measurements {
			if l.Imported() && m.Bench != nil && m.Repeat == 1 {
				known.add(l.Case, m.Measurement)
			}
		}
	}
	var machines []*importedMachine
	for _, test := range tests {
		id := digest(test.Settings())[:12]
		round := known.add(id, &test.Measurements()[0])
		if round == 0 {
			continue
		}
		added++
		machine := receipts.Machine{Host: "imported", Kind: "imported-" + digest(test.CPU, test.GPU)[:8], CPU: test.CPU}
		at := slices.IndexFunc(machines, func(m *importedMachine) bool { return m.run.Machine.Kind == machine.Kind })
		if at < 0 {
			if test.GPU != "" {
				machine.GPUs = []receipts.GPU{{Name: test.GPU}}
			}
			at, machines = len(machines), append(machines, &importedMachine{
				run: receipts.Run{Command: "import", Version: version, Machine: machine}, plan: receipts.Plan{Name: name, Rounds: 1},
				places: map[caseRound]int{}, defined: map[string]bool{},
			})
		}
		machines[at].add(test, id, round)
	}
	var rows []receipts.Row
	for _, machine := range machines {
		rows = append(rows, machine.rows()...)
	}
	if added == 0 {
		return 0, nil
	}
	return added, writer.Append(rows...)
}

// digest is the SHA-256 of some values, in hex.
func digest(values ...any) string {
	return receipts.Hash(fmt.Appendf(nil, "%#v", values))
}

// taken holds, for each test of each case, the first time of each of its rounds.
// To the nanosecond, that tells one run from another.
type taken map[takenKey][]int64

type takenKey struct {
	id, item string
	depth    int
}

// add returns the round that a test's first measurement begins, or 0 if it is known.
func (t taken) add(id string, m *receipts.Measurement) (round int) {
	key := takenKey{id, m.Item, m.Depth}
	if slices.Contains(t[key], m.Bench.Nanoseconds) {
		return 0
	}
	t[key] = append(t[key], m.Bench.Nanoseconds)
	return len(t[key])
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

func (m *importedMachine) add(test outside.Test, id string, round int) {
	if !m.defined[id] {
		m.defined[id] = true
		engine := strings.TrimSpace("llama-bench " + test.Commit)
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
