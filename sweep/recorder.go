package sweep

import (
	"context"
	"slices"
	"time"

	"llamasweep/guards"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/secrets"
)

// maxRetakes bounds how often a disturbed measurement is taken again. The last
// take stands, with its flags.
const maxRetakes = 2

// retakeBudget keeps a machine that is disturbed now and then from tripling the
// night: the longer a measurement, the surer it is to be hit, and so is its retake.
type retakeBudget struct{ kept, discarded time.Duration }

// spend accounts for a take, and reports whether to discard it. The budget is a
// minute and a tenth of the takes that stand. An invalid take is never kept for
// its cost, since that would lose the case.
func (b *retakeBudget) spend(seen guards.Verdict, wanted bool) (again bool) {
	again = wanted && (len(seen.Problems) > 0 || b.discarded < time.Minute+b.kept/10)
	if again {
		b.discarded += seen.Length
	} else {
		b.kept += seen.Length
	}
	return again
}

// recorder is a launch as the probes see it: a probes.Recorder.
type recorder struct {
	*launch
	ctx      context.Context
	unproved func() string // as launcher.Server.Unproved
	window   *guards.Window
	retakes  int
	warned   bool // of a line that the log lacks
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
		m.Problems[i] = secrets.Redact(problem)
	}
	if reason := r.unproved(); reason != "" { // the launch may be cut off before its log is judged
		m.Flags = append(m.Flags, "so far, "+reason)
		if !r.warned {
			r.Log.Warn().Msgf("%s: so far, %s; the case is invalid unless it comes", r.c.Label(), reason)
		}
		r.warned = true
	}
	m.Retaken = r.budget.spend(seen, (seen.Retake || slices.Contains(m.Flags, receipts.FlagPaused)) && r.retakes < maxRetakes)
	if err := r.journal.write(receipts.Row{Measurement: &m}); err != nil {
		return false, ledgerError{err}
	}
	if m.Retaken {
		r.retakes++
		r.awaitQuiet(r.ctx)
		return true, nil
	}
	r.retakes = 0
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
