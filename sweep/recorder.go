package sweep

import (
	"context"
	"slices"

	"llamasweep/guards"
	"llamasweep/launcher"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// maxRetakes bounds how often a disturbed measurement is taken again. The last
// take stands, with its flags.
const maxRetakes = 2

// recorder is a launch as the probes see it: a probes.Recorder.
type recorder struct {
	*launch
	ctx     context.Context
	window  *guards.Window
	retakes int
}

func (r *recorder) Need(unit receipts.Unit) bool { return r.c.Needs(r.round, unit, r.Retry) }

func (r *recorder) Begin(receipts.Unit) {
	r.closeWindow()
	r.window = r.watch.Begin()
}

func (r *recorder) closeWindow() (seen guards.Verdict) {
	if r.window != nil {
		seen, r.window = r.window.End(), nil
	}
	return seen
}

func (r *recorder) Record(m receipts.Measurement) (again bool, err error) {
	seen := r.closeWindow()
	m.Launch, m.Usage = r.id, seen.Usage
	m.Problems, m.Flags = append(m.Problems, seen.Problems...), append(m.Flags, seen.Flags...)
	for i, problem := range m.Problems {
		m.Problems[i] = launcher.Redact(problem)
	}
	m.Retaken = (seen.Retake || slices.Contains(m.Flags, receipts.FlagPaused)) && r.retakes < maxRetakes
	if err := r.journal.write(receipts.Row{Measurement: &m}); err != nil {
		return false, ledgerError{err}
	}
	if m.Retaken {
		r.retakes++
		r.awaitQuiet(r.ctx)
		return true, nil
	}
	r.retakes = 0
	r.recorded++
	if breach := results.TooSlow(r.plan.Record.Guards, &m); breach != nil {
		return false, broke(*breach)
	}
	return false, nil
}

// awaitQuiet comes before a retake.
func (l *launch) awaitQuiet(ctx context.Context) {
	if l.plan.Sweep.Alongside == "" { // a co-tenant is never quiet
		l.monitor.WaitQuiet(ctx, l.c.Env, duration(l.plan.Record.Guards.QuietTimeout))
	}
}

func (r *recorder) Progress(phase string, depth, done, total int) {
	r.setStep(Step{phase, depth, done, total})
}
