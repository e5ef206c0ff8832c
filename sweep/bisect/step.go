package bisect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/goals"
	"llamasweep/receipts/results"
)

// Sides are the cases of a step's two commits, which are all that the current plan holds.
type Sides struct {
	Good, Tried *results.Case
	Goal        receipts.Goal
}

// Objective is what the sides' speeds are compared by.
func (s Sides) Objective() results.Objective {
	return results.NewObjective(goals.Timed(s.Goal), []*results.Case{s.Good, s.Tried})
}

// Work is what one side measures in a round of a step. Checks of quality run only where
// they may be the fault, and once.
func (s Sides) Work(c *results.Case, step Step, round int) []receipts.Work {
	if step.Seeks != Slower && round == 1 {
		return c.Work
	}
	return s.Objective().Work(c)
}

// Lacks reports whether one side has yet to finish a round of a step.
func (s Sides) Lacks(c *results.Case, step Step, round int) bool {
	work := s.Work(c, step, round)
	return len(work) == 0 || len(c.MissingOf(work, round, false)) > 0
}

// Evidence reads a step's rounds. The error says that the good commit did not run.
func (s Sides) Evidence(step Step) (Evidence, error) {
	if fault, detail := launchFault(s.Good); fault != "" {
		return Evidence{}, fmt.Errorf("the good commit %s %s", s.Good.Engine, fault.describe(detail))
	}
	o := s.Objective()
	e := Evidence{Better: o.Metric().Better}
	for !s.Lacks(s.Good, step, e.Rounds+1) && !s.Lacks(s.Tried, step, e.Rounds+1) {
		e.Rounds++
	}
	finished := func(c *results.Case) []results.Round {
		return slices.DeleteFunc(results.ByRound(o.Values(c)), func(r results.Round) bool { return r.Number > e.Rounds })
	}
	e.Good, e.Tried = finished(s.Good), finished(s.Tried)
	if e.Fault, e.Detail = launchFault(s.Tried); e.Fault == "" && e.Rounds > 0 {
		e.Fault, e.Detail = s.resultFault()
	}
	return e, nil
}

// launchFault says why a case does not run, if it does not.
func launchFault(c *results.Case) (Fault, string) {
	outcome, detail := c.Status()
	if failed := c.Failure(); failed != nil {
		outcome, detail = failed.End.Outcome, receipts.Or(failed.End.Failure, receipts.Failure{}).Detail
	}
	switch {
	case !outcome.Failed():
		return "", ""
	case c.Skip != "":
		return Unbuilt, detail
	case outcome == receipts.OutOfMemory || outcome == receipts.Guard && !strings.Contains(detail, "_tps"):
		return DoesNotFit, detail
	}
	return Fails, cmp.Or(detail, string(outcome))
}

// resultFault says what is wrong with a tried commit that ran, and not with the good one.
func (s Sides) resultFault() (Fault, string) {
	o := results.NewObjective(s.Goal, []*results.Case{s.Good})
	if noRoom := o.NoRoom(s.Tried); noRoom != "" && o.NoRoom(s.Good) == "" {
		return DoesNotFit, noRoom
	}
	had, _ := o.Value(s.Good)
	if has, _ := o.Value(s.Tried); o.ByContext() && has < had*(1-results.Tolerance) {
		return DoesNotFit, fmt.Sprintf("its context is %.0f tokens in place of %.0f", has, had)
	}
	check := func(gate string) string { place, _, _ := strings.Cut(gate, ": "); return place }
	for _, gate := range s.Tried.FailedGates() {
		if !slices.ContainsFunc(s.Good.FailedGates(), func(other string) bool { return check(other) == check(gate) }) {
			return Quality, gate
		}
	}
	return "", ""
}

// describe completes a sentence about a commit.
func (f Fault) describe(detail string) string {
	return map[Fault]string{
		Quality: "fails a quality check", DoesNotFit: "does not fit", Fails: "fails", Unbuilt: "cannot be built or run",
	}[f] + ": " + detail
}
