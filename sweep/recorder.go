package sweep

import (
	"context"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"llamasweep/guards"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/secrets"
)

// maxRetakes bounds how often a disturbed measurement is taken again. The last
// take stands, with its flags.
const maxRetakes = 2

// retakeBudget bounds the time that a run spends on retakes. Without it, a machine
// that is disturbed now and then would triple the run: the longer a measurement, the
// surer it is to be hit, and so is its retake.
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

// recorder writes a launch's measurements with what the guards saw meanwhile, and
// decides which are taken again. A take is one request of a probe, or one run of an
// outside program. It calls beginWindow, endWindow and write, and then takeAgain.
type recorder struct {
	launchID   string
	task       task
	journal    *journal
	watch      *guards.Watch
	budget     *retakeBudget
	awaitQuiet func(context.Context)

	window    *guards.Window
	discarded bool // something of the take in hand was
	retakes   int  // in a row
}

// beginWindow starts the time that the next measurements are judged by.
func (r *recorder) beginWindow() {
	r.endWindow()
	r.window = r.watch.Begin()
}

// endWindow returns what the guards saw since beginWindow.
func (r *recorder) endWindow() (seen guards.Verdict) {
	if r.window != nil {
		seen, r.window = r.window.End(), nil
	}
	return seen
}

// write stores the measurements of one window, and completes them in place. Those
// that are to be taken again are stored too, marked so that they do not count.
func (r *recorder) write(seen guards.Verdict, measurements ...*receipts.Measurement) error {
	if len(measurements) == 0 {
		return nil
	}
	retake := r.budget.spend(seen, seen.Retake && r.retakes < maxRetakes)
	r.discarded = r.discarded || retake
	rows := make([]receipts.Row, len(measurements))
	for i, m := range measurements {
		m.Launch, m.Usage, m.Retaken = r.launchID, seen.Usage, retake
		m.Problems, m.Flags = append(m.Problems, seen.Problems...), append(m.Flags, seen.Flags...)
		for j, problem := range m.Problems {
			m.Problems[j] = secrets.Redact(problem)
		}
		rows[i].Measurement = m
	}
	if err := r.journal.write(rows...); err != nil {
		return fatalError{err}
	}
	return nil
}

// takeAgain ends a take. If any of it was discarded, it waits for the machine to be
// quiet and returns true.
func (r *recorder) takeAgain(ctx context.Context) bool {
	if !r.discarded {
		r.retakes = 0
		return false
	}
	r.discarded = false
	r.retakes++
	r.awaitQuiet(ctx)
	return true
}

// probeRecorder is the probes.Recorder of a launch.
type probeRecorder struct {
	ctx      context.Context
	recorder *recorder
	limits   receipts.Guards
	shown    func() map[string]bool // as launcher.Server.Shown
	progress *launchProgress
	log      zerolog.Logger
	warned   bool // of what the log lacks
}

func (p *probeRecorder) Need(unit receipts.Unit) bool { return p.recorder.task.needs(unit) }

func (p *probeRecorder) Begin(receipts.Unit) { p.recorder.beginWindow() }

func (p *probeRecorder) Record(m receipts.Measurement) (again bool, err error) {
	seen := p.recorder.endWindow()
	seen.Retake = seen.Retake || slices.Contains(m.Flags, receipts.FlagPaused)
	for entry, shown := range p.shown() {
		if !shown && !slices.Contains(m.Flags, receipts.FlagBeforeLog) { // the launch may be cut off before its log is judged
			m.Flags = append(m.Flags, receipts.FlagBeforeLog)
		}
		if !shown && !p.warned {
			p.log.Warn().Str("entry", entry).Msg(`so far, the log lacks the expected "{entry}"; the case is invalid unless it comes`)
			p.warned = true
		}
	}
	if err := p.recorder.write(seen, &m); err != nil {
		return false, err
	}
	if p.recorder.takeAgain(p.ctx) {
		return true, nil
	}
	if breach := results.TooSlow(p.limits, &m); breach != nil {
		return false, guardBroken(*breach)
	}
	return false, nil
}

func (p *probeRecorder) Progress(phase string, depth, done, total int) {
	p.progress.set(Step{phase, depth, done, total})
}
