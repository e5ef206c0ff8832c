package sweep

import (
	"context"
	"math"
	"slices"
	"time"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// runMissing is the strategy of `run`: every round of every open case. A case
// that was running when the machine went down waits until the rest are done.
func (r *runner) runMissing(ctx context.Context) error {
	suspect := map[*results.Case]bool{}
	for _, c := range r.cases {
		suspect[c] = c.MachineDowns() > 0
	}
	if err := r.measureShallowFirst(ctx, func(c *results.Case) bool { return !suspect[c] }); err != nil {
		return err
	}
	for _, last := range []bool{false, true} {
		inGroup := func(c *results.Case) bool { return suspect[c] == last }
		for round := 1; round <= r.plan.Record.Rounds; round++ {
			if err := r.runRound(ctx, inGroup, round); err != nil {
				return err
			}
		}
	}
	return r.noteSkipped()
}

// noteSkipped names the cases that an estimate keeps from running, and records each the first time.
func (r *runner) noteSkipped() error {
	skipped := keep(r.cases, func(c *results.Case) bool { return r.isOpen(c) && r.cannotFit(c) })
	if len(skipped) > 0 {
		r.log.Warn().Int("cases", len(skipped)).Msg("{cases} of the cases stay pending, since by an estimate they cannot fit; " +
			"status gives the figures, and --no-prune launches them")
	}
	var rows []receipts.Row
	for _, c := range skipped {
		if c.Estimate == nil {
			rows = append(rows, receipts.Row{Estimate: &receipts.Estimate{Case: c.ID, ShortMiB: math.Ceil(-r.estimates.Memory(c).SpareMiB)}})
		}
	}
	if len(rows) == 0 {
		return nil
	}
	return r.journal.write(rows...)
}

// cannotFit reports whether a case is skipped on the strength of an estimate.
func (r *runner) cannotFit(c *results.Case) bool {
	return !r.options.NoPrune && r.estimates.Skips(c)
}

// isOpen reports whether this run may still launch a case.
func (r *runner) isOpen(c *results.Case) bool { return !r.settled[c] && c.Open(r.options.Retry) }

// keep returns the cases that pass a test.
func keep(cases []*results.Case, test func(*results.Case) bool) []*results.Case {
	return slices.DeleteFunc(slices.Clone(cases), func(c *results.Case) bool { return !test(c) })
}

// runRound gives each case of a group one launch. The first round's order is chosen as it
// goes, to find which cases fit; the others follow it.
func (r *runner) runRound(ctx context.Context, inGroup func(*results.Case) bool, round int) error {
	done := map[*results.Case]bool{}
	lacks := func(c *results.Case) bool {
		return len(c.Launches) == 0 || len(c.Missing(round, r.options.Retry)) > 0
	}
	for {
		// The list is made afresh: a proof or an estimate lapses if memory is freed, and fit
		// puts one case in the place of another.
		open := keep(r.cases, func(c *results.Case) bool {
			return !done[c] && inGroup(c) && r.isOpen(c) && lacks(c) && !r.cannotFit(c)
		})
		if len(open) == 0 {
			return nil
		}
		c := r.choose(open, round)
		if !c.Unfitted() && len(c.Launches) == 0 && r.estimates.Ask(ctx, c) {
			continue // with a better estimate
		}
		r.progress.Waiting = len(open) - 1
		r.updateFinish()
		if err := r.measure(ctx, c, round, c.Work); err != nil {
			return err
		}
		done[c] = true
	}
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

// updateFinish estimates when the run will end.
func (r *runner) updateFinish() {
	r.progress.Finish = time.Time{}
	if left := r.estimates.SecondsLeft(keep(r.cases, r.isOpen), r.plan.Record.Rounds); left != nil {
		r.progress.Finish = time.Now().Add(receipts.Seconds(*left).Duration())
	}
}

// choose picks the next case, preferring those that can finish in the time left.
func (r *runner) choose(open []*results.Case, round int) *results.Case {
	if !r.deadline.IsZero() {
		left := time.Until(r.deadline).Seconds()
		if inTime := keep(open, func(c *results.Case) bool {
			seconds := r.estimates.Seconds(c, c.Work)
			return seconds == nil || *seconds <= left
		}); len(inTime) > 0 {
			open = inTime
		}
	}
	if round > 1 {
		orderAgainstDrift(open, round)
		return open[0]
	}
	return r.estimates.Next(open)
}

// measureShallowFirst acts when the deadline is too near for a whole round: for up to
// half the time, it measures cases at their shallowest depth only.
func (r *runner) measureShallowFirst(ctx context.Context, inGroup func(*results.Case) bool) error {
	if r.deadline.IsZero() {
		return nil
	}
	unseen := func(c *results.Case) bool {
		return len(c.Launches) == 0 && len(c.Depths(results.Speed)) > 1 && !c.Unfitted() && !r.cannotFit(c)
	}
	for halfway := time.Now().Add(time.Until(r.deadline) / 2); time.Now().Before(halfway); {
		all := keep(r.cases, func(c *results.Case) bool { return inGroup(c) && r.isOpen(c) })
		open := keep(all, unseen)
		if round := r.estimates.SecondsLeft(all, 1); len(open) == 0 || round != nil && *round < time.Until(r.deadline).Seconds() {
			break
		}
		c := r.estimates.Next(open)
		if r.estimates.Ask(ctx, c) {
			continue
		}
		work := c.Work[slices.IndexFunc(c.Work, func(w receipts.Work) bool { return w.Probe == results.Speed })]
		work.Depths = work.Depths[:1]
		r.progress.Waiting = len(open) - 1
		r.updateFinish()
		if err := r.measure(ctx, c, 1, []receipts.Work{work}); err != nil {
			return err
		}
	}
	return nil
}
