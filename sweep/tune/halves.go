package tune

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/settings"
)

// half is the prefill or the decode of the goal's request. Some settings act on only one of them, so
// a launch also tells of the cases that differ from its own in nothing that the half depends on. That
// guides the search, and is no part of the verdict. A goal that is no sum of the two is one whole.
type half struct {
	// ignored names the axes that leave it as it is.
	ignored []string
	// losses holds the logarithm of its time in each launch, by the key of the cases that share it.
	losses map[string][]float64
	// noise is the standard deviation among the losses of one key.
	noise float64
}

// studyHalves pools the launches of the cases that have a loss.
func (s *Search) studyHalves() (halves []*half) {
	o := s.objective
	prompt, answer := o.Counted()
	if o.Kind().Probe != results.Speed || o.ByContext() || o.MinDecodeTPS+o.MinPrefillTPS > 0 || prompt+answer == 0 {
		return []*half{s.newHalf(func(*settings.Setting) bool { return false }, func(c *results.Case) (losses []float64) {
			typical, _ := results.Estimate(s.values(c))
			for _, v := range s.values(c) {
				losses = append(losses, s.losses[c]-float64(o.Metric().Better)*(logarithm(v.Value)-logarithm(typical)))
			}
			return losses
		})}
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
		halves = append(halves, s.newHalf(ignores, timeOf(prompt, results.PrefillTPS)))
	}
	if answer > 0 {
		halves = append(halves, s.newHalf(func(setting *settings.Setting) bool { return setting.PrefillOnly }, timeOf(answer, results.DecodeTPS)))
	}
	return halves
}

func (s *Search) newHalf(ignores func(*settings.Setting) bool, losses func(*results.Case) []float64) *half {
	h := &half{ignored: []string{s.placement}, losses: map[string][]float64{}}
	for _, d := range s.dimensions {
		if ignores(d.setting) {
			h.ignored = append(h.ignored, d.name)
		}
	}
	for _, c := range s.cases {
		if _, measured := s.losses[c]; measured {
			h.losses[s.key(h, c)] = append(h.losses[s.key(h, c)], losses(c)...)
		}
	}
	// A few launches that happen to agree must not end the search, so the tolerance counts as one more.
	squares, freedom := results.Tolerance*results.Tolerance, 1.0
	for _, alike := range h.losses {
		if n := float64(len(alike) - 1); n > 0 {
			squares, freedom = squares+n*stat.Variance(alike, nil), freedom+n
		}
	}
	h.noise = math.Sqrt(squares / freedom)
	return h
}

// key is equal for the cases that share a half.
func (s *Search) key(h *half, c *results.Case) string {
	return c.Engine + "\x00" + c.Name + "\x00" + s.placementOf(c) + "\x00" + results.AxesKey(c.Axes, h.ignored...)
}

// placementOf is a case's value of the placement, or the one that fit is expected to give it.
func (s *Search) placementOf(c *results.Case) string {
	if c.Unfitted() && s.estimates.Fitted != nil {
		return s.estimates.Fitted(c)
	}
	return results.AxisValue(c, s.placement)
}

// behind returns by how much a case's loss should exceed another's, and the standard error of that,
// with at most mostNoise. It reports false if a half of either has not been measured.
func (s *Search) behind(c, other *results.Case) (loss, doubt float64, known bool) {
	var own, theirs, errors []float64
	for _, h := range s.halves {
		key, otherKey := s.key(h, c), s.key(h, other)
		a, b := h.losses[key], h.losses[otherKey]
		if len(a) == 0 || len(b) == 0 {
			return 0, 0, false
		}
		own, theirs, errors = append(own, stat.Mean(a, nil)), append(theirs, stat.Mean(b, nil)), append(errors, 0)
		if key != otherKey {
			errors[len(errors)-1] = min(h.noise, mostNoise) * math.Sqrt(1/float64(len(a))+1/float64(len(b)))
		}
	}
	whole := floats.LogSumExp(theirs)
	for i, part := range theirs {
		doubt = math.Hypot(doubt, math.Exp(part-whole)*errors[i])
	}
	return floats.LogSumExp(own) - whole, doubt, true
}

// changesOnly reports whether a case differs from another in one of two halves, and shares the other.
func (s *Search) changesOnly(half int, c, from *results.Case) bool {
	shares := func(i int) bool { return s.key(s.halves[i], c) == s.key(s.halves[i], from) }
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
