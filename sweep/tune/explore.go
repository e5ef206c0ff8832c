package tune

import (
	"cmp"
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
		// Today's may be at the edge already. The last layer is left to a launch, as it changes the buffers.
		if best := s.best(p); best != nil && c.Fit != "" && s.placed(best) != p.whole()-1 && s.placed(best) == s.placed(c) {
			return nil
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

// move is a step from a point to a case at another level of one dimension.
type move struct {
	dimension, level int
	to               *results.Case
}

// around lists the launches that may improve on a point: its steps, and then a step in placement.
// A step that changes only decode shares its launch with one that changes only prefill.
func (s *Search) around(from *point, fixed int) (trials []*Trial) {
	add := func(c *results.Case, name string) {
		if c != nil && !c.TradesQuality() {
			trials = append(trials, s.first(c, "trying another "+cmp.Or(name, "case")))
		}
	}
	add(s.untried(from, false), s.placement)
	steps := s.stepsFrom(from, fixed)
	for _, m := range steps {
		name := s.dimensions[m.dimension].name
		for _, other := range steps {
			both := s.at(with(with(from.levels, m.dimension, m.level), other.dimension, other.level))
			if both != nil && s.changesOnly(decodeHalf, m.to, s.best(from)) && s.changesOnly(prefillHalf, other.to, s.best(from)) && s.isNew(other) {
				add(s.untried(both, false), name+" and "+s.dimensions[other.dimension].name)
			}
		}
		add(m.to, name)
	}
	add(s.untried(from, true), s.placement)
	// With unified memory, or a card that is nearly full, less on the GPU may be faster.
	if at := slices.Index(from.cases, s.best(from)); at+1 < len(from.cases) && !slices.ContainsFunc(from.cases[at+1:], func(c *results.Case) bool { return len(c.Launches) > 0 }) {
		add(s.untried(&point{cases: from.cases[at+1:]}, false), s.placement)
	}
	return trials
}

// stepsFrom lists the promising steps in any dimension but the fixed one: to the levels next to a
// point's, to one that leaves room for more on the GPU, and back to today's.
func (s *Search) stepsFrom(from *point, fixed int) (steps []move) {
	for i, d := range s.dimensions {
		if i == fixed {
			continue
		}
		levels := append(d.steps(from.levels[i]), s.roomier(from, i))
		if s.baseline != nil {
			levels = append(levels, s.origin[i])
		}
		for at, level := range levels {
			if level == from.levels[i] || slices.Index(levels, level) < at {
				continue
			}
			if to := s.step(from, i, level); to != nil {
				if m := (move{i, level, s.untried(to, false)}); m.to != nil && !m.to.TradesQuality() && s.promising(from, m) {
					steps = append(steps, m)
				}
			}
		}
	}
	return steps
}

// roomier returns the nearest smaller number of a dimension that leaves room for more on the GPU than a
// point has, or else the point's own level. Placement moves by whole layers, so that number may be
// faster though those between are slower.
func (s *Search) roomier(from *point, dimension int) int {
	helps := s.placement != settings.Context.Axis || s.objective.ByContext()
	for level := from.levels[dimension] - 1; helps && level >= s.dimensions[dimension].firstNumber; level-- {
		if p := s.at(with(from.levels, dimension, level)); p != nil {
			if c := cmp.Or(s.best(p), s.untried(p, false)); c != nil && s.placed(c) > s.placed(s.best(from)) {
				return level
			}
		}
	}
	return from.levels[dimension]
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
