package tune

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/settings"
)

// half is the prefill or the decode of the goal's request. Some settings act on only one of them, and
// each layer on the CPU adds about the same time. So a launch also tells of the cases that differ from
// its own in placement, or in nothing that the half depends on. That guides the search, and is no part
// of the ranking. A goal that is no sum of the two is one whole, in which placements stand apart.
type half struct {
	// ignores reports whether a setting leaves it as it is.
	ignores func(*settings.Setting) bool
	// losses returns the logarithm of its time in each of a case's launches.
	losses func(*results.Case) []float64
	whole  bool
	// trends holds the launches, by the key of the cases that share them.
	trends map[string]*trend
	// noise is the standard deviation of a launch's loss.
	noise float64
}

// studyHalves pools the launches of the cases that have a loss.
func (s *Search) studyHalves() (halves []*half) {
	o := s.objective
	prompt, answer := o.Counted()
	if o.Kind().Probe != results.Speed || o.ByContext() || o.MinDecodeTPS+o.MinPrefillTPS > 0 || prompt+answer == 0 {
		return []*half{s.study(&half{whole: true, ignores: func(*settings.Setting) bool { return false }, losses: func(c *results.Case) (losses []float64) {
			typical, _ := results.Estimate(s.values(c))
			for _, v := range s.values(c) {
				losses = append(losses, s.losses[c]-float64(o.Metric().Better)*(logarithm(v.Value)-logarithm(typical)))
			}
			return losses
		}})}
	}
	timeOf := func(tokens int, speed string) func(*results.Case) []float64 {
		return func(c *results.Case) (losses []float64) {
			for _, v := range c.Values(results.Figure{Probe: results.Speed, Metric: speed, Depth: o.At}) {
				losses = append(losses, math.Log(float64(tokens))-logarithm(v.Value))
			}
			return losses
		}
	}
	if prompt > 0 {
		// A GPU computes whole batches even of the weights that the CPU holds.
		onGPU := slices.ContainsFunc(s.ranked(s.mayLead), func(c *results.Case) bool { return receipts.Or(c.Usage().PeakVRAMMiB, 0) > 0 })
		ignores := func(setting *settings.Setting) bool { return onGPU && setting == settings.Threads }
		halves = append(halves, s.study(&half{ignores: ignores, losses: timeOf(prompt, results.PrefillTPS)}))
	}
	if answer > 0 {
		halves = append(halves, s.study(&half{ignores: func(setting *settings.Setting) bool { return setting.PrefillOnly }, losses: timeOf(answer, results.DecodeTPS)}))
	}
	return halves
}

// study fills in a half's trends and its noise.
func (s *Search) study(h *half) *half {
	h.trends = map[string]*trend{}
	for _, c := range s.cases {
		if _, measured := s.losses[c]; measured {
			key, placed := s.key(h, c)
			h.trends[key] = cmp.Or(h.trends[key], &trend{})
			h.trends[key].add(placed, h.losses(c))
		}
	}
	// A few launches that happen to agree must not end the search, so the tolerance counts as one more.
	squares, freedom := results.Tolerance*results.Tolerance, 1
	for _, key := range slices.Sorted(maps.Keys(h.trends)) {
		h.trends[key].checkLine()
		more, further := h.trends[key].scatter()
		squares, freedom = squares+more, freedom+further
	}
	h.noise = math.Sqrt(squares / float64(freedom))
	return h
}

// key is equal for the cases that share a trend, along which placed is the case's position.
func (s *Search) key(h *half, c *results.Case) (key string, placed float64) {
	p := s.pointOf[c]
	if p == nil {
		return c.ID, 0
	}
	levels := slices.Clone(p.levels)
	for i, d := range s.dimensions {
		if h.ignores(d.setting) {
			levels[i] = 0
		}
	}
	// A count above the model's layers, or a word, lies on no line with the others.
	axis, value := s.placementOf(c)
	if placed = placedBy(axis, value); h.whole || axis == settings.Context.Axis || math.Abs(placed) > float64(c.Model().Layers+1) {
		return fmt.Sprint(levels, value), 0
	}
	return fmt.Sprint(levels), placed
}

