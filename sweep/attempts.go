package sweep

import (
	"context"
	"fmt"
	"time"

	"llamasweep/internal/wait"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// maxAttempts is how many launches in a row may fail through the environment's
// fault, and measure nothing, before the run moves on to another case.
const maxAttempts = 3

// attempts launches a case to take whatever one round lacks of work, which is the
// case's own or a part of it. The case's failure is no error: an error ends the run.
func (r *runner) attempts(ctx context.Context, c *results.Case, round int, work []receipts.Work) error {
	if path := r.inputs.Changed(r.plan.Command(c.ID)); path != "" {
		r.Log.Warn().Msgf("%s: not launched, since %s has changed during this run", c.Label(), path)
		r.settled[c] = true
		return nil
	}
	// With --retry a launch may record again what stays invalid, so only a fall in
	// what is missing counts as progress.
	least := len(c.MissingOf(work, round, r.Retry))
	for attempt := 1; ; attempt++ {
		if err := r.stopping(ctx); err != nil {
			return err
		}
		if err := r.prepare(ctx); err != nil {
			return err
		}
		l := &launch{runner: r, c: c, round: round, work: work, lastAttempt: attempt == maxAttempts}
		if err := l.attempt(ctx); err != nil {
			return err
		}
		r.announce(l)
		if l.end.Outcome == receipts.Interrupted {
			return context.Cause(ctx)
		}
		if l.end.Failure == nil {
			r.streak, r.settled[c] = streak{}, c.Outcome() != receipts.OK && c.Outcome() != receipts.Pending
			return nil
		}
		if err := r.monitor.Lost(c.Env); err != nil {
			return fmt.Errorf("stopped early: %w; once the GPU is back, run again to go on", err)
		}
		if left := len(c.MissingOf(work, round, r.Retry)); left < least {
			least, attempt = left, 0
		}
		if !l.end.Failure.Again || attempt == maxAttempts {
			r.settled[c] = true
			return r.streak.add(l, keep(r.cases, r.isOpen))
		}
		// Whatever got in the way may need a moment to pass.
		wait.Sleep(ctx, time.Duration(attempt*attempt)*250*time.Millisecond)
	}
}

// stopping returns why no further launch may begin, or nil.
func (r *runner) stopping(ctx context.Context) error {
	if !r.Deadline.IsZero() && time.Now().After(r.Deadline) {
		return errOutOfTime
	}
	return context.Cause(ctx)
}

// announce logs how a launch ended.
func (r *runner) announce(l *launch) {
	label := l.c.Label()
	if r.plan.Record.Rounds > 1 || l.round > 1 {
		label += fmt.Sprintf(", round %d", l.round)
	}
	took := duration(receipts.Seconds(l.end.WallSeconds)).Round(100 * time.Millisecond)
	outcome, detail := l.c.Status()
	switch failure := l.end.Failure; {
	case failure != nil && failure.Again:
		r.Log.Warn().Msgf("%s: %s; the case stays open", label, failure.Detail)
	case failure != nil:
		r.Log.Warn().Msgf("%s: %s after %s: %s", label, l.end.Outcome, took, failure.Detail)
	case outcome != receipts.OK && outcome != receipts.Pending:
		r.Log.Warn().Msgf("%s: %s after %s: %s", label, outcome, took, detail)
	default:
		r.Log.Info().Msgf("%s: ok in %s", label, took)
	}
}
