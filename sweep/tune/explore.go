package tune

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

const (
	// worthwhile is the least expected gain, as a share of the goal's time, for
	// which another case is tried.
	worthwhile = 0.0005
	// margin is the gain that does not count as one.
	margin = 0.005
	// extra is how much longer a launch may take to do more of its case's work.
	extra = 1.6
	// maxChallengers bounds the cases that are weighed in full for one launch.
	maxChallengers = 1000
	// longShot is the least chance at which a larger context is tried.
	longShot = 0.02
)

// leader returns the most promising case that has been measured, or nil.
func (s *Search) leader() *candidate {
	for _, x := range s.candidates {
		// Speeds on a shallow prompt say too little about reaching a context.
		if x.rounds > 0 && !x.short || x.rounds == 0 && x.tier == 0 && x.chance > 0.5 && s.screened(x) {
			return x
		}
	}
	return nil
}

func (s *Search) screened(x *candidate) bool {
	return len(s.rounds(x.Case, s.screenDepth(x.Case))) > 0
}

// explore returns the trial of at most so many seconds that promises the most
// for its time, or nil. Open counts the cases still worth trying, in any time.
func (s *Search) explore(seconds float64) (best *Trial, open int) {
	leader := s.leader()
	if leader == nil || leader.tier > 0 {
		if best, open = s.findWorking(leader, seconds); leader == nil || best != nil {
			return best, open
		}
	}
	// No launch is much quicker than the leader's loading.
	bestRate, quickest := 0.0, s.seconds(&Trial{Case: leader.Case})/2
	for _, x := range s.challengers(leader) {
		versus := s.contrast(x.estimate, leader.estimate)
		gain := x.chance * versus.improvement()
		if gain < worthwhile {
			continue
		}
		if open++; gain <= bestRate*quickest {
			continue
		}
		// A launch is worth the gain that it could reveal. One that leaves most of
		// the doubt, as yet another screen does, seldom changes the order.
		offer := func(t *Trial, revealed contrast) {
			cost := s.seconds(t)
			if rate := x.chance * revealed.improvement() / max(cost, 1e-3); cost <= seconds && rate > bestRate {
				best, bestRate = t, rate
			}
		}
		offer(s.measure(x), versus.revealed(x.estimate, 2))
		if screen := s.screen(x); screen != nil {
			offer(screen, versus.revealed(s.estimate(x, s.screenDepth(x.Case)), 1))
		}
		if leader.rounds == 0 {
			offer(s.measure(leader), versus.revealed(leader.estimate, 2))
		}
	}
	return best, open
}

// challengers returns the cases not yet measured at the goal's depth that could
// beat the leader. Of too many, it keeps the most promising and a sample of the rest.
func (s *Search) challengers(leader *candidate) []*candidate {
	all := slices.DeleteFunc(slices.Clone(s.candidates), func(x *candidate) bool {
		return x == leader || x.rounds > 0 || x.tier != leader.tier || x.chance < worthwhile
	})
	if len(all) <= maxChallengers {
		return all
	}
	half := maxChallengers / 2
	rest := all[half:]
	for i := range half {
		rest[i] = rest[i*len(rest)/half]
	}
	return all[:maxChallengers]
}

// improvement is the gain beyond the margin that a contrast leads one to expect.
func (c contrast) improvement() float64 {
	deviation := math.Sqrt(c.Variance)
	z := -(c.Mean + margin) / deviation
	return deviation * (z*distuv.UnitNormal.CDF(z) + distuv.UnitNormal.Prob(z))
}

// findWorking looks for a case that works at all or, given a leader, at a larger
// context. It takes the most promising of those whose odds are at least half the best.
func (s *Search) findWorking(leader *candidate, seconds float64) (trial *Trial, open int) {
	var beyond []*candidate
	floor, bestOdds := s.lowestTier()-1, 0.0
	if leader != nil {
		floor = leader.tier
	}
	odds := func(x *candidate) float64 { return x.chance * (x.tier - floor) }
	for _, x := range s.candidates {
		if x.tier > floor && (x.chance >= longShot || leader == nil && s.keepsFloors(x.estimate) >= worthwhile) {
			open++
			if s.seconds(s.measure(x)) <= seconds {
				beyond, bestOdds = append(beyond, x), max(bestOdds, odds(x))
			}
		}
	}
	i := slices.IndexFunc(beyond, func(x *candidate) bool { return odds(x) >= bestOdds/2 })
	if i < 0 {
		return nil, open
	}
	if beyond[i].short {
		return s.round(beyond[i]), open
	}
	return cmp.Or(s.screen(beyond[i]), s.measure(beyond[i])), open
}

func (s *Search) lowestTier() float64 {
	if len(s.candidates) == 0 {
		return 0
	}
	return s.candidates[len(s.candidates)-1].tier
}

// screen returns a trial on a shallow prompt, or nil if that was done or would
// save next to nothing.
func (s *Search) screen(x *candidate) *Trial {
	depth := s.screenDepth(x.Case)
	if depth == x.target || s.screened(x) {
		return nil
	}
	t := s.climb(Screen, x, 1, depth)
	if deep := s.seconds(s.climb(Measure, x, 1, x.target)); deep > 0 && deep <= extra*s.seconds(t) {
		return nil
	}
	return t
}

// measure returns a trial at the goal's depth. If all of the case's work costs
// little more, it does that, and so spares a finalist a launch.
func (s *Search) measure(x *candidate) *Trial {
	part := s.climb(Measure, x, 1, x.target)
	if seconds := s.seconds(part); seconds > 0 && s.seconds(whole(part)) <= extra*seconds {
		return whole(part)
	}
	return part
}

// climb returns a trial of the speed probe up to a depth, with its repeats if
// they cost little. It leaves out no step below that depth: a figure depends on
// the requests before it, and must compare with those of a whole launch.
func (s *Search) climb(stage Stage, x *candidate, round, depth int) *Trial {
	work := x.Work[slices.IndexFunc(x.Work, func(w receipts.Work) bool { return w.Probe == results.Speed })]
	work.Depths = work.Depths[:slices.Index(work.Depths, depth)+1]
	repeated := &Trial{stage, x.Case, round, []receipts.Work{work}}
	if stage == Confirm || work.Repeats == 1 {
		return repeated
	}
	work.Repeats = 1
	once := &Trial{stage, x.Case, round, []receipts.Work{work}}
	if seconds := s.seconds(once); seconds > 0 && s.seconds(repeated) <= extra*seconds {
		return repeated
	}
	return once
}
