package tune

import (
	"slices"

	"llamasweep/receipts/results"
)

// required lists the launches of cases that others are judged against: what the user runs
// today, and the reference for fidelity. They do all their work, so that they can be the
// answer if the time allows no other.
func (s *Search) required() (trials []*Trial) {
	for _, c := range []*results.Case{s.baseline, s.missingReference()} {
		if s.isUnfinished(c) {
			trials = append(trials, newTrial("measuring a reference", c, 1, allWork))
		}
	}
	return trials
}

func (s *Search) isUnfinished(c *results.Case) bool {
	return c != nil && !c.Outcome().Failed() && s.objective.NoRoom(c) == "" && !c.Sound() && !c.Finished(1)
}

// ownFitting lists the first launch of the server's own fitting, if that is due.
func (s *Search) ownFitting() (trials []*Trial) {
	if s.isUnfinished(s.automatic) {
		trials = append(trials, newTrial("measuring the server's own fitting", s.automatic, 1, allWork))
	}
	return trials
}

// smallerCache lists the launch of the leader's settings with a smaller cache that may not win, if that is due.
func (s *Search) smallerCache() (trials []*Trial) {
	if len(s.ranked((*results.Case).TradesQuality)) > 0 {
		return nil
	}
	near, leaders := s.origin, s.contenders()
	if i := slices.IndexFunc(leaders, func(c *results.Case) bool { return s.pointOf[c] != nil }); i >= 0 {
		near = s.pointOf[leaders[i]].levels
	}
	if c := s.opening(near, tradesQuality); c != nil {
		trials = append(trials, newTrial("measuring a smaller cache", c, 1, allWork))
	}
	return trials
}

// missingReference returns a case to launch so that every fidelity measurement
// has the least quantized reference that works, or nil.
func (s *Search) missingReference() *results.Case {
	if plan := &s.results.Plan; plan.Workload.Probes.Fidelity == nil || plan.Reference.Saved != nil {
		return nil
	}
	var depths []int
	for _, c := range s.cases {
		if len(c.Launches) > 0 && c.Finished(1) {
			depths = append(depths, c.Depths(results.Fidelity)...)
		}
	}
	slices.Sort(depths)
	references := s.results.ByPrecision(s.cases)
	if named := s.results.Plan.Reference.Cases; len(named) > 0 {
		references = slices.DeleteFunc(references, func(c *results.Case) bool { return !slices.Contains(named, c.ID) })
	}
	for _, depth := range slices.Compact(depths) {
		able := slices.DeleteFunc(slices.Clone(references), func(c *results.Case) bool {
			return !slices.Contains(c.Depths(results.Fidelity), depth) || !c.Sound() && !c.Open(false)
		})
		equals := slices.DeleteFunc(slices.Clone(able), func(c *results.Case) bool {
			return c.ModelSHA256 != able[0].ModelSHA256 || c.Asked.KType != able[0].Asked.KType || c.Asked.VType != able[0].Asked.VType
		})
		if len(equals) > 0 && !slices.ContainsFunc(equals, (*results.Case).Sound) {
			return equals[max(slices.IndexFunc(equals, func(c *results.Case) bool {
				expected, _ := s.estimates.Fits(c)
				return expected
			}), 0)]
		}
	}
	return nil
}