// placementOf returns the axis that places a case, and its value or the one that fit is expected to give it.
func (s *Search) placementOf(c *results.Case) (axis, value string) {
	axis = s.placement
	if p := s.pointOf[c]; p != nil {
		axis = p.placement
	}
	if c.Unfitted() && s.estimates.Fitted != nil {
		return axis, s.estimates.Fitted(c)
	}
	return axis, results.AxisValue(c, axis)
}

// placed rises with what a case has on the GPU, among those that one axis places.
func (s *Search) placed(c *results.Case) float64 { return placedBy(s.placementOf(c)) }

// expect returns what the launches say of a case's half, or nil if they say nothing.
func (s *Search) expect(h *half, c *results.Case) *reading {
	key, placed := s.key(h, c)
	return h.trends[key].at(placed)
}

// pooledLoss returns a measured case's loss by all the launches that tell of it, or its own if they contradict that.
func (s *Search) pooledLoss(c *results.Case) float64 {
	var own, pooled []float64
	for _, h := range s.halves {
		r, losses := s.expect(h, c), h.losses(c)
		if r == nil || len(losses) == 0 || math.Abs(r.loss-stat.Mean(losses, nil)) > mostBend {
			return s.losses[c]
		}
		own, pooled = append(own, stat.Mean(losses, nil)), append(pooled, r.loss)
	}
	return s.losses[c] + floats.LogSumExp(pooled) - floats.LogSumExp(own)
}

// behind returns by how much a case's loss should exceed another's, and the standard error of that,
// with at most mostNoise. It reports false if nothing is known of a half of either.
func (s *Search) behind(c, other *results.Case) (loss, doubt float64, known bool) {
	var own, theirs, errors []float64
	for _, h := range s.halves {
		a, b := s.expect(h, c), s.expect(h, other)
		if a == nil || b == nil {
			return 0, 0, false
		}
		own, theirs, errors = append(own, a.loss), append(theirs, b.loss), append(errors, min(h.noise, mostNoise)*a.errorAgainst(b))
	}
	whole := floats.LogSumExp(theirs)
	for i, part := range theirs {
		doubt = math.Hypot(doubt, math.Exp(part-whole)*errors[i])
	}
	return floats.LogSumExp(own) - whole, doubt, true
}

// decodesTooLong reports whether a case should take longer to decode than another takes for the whole request.
func (s *Search) decodesTooLong(c, other *results.Case) bool {
	if len(s.halves) != 2 {
		return false
	}
	h := s.halves[decodeHalf]
	own, decode, prefill := s.expect(h, c), s.expect(h, other), s.expect(s.halves[prefillHalf], other)
	return own != nil && decode != nil && prefill != nil &&
		!mayGain(own.loss-floats.LogSumExp([]float64{prefill.loss, decode.loss}), h.noise*own.errorAgainst(decode))
}

// changesOnly reports whether a case differs from another in one of two halves, and shares the other.
func (s *Search) changesOnly(half int, c, from *results.Case) bool {
	shares := func(i int) bool {
		key, placed := s.key(s.halves[i], c)
		otherKey, otherPlaced := s.key(s.halves[i], from)
		return key == otherKey && placed == otherPlaced
	}
	return len(s.halves) == 2 && !shares(half) && shares(1-half)
}

// The places of the halves, where there are two.
const (
	prefillHalf = iota
	decodeHalf
)

// tooNoisy reports whether launches differ by so much that rounds would not tell close cases apart.
func (s *Search) tooNoisy() bool {
	return slices.ContainsFunc(s.halves, func(h *half) bool { return h.noise > hopelessNoise })
}
