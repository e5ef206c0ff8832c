package sweep

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/rs/zerolog"
	"github.com/sourcegraph/conc"

	"llamasweep/guards"
	"llamasweep/receipts"
	"llamasweep/receipts/secrets"
	"llamasweep/sweep/plan"
)

// releaseTimeout bounds the wait for a stopped server's VRAM.
const releaseTimeout = 30 * time.Second

// launch is one start of a case's server, or of a program in its place, under the guards.
type launch struct {
	id   string
	task task

	plan     *plan.Plan
	journal  *journal
	monitor  *guards.Monitor
	budget   *retakeBudget // the whole run's
	log      zerolog.Logger
	files    *launchFiles
	states   *launchStates // nil if it shares none
	progress *launchProgress

	freeBefore receipts.Free
	// watch and abort are set while the launch runs. abort ends its work, and what it
	// is given becomes the cause of the launch's failure.
	watch *guards.Watch
	abort context.CancelCauseFunc
	end   receipts.End
}

// run does the launch's task while the guards sample it. An error is ours, such as a
// full disk, and not the case's.
func (l *launch) run(parent context.Context) (evidence, error) {
	samplesPath := l.files.path(receipts.SamplesPath(l.id))
	if err := os.MkdirAll(filepath.Dir(samplesPath), 0o755); err != nil {
		return evidence{}, err
	}
	samples, err := os.Create(samplesPath)
	if err != nil {
		return evidence{}, err
	}
	ctx, abort := context.WithCancelCause(parent)
	l.abort, l.watch = abort, l.monitor.Watch(l.plan.Record.Guards, l.task.c.Env, samples)
	l.progress.set(Step{Phase: phaseLoad})
	var watcher conc.WaitGroup
	watcher.Go(func() { l.watchGuards(ctx) })

	var found evidence
	if program := l.program(); program != nil {
		found = l.runInPlace(ctx, program)
	} else {
		found = l.runServer(ctx)
	}
	abort(nil)
	watcher.Wait()

	if fatal := (fatalError{}); errors.As(found.cause, &fatal) {
		err = fatal.error
	}
	var watchErr error
	l.end.Usage, watchErr = l.watch.Stop()
	if !l.watch.WaitReleased(parent, releaseTimeout) && parent.Err() == nil {
		l.log.Warn().Float64("seconds", releaseTimeout.Seconds()).Msg("VRAM had not come back {seconds} after the server ended")
	}
	return found, errors.Join(err, watchErr, samples.Sync(), samples.Close(),
		l.files.keep(receipts.SamplesPath(l.id)), l.files.keep(receipts.LogPath(l.id)))
}

// watchGuards shows progress until ctx is done, and aborts the launch if it breaks a guard
// on memory.
func (l *launch) watchGuards(ctx context.Context) {
	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	for {
		l.progress.report(l.watch.Latest())
		select {
		case <-ctx.Done():
			return
		case breach := <-l.watch.Breaches():
			l.abort(guardBroken(breach))
		case <-ticker.C:
		}
	}
}

// newRecorder returns a recorder for some of the launch's task.
func (l *launch) newRecorder(t task) *recorder {
	return &recorder{
		launchID: l.id, task: t, journal: l.journal, watch: l.watch, budget: l.budget,
		awaitQuiet: func(ctx context.Context) {
			if l.plan.Sweep.Alongside == "" { // a co-tenant is never quiet
				l.monitor.WaitQuiet(ctx, t.c.Env, l.plan.Record.Guards.QuietTimeout.Duration())
			}
		},
	}
}

// fail ends the launch with a failure, unless it only failed because the run was stopped.
func (l *launch) fail(ctx context.Context, f launchFailure) {
	if ctx.Err() != nil {
		f = launchFailure{receipts.Interrupted, receipts.Failure{Detail: "the run was stopped", Again: true}}
	}
	f.failure.Depth = l.progress.step().Depth
	f.failure.Detail = secrets.Redact(f.failure.Detail)
	l.end.Outcome, l.end.Failure = f.outcome, &f.failure
}
