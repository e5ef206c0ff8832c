package compare

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/stats"
)

const (
	// minRounds is the fewest rounds that give a score.
	minRounds = 3
	// maxDrift is how far the baseline may move from its first launch to its last.
	maxDrift = 0.05
)

// Score is the share of the goal's time that a candidate saves: 0 is the
// baseline's speed, and 0.5 twice as fast.
type Score struct {
	Baseline, Candidate string
	// Pairs are all of the candidate's with this baseline, of one build on one kind of hardware.
	Pairs []*Pair
	// Value, Low and High are nil if there is no score, and Reason then says why.
	Value, Low, High *float64
	Reason           string
	// GateFailed is set if the reason is that the candidate is wrong or broken.
	GateFailed bool

	// The inputs. Time has the goal's median seconds on each side, and the median
	// of their ratio over paired requests; it is nil if there is no score. Drift is
	// the share by which the baseline's time grew from its first launch to its last.
	Time     *Row
	Requests int
	Drift    *float64

	scored []*Pair // those of Pairs that the score rests on
}

func (c *Comparison) scores() []*Score {
	var scores []*Score
	for _, pairs := range groups(c.Pairs, func(p *Pair) [5]string {
		of := p.Candidate.Case
		return [5]string{p.Baseline.Name, p.Candidate.Name, of.Engine, of.EngineSHA256, of.Kind}
	}) {
		s := &Score{Baseline: pairs[0].Baseline.Name, Candidate: pairs[0].Candidate.Name, Pairs: pairs}
		if s.Reason = failedGate(pairs); s.Reason != "" {
			s.GateFailed = true
		} else if c.By != BySolution {
			s.Reason = s.measure()
		} else {
			continue // solutions have workloads, and no goal
		}
		scores = append(scores, s)
	}
	return scores
}

// failedGate returns the first way in which a candidate is wrong or broken.
func failedGate(pairs []*Pair) string {
	for _, p := range pairs {
		candidate := p.Candidate.Case
		where := prefixed(" at ", p.Axes.String())
		outcome, detail := candidate.Status()
		if failed := candidate.Failure(); failed != nil && outcome == receipts.OK {
			outcome, detail = failed.End.Outcome, fmt.Sprint("in round ", failed.Round)
		}
		if outcome != receipts.OK && outcome != receipts.Pending && p.Baseline.Case.Sound() {
			return fmt.Sprintf("it is %s%s, where the baseline ran%s", outcome, where, prefixed(": ", detail))
		}
		// A probe that neither side runs is no fault of the candidate's.
		gates := slices.DeleteFunc(candidate.FailedGates(), func(gate string) bool { return slices.Contains(p.Baseline.Case.Unproved(), gate) })
		if gates = append(gates, p.failedRows...); len(gates) > 0 {
			return gates[0] + where
		}
	}
	return ""
}

// timed is one paired request: the goal's seconds on each side.
type timed struct {
	round           int
	base, candidate float64
}

// seconds is the goal's time at a measurement's speeds. Both sides thus get the
// same token counts, whatever they generated.
func (p *Pair) seconds(m *results.Measurement) (float64, bool) {
	if m.Probe != results.Speed || m.Depth != p.objective.At {
		return 0, false
	}
	return p.objective.Seconds([]*results.Measurement{m})
}

// measure fills in the score's inputs, or says why there can be no score.
func (s *Score) measure() (reason string) {
	var requests []timed
	var drifts []float64
	var scored []*Pair
	var fewest *Row // the goal with the fewest rounds
	interleaved := true
	for _, p := range s.Pairs {
		if !p.Baseline.Case.Sound() {
			continue
		}
		if !p.Candidate.Case.Sound() {
			return "it has not finished a round yet"
		}
		if p.goal != nil {
			scored, requests, drifts = append(scored, p), append(requests, p.timedRequests()...), append(drifts, p.drift())
			if interleaved = interleaved && p.goal.Interleaved; fewest == nil || p.goal.Rounds < fewest.Rounds {
				fewest = p.goal
			}
		}
	}
	if s.Requests = len(requests); s.Requests == 0 {
		return "no request of the speed probe was measured on both sides"
	}
	if fewest.Rounds < minRounds {
		return fmt.Sprintf("too few rounds (%d of at least %d): %s", fewest.Rounds, minRounds, fewest.moreRounds())
	}
	if s.Drift = new(stats.Median(drifts)); math.Abs(*s.Drift) > maxDrift {
		return fmt.Sprintf("the baseline drifted by %.1f%% between its first and last launch, over the limit of %.0f%%: "+
			"on a quiet, warm machine, measure again with 'llamasweep run FILE --redo true --reason drift'", 100*math.Abs(*s.Drift), 100*maxDrift)
	}
	s.Time, s.scored = timeRow(requests, fewest, interleaved), scored
	if len(scored) == 1 {
		s.Time.contrast = nil // the pair's own test of the goal is the same one
	}
	return ""
}

