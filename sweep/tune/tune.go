// Package tune finds the best case of a sweep without measuring them all. It is
// a function of the results and the time left, so it keeps no state: it resumes
// anywhere, and uses what any run measured.
//
// A model of speed over the axes and depth, with the forecast of what fits,
// picks the launch that should teach the most for its time. When nothing
// untried is likely to be better, or time runs short, the finalists are
// confirmed. The verdict rests on measurements alone.
package tune

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/sweep/forecast"
)

// Stage is the purpose of a trial.
type Stage string

// The stages.
const (
	Screen  Stage = "screening"  // a shallow prompt
	Measure Stage = "measuring"  // at the goal's depth
	Confirm Stage = "confirming" // a finalist's round
)

// Trial is a launch to make. Of Work, only the units that the round lacks are due.
type Trial struct {
	Stage Stage
	Case  *results.Case
	Round int
	Work  []receipts.Work
}

func (t *Trial) String() string {
	return fmt.Sprintf("%s to depth %d", t.Stage, results.Deepest(t.Work...))
}

// Search is where the tuning stands. Make a new one after each launch.
type Search struct {
	results   *results.Results
	objective results.Objective
	forecast  *forecast.Forecast
	cases     []*results.Case
	// candidates are the cases that nothing rules out, the most promising first.
	candidates      []*candidate
	prefill, decode *surface
	// deepest is the greatest depth at which the goal reads a speed, and
	// shallowest the least that says anything about it.
	deepest, shallowest int
}

// candidate is a case that may yet win.
type candidate struct {
	*results.Case
	index int
	// target is the depth at which the goal reads its speeds.
	target int
	// tier is the logarithm of its context if that is the goal. A higher tier
	// beats any speed.
	tier float64
	// rounds counts those in which it was measured at its target.
	rounds int
	// chance is that of its fitting, passing every check and keeping the goal's
	// minimum speeds.
	chance float64
	// short is set while its launches fall just below a minimum speed of the goal.
	short bool
	estimate
}

// New studies the results for the best of some planned cases, all on one kind of hardware.
func New(r *results.Results, kind string, cases []*results.Case) *Search {
	s := &Search{results: r, forecast: forecast.New(r, kind), cases: cases}
	runnable := slices.DeleteFunc(slices.Clone(cases), func(c *results.Case) bool {
		outcome := c.Outcome()
		return outcome != receipts.OK && outcome != receipts.Pending
	})
	s.objective = results.NewObjective(r.Plan.Goal, runnable)
	for _, c := range cases {
		s.deepest = max(s.deepest, s.target(c))
		if c.Asked.Ubatch != nil {
			s.shallowest = max(s.shallowest, *c.Asked.Ubatch) // a shorter prompt hides what ubatch does
		}
	}
	s.fit()
	works := s.chanceOfWorking()
	for _, c := range runnable {
		if s.ruledOut(c) == "" {
			s.consider(c, works)
		}
	}
	slices.SortStableFunc(s.candidates, func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(b.tier, a.tier), cmp.Compare(a.loss, b.loss))
	})
	return s
}

// target returns the depth at which the goal reads a case's speeds, or 0 if the
// case does not have it.
func (s *Search) target(c *results.Case) int {
	if at := s.objective.For(c).At; slices.Contains(c.Depths(results.Speed), at) {
		return at
	}
	return 0
}

// ruledOut says why a case cannot win, in words that follow a count, or is "".
func (s *Search) ruledOut(c *results.Case) string {
	outcome := c.Outcome()
	switch {
	case outcome != receipts.OK && outcome != receipts.Pending:
		return string(outcome)
	case s.objective.NoRoom(c) != "":
		return "without room for the goal"
	case s.target(c) == 0:
		return "without the goal's depth"
	case !c.Baseline && len(c.Unproved()) > 0:
		return "without a probe that has a limit"
	case len(c.Launches) == 0:
		return ""
	case c.Failure() != nil:
		return string(c.Failure().End.Outcome)
	case len(c.FailedGates()) > 0:
		return "failed a quality check"
	case s.tooSlow(c):
		return "below the goal's minimum speed"
	}
	return ""
}

// tooSlow reports whether a case misses a minimum speed of the goal. A miss that
// noise could explain counts once it has lasted several rounds.
func (s *Search) tooSlow(c *results.Case) bool {
	return s.objective.Shortfall(c) != "" && (!s.nearFloors(c) || len(roundsTaken(c, s.target(c))) >= maxRounds)
}

