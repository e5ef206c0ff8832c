package compare

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
)

const (
	// usualRounds is the first number of rounds that can prove a modest difference.
	usualRounds = 4
	// mostRounds is how far ahead advice looks, unless as many were run already.
	mostRounds = 40
)

// Check returns an error that lists the failed gates and the regressions proved to
// exceed the tolerance. Without any, it fails if a regression is not ruled out.
func (c *Comparison) Check() error {
	failures := c.failures()
	if len(failures) == 0 {
		failures = c.doubts()
	}
	if len(failures) == 0 {
		return nil
	}
	for i, failure := range failures {
		failures[i] = plaintext.Printable(failure)
	}
	return errors.New("the check failed:\n  " + strings.Join(failures, "\n  "))
}

func (c *Comparison) failures() (failures []string) {
	for _, s := range c.Scores {
		if s.GateFailed {
			failures = append(failures, fmt.Sprintf("%s: %s", s.Candidate, s.Reason))
		} else if s.Time != nil && s.Time.regressed(c.Tolerance) {
			failures = append(failures, fmt.Sprintf("%s takes %.1f%% longer than %s on the goal", s.Candidate, 100*(*s.Time.Ratio-1), s.Baseline))
		}
	}
	for _, p := range c.Pairs {
		for _, row := range p.Rows {
			if row.Definition.Timed && row.regressed(c.Tolerance) {
				failures = append(failures, fmt.Sprintf("%s: %s is %.3f times the baseline's", c.Title(p), row.label(), *row.Ratio))
			}
		}
	}
	return failures
}

// doubts says why the launches do not rule out a regression, and what to do.
func (c *Comparison) doubts() (doubts []string) {
	if !slices.ContainsFunc(c.Pairs, func(p *Pair) bool { return len(p.Rows) > 0 }) {
		return []string{"nothing was measured on both sides"}
	}
	for _, p := range c.Pairs {
		if p.unfinished() {
			doubts = append(doubts, c.Title(p)+": it has not finished a round; run the sweep again")
		}
	}
	if len(c.suspects()) > 0 {
		doubts = append(doubts, fmt.Sprintf("a regression of over %.3g%% is not ruled out: %s", 100*c.Tolerance, c.Advice))
	}
	return doubts
}

// suspects returns the rows that keep a check from passing, without proving a
// regression. A candidate must be shown to be within the tolerance or better on its
// score; without a score, on each pair's goal; and without a goal, on every speed.
// To ask that of all speeds would take endless rounds, so any other speed is a
// suspect only while its ratio itself is beyond the tolerance.
func (c *Comparison) suspects() (rows []*Row) {
	open := func(r *Row) bool { return !r.cleared(c.Tolerance) && !r.regressed(c.Tolerance) }
	scored := map[*Pair]bool{}
	for _, s := range c.Scores {
		for _, p := range s.scored {
			scored[p] = true
		}
		if s.Time != nil && open(s.Time) {
			rows = append(rows, s.Time)
		}
	}
	for _, p := range c.Pairs {
		for _, row := range p.Rows {
			if p.goal != nil && !row.Goal && row.Probe == p.goal.Probe && p.objective.Kind().NoDepth {
				continue // a part of the goal: of many single turns or percentiles, noise always puts one beyond
			}
			required := p.goal == nil || row.Goal && !scored[p]
			if row.Definition.Timed && open(row) && (required || row.Ratio != nil && row.excess(*row.Ratio, c.Tolerance) > 0) {
				rows = append(rows, row)
			}
		}
	}
	return rows
}

// excess is how far a ratio lies on the bad side of the tolerance, as a logarithm.
// It is negative for a ratio that is good enough.
func (r *Row) excess(ratio, tolerance float64) float64 {
	better := float64(r.Definition.Better)
	return better * math.Log((1-better*tolerance)/max(ratio, 0))
}

// regressed reports whether all of the interval is worse than the tolerance allows.
func (r *Row) regressed(tolerance float64) bool {
	return r.Low != nil && min(r.excess(*r.Low, tolerance), r.excess(*r.High, tolerance)) > 0
}

// cleared reports whether none of the interval is.
func (r *Row) cleared(tolerance float64) bool {
	return r.Verdict == Same || r.Verdict == Faster ||
		r.Low != nil && max(r.excess(*r.Low, tolerance), r.excess(*r.High, tolerance)) <= 0
}

// advice says how to settle the rows that matter most among those still open:
// the suspects, or else the undecided goals, or else any that are undecided.
func (c *Comparison) advice(of *results.Results) string {
	sweep := of.Arguments()
	if c.public.Public() {
		sweep = plaintext.Quote(c.public.Label(cmp.Or(of.Plan.Name, "sweep")) + ".yaml")
	}
	if slices.ContainsFunc(c.Scores, func(s *Score) bool { return s.redo }) {
		return "measure again on a quiet, warm machine, with 'llamasweep run " + sweep + " --redo true --reason drift'"
	}
	rows, target := c.suspects(), func(r *Row) float64 { return math.Abs(r.excess(*r.Ratio, c.Tolerance)) }
	if len(rows) == 0 {
		// An interval decides once it leaves out 1, or lies within the tolerance.
		rows, target = c.undecided(), func(r *Row) float64 {
			gap := math.Abs(math.Log(*r.Ratio))
			return max(gap, c.Tolerance-gap)
		}
	}
	if len(rows) == 0 {
		return ""
	} else if c.OfBuilds() {
		return buildAdvice(rows, sweep)
	}
	total, last, enough := 0, 0, true
	for _, r := range rows {
		more, reached := r.roundsToAdd(target)
		switch {
		case r.imported:
			return "run llama-bench again, and import that too"
		case r.apart && !reached:
			return "put both sides in one sweep file, or raise --tolerance: more rounds cannot rule out drift between sides that did not take turns"
		}
		total, last, enough = max(total, r.last+more), max(last, r.last), enough && reached
	}
	advice := fmt.Sprintf("add %s with 'llamasweep run %s --rounds %d'", plaintext.Plural(total-last, "round"), sweep, total)
	if of.LastTuned() {
		advice += ", and a --where that leaves out the cases that tune did not need"
	}
	if !enough {
		advice += "; it may take still more, or a wider --tolerance"
	}
	return advice
}

// undecided returns the goal's rows that are undecided, or without any, the others that are.
func (c *Comparison) undecided() []*Row {
	byGoal := map[bool][]*Row{}
	for _, p := range c.Pairs {
		for _, row := range p.Rows {
			if row.Verdict == Undecided {
				byGoal[row.Goal] = append(byGoal[row.Goal], row)
			}
		}
	}
	if len(byGoal[true]) > 0 {
		return byGoal[true]
	}
	return byGoal[false]
}

// roundsToAdd returns the rounds that should narrow the row's margin to a target.
// If that is out of reach, it doubles them.
func (r *Row) roundsToAdd(target func(*Row) float64) (more int, reached bool) {
	switch {
	case !r.Interleaved && !r.apart: // only the new ones will take turns
		return usualRounds, true
	case r.Rounds < usualRounds: // too few to tell the noise
		return usualRounds - r.Rounds, true
	case r.Low == nil || r.Linear:
		return r.Rounds, false
	}
	if rounds, reached := r.interval.RoundsFor(target(r), max(mostRounds, 2*r.Rounds)); reached {
		return rounds - r.Rounds, true
	}
	return r.Rounds, false
}
