// Package tune finds the best case of a sweep without measuring them all. It is
// a function of the results and the time left, so it keeps no state: it resumes
// anywhere, and uses what any run measured.
//
// The search is the one that people do by hand. It starts from what the user runs
// today, changes one setting at a time with as much on the GPU as fits, and keeps
// what is faster. Then the leader takes turns with the baseline until the gain is
// proved. The verdict rests on measurements alone.
package tune

import (
	"cmp"
	"math"
	"slices"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// Estimates say what a case should do before it is launched. With the zero value
// every case is expected to fit, and to take no time.
type Estimates struct {
	// Fits reports whether a case is expected to fit, and whether it possibly may.
	Fits func(*results.Case) (expected, possible bool)
	// Fitted is the number that fit is expected to give an unfitted case.
	Fitted func(*results.Case) string
	// Seconds is the time of a launch that does some work, or nil if that is unknown.
	Seconds func(*results.Case, []receipts.Work) *float64
}

// Trial is a launch to make.
type Trial struct {
	// Purpose is a few words for the log.
	Purpose string
	Case    *results.Case
	Round   int
	// Work picks what to do of a case's work. Only the units that the round lacks are due.
	Work func(*results.Case) []receipts.Work
	// Proof is set if the work ends with the fresh prompt that proves a leader's sampled prefill. If the
	// leader has that already, it has refuted the samples, and they are to be measured in full.
	Proof bool
}

func newTrial(purpose string, c *results.Case, round int, work func(*results.Case) []receipts.Work) *Trial {
	return &Trial{Purpose: purpose, Case: c, Round: round, Work: work}
}

// Search is where the tuning stands. Make a new one after each launch.
type Search struct {
	*space
	results   *results.Results
	objective results.Objective
	estimates Estimates
	cases     []*results.Case
	// baseline and automatic are nil if the sweep has none.
	baseline, automatic *results.Case
	// losses holds the cases that have the goal's figure and that nothing rules out. The ranking
	// does not use them, as some are pooled.
	losses map[*results.Case]float64
	halves []*half
	// origin holds the levels at which the search starts.
	origin []int
}

// New studies the results for the best of some planned cases, all on one kind of hardware.
func New(r *results.Results, cases []*results.Case, estimates Estimates) *Search {
	if estimates.Fits == nil {
		estimates.Fits = func(*results.Case) (bool, bool) { return true, true }
		estimates.Seconds = func(*results.Case, []receipts.Work) *float64 { return nil }
	}
	s := &Search{results: r, estimates: estimates, cases: cases, losses: map[*results.Case]float64{}}
	s.space = newSpace(slices.DeleteFunc(slices.Clone(cases), func(c *results.Case) bool { return c.Skip != "" }))
	s.objective = results.NewObjective(r.Plan.Goal, slices.DeleteFunc(slices.Clone(cases), func(c *results.Case) bool { return c.Outcome().Failed() }))
	for _, c := range cases {
		if c.Baseline {
			s.baseline = c
		}
		if c.Name == results.AutomaticName {
			s.automatic = c
		}
		if value, ok := results.Estimate(s.values(c)); ok && s.ruledOut(c) == "" {
			s.losses[c] = s.loss(c, value)
		}
	}
	cores := 0
	if len(cases) > 0 {
		cores = receipts.Or(r.Machine(cases[0].Kind), receipts.Machine{}).Cores
	}
	if s.origin = s.start(s.baseline, cores); s.baseline != nil {
		s.addBaseline(s.baseline, s.origin)
	}
	s.halves = s.studyHalves()
	// One launch is a poor measure, so until a case has had another it is judged by all that tell of it.
	for c := range s.losses {
		if s.rounds(c) < minRounds {
			s.losses[c] = s.pooledLoss(c)
		}
	}
	return s
}

func logarithm(value float64) float64 { return math.Log(max(value, math.SmallestNonzeroFloat32)) }

// tier outweighs any difference in the logarithm of a figure.
const tier = 1000

// loss orders cases, the best lowest. A difference of 0.01 is about 1% of the goal's figure.
// A case under the goal's minimum speeds comes after all others, by how far it is under.
func (s *Search) loss(c *results.Case, value float64) float64 {
	if s.objective.Shortfall(c) != "" {
		return tier*tier + s.underFloors(c)
	}
	loss := -float64(s.objective.Metric().Better) * logarithm(value)
	if context, ok := s.objective.Value(c); ok && s.objective.ByContext() {
		loss -= tier * math.Log(context)
	}
	return loss
}

// underFloors is the logarithm of the factor by which a case misses the goal's minimum
// speeds. It is negative if it keeps them.
func (s *Search) underFloors(c *results.Case) float64 {
	under := math.Inf(-1)
	for metric, floor := range map[string]float64{results.DecodeTPS: s.objective.MinDecodeTPS, results.PrefillTPS: s.objective.MinPrefillTPS} {
		if speed, ok := s.objective.Speed(c, metric); ok && floor > 0 {
			under = max(under, math.Log(floor/speed))
		}
	}
	return under
}

// values are the goal's figure for each of a case's launches.
func (s *Search) values(c *results.Case) []results.Value {
	if len(c.Launches) == 0 {
		return nil
	}
	return s.objective.For(c).Values(c)
}

// rounds counts those in which a case measured the goal's figure.
func (s *Search) rounds(c *results.Case) int { return len(results.ByRound(s.values(c))) }

// ruledOut says why a case cannot win, in words that follow a count, or is "".
func (s *Search) ruledOut(c *results.Case) string {
	switch {
	case c.Skip != "":
		return "skipped by the plan"
	case c.Outcome().Failed():
		return string(c.Outcome())
	case s.objective.NoRoom(c) != "":
		return "without room for the goal"
	case len(s.goalWork(c)) == 0:
		return "without the goal's depth"
	case !c.Baseline && len(c.Unproved()) > 0:
		return "without a probe that has a limit"
	case len(c.Launches) == 0:
		return ""
	case c.Failure() != nil:
		return string(c.Failure().End.Outcome)
	case len(c.FailedGates()) > 0:
		return "failed a quality check"
	}
	return ""
}

func allWork(c *results.Case) []receipts.Work { return c.Work }

// goalWork is the work that gives the goal's figure, or none if the case lacks it. No step below
// the goal's depth is left out, since a figure depends on the requests before it.
func (s *Search) goalWork(c *results.Case) []receipts.Work {
	work := s.objective.Work(c)
	if len(work) == 1 && work[0].Probe == results.Speed {
		depths := c.Depths(results.Speed)
		work[0].Depths = depths[:slices.Index(depths, results.Deepest(work...))+1]
	}
	return work
}

// ranked returns the measured cases that pass a test, the best first.
func (s *Search) ranked(test func(*results.Case) bool) []*results.Case {
	ranked := slices.DeleteFunc(slices.Clone(s.cases), func(c *results.Case) bool {
		_, measured := s.losses[c]
		return !measured || !test(c)
	})
	slices.SortStableFunc(ranked, func(a, b *results.Case) int { return cmp.Compare(s.losses[a], s.losses[b]) })
	return ranked
}

// Next returns the launch to make with so many seconds left of a budget, both
// of which may be infinite. It is nil when the work or the time is over.
func (s *Search) Next(left, budget float64) *Trial {
	within := func(seconds float64, trials ...*Trial) *Trial {
		if i := slices.IndexFunc(trials, func(t *Trial) bool { return s.seconds(t) < seconds }); i >= 0 {
			return trials[i]
		}
		return nil
	}
	moves, ownFitting, confirmations, spare := s.moves(), s.ownFitting(), s.confirmations(), left-s.reserve(budget)
	leaders, smallerCache, exploring := s.contenders(), s.smallerCache(), spare
	if len(ownFitting) > 0 && len(leaders) > 0 && !leaders[0].Baseline {
		exploring -= s.seconds(ownFitting[0])
	}
	if len(moves) > 0 && len(leaders) > 0 && leaders[0].Baseline { // there is no gain to prove yet
		confirmations = nil
	}
	// Rivals get only the time that the proof of the leader's gain can spare.
	affordable := slices.DeleteFunc(slices.Clone(confirmations), func(t *Trial) bool {
		provesGain := t.Proof || t.Case.IsReference() || len(leaders) > 0 && t.Case == leaders[0]
		return !provesGain && s.seconds(t) >= spare
	})
	return cmp.Or(
		within(left, s.required()...),
		within(exploring, moves...),
		within(spare, ownFitting...),
		within(left, slices.Concat(affordable, ownFitting)...),
		// A launch that borrows a state may beat its estimate, and time that is left over is lost anyway.
		within(3*left, affordable...),
		within(left, smallerCache...),
		within(3*left, slices.Concat(confirmations, ownFitting, inFull(moves), smallerCache)...),
	)
}

// inFull makes trials do all their work, for when there is no time to come back to them.
func inFull(trials []*Trial) (full []*Trial) {
	for _, t := range trials {
		full = append(full, newTrial(t.Purpose, t.Case, t.Round, allWork))
	}
	return full
}

// seconds is a trial's expected time, or 0 while nothing is known.
func (s *Search) seconds(t *Trial) float64 {
	work := t.Work(t.Case)
	if speed, ok := s.objective.Speed(t.Case, results.PrefillTPS); ok && t.Proof {
		return receipts.Or(s.estimates.Seconds(t.Case, work[:len(work)-1]), 0) + float64(results.Deepest(work...))/speed
	}
	return receipts.Or(s.estimates.Seconds(t.Case, work), 0)
}