func (p *Pair) timedRequests() (requests []timed) {
	for _, r := range p.requests() {
		base, ok1 := p.seconds(r.base)
		candidate, ok2 := p.seconds(r.candidate)
		if ok1 && ok2 && slices.Contains(p.goal.used, r.base.From.Round) {
			requests = append(requests, timed{r.base.From.Round, base, candidate})
		}
	}
	return requests
}

func (p *Pair) drift() float64 {
	values := slices.DeleteFunc(p.objective.Values(p.Baseline.Case), func(v results.Value) bool {
		return !slices.Contains(p.goal.used, v.Launch.Round)
	})
	growth := values[len(values)-1].Value / values[0].Value
	if p.goal.Definition.Better == results.Higher {
		growth = 1 / growth
	}
	return growth - 1
}

// timeRow takes the medians over all requests, and leaves the interval to those
// of each round: requests of one launch are not independent.
func timeRow(requests []timed, goal *Row, interleaved bool) *Row {
	medians := func(requests []timed) (base, candidate, ratio float64) {
		var bases, candidates, ratios []float64
		for _, r := range requests {
			bases, candidates, ratios = append(bases, r.base), append(candidates, r.candidate), append(ratios, r.candidate/r.base)
		}
		return stats.Median(bases), stats.Median(candidates), stats.Median(ratios)
	}
	slices.SortStableFunc(requests, func(a, b timed) int { return cmp.Compare(a.round, b.round) })
	var bases, candidates []float64
	for _, round := range groups(requests, func(r timed) int { return r.round }) {
		base, _, ratio := medians(round)
		bases, candidates = append(bases, base), append(candidates, base*ratio)
	}
	metric := results.Metric{Name: "score", Unit: "s", Better: results.Lower, Timed: true}
	row := newRow(results.Figure{Probe: results.Speed, Metric: metric.Name, Depth: goal.Depth}, metric, bases, candidates, interleaved)
	row.Goal, row.apart, row.last = true, goal.apart, goal.last
	row.Baseline, row.Candidate, *row.Ratio = medians(requests)
	return row
}

// decide turns the ratio of times and its interval into the score.
func (s *Score) decide(tolerance float64) {
	t := s.Time
	if t == nil {
		return
	}
	if goal := s.scored[0].goal; t.contrast == nil && goal.Low != nil {
		t.Low, t.High = goal.Low, goal.High
		if goal.Definition.Better == results.Higher {
			t.Low, t.High = new(1 / *goal.High), new(1 / *goal.Low)
		}
	}
	s.Value = new(1 - *t.Ratio)
	if t.Low != nil {
		t.Low, t.High = new(min(*t.Low, *t.Ratio)), new(max(*t.High, *t.Ratio))
		s.Low, s.High = new(1-*t.High), new(1-*t.Low)
	}
	t.decide(tolerance)
}

// addFailedBuilds fails the gate of each engine whose build did not finish. It
// may have no cases to pair. One whose cases are all filtered out is left alone.
func (c *Comparison) addFailedBuilds(r *results.Results) {
	last := map[string]receipts.Stage{}
	for _, stage := range r.Stages {
		last[stage.Engine] = stage
	}
	for _, engine := range slices.Sorted(maps.Keys(last)) {
		stage := last[engine]
		if stage.OK || !slices.ContainsFunc(r.Plan.Engines, func(e receipts.Engine) bool { return e.Name == engine }) {
			continue
		}
		if own := r.Where(func(c *results.Case) bool { return c.Engine == engine }); c.filter != nil && len(own) > 0 && !slices.ContainsFunc(own, c.filter) {
			continue
		}
		c.Scores = slices.DeleteFunc(c.Scores, func(s *Score) bool { return len(s.Pairs) > 0 && s.Pairs[0].Candidate.Case.Engine == engine })
		c.Scores = append(c.Scores, &Score{
			Baseline: r.Plan.Engines[0].Name, Candidate: engine, GateFailed: true,
			Reason: fmt.Sprintf("its %s stage failed%s", stage.Name, prefixed(": ", stage.Detail)),
		})
	}
}
