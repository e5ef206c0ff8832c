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
		off, agrees := leader.ProofError()
		if agrees {
			continue
		}
		contenders := rankings[0].ToMeasureInFull()
		if slices.ContainsFunc(contenders, hasSamples) {
			r.log.Warn().Str("case", leader.ID).Str("label", r.constants.Label(leader)).Float64("percent", math.Round(1000*off)/10).
				Msg("its prefill time is {percent}% off the fresh prompt's, so contenders that were sampled are measured in full")
		}
		if err := r.measureInFull(ctx, contenders); err != nil {
			return err
		}
	}
}

func hasSamples(c *results.Case) bool {
	return slices.ContainsFunc(c.Measurements(), (*results.Measurement).IsSampled)
}

// retryUnplanned does for --retry what no round of the plan asks for.
func (r *runner) retryUnplanned(ctx context.Context) (err error) {
	for _, c := range keep(r.cases, func(c *results.Case) bool { return r.options.Retry && r.isOpen(c) }) {
		for _, t := range unplannedRetries(c) {
			if t.proof {
				err = r.prove(ctx, c, t.round, t.work)
			} else {
				err = r.measure(ctx, c, t.round, t.work)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// unplannedRetries lists what fails a case outside the plan's rounds: its proof, and what is invalid
// in the rounds that tune added. A measurement is replaced only by another of its own round.
func unplannedRetries(c *results.Case) (tasks []task) {
	add := func(t task) {
		if !slices.ContainsFunc(tasks, func(u task) bool {
			return u.round == t.round && u.proof == t.proof && u.work[0].Probe == t.work[0].Probe
		}) {
			tasks = append(tasks, t)
		}
	}
	for _, m := range c.Measurements() {
		switch round := m.From.Round; {
		case !c.Needs(round, m.Unit, true):
		case m.IsProof():
			add(task{round: round, work: []receipts.Work{results.ProofOf(m.Unit)}, proof: true})
		case round > c.Rounds():
			add(task{round: round, work: workOf(c, m.Probe)})
		}
	}
	if failed, proof := c.Failure(), c.ProofWork(); failed != nil && failed.InFull && proof != nil {
		add(task{round: 1, work: []receipts.Work{*proof}, proof: true})
	}
	return tasks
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
