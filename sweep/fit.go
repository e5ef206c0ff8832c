package sweep

import (
	"context"
	"slices"

	"llamasweep/launcher"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/settings"
	"llamasweep/sweep/estimate"
)

// fitSearch finds the value of one unfitted case. Where it stands follows from the results,
// so it goes on after an interruption.
type fitSearch struct {
	*runner
	unfitted   *results.Case
	candidates []*launcher.Command
	work       func(*results.Case) []receipts.Work
}

// fit launches an unfitted case's candidates until it has the most demanding that keeps the
// guards, and returns that. Each launch takes the first round of the part of a candidate's
// work that work returns. If nothing keeps the guards, the case is one that failed. It is nil
// if a launch could not be made. An error ends the run.
func (r *runner) fit(ctx context.Context, unfitted *results.Case, work func(*results.Case) []receipts.Work) (*results.Case, error) {
	s := fitSearch{r, unfitted, r.candidates(unfitted), work}
	defer r.refreshCases()
	for tries := 0; ; tries++ {
		bracket, err := s.bracket(tries)
		if err != nil {
			return nil, err
		}
		if bracket.Low+1 == bracket.High {
			return s.end(bracket, s.whyNot(bracket))
		}
		if err := r.freeMemoryFirst(ctx); err != nil {
			return nil, err
		}
		index, cannotFit := r.estimates.NextFit(ctx, unfitted.Case, bracket)
		if cannotFit && !r.options.NoPrune {
			return s.end(bracket, s.label(index)+" was not launched, since it needs more memory than this one left")
		}
		if high := s.caseAt(bracket.High); bracket.Low < 0 && high != nil && !overLimit(high) {
			index = 0 // if that fails too, the value is not the cause
		}
		if decided, err := s.try(ctx, index, bracket); err != nil || !decided {
			r.settled[unfitted] = err == nil
			return nil, err
		}
	}
}

// freeMemoryFirst runs the before hook, which may free the memory that estimates go by.
func (r *runner) freeMemoryFirst(ctx context.Context) error {
	err := r.hooks.beforeRun(ctx)
	r.noteFreeMemory()
	return err
}

func (r *runner) candidates(unfitted *results.Case) (all []*launcher.Command) {
	count, at := r.plan.Candidates(unfitted.ID)
	for i := range count {
		all = append(all, at(i))
	}
	return all
}

// launchesOf returns a case's launches. Those of an unfitted case are its candidates'.
func (r *runner) launchesOf(c *results.Case) []*results.Launch {
	launches := slices.Clip(c.Launches)
	for _, command := range r.candidates(c) {
		if candidate := r.journal.Case(command.Case.ID, c.Kind); candidate != nil {
			launches = append(launches, candidate.Launches...)
		}
	}
	return launches
}

// addCandidate lets a candidate be launched, and brings its row in the ledger up to date.
func (r *runner) addCandidate(unfitted *results.Case, id string) error {
	command, known := r.plan.Candidate(unfitted.ID, id), r.journal.Case(id, r.run.Machine.Kind)
	if command == nil || known != nil && sameRecord(known.Case, &command.Case) {
		return nil
	}
	return r.journal.write(receipts.Row{Case: &command.Case})
}

// resumeFits takes up the values that earlier runs found.
func (r *runner) resumeFits() error {
	for _, c := range r.planned {
		if fitted := c.Fitted(); fitted != nil {
			if err := r.addCandidate(c, fitted.ID); err != nil {
				return err
			}
		}
	}
	r.refreshCases()
	return nil
}

// refreshCases puts each case whose value is found in the place of its unfitted one.
func (r *runner) refreshCases() {
	r.cases = results.WithFitted(r.planned, func(c *results.Case) bool {
		if r.plan.Command(c.Fitted().ID) == nil {
			return false
		}
		if failed, searched := r.searched[c]; searched {
			return failed || c.FitHolds()
		}
		return c.FitHolds() && !r.options.Retry && !r.options.NoPrune
	})
}

