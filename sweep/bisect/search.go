// Package bisect decides which commits to set against each other, for how many rounds,
// and which one is to blame. It builds and launches nothing, and keeps no state: given
// the same evidence, it asks for the same steps again.
package bisect

import (
	"math"
	"slices"

	"llamasweep/receipts/results"
	"llamasweep/receipts/stats"
)

// DefaultRounds is the most rounds that a step takes, unless the user allows more.
const DefaultRounds = 12

// Fault is the way in which a commit is bad.
type Fault string

// The faults.
const (
	Slower     Fault = "slower"
	Quality    Fault = "quality"
	DoesNotFit Fault = "does_not_fit"
	// Fails is any other end of a launch, such as a crash.
	Fails Fault = "fails"
	// Unbuilt is a commit that does not build, or that lacks a flag of the case.
	Unbuilt Fault = "unbuilt"
)

// Step sets a commit against a good one before it. Commits are numbered from the oldest.
type Step struct {
	Good, Tried int
	// Seeks is the fault that is looked for. It is "" while the ends are compared.
	Seeks Fault
	// Enough reports whether some evidence decides the step.
	Enough func(Evidence) bool
}

// Evidence is what a step's finished rounds show.
type Evidence struct {
	// Rounds counts them. Good and Tried hold the goal's figure in each, which improves
	// in the direction of Better.
	Rounds      int
	Good, Tried []results.Round
	Better      results.Direction
	// Fault is any but Slower that only the tried commit has, and Detail describes it.
	Fault  Fault
	Detail string
}

// Finding is the judgement of a step.
type Finding struct {
	Good, Tried int
	// Fault is "" if the tried commit was not shown to be bad.
	Fault  Fault
	Detail string
	// Change is nil unless the goal was measured on both.
	Change *results.Difference

	better results.Direction
}

// Result is where a search ended.
type Result struct {
	// Narrowest is the closest pair of commits that is proved to differ. If the ends are
	// not, it is theirs, and has no Fault.
	Narrowest Finding
	// Skipped are the commits that could not be judged, in the order tried.
	Skipped []Finding
}

// Named reports whether the search came down to one commit.
func (r Result) Named() bool {
	return r.Narrowest.Fault != "" && r.Narrowest.Tried == r.Narrowest.Good+1
}

// search is the state of one call of Search.
type search struct {
	Result
	mostRounds int
	measure    func(Step) (Evidence, error)
	// earlier are the contrasts of the steps so far, which lend their estimates of noise.
	earlier []stats.Contrast
}

// Search looks for the first bad one of some commits, of which the first is said to be
// good and the last bad. measure adds rounds to a step until it has Enough. After an
// error, the result holds what was proved until then.
func Search(commits, mostRounds int, measure func(Step) (Evidence, error)) (Result, error) {
	s := &search{mostRounds: mostRounds, measure: measure}
	good, bad := 0, commits-1
	ends, err := s.take(Step{Good: good, Tried: bad}, provedOrRefuted)
	if s.Narrowest = ends; err != nil || ends.Fault == "" {
		return s.Result, err
	}
	loss, _ := ends.loss()
	for tried := s.next(good, bad); tried > 0; tried = s.next(good, bad) {
		f, err := s.take(Step{Good: good, Tried: tried, Seeks: ends.Fault}, func(f Finding) bool { return f.decides(loss) })
		if err != nil {
			return s.Result, err
		}
		own, _ := f.loss()
		switch {
		case f.Fault != "" && f.Fault != ends.Fault:
			s.Skipped = append(s.Skipped, f)
			continue
		case ends.Fault != Slower && f.Fault != "", ends.Fault == Slower && own > loss/2:
			if bad = tried; f.Fault != "" {
				s.Narrowest = f
			}
		default:
			good = tried
		}
		if f.Fault == Slower && f.rulesOut(loss) { // several commits share the loss: follow the larger part
			loss = max(own, loss-own)
		}
	}
	if s.Narrowest.Good == good && s.Narrowest.Tried == bad {
		return s.Result, nil
	}
	// No commit is blamed by elimination alone, since one wrong step would blame the wrong one.
	last, err := s.take(Step{Good: good, Tried: bad, Seeks: ends.Fault}, provedOrRefuted)
	if last.Fault == ends.Fault {
		s.Narrowest = last
	}
	return s.Result, err
}

