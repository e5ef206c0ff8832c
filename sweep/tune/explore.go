package tune

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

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
		if best := s.best(p); best != nil && c.Fit != "" && s.placed(c) == s.placed(best) && s.placed(c) != p.whole()-1 {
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

// pairs yields each measured point that shares a level with some levels, and the point that differs from
// it only by another level there. If the goal is context, only the points at the same context count.
func (s *Search) pairs(levels []int, dimension, to int) iter.Seq2[*point, *point] {
	return func(yield func(p, other *point) bool) {
		context := s.index(settings.Context)
		for _, p := range s.points {
			otherContext := context >= 0 && s.objective.ByContext() && p.levels[context] != levels[context]
			if p.levels[dimension] != levels[dimension] || otherContext || s.best(p) == nil {
				continue
			}
			if other := s.at(with(p.levels, dimension, to)); other != nil && !yield(p, other) {
				return
			}
		}
	}
}

// isNew reports whether no measured point has the level that a step leads to.
func (s *Search) isNew(m move) bool {
	return s.leadingPoint(func(p *point) bool { return p.levels[m.dimension] == m.level }) == nil
}

// promising reports whether a step is new, is expected to gain, or did well enough with other settings
// to be tried again. One that only broke gets a second chance, as the fault may have been another setting's.
func (s *Search) promising(from *point, m move) bool {
	if s.leapsAtDecodesCost(from, m) || s.slowsPrefill(from, m) || s.decodesTooLong(m.to, s.best(from)) || s.nothingToPlace(from, m) {
		return false
	}
	tried := !s.isNew(m)
	if loss, _, known := s.behind(m.to, s.best(from)); known && tried {
		putsBack := s.baseline != nil && m.level == s.origin[m.dimension] // which a tie is enough for
		return loss < -leastGain || putsBack && loss < results.Tolerance
	}
	var losses, doubts []float64
	broke := 0
	for p, other := range s.pairs(from.levels, m.dimension, m.level) {
		if c := cmp.Or(s.best(other), s.untried(other, false)); c != nil && tried {
			if loss, doubt, known := s.behind(c, s.best(p)); known {
				losses, doubts = append(losses, loss), append(doubts, doubt)
			}
		} else if s.broken(other) {
			broke++
		}
	}
	if len(losses) == 0 {
		return broke < 2
	}
	// The best of many pairs is partly luck already, so it gets less benefit of the doubt.
	best := floats.MinIdx(losses)
	return mayGain(losses[best], doubts[best]/math.Sqrt(float64(len(losses))))
}

// leapsAtDecodesCost reports whether a step passes over a number, and puts more on the CPU to speed up prefill,
// though decode takes the longer. The number between is the better guess.
func (s *Search) leapsAtDecodesCost(from *point, m move) bool {
	best := s.best(from)
	if len(s.halves) != 2 || !s.dimensions[m.dimension].setting.PrefillOnly || m.level <= from.levels[m.dimension]+1 {
		return false
	}
	prefill, decode := s.expect(s.halves[prefillHalf], best), s.expect(s.halves[decodeHalf], best)
	costsLayers := s.pointOf[m.to].placement != from.placement || s.placed(m.to) < s.placed(best)
	return costsLayers && prefill != nil && decode != nil && decode.loss > prefill.loss
}

// nothingToPlace reports whether a step only changes the way in which weights go to the CPU, though none need to.
func (s *Search) nothingToPlace(from *point, m move) bool {
	return s.pointOf[m.to].placement != from.placement && s.placed(s.best(from)) >= from.whole()
}

// slowsPrefill reports whether a step changes nothing but prefill, which a step to the number on the
// other side has made faster.
func (s *Search) slowsPrefill(from *point, m move) bool {
	own, first := from.levels[m.dimension], s.dimensions[m.dimension].firstNumber
	opposite := own + cmp.Compare(own, m.level)
	other := s.at(with(from.levels, m.dimension, opposite))
	if min(own, m.level, opposite) < first || other == nil || s.best(other) == nil || !s.changesOnly(prefillHalf, m.to, s.best(from)) {
		return false
	}
	there, here := s.expect(s.halves[prefillHalf], s.best(other)), s.expect(s.halves[prefillHalf], s.best(from))
	return there != nil && here != nil && there.loss < here.loss-results.Tolerance
}

// mayGain reports whether a case that is behind another by a loss, with a standard error, may in
// truth be better by an amount that matters.
func mayGain(loss, doubt float64) bool { return loss-deviations*doubt < -leastGain }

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
