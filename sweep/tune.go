package sweep

import (
	"context"
	"errors"
	"math"
	"time"

	"llamasweep/matrices"
	"llamasweep/receipts"
	"llamasweep/receipts/goals"
	"llamasweep/receipts/results"
	"llamasweep/sweep/forecast"
	"llamasweep/sweep/plan"
	"llamasweep/sweep/tune"
)

// Tune looks for the best case for the sweep's goal, without measuring them all. It
// returns as Run does, and with a verdict if the search could begin.
func Tune(ctx context.Context, s *matrices.Sweep, options Options) (*Summary, *tune.Verdict, error) {
	if goals.Of(s.Goal).Probe == results.Speed && s.Probes.Speed == nil { // any other goal turns its probe on
		return nil, nil, plan.Mistake(s.File, errors.New("this goal judges cases by the speed probe; add speed under probes, or give another goal"))
	}
	var began *runner
	summary, err := runWith(ctx, s, options, "tune", func(r *runner, ctx context.Context) error {
		began = r
		return r.tune(ctx)
	})
	if began == nil || len(began.cases) == 0 {
		return summary, nil, err
	}
	return summary, new(began.search(began.cases).Verdict()), err
}

func (r *runner) search(cases []*results.Case) *tune.Search {
	f := forecast.New(r.journal.Results, r.run.Machine.Kind)
	return tune.New(r.journal.Results, cases, tune.Estimates{
		Fits:    func(c *results.Case) (bool, bool) { return f.Fits(c) > 0.5, f.Fits(c) > 0.01 },
		Seconds: f.Seconds,
	})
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
		trial := r.search(cases).Next(left(), budget)
		if trial == nil {
			return nil
		}
		c, work := trial.Case, trial.Work(trial.Case)
		missing := func() int { return len(c.MissingOf(work, trial.Round, false)) }
		before := missing()
		r.log.Info().Str("case", c.ID).Str("label", c.Label()).Str("trial", trial.Purpose).Msg("{trial}")
		if err := r.measure(ctx, c, trial.Round, work); err != nil {
			return err
		}
		standing := c.Failure() == nil && (c.Outcome() == receipts.Pending || c.Outcome() == receipts.OK)
		stuck[c] = standing && (r.settled[c] || missing() == before)
	}
}
