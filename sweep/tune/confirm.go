package tune

import (
	"cmp"
	"math"
	"slices"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

const (
	// A winner has run minRounds. A case runs up to maxRounds while its place is in doubt.
	minRounds, maxRounds = 2, 6
	// maxRivals bounds the cases that take turns with the leader, besides the references.
	maxRivals = 2
	// deviations is how many standard errors a measurement may be off by.
	deviations = 2
	// leastGain is the smallest that is worth a launch.
	leastGain = results.Tolerance / 2
	// The rounds that a case may have resolve a few percent at best. So the search allows for at most
	// mostNoise between launches, and above hopelessNoise it gives rivals no rounds.
	mostNoise, hopelessNoise = 0.03, 0.05
	// confirmShare is the most of a budget that is set aside for rounds after the first.
	confirmShare = 0.4
)

// mayLead reports whether a measured case is one that the goal could choose.
func (s *Search) mayLead(c *results.Case) bool {
	return !c.TradesQuality() && s.objective.Shortfall(c) == ""
}

// contenders returns the cases that may lead. The first is the leader, and the rest follow by their losses.
func (s *Search) contenders() []*results.Case {
	ranked := s.ranked(s.mayLead)
	return s.fewestChangesFirst(ranked, func(c *results.Case) bool { return s.losses[c]-s.losses[ranked[0]] <= results.Tolerance })
}

func (s *Search) fewestChangesFirst(ranked []*results.Case, ties func(*results.Case) bool) []*results.Case {
	return results.FewestChangesFirst(ranked, s.cases, func(c *results.Case) *results.Case { return c }, ties)
}

// confirmations lists the launches that would settle the verdict. Cases with the fewest
// rounds go first, so that they take turns.
func (s *Search) confirmations() (trials []*Trial) {
	ranked := s.contenders()
	if len(ranked) > 0 && !ranked[0].Sound() && !ranked[0].Finished(1) {
		trials = append(trials, newTrial("checking all its work", ranked[0], 1, allWork))
	}
	finalists := s.finalists(ranked)
	slices.SortStableFunc(finalists, func(a, b *results.Case) int { return cmp.Compare(s.rounds(a), s.rounds(b)) })
	var unproved *results.Case
	if leader := s.ranking().Leader(); leader != nil && leader.Case.AwaitsProof() {
		unproved = leader.Case
	}
	for _, c := range finalists {
		// A round is passed over if it was taken but does not count, as when the server ran other settings.
		for round := 1; round <= maxRounds; round++ {
			if len(c.MissingOf(s.goalWork(c), round, false)) == 0 {
				continue
			}
			if c == unproved && s.roundCanProve(c) {
				trials, unproved = append(trials, proof(c, round, s.goalWork(c))), nil
			} else {
				trials = append(trials, newTrial("confirming", c, round, s.goalWork))
			}
			break
		}
	}
	if unproved != nil {
		trials = append(trials, proof(unproved, 1, nil))
	}
	return trials
}

// roundCanProve reports whether a case's rounds reach the depth of the proof that it lacks, so that
// one launch can take both.
func (s *Search) roundCanProve(c *results.Case) bool {
	round, proof := s.goalWork(c), c.ProofWork()
	return proof != nil && round[0].Probe == proof.Probe && results.Deepest(round...) == results.Deepest(*proof)
}

// proof returns the launch that proves a case, after some work of a round.
func proof(c *results.Case, round int, work []receipts.Work) *Trial {
	if fresh := c.ProofWork(); fresh != nil {
		work = append(work, *fresh)
	} else {
		work = c.Work
	}
	return &Trial{Case: c, Round: round, Proof: true, Work: func(*results.Case) []receipts.Work { return work }}
}

// finalists returns the cases that need another round, given those that may lead, the best first.
func (s *Search) finalists(ranked []*results.Case) (finalists []*results.Case) {
	if finalists = s.doubtfulMisses(); len(ranked) == 0 {
		return finalists
	}
	leader, ranking := ranked[0], s.ranking()
	wanted := minRounds // of the leader
	if listed := ranking.Leader(); listed != nil && listed.Case != leader && s.rounds(listed.Case) < minRounds {
		finalists = append(finalists, listed.Case)
	}
	against := func(c *results.Case) {
		if s.rounds(c) <= s.rounds(leader) || s.rounds(c) < minRounds {
			finalists = append(finalists, c)
		}
		if wanted = max(wanted, s.rounds(c)); c.Baseline && s.rounds(c) == s.rounds(leader) {
			wanted = max(wanted, s.rounds(c)+1) // the leader goes first, as it may lose its place
		}
	}
	rivals := 0
	for _, c := range ranked[1:] {
		behind, doubt, _ := s.behind(c, leader)
		switch {
		case c.IsReference() && s.rounds(c) < minRounds,
			c.Baseline && behind > results.Tolerance && isUndecided(ranking, c),
			// Fewer rounds than this, beside more of the leader's, would not count as taken in turns.
			c == s.automatic && s.baseline != nil && s.rounds(c) < min(s.rounds(s.baseline), s.rounds(leader), minRounds+1):
			against(c)
		case rivals < maxRivals && s.rounds(c) < maxRounds && mayGain(behind+s.handicap(c, leader), doubt) && !s.tooNoisy():
			against(c)
			rivals++
		}
	}
	if s.rounds(leader) < wanted {
		finalists = slices.Insert(finalists, 0, leader)
	}
	return finalists
}

// handicap is the loss by which a case must beat the leader to take its place.
func (s *Search) handicap(c, leader *results.Case) float64 {
	if s.fewestChangesFirst([]*results.Case{c, leader}, func(*results.Case) bool { return true })[0] == leader {
		return results.Tolerance
	}
	return 0
}

// doubtfulMisses returns the cases that would lead but for a minimum speed of the goal, and that
// another round may put on its other side.
func (s *Search) doubtfulMisses() []*results.Case {
	return slices.DeleteFunc(s.misses(), func(c *results.Case) bool {
		return s.rounds(c) >= maxRounds || s.underFloors(c) >= deviations*s.halves[0].noise/math.Sqrt(float64(s.rounds(c)))
	})
}

// ranking is the one that the report and the exports use too.
func (s *Search) ranking() results.Ranking { return s.results.RankBy(s.objective, s.cases) }

func isUndecided(ranking results.Ranking, c *results.Case) bool {
	return slices.ContainsFunc(ranking.Entries, func(e results.Entry) bool { return e.Case == c && e.Standing == results.Undecided })
}

// reserve returns the seconds to keep for the leader's remaining work, and for the rounds
// that usually prove its gain.
func (s *Search) reserve(budget float64) float64 {
	ranked := s.contenders()
	if len(ranked) == 0 || ranked[0].Baseline {
		return 0
	}
	var rest, rounds float64
	if !ranked[0].Sound() {
		rest = s.seconds(&Trial{Case: ranked[0], Work: allWork})
	}
	if ranked[0].ProofWork() != nil {
		rest += s.seconds(proof(ranked[0], 1, nil))
	}
	for i, c := range ranked {
		if wanted := minRounds; i == 0 || c.IsReference() {
			if i == 0 || c.Baseline {
				wanted++
			}
			rounds += float64(max(wanted-s.rounds(c), 0)) * s.seconds(&Trial{Case: c, Work: s.goalWork})
		}
	}
	return rest + min(rounds, confirmShare*budget)
}
