package sweep

import (
	"context"
	"math"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// proveLeader gives the leader one fresh prompt of its deepest depth.
// If that fails or disagrees another case may lead, and is proved in its turn. A strategy may
// call it at any time; runWith does so when the strategy has finished.
func (r *runner) proveLeader(ctx context.Context) error {
	for _, c := range r.cases {
		if failed := c.Failure(); r.options.Retry && !r.settled[c] && failed != nil && failed.InFull && c.ProofWork() != nil {
			if err := r.prove(ctx, c, 1, []receipts.Work{*c.ProofWork()}); err != nil {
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
		if work := leader.ProofWork(); work != nil {
			if err := r.prove(ctx, leader, 1, []receipts.Work{*work}); err != nil {
				return err
			}
		}
		if off, agrees := leader.ProofError(); !agrees {
			r.log.Warn().Str("case", leader.ID).Str("label", r.constants.Label(leader)).Float64("percent", math.Round(1000*off)/10).
				Msg("its prefill time is {percent}% off the fresh prompt's, so contenders that were sampled are measured in full")
			if err := r.measureInFull(ctx, rankings[0].ToMeasureInFull()); err != nil {
				return err
			}
		}
	}
}

// prove launches a case for some work of a round, the last of which is its ProofWork.
func (r *runner) prove(ctx context.Context, c *results.Case, round int, work []receipts.Work) error {
	r.log.Info().Str("case", c.ID).Str("label", r.constants.Label(c)).Int("depth", results.Deepest(work...)).Msg("proving the leader with a fresh prompt of {depth} tokens")
	return r.launchUntilSettled(ctx, task{c: c, round: round, work: work, retry: true, inFull: true, proof: true})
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
