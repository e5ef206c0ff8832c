package sweep

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"llamasweep/matrices"
	"llamasweep/receipts/goals"
	"llamasweep/receipts/results"
	"llamasweep/sweep/plan"
	"llamasweep/sweep/tune"
)

// Tune looks for the best case for the sweep's goal, without measuring them all. It
// returns as Run does, and with a verdict if the search could begin.
func Tune(ctx context.Context, s *matrices.Sweep, options Options) (*Summary, *tune.Verdict, error) {
	if goals.Of(s.Goal).Probe == results.Speed && s.Probes.Speed == nil { // any other goal turns its probe on
		return nil, nil, plan.Mistake(s.File, errors.New("this goal judges cases by the speed probe; add speed under probes, or give another goal"))
	}
	if goals.Of(s.Goal).ByQuality {
		return nil, nil, plan.Mistake(s.File, errors.New("a goal of quality compares every case, so use run"))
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
	return tune.New(r.journal.Results, cases, tune.Estimates{
		Fits: func(c *results.Case) (expected, possible bool) {
			memory := r.estimates.Memory(c)
			return memory.Fits(), !memory.CannotFit()
		},
		Fitted: func(c *results.Case) (value string) {
			if expected := r.estimates.ExpectedFit(c.Case); expected != nil {
				value, _ = expected.Case.Axes.Get(c.Fit)
			}
			return value
		},
		Seconds: r.estimates.Seconds,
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
	stuck, hooked := map[*results.Case]bool{}, false
	for {
		trial := r.search(keep(r.cases, func(c *results.Case) bool { return !stuck[c] })).Next(left(), budget)
		if trial == nil {
			return nil
		}
		// A hook that frees memory, or the engine's own estimate, may change the choice.
		if !hooked {
			if err := r.freeMemoryFirst(ctx); err != nil {
				return err
			}
			hooked = true
			continue
		}
		if len(trial.Case.Launches) == 0 && r.estimates.Ask(ctx, trial.Case) {
			continue
		}
		moved, err := r.try(ctx, trial)
		if err != nil {
			return err
		}
		stuck[trial.Case] = !moved
	}
}

// try makes a trial's launch, and reports whether that has changed where its case stands.
func (r *runner) try(ctx context.Context, trial *tune.Trial) (moved bool, err error) {
	c, work := trial.Case, trial.Work(trial.Case)
	if trial.Proof && c.ProofWork() == nil {
		err = r.proveLeader(ctx)
		return !c.AwaitsProof() || c.Outcome().Failed(), err
	} else if trial.Proof {
		err = r.prove(ctx, c, trial.Round, work)
		return c.ProofWork() == nil || c.Outcome().Failed() || c.Failure() != nil, err
	}
	r.log.Info().Str("case", c.ID).Str("label", r.constants.Label(c)).Str("trial", trial.Purpose).Msg("{trial}")
	if c.Unfitted() {
		fitted, err := r.fit(ctx, c, trial.Work)
		return fitted != nil && !slices.Contains(r.cases, c), err
	}
	before := len(c.MissingOf(work, trial.Round, false))
	err = r.measure(ctx, c, trial.Round, work)
	return c.Failure() != nil || c.Outcome().Failed() || !r.settled[c] && len(c.MissingOf(work, trial.Round, false)) < before, err
}
