package sweep

import (
	"context"
	"math"
	"slices"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// proveLeader gives the leader one fresh prompt of its deepest depth.
// If that fails or disagrees another case may lead, and is proved in its turn. A strategy may
// call it at any time; runWith does so when the strategy has finished.
func (r *runner) proveLeader(ctx context.Context) error {
	for _, c := range r.cases {
		if failed := c.Failure(); r.options.Retry && !r.settled[c] && failed != nil && failed.InFull {
			if err := r.prove(ctx, c); err != nil {
				return err
			}
		}
	}
	for tried := map[*results.Case]bool{}; ; {
		rankings := r.journal.Rank(r.cases, r.plan.Record.Goal)
		if len(rankings) == 0 || rankings[0].Leader() == nil || tried[rankings[0].Leader().Case] {
			return nil
		}
		leader := rankings[0].Leader().Case
		tried[leader], r.progress.Waiting = true, 0
		if err := r.prove(ctx, leader); err != nil {
			return err
		}
		if off, agrees := leader.ProofError(); !agrees {
			r.log.Warn().Str("case", leader.ID).Str("label", leader.Label()).Float64("percent", math.Round(1000*off)/10).
				Msg("its prefill time is {percent}% off the fresh prompt's, so contenders that were sampled are measured in full")
			if err := r.measureInFull(ctx, contenders(rankings[0], off)); err != nil {
				return err
			}
		}
	}
}

// prove gives a case its fresh prompt, if it needs one.
func (r *runner) prove(ctx context.Context, c *results.Case) error {
	work := c.ProofWork()
	if work == nil {
		return nil
	}
	r.log.Info().Str("case", c.ID).Str("label", c.Label()).Int("depth", work.Depths[0]).Msg("proving the leader with a fresh prompt of {depth} tokens")
	return r.launchUntilSettled(ctx, task{c: c, round: 1, work: []receipts.Work{*work}, retry: true, inFull: true, proof: true})
}

// contenders lists the cases that may be the best if samples are off by a share, and those
// with the same axes on other engines, whose rounds must keep taking turns with theirs. The
// leader comes last, so that its proof stands against it until all are measured.
func contenders(ranking results.Ranking, off float64) (cases []*results.Case) {
	o, leader := ranking.Objective, ranking.Leader()
	limit := (1 + math.Abs(off) + receipts.MethodTolerance) * o.Seconds(*leader.Value)
	contending := map[string]bool{} // by the key of a case's axes
	for _, e := range ranking.Entries {
		if e.Barred == "" && (o.ByContext() && *e.Value == *leader.Value || !o.ByContext() && o.Seconds(*e.Value) <= limit) {
			contending[results.AxesKey(e.Case.Axes)] = true
		}
	}
	for _, e := range slices.Backward(ranking.Entries) {
		if e.Barred == "" && contending[results.AxesKey(e.Case.Axes)] {
			cases = append(cases, e.Case)
		}
	}
	return cases
}

// measureInFull replaces the sampled figures of some cases, round by round.
func (r *runner) measureInFull(ctx context.Context, cases []*results.Case) error {
	lastRound := 0
	for _, c := range cases {
		r.states.climbing[r.stateGroup(c)] = true
		for _, l := range c.Launches {
			lastRound = max(lastRound, l.Round)
		}
	}
	for round := 1; round <= lastRound; round++ {
		for _, c := range cases {
			t := task{c: c, round: round, work: workOf(c, results.Speed), inFull: true}
			if len(t.missing()) == 0 || r.settled[c] {
				continue
			}
			if err := r.launchUntilSettled(ctx, t); err != nil {
				return err
			}
		}
	}
	return nil
}
