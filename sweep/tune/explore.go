package tune

import (
	"cmp"
	"math"
	"slices"

	"llamasweep/receipts/results"
	"llamasweep/receipts/settings"
)

// moves lists the cases that are worth a first launch now, the most promising first.
func (s *Search) moves() (trials []*Trial) {
	start := func(near []int, test func(*point) bool) []*Trial {
		if c := s.opening(near, func(p *point) bool { return test(p) && !tradesQuality(p) }); c != nil {
			return []*Trial{s.first(c, "starting")}
		}
		return nil
	}
	leader := s.leadingPoint(anyPoint)
	if leader == nil {
		return start(s.origin, anyPoint)
	}
	context := s.index(settings.Context)
	if context < 0 || !s.objective.ByContext() {
		return s.around(leader, -1)
	}
	// The goal is context. While the leader keeps the minimum speeds, the next larger context is
	// searched for a case that does so too. While none does, the leader's context and the next smaller.
	next := leader.levels[context] + 1
	if s.objective.Shortfall(s.best(leader)) != "" {
		next -= 2
	}
	atNext := func(p *point) bool { return p.levels[context] == next }
	if closest := s.leadingPoint(atNext); closest != nil {
		trials = s.around(closest, context)
	} else {
		trials = start(leader.levels, atNext)
	}
	if len(s.doubtfulMisses()) > 0 { // speed at the leader's context matters only if it stays the largest
		return trials
	}
	return append(trials, s.around(leader, context)...)
}

func anyPoint(*point) bool { return true }

func tradesQuality(p *point) bool { return p.cases[0].TradesQuality() }

// best returns a point's best measured case, or nil.
func (s *Search) best(p *point) (best *results.Case) {
	for _, c := range p.cases {
		if loss, ok := s.losses[c]; ok && (best == nil || loss < s.losses[best]) {
			best = c
		}
	}
	return best
}

// leadingPoint returns the best of the measured points that pass a test, or nil.
func (s *Search) leadingPoint(test func(*point) bool) (leader *point) {
	for _, p := range s.points {
		if c := s.best(p); c != nil && test(p) && !c.TradesQuality() && (leader == nil || s.losses[c] < s.losses[s.best(leader)]) {
			leader = p
		}
	}
	return leader
}

// broken reports whether a point failed in a way that another placement would not mend.
func (s *Search) broken(p *point) bool {
	return s.best(p) == nil && slices.ContainsFunc(p.cases, func(c *results.Case) bool {
		return len(c.Launches) > 0 && s.ruledOut(c) != "" && c.Shortage() == nil
	})
}

// untried returns the case of a point with the most on the GPU that should fit, or nil if that
// is measured or there is none. Daring takes one that only may fit.
func (s *Search) untried(p *point, daring bool) *results.Case {
	if s.broken(p) {
		return nil
	}
	for _, c := range p.cases {
		if _, measured := s.losses[c]; measured {
			return nil
		}
		if s.ruledOut(c) != "" || c.Finished(1) {
			continue
		}
		if expected, possible := s.estimates.Fits(c); expected || daring && possible {
			return c
		}
	}
	return nil
}

// opening returns a case of one of the points that pass a test, none of which is measured. It
// prefers those least like any that broke, and then those nearest to some levels.
func (s *Search) opening(near []int, test func(*point) bool) *results.Case {
	points := slices.DeleteFunc(slices.Clone(s.points), func(p *point) bool { return !test(p) })
	broken := slices.DeleteFunc(slices.Clone(points), func(p *point) bool { return !s.broken(p) })
	order := map[*point][2]int{}
	for _, p := range points {
		shared := 0
		for _, other := range broken {
			for i, level := range other.levels {
				if level == p.levels[i] {
					shared++
				}
			}
		}
		order[p] = [2]int{shared, s.distance(p.levels, near)}
	}
	slices.SortStableFunc(points, func(a, b *point) int {
		return cmp.Or(cmp.Compare(order[a][0], order[b][0]), cmp.Compare(order[a][1], order[b][1]))
	})
	for _, daring := range []bool{false, true} {
		for _, p := range points {
			if c := s.untried(p, daring); c != nil {
				return c
			}
		}
	}
	return nil
}

