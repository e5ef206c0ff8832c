package tune

import (
	"cmp"
	"iter"
	"math"

	"gonum.org/v1/gonum/floats"

	"llamasweep/receipts/results"
	"llamasweep/receipts/settings"
)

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
