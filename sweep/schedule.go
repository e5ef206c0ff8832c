package sweep

import (
	"context"
	"math"
	"slices"
	"time"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/sweep/forecast"
)

// runMissing is the strategy of `run`: every round of every open case. A case
// that was running when the machine went down waits until the rest are done.
func (r *runner) runMissing(ctx context.Context) error {
	var usual, suspect []*results.Case
	for _, c := range r.cases {
		if c.MachineDowns() > 0 {
			suspect = append(suspect, c)
		} else {
			usual = append(usual, c)
		}
	}
	if err := r.measureShallowFirst(ctx, usual); err != nil {
		return err
	}
	for _, cases := range [][]*results.Case{usual, suspect} {
		for round := 1; round <= r.plan.Record.Rounds; round++ {
			if err := r.runRound(ctx, cases, round); err != nil {
				return err
			}
		}
	}
	return nil
}

// isOpen reports whether this run may still launch a case.
func (r *runner) isOpen(c *results.Case) bool { return !r.settled[c] && c.Open(r.options.Retry) }

// keep returns the cases that pass a test.
func keep(cases []*results.Case, test func(*results.Case) bool) []*results.Case {
	return slices.DeleteFunc(slices.Clone(cases), func(c *results.Case) bool { return !test(c) })
}

// runRound gives each case one launch. The first round's order is chosen as it
// goes, to find which cases fit; the others follow it.
func (r *runner) runRound(ctx context.Context, cases []*results.Case, round int) error {
	queue := keep(cases, func(c *results.Case) bool { return len(c.Missing(round, r.options.Retry)) > 0 })
	if round > 1 {
		orderAgainstDrift(queue, round)
	}
	// A pruned case stays in the queue, since its proof lapses if memory is freed.
	for open := keep(queue, r.isOpen); len(open) > 0; open = keep(queue, r.isOpen) {
		f := r.forecast()
		c := r.choose(f, open, round)
		r.progress.Waiting = len(open) - 1
		if err := r.measure(ctx, c, round, c.Work); err != nil {
			return err
		}
		queue = slices.DeleteFunc(queue, func(other *results.Case) bool { return other == c })
	}
	return nil
}

// orderAgainstDrift puts cases in the order of their first launches, reversed in
// even rounds, so that a steady drift falls equally on any two of them.
func orderAgainstDrift(cases []*results.Case, round int) {
	first := func(c *results.Case) time.Time {
		if len(c.Launches) == 0 {
			return time.Time{}
		}
		return c.Launches[0].Time
	}
	slices.SortStableFunc(cases, func(a, b *results.Case) int { return first(a).Compare(first(b)) })
	if round%2 == 0 {
		slices.Reverse(cases)
	}
}

// forecast learns from the results so far, and updates the time left.
func (r *runner) forecast() *forecast.Forecast {
	f := forecast.New(r.journal.Results, r.run.Machine.Kind)
	r.progress.Finish = time.Time{}
	if left := f.SecondsLeft(keep(r.cases, r.isOpen)); left != nil {
		r.progress.Finish = time.Now().Add(receipts.Seconds(*left).Duration())
	}
	return f
}

// choose picks the next case, preferring those that can finish in the time left.
func (r *runner) choose(f *forecast.Forecast, open []*results.Case, round int) *results.Case {
	if !r.deadline.IsZero() {
		left := time.Until(r.deadline).Seconds()
		if inTime := keep(open, func(c *results.Case) bool {
			seconds := f.Seconds(c, c.Work)
			return seconds == nil || *seconds <= left
		}); len(inTime) > 0 {
			open = inTime
		}
	}
	if round > 1 {
		return open[0]
	}
	return f.Next(open)
}

// measureShallowFirst acts when the deadline is too near for a whole round: for up to
// half the time, it measures cases at their shallowest depth only.
func (r *runner) measureShallowFirst(ctx context.Context, cases []*results.Case) error {
	if r.deadline.IsZero() {
		return nil
	}
	unseen := func(c *results.Case) bool {
		return r.isOpen(c) && len(c.Launches) == 0 && len(c.Depths(results.Speed)) > 1
	}
	for halfway := time.Now().Add(time.Until(r.deadline) / 2); time.Now().Before(halfway); {
		open := keep(cases, unseen)
		if len(open) == 0 {
			break
		}
		f := r.forecast()
		if firstRoundSeconds(f, keep(cases, r.isOpen)) < time.Until(r.deadline).Seconds() {
			break
		}
		c := f.Next(open)
		work := c.Work[slices.IndexFunc(c.Work, func(w receipts.Work) bool { return w.Probe == results.Speed })]
		work.Depths = work.Depths[:1]
		r.progress.Waiting = len(open) - 1
		if err := r.measure(ctx, c, 1, []receipts.Work{work}); err != nil {
			return err
		}
	}
	return nil
}

// firstRoundSeconds is the expected time to finish the cases' first round. It is
// infinite while there is nothing to learn from.
func firstRoundSeconds(f *forecast.Forecast, cases []*results.Case) (total float64) {
	for _, c := range cases {
		seconds := f.Seconds(c, c.Work)
		if seconds == nil {
			return math.Inf(1)
		}
		if !c.Finished(1) {
			total += *seconds * f.Fits(c)
		}
	}
	return total
}
