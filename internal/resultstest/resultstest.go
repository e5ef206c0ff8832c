// Package resultstest makes up ledgers for tests.
package resultstest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"llamasweep/receipts"
	"llamasweep/receipts/ledger"
	"llamasweep/receipts/results"
)

// generated is the length of every made-up answer.
const generated = 101

// Ledger is a made-up ledger, and the view of it.
type Ledger struct {
	*results.Results
	// Worker writes the rows that are added next.
	Worker string

	chains   map[string][]receipts.Row
	clock    time.Time
	launches int
}

// New starts a ledger with a run on the host "box".
func New() *Ledger {
	l := &Ledger{Results: results.New(), chains: map[string][]receipts.Row{}, clock: time.Date(2026, 5, 1, 22, 0, 0, 0, time.UTC)}
	l.RunOn("box", "kind-box")
	return l
}

// Record adds rows, a second apart.
func (l *Ledger) Record(rows ...receipts.Row) {
	for _, row := range rows {
		l.clock = l.clock.Add(time.Second)
		row.Time = l.clock
		l.chains[l.Worker] = append(l.chains[l.Worker], row)
		l.Add(l.Worker, row)
	}
}

// RunOn begins a run by the worker named after a host.
func (l *Ledger) RunOn(host, kind string) {
	l.Worker = host
	l.Record(receipts.Row{Run: &receipts.Run{Command: "run", Machine: receipts.Machine{Host: host, Kind: kind}}})
}

// Case makes a case that asks for one speed measurement at each depth. Axes are
// written as "kv=f16 ubatch=512".
func Case(id, engine, axes string, depths ...int) receipts.Case {
	c := receipts.Case{
		ID: id, Engine: engine, EngineSHA256: "sha-" + engine, ModelSHA256: "sha-model", Serve: []string{engine, "-m", "model.gguf"},
		Work: []receipts.Work{{Probe: results.Speed, Method: "method", Depths: depths, Repeats: 1}},
	}
	for pair := range strings.FieldsSeq(axes) {
		name, value, _ := strings.Cut(pair, "=")
		c.Axes = append(c.Axes, receipts.Axis{Name: name, Value: value})
	}
	return c
}

// Planned records cases, and a plan that lists them and their engines.
func (l *Ledger) Planned(plan receipts.Plan, cases ...receipts.Case) {
	plan.Rounds = cmp.Or(plan.Rounds, 1)
	listed := map[string]bool{}
	for _, c := range cases {
		l.Record(receipts.Row{Case: &c})
		plan.Cases = append(plan.Cases, c.ID)
		if !listed[c.Engine] {
			listed[c.Engine] = true
			staged := slices.ContainsFunc(l.Stages, func(s receipts.Stage) bool { return s.Engine == c.Engine })
			plan.Engines = append(plan.Engines, receipts.Engine{Name: c.Engine, API: "llama", SHA256: c.EngineSHA256, FromSource: staged})
		}
	}
	l.Record(receipts.Row{Plan: &plan})
}

// Get returns a case on the current worker's hardware.
func (l *Ledger) Get(id string) *results.Case {
	for _, w := range l.Workers {
		if w.Name == l.Worker {
			return l.Case(id, w.Run.Machine.Kind)
		}
	}
	return nil
}

// Speed makes a measurement with the given rates, in tokens a second.
func Speed(unit receipts.Unit, prefill, decode float64) receipts.Measurement {
	prefillMS, decodeMS := 1000*float64(unit.Depth)/prefill, 1000*(generated-1)/decode
	return receipts.Measurement{
		Unit: unit,
		Request: &receipts.Request{
			PromptSHA256: fmt.Sprintf("%032x%032x", unit.Depth, unit.Repeat), OutputSHA256: fmt.Sprintf("%064x", unit.Depth),
			PromptTokens: unit.Depth, CachedTokens: new(unit.Depth - 8), GeneratedTokens: generated,
			PromptMS: new(5.0), DecodeMS: &decodeMS, FirstTokenMS: 6, LastTokenMS: 6 + decodeMS,
		},
		Prefill: &receipts.Prefill{Summed: true, Tokens: unit.Depth, MS: &prefillMS, WallMS: prefillMS, StepTokens: unit.Depth, StepMS: prefillMS},
	}
}

// Speeds makes a measurement of each of a case's units.
func (l *Ledger) Speeds(id string, prefill, decode float64) []receipts.Measurement {
	var measurements []receipts.Measurement
	for _, work := range l.Get(id).Work {
		for unit := range work.Units {
			measurements = append(measurements, Speed(unit, prefill, decode))
		}
	}
	return measurements
}

// Launch records a launch, its measurements and its end, and returns its id. An
// end without an outcome is left out, as if the launch were still running.
func (l *Ledger) Launch(id string, round int, end receipts.End, measurements ...receipts.Measurement) string {
	l.launches++
	end.Launch = fmt.Sprintf("%s-%d", l.Worker, l.launches)
	l.Record(receipts.Row{Launch: &receipts.Launch{ID: end.Launch, Case: id, Round: round}})
	if len(measurements) > 0 {
		l.Record(receipts.Row{Ready: &receipts.Ready{Launch: end.Launch, Effective: l.Get(id).Asked}})
	}
	for _, m := range measurements {
		m.Launch = end.Launch
		l.Record(receipts.Row{Measurement: &m})
	}
	if end.Outcome != "" {
		l.Record(receipts.Row{End: &end})
	}
	return end.Launch
}

// Measure records a launch that does all of a round's work at the given rates.
func (l *Ledger) Measure(id string, round int, prefill, decode float64) string {
	return l.Launch(id, round, receipts.End{Outcome: receipts.OK}, l.Speeds(id, prefill, decode)...)
}

// Write stores the ledger in a new results folder, and returns the folder.
func (l *Ledger) Write(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	for name, rows := range l.chains {
		w, _, err := ledger.OpenWriter(dir, ledger.Worker{Name: name})
		if err == nil {
			err = cmp.Or(w.Append(rows...), w.Close())
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}