// next returns the middle of the longest run of untried commits between two, or 0 if
// there are none. Commits that do not build come in runs, so those between two such come last.
func (s *search) next(good, bad int) (middle int) {
	bounds := []int{good, bad}
	for _, f := range s.Skipped {
		if f.Tried > good && f.Tried < bad {
			bounds = append(bounds, f.Tried)
		}
	}
	slices.Sort(bounds)
	best := 0
	for i, end := range bounds[1:] {
		width := end - bounds[i]
		promise := width
		if bounds[i] == good || end == bad {
			promise += bad - good
		}
		if width > 1 && promise > best {
			best, middle = promise, bounds[i]+width/2
		}
	}
	return middle
}

// take measures a step until a fault shows, or until its speeds settle it.
func (s *search) take(step Step, settled func(Finding) bool) (Finding, error) {
	step.Enough = func(e Evidence) bool {
		f := s.judge(step, e)
		switch {
		case f.Fault != "" && f.Fault != Slower:
			return true
		case f.Change == nil: // speed is not what is sought, or is yet to be measured
			return e.Rounds > 0
		}
		return e.Rounds >= s.mostRounds || settled(f)
	}
	e, err := s.measure(step)
	if err != nil {
		return Finding{Good: step.Good, Tried: step.Tried}, err
	}
	f := s.judge(step, e)
	if f.Change != nil {
		s.earlier = append(s.earlier, contrast(f.Change))
	}
	return f, nil
}

// judge rests on a step's own rounds and on those before it, so that later steps cannot reopen it.
func (s *search) judge(step Step, e Evidence) Finding {
	f := Finding{Good: step.Good, Tried: step.Tried, Fault: e.Fault, Detail: e.Detail, better: e.Better}
	if e.Fault == Quality && step.Seeks != "" && step.Seeks != Quality { // it ran, and so can be judged
		f.Fault, f.Detail = "", ""
	}
	if f.Fault != "" || step.Seeks != "" && step.Seeks != Slower {
		return f
	}
	if len(e.Good) == 0 || len(e.Tried) == 0 {
		if e.Rounds > 0 && step.Seeks == Slower {
			f.Fault, f.Detail = Fails, "it gave no figure for the goal"
		}
		return f
	}
	f.Change = new(results.NewDifference(e.Good, e.Tried, true))
	f.Change.Bound(stats.Intervals(append([]stats.Contrast{contrast(f.Change)}, s.earlier...))[0])
	if !f.Change.Same(results.Tolerance) && f.Change.Proved() == -e.Better {
		f.Fault = Slower
	}
	return f
}

// contrast gives each step the whole chance of error: a verdict rests on one step alone.
func contrast(d *results.Difference) stats.Contrast {
	c := d.Contrast()
	if c.Share = 1; !d.Linear {
		c.Pool = "goal"
	}
	return c
}

func provedOrRefuted(f Finding) bool {
	return f.Change.Same(results.Tolerance) || f.Change.Proved() != results.Neither
}

// decides reports whether a step shows on which side of half a loss the tried commit lies.
func (f Finding) decides(loss float64) bool {
	if own, _ := f.loss(); own > loss/2 {
		return f.Fault == Slower || f.Change.Same(results.Tolerance)
	}
	return f.rulesOut(loss)
}

// rulesOut reports whether the tried commit is shown to have lost less than so much.
func (f Finding) rulesOut(loss float64) bool {
	_, most := f.loss()
	return most < loss || f.Change.Same(results.Tolerance)
}

// loss is how much worse the tried commit is, and the most that its interval allows. Each
// is a logarithm, so that the losses of several commits add up.
func (f Finding) loss() (estimate, most float64) {
	if f.Change == nil {
		return 0, math.Inf(1)
	}
	const tiny = 1e-9 // stands in for a figure of zero
	of := func(ratio float64) float64 { return -float64(f.better) * math.Log(max(ratio, tiny)) }
	estimate = of(max(f.Change.Candidate, tiny) / max(f.Change.Baseline, tiny))
	if f.Change.Low == nil {
		return estimate, math.Inf(1)
	}
	return estimate, max(of(*f.Change.Low), of(*f.Change.High))
}
