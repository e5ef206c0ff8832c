package sweep

import (
	"context"
	"errors"
	"math"
	"time"

	"llamasweep/matrices"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/sweep/plan"
	"llamasweep/sweep/tune"
)

// Tune looks for the best case for the sweep's goal, without measuring them all.
// It returns as Run does; tune.New gives the verdict on the summary's cases.
func Tune(ctx context.Context, s *matrices.Sweep, options Options) (*Summary, error) {
	if s.Probes.Speed == nil {
		return nil, plan.Mistake(s.File, errors.New("tune judges cases by the speed probe; add speed under probes"))
	}
	return runWith(ctx, s, options, "tune", (*runner).tune)
}

// tune is the strategy of `tune`: whatever launch the search asks for next.
func (r *runner) tune(ctx context.Context) error {
	left := func() float64 {
		if r.deadline.IsZero() {
			return math.Inf(1)
		}
		return time.Until(r.deadline).Seconds()
	}
	budget := left()
	r.progress.Finish = r.deadline
	// stuck are the cases whose launch changed nothing, and would be asked for again.
	stuck := map[*results.Case]bool{}
	for {
		cases := keep(r.cases, func(c *results.Case) bool { return !stuck[c] })
		trial := tune.New(r.journal.Results, r.run.Machine.Kind, cases).Next(left(), budget)
		if trial == nil {
			return nil
		}
		c := trial.Case
		missing := func() int { return len(c.MissingOf(trial.Work, trial.Round, false)) }
		before := missing()
		r.log.Info().Str("case", c.ID).Str("label", c.Label()).Stringer("trial", trial).Msg("{trial}")
		if err := r.measure(ctx, c, trial.Round, trial.Work); err != nil {
			return err
		}
		standing := c.Failure() == nil && (c.Outcome() == receipts.Pending || c.Outcome() == receipts.OK)
		stuck[c] = standing && (r.settled[c] || missing() == before)
	}
}