// nearFloors reports whether a case keeps the goal's minimum speeds, give or take noise.
func (s *Search) nearFloors(c *results.Case) bool {
	lenient := s.objective
	lenient.MinDecodeTPS *= 1 - 2*results.Tolerance
	lenient.MinPrefillTPS *= 1 - 2*results.Tolerance
	return lenient.Shortfall(c) == ""
}

func (s *Search) consider(c *results.Case, works func(index int) float64) {
	x := &candidate{Case: c, index: s.forecast.Index(c), target: s.target(c), chance: 1}
	x.rounds = len(s.rounds(c, x.target))
	if context, ok := s.objective.Value(c); ok && s.objective.ByContext() {
		x.tier = math.Log(context)
	}
	if !c.Sound() {
		x.chance = s.forecast.Fits(c) * works(x.index)
	}
	// Hopeless cases stay, for when nothing else is left.
	x.chance = max(x.chance, 1e-9)
	x.estimate = s.estimate(x, x.target)
	if x.short = x.rounds > 0 && s.objective.Shortfall(c) != ""; x.rounds == 0 || x.short {
		x.chance *= s.keepsFloors(x.estimate) / float64(max(x.rounds, 1)) // each launch moves its figure less
	}
	s.candidates = append(s.candidates, x)
}

func speeds(c *results.Case, metric string, depth int) []results.Value {
	if len(c.Launches) == 0 {
		return nil
	}
	return c.Values(results.Figure{Probe: results.Speed, Metric: metric, Depth: depth})
}

// rounds lists those in which a case was measured at a depth.
func (s *Search) rounds(c *results.Case, depth int) (rounds []int) {
	metric := results.DecodeTPS
	if !s.objective.Kind().Answer {
		metric = results.PrefillTPS
	}
	for _, v := range speeds(c, metric, depth) {
		if !slices.Contains(rounds, v.Launch.Round) {
			rounds = append(rounds, v.Launch.Round)
		}
	}
	return rounds
}

// roundsTaken lists those in which a case's speed was taken at a depth. Unlike rounds, it
// includes launches that do not count, as the server ran them with other settings.
func roundsTaken(c *results.Case, depth int) (rounds []int) {
	work := c.Work[slices.IndexFunc(c.Work, func(w receipts.Work) bool { return w.Probe == results.Speed })]
	for _, l := range c.Launches {
		stands := func(m *results.Measurement) bool {
			return m.Method == work.Method && m.Depth == depth && c.Measurement(l.Round, m.Unit) == m
		}
		if !slices.Contains(rounds, l.Round) && slices.ContainsFunc(l.Measurements, stands) {
			rounds = append(rounds, l.Round)
		}
	}
	return rounds
}

// Next returns the launch to make with so many seconds left of a budget, both
// of which may be infinite. It is nil when the work or the time is over.
func (s *Search) Next(left, budget float64) *Trial {
	if left <= 0 {
		return nil
	}
	if trial := s.required(); trial != nil && s.seconds(trial) <= left {
		return trial
	}
	trial, _ := s.explore(left - s.reserve(budget))
	if trial == nil && s.unopposed() {
		// More rounds of the only case teach less than one of another.
		if trial, _ = s.explore(left); trial != nil && s.seconds(whole(trial)) > left {
			trial = nil
		}
	}
	if trial == nil {
		return s.confirm(left)
	}
	// Only a case that has done all its work can be the answer. So with a deadline
	// the first one does, and so does one that there is no time to come back to.
	all := whole(trial)
	first := !math.IsInf(left, 1) && !slices.ContainsFunc(s.candidates, func(x *candidate) bool { return x.Sound() })
	last := s.seconds(trial)+s.seconds(all) > left
	if trial.Stage != Confirm && (first || last) && s.seconds(all) <= left {
		return all
	}
	return trial
}

// whole returns the trial of all the work of a trial's case.
func whole(t *Trial) *Trial { return &Trial{Measure, t.Case, 1, t.Case.Work} }

// unopposed reports whether one case has done all its work, and no other has been
// measured at the goal's depth.
func (s *Search) unopposed() bool {
	measured := slices.DeleteFunc(slices.Clone(s.candidates), func(x *candidate) bool { return x.rounds == 0 })
	return len(measured) == 1 && measured[0].Sound()
}

// seconds is a trial's expected time, or 0 while nothing is known.
func (s *Search) seconds(t *Trial) float64 {
	if seconds := s.forecast.Seconds(t.Case, t.Work); seconds != nil {
		return *seconds
	}
	return 0
}
