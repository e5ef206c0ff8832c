package sweep

import (
	"context"
	"errors"
	"time"

	"llamasweep/internal/wait"
	"llamasweep/sweep/slurm"
)

// errOutOfTime is the cause of a context that reached Options.Deadline.
var errOutOfTime = errors.New("the time allowed ran out")

// withDeadline runs a strategy until the deadline, or the Slurm job's if that is earlier.
func (r *runner) withDeadline(ctx context.Context, strategy strategy) error {
	if r.run.Job != "" {
		if end, err := slurm.EndTime(ctx, r.run.Job); err != nil {
			r.log.Warn().Err(err).Msg("the job's time limit is unknown: {error}")
		} else if !end.IsZero() && (r.deadline.IsZero() || end.Before(r.deadline)) {
			r.deadline = end
		}
	}
	if !r.deadline.IsZero() {
		// Stopping a server and running the hooks take a little time too.
		reserve := min(time.Until(r.deadline)/50, 30*time.Second)
		r.deadline = r.deadline.Add(-reserve).Round(0)
	}
	ctx, release := withWallDeadline(ctx, r.deadline, time.Now)
	defer release()
	err := strategy(r, ctx)
	if errors.Is(err, errOutOfTime) {
		r.log.Info().Msg("stopped in time; run again to go on")
		return nil
	}
	return err
}

// withWallDeadline returns a context that ends when the wall clock reaches the deadline,
// unless that is zero. It reads the clock every second, since timers stand still
// in a suspend.
func withWallDeadline(parent context.Context, deadline time.Time, clock func() time.Time) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		for !deadline.IsZero() && ctx.Err() == nil {
			if left := deadline.Round(0).Sub(clock()); left > 0 {
				wait.Sleep(ctx, min(left, time.Second))
			} else {
				cancel(errOutOfTime)
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}
