package tune

import (
	"cmp"
	"math"
	"slices"

	"llamasweep/receipts/results"
)

const (
	maxFinalists = 3
	// Every finalist runs minRounds, and up to maxRounds while the order is in doubt.
	minRounds = 2
	maxRounds = 6
	// floorRounds confirm a leader that is close to a minimum speed.
	floorRounds = 3
	// contender is the least chance of being faster than the leader that keeps a case a finalist.
	contender = 0.03
	// doubt is the chance of being clearly faster that earns a finalist more rounds.
	doubt = 0.02
	// confirmShare is the most of a budget that is set aside for more than the leader's first round.
	confirmShare = 0.3
)

// finalists returns the leader and the measured cases most likely to beat it,
// and whether one of those may well do so by a margin that matters.
func (s *Search) finalists() (finalists []*candidate, inDoubt bool) {
	leader := s.leader()
	if leader == nil {
		return nil, false
	}
	inDoubt = s.keepsFloors(leader.estimate) < 1-doubt && leader.rounds < floorRounds
	chances := map[*candidate]float64{}
	for _, x := range s.candidates {
		if x == leader || x.tier != leader.tier || x.rounds == 0 && !s.screened(x) {
			continue
		}
		versus := s.contrast(x.estimate, leader.estimate)
		if chances[x] = x.chance * versus.Below(0); chances[x] >= contender {
			finalists = append(finalists, x)
			inDoubt = inDoubt || x.chance*versus.Below(-results.Tolerance/2) >= doubt
		}
	}
	slices.SortStableFunc(finalists, func(a, b *candidate) int { return cmp.Compare(chances[b], chances[a]) })
	return append([]*candidate{leader}, finalists[:min(len(finalists), maxFinalists-1)]...), inDoubt
}

// round returns a finalist's next trial. Its first round is all of its work,
// which shows that it survives its deepest prompt and passes its checks.
func (s *Search) round(x *candidate) *Trial {
	round := 1
	for x.Finished(round) || round > x.Rounds() && slices.Contains(roundsTaken(x.Case, x.target), round) {
		round++
	}
	if round <= x.Rounds() {
		return &Trial{Confirm, x.Case, round, x.Work}
	}
	return s.climb(Confirm, x, round, x.target)
}

// done counts a finalist's rounds, from the time that it has finished its first.
func (x *candidate) done() int {
	if !x.Sound() {
		return 0
	}
	return x.rounds
}

// reserve returns the seconds to keep for confirming the two best cases.
func (s *Search) reserve(budget float64) float64 {
	if math.IsInf(budget, 1) {
		return 0
	}
	finalists, _ := s.finalists()
	var proof, rounds float64
	for place, x := range finalists[:min(len(finalists), 2)] {
		seconds := s.seconds(s.round(x))
		if place == 0 && x.done() == 0 {
			proof = seconds
		}
		rounds += seconds * float64(max(minRounds-x.done(), 0))
	}
	return max(1.1*proof, min(1.05*rounds, confirmShare*budget))
}

// confirm returns the next trial of the finalists that fits the time, or nil.
// Those with the fewest rounds go first, and every other round runs backwards so
// that drift favours none.
func (s *Search) confirm(left float64) *Trial {
	finalists, inDoubt := s.finalists()
	// A lucky launch that leads the ranking must hold its place, or lose it.
	if best := s.best(); best != nil && best.rounds < minRounds && !slices.Contains(finalists, best) {
		finalists = append(finalists, best)
	}
	wanted := minRounds
	if inDoubt {
		wanted = maxRounds
	}
	order := func(x *candidate) int {
		switch {
		case x.done() < minRounds: // short of time, the leader must come first
			return 0
		case x.done()%2 == 1:
			return -x.index
		}
		return x.index
	}
	slices.SortStableFunc(finalists, func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(a.done(), b.done()), cmp.Compare(order(a), order(b)))
	})
	for _, x := range finalists {
		if t := s.round(x); x.done() < wanted && len(roundsTaken(x.Case, x.target)) < maxRounds && s.seconds(t) <= left {
			return t
		}
	}
	return nil
}