// caseAt returns the case of a candidate, or nil if the ledger has none.
func (s fitSearch) caseAt(index int) *results.Case {
	if index < 0 || index >= len(s.candidates) {
		return nil
	}
	return s.journal.Case(s.candidates[index].Case.ID, s.run.Machine.Kind)
}

func (s fitSearch) label(index int) string {
	value, _ := s.candidates[index].Case.Axes.Get(s.unfitted.Fit)
	return s.unfitted.Fit + " " + value
}

// overLimit reports whether a case failed by needing more than it may have.
func overLimit(c *results.Case) bool {
	return slices.Contains([]receipts.Outcome{receipts.OutOfMemory, receipts.Guard, receipts.Pruned}, c.Outcome())
}

// judge says whether a candidate has been tried, and whether it asked too much. More on the GPU
// is what a case needs that was too slow, or short of RAM.
func (s fitSearch) judge(c *results.Case) (tried, tooMuch bool) {
	if !c.Outcome().Failed() {
		return len(c.Measurements()) > 0 && len(c.MissingOf(s.work(c), 1, false)) == 0, false
	}
	if s.isOpen(c) {
		return false, false
	}
	shortage := c.Shortage()
	tooLittle := c.Outcome() == receipts.Guard && shortage == nil || shortage != nil && shortage.Memory == results.RAM
	return true, !tooLittle || s.unfitted.Fit == settings.Context.Axis
}

// bracket reads where the search stands.
func (s fitSearch) bracket(tries int) (estimate.Bracket, error) {
	b := estimate.Bracket{Low: -1, High: len(s.candidates), Tries: tries}
	for i, command := range slices.Backward(s.candidates) {
		if s.caseAt(i) == nil {
			continue
		}
		if err := s.addCandidate(s.unfitted, command.Case.ID); err != nil {
			return b, err
		}
		if tried, tooMuch := s.judge(s.caseAt(i)); tooMuch {
			b.High = i
		} else if tried {
			b.Low = i
			break
		}
	}
	return b, nil
}

// try launches a candidate, and reports whether that decided it.
func (s fitSearch) try(ctx context.Context, index int, b estimate.Bracket) (decided bool, err error) {
	if best := s.caseAt(b.Low); best != nil && !best.Outcome().Failed() { // it is shown if the run is cut short
		if err := s.record(best, ""); err != nil {
			return false, err
		}
	}
	if err = s.addCandidate(s.unfitted, s.candidates[index].Case.ID); err != nil {
		return false, err
	}
	c := s.caseAt(index)
	if s.isOpen(c) || c.Outcome() == receipts.OK {
		err = s.measure(ctx, c, 1, s.work(c))
	}
	decided, _ = s.judge(c)
	return decided, err
}

// whyNot says why a closed bracket goes no higher.
func (s fitSearch) whyNot(b estimate.Bracket) string {
	switch high := s.caseAt(b.High); {
	case high != nil:
		_, detail := high.Status()
		return s.label(b.High) + " is too much: " + detail
	case s.unfitted.Fit == settings.Context.Axis:
		return "no longer context is allowed"
	}
	return "no more can go on the GPU"
}

// end records the search's answer.
func (s fitSearch) end(b estimate.Bracket, edge string) (*results.Case, error) {
	c := s.caseAt(max(b.Low, 0))
	s.searched[s.unfitted] = c.Outcome().Failed()
	if overLimit(c) {
		edge = "no value keeps the guards"
	} else if s.searched[s.unfitted] {
		edge = "even that fails, for a cause other than memory"
	}
	if latest := s.unfitted.LatestFit(); latest == nil || latest.Case != c.ID || latest.Edge == "" {
		s.log.Info().Str("case", c.ID).Str("label", s.constants.Label(c)).Str("value", s.label(max(b.Low, 0))).Str("detail", edge).Msg("fit is {value}; {detail}")
	}
	return c, s.record(c, edge)
}

func (s fitSearch) record(c *results.Case, edge string) error {
	row := receipts.Fit{Of: s.unfitted.ID, Case: c.ID, Edge: edge, Guards: s.plan.Record.Guards}
	if latest := s.unfitted.LatestFit(); latest != nil && *latest == row {
		return nil
	}
	return s.journal.write(receipts.Row{Fit: &row})
}