// around lists the launches that may improve on a point: one step in any dimension but the
// fixed one, or back to today's value, and then a step in placement.
func (s *Search) around(from *point, fixed int) (trials []*Trial) {
	add := func(c *results.Case, name string) {
		if c != nil && !c.TradesQuality() {
			trials = append(trials, s.first(c, "trying another "+cmp.Or(name, "case")))
		}
	}
	add(s.untried(from, false), s.placement)
	for i, d := range s.dimensions {
		levels := d.steps(from.levels[i])
		if today := s.origin[i]; s.baseline != nil && today != from.levels[i] && !slices.Contains(levels, today) {
			levels = append(levels, today)
		}
		for _, level := range levels {
			if to := s.step(from, i, level); i != fixed && to != nil && s.promising(from, i, level) {
				add(s.untried(to, false), d.name)
			}
		}
	}
	add(s.untried(from, true), s.placement)
	// With unified memory, or a card that is nearly full, less on the GPU may be faster.
	if at := slices.Index(from.cases, s.best(from)); at+1 < len(from.cases) && !slices.ContainsFunc(from.cases[at+1:], func(c *results.Case) bool { return len(c.Launches) > 0 }) {
		add(s.untried(&point{cases: from.cases[at+1:]}, false), s.placement)
	}
	return trials
}

// step returns the point that has a level in one dimension and is otherwise the nearest to
// another. That is seldom more than a step away: where the matrix has gaps, or nothing fits.
// It goes that far only for a level that no launch has measured, and is otherwise nil.
func (s *Search) step(from *point, dimension, level int) (to *point) {
	wanted := with(from.levels, dimension, level)
	usable := func(p *point) bool { return s.best(p) != nil || s.broken(p) || s.untried(p, false) != nil }
	if p := s.at(wanted); p != nil && usable(p) {
		return p
	}
	context := s.index(settings.Context)
	for _, p := range s.points {
		sameContext := context < 0 || p.levels[context] == wanted[context]
		if p.levels[dimension] != level || !sameContext {
			continue
		}
		if s.best(p) != nil {
			return nil
		}
		if (to == nil || s.distance(p.levels, wanted) < s.distance(to.levels, wanted)) && usable(p) {
			to = p
		}
	}
	return to
}

// effect returns how the loss changed from one level of a dimension to another, for each pair of
// measured points that differ in nothing else, and in how many more the second point broke. If
// the goal is context, only the pairs at the context of some levels count.
func (s *Search) effect(levels []int, dimension, to int) (changes []float64, broke int) {
	context := s.index(settings.Context)
	for _, p := range s.points {
		otherContext := context >= 0 && s.objective.ByContext() && p.levels[context] != levels[context]
		if p.levels[dimension] != levels[dimension] || otherContext || s.best(p) == nil {
			continue
		}
		switch other := s.at(with(p.levels, dimension, to)); {
		case other == nil:
		case s.best(other) != nil:
			changes = append(changes, s.losses[s.best(other)]-s.losses[s.best(p)])
		case s.broken(other):
			broke++
		}
	}
	return changes, broke
}

// promising reports whether a step is new, or did well enough with other settings to be tried
// again. One that only broke gets a second chance, as the fault may have been another setting's.
func (s *Search) promising(from *point, dimension, level int) bool {
	changes, broke := s.effect(from.levels, dimension, level)
	if len(changes) == 0 {
		return broke < 2
	}
	// The best of many pairs is partly luck already, so it gets less benefit of the doubt.
	return s.mayGain(slices.Min(changes), len(changes), len(changes))
}

// mayGain reports whether a case that measured worse than another by a loss, over so many
// launches of each, may in truth be better by an amount that matters.
func (s *Search) mayGain(loss float64, launches, others int) bool {
	return loss-deviations*s.noise*math.Sqrt(1/float64(launches)+1/float64(others)) < -results.Tolerance/2
}

// first returns a case's first launch. Only a case that has done all its work can be the
// answer, so it does all unless there is an answer already and the rest would take long.
func (s *Search) first(c *results.Case, purpose string) *Trial {
	const littleLonger = 1.5
	part, whole := newTrial(purpose, c, 1, s.goalWork), newTrial(purpose, c, 1, allWork)
	if len(s.ranked((*results.Case).Sound)) > 0 && s.seconds(whole) > littleLonger*s.seconds(part) {
		return part
	}
	return whole
}
