package tune

import (
	"cmp"
	"slices"

	"llamasweep/receipts/results"
)

// required returns the launch of a case that others are judged against: the
// reference for fidelity, or what the user runs today. It does all of its work, so
// that it can be the answer if the time allows no other.
func (s *Search) required() *Trial {
	if c := s.missingReference(); c != nil {
		return &Trial{Measure, c, 1, c.Work}
	}
	for _, x := range s.candidates {
		if x.Baseline && !x.Sound() {
			return &Trial{Measure, x.Case, 1, x.Work}
		}
	}
	return nil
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
			return slices.MaxFunc(equals, func(a, b *results.Case) int { return cmp.Compare(s.forecast.Fits(a), s.forecast.Fits(b)) })
		}
	}
	return nil
}
