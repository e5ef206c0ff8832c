package compare

import (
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

	// The inputs. Time has the goal's seconds on each side, as the geometric mean
	// over the pairs; it is nil if there is no score. Requests counts those that both
	// sides ran at the goal's depth. Drift is the share by which the baseline's time
	// grew from its first round to its last.
	Time     *Row
	Requests int
	Drift    *float64

	scored []*Pair // those of Pairs that the score rests on
	redo   bool    // drift has spoiled the rounds, so that more would not help
}

func (c *Comparison) scores() []*Score {
	var scores []*Score
	for _, pairs := range results.Groups(c.Pairs, func(p *Pair) [5]string {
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
		where := prefixed(" at ", p.public.Axes(p.Axes).String())
		outcome, detail := candidate.Status()
		if failed := candidate.Failure(); failed != nil && outcome == receipts.OK {
			outcome, detail = failed.End.Outcome, fmt.Sprint("in round ", failed.Round)
		}
		if outcome.Failed() && p.Baseline.Case.Sound() {
			return fmt.Sprintf("it is %s%s, where the baseline ran%s", outcome, where, prefixed(": ", p.public.Private(detail)))
		}
		if noRoom := p.objective.NoRoom(candidate); noRoom != "" && p.objective.NoRoom(p.Baseline.Case) == "" {
			return noRoom + where
		}
		// A probe that neither side runs is no fault of the candidate's.
		gates := slices.DeleteFunc(candidate.FailedGates(), func(gate string) bool { return slices.Contains(p.Baseline.Case.Unproved(), gate) })
		if gates = append(gates, p.failedRows...); len(gates) > 0 {
			return gates[0] + where
		}
	}
	return ""
}

// measure fills in the score's inputs, or says why there can be no score.
func (s *Score) measure() (reason string) {
	var scored []*Pair
	var drifts []float64
	for _, p := range s.Pairs {
		if p.unfinished() {
			return "it has not finished a round yet"
		}
		if p.goal != nil && p.Baseline.Case.Sound() {
			scored, drifts = append(scored, p), append(drifts, p.drift())
			s.Requests += p.goalRequests()
		}
	}
	if len(scored) == 0 {
		return "the goal was not measured on both sides"
	}
	time := timeRow(scored)
	if time == nil || time.Rounds < minRounds {
		return "too few rounds"
	}
	if s.Drift = new(stats.Median(drifts)); math.Abs(*s.Drift) > maxDrift {
		s.redo = scored[0].Baseline.build == nil // an earlier build cannot run again
		return fmt.Sprintf("the baseline drifted by %.1f%% between its first and last launch, over the limit of %.0f%%", 100*math.Abs(*s.Drift), 100*maxDrift)
	}
	s.Time, s.scored = time, scored
	return ""
}

// unfinished reports whether only the baseline has done all its work once.
func (p *Pair) unfinished() bool { return p.Baseline.Case.Sound() && !p.Candidate.Case.Sound() }

// goalRequests counts the paired requests behind the goal's interval.
func (p *Pair) goalRequests() (count int) {
	for _, r := range p.requests() {
		used := slices.ContainsFunc(p.goal.BaselineRounds, func(round results.Round) bool { return round.Number == r.base.From.Round })
		if used && r.base.Probe == p.goal.Probe && r.base.Depth == p.goal.Depth && (p.goal.Item == "" || r.base.Item == p.goal.Item) {
			count++
		}
	}
	return count
}

func (p *Pair) drift() float64 {
	rounds := p.goal.BaselineRounds
	return p.objective.Seconds(rounds[len(rounds)-1].Value)/p.objective.Seconds(rounds[0].Value) - 1
}

// timeRow joins the goal's rows of some pairs into one row of seconds. It is nil if
// the pairs have no round in common.
func timeRow(pairs []*Pair) *Row {
	row := &Row{Definition: results.Metric{Name: "score", Unit: "s", Better: results.Lower, Timed: true}, Goal: true}
	row.Figure = results.Figure{Probe: pairs[0].goal.Probe, Metric: row.Definition.Name, Depth: pairs[0].goal.Depth}
	var baselines, candidates, ratios []float64
	interleaved := true
	for _, p := range pairs {
		goal, seconds := p.goal, p.objective.Seconds
		baselines, candidates = append(baselines, seconds(goal.Baseline)), append(candidates, seconds(goal.Candidate))
		ratios = append(ratios, seconds(*goal.Ratio)/seconds(1))
		interleaved = interleaved && goal.Interleaved
		row.apart, row.imported, row.last = row.apart || goal.apart, row.imported || goal.imported, max(row.last, goal.last)
	}
	ours := commonSeconds(pairs, func(goal *Row) []results.Round { return goal.BaselineRounds })
	theirs := commonSeconds(pairs, func(goal *Row) []results.Round { return goal.CandidateRounds })
	if len(ours) == 0 || len(theirs) == 0 {
		return nil
	}
	row.Difference = results.NewDifference(ours, theirs, interleaved)
	row.Baseline, row.Candidate, row.Ratio = stats.Typical(baselines), stats.Typical(candidates), new(stats.Typical(ratios))
	return row
}

// commonSeconds returns one side's time for the goal, over all the pairs, in each
// round that all of them have.
func commonSeconds(pairs []*Pair, side func(goal *Row) []results.Round) []results.Round {
	seconds := map[int][]float64{}
	for _, p := range pairs {
		for _, round := range side(p.goal) {
			seconds[round.Number] = append(seconds[round.Number], p.objective.Seconds(round.Value))
		}
	}
	var common []results.Round
	for _, round := range side(pairs[0].goal) {
		if all := seconds[round.Number]; len(all) == len(pairs) {
			round.Value = stats.Typical(all)
			common = append(common, round)
		}
	}
	return common
}

// decide turns the ratio of times and its interval into the score.
func (s *Score) decide(tolerance float64) {
	t := s.Time
	if t == nil {
		return
	}
	if goal := s.scored[0].goal; len(s.scored) == 1 {
		t.interval = goal.interval
		t.interval.Difference *= -float64(goal.Definition.Better) // a higher speed is a lower time
		t.Bound(t.interval)
	}
	s.Value = new(1 - *t.Ratio)
	if t.Low != nil {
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
			Reason: fmt.Sprintf("its %s stage failed%s", stage.Name, prefixed(": ", c.public.Private(stage.Detail))),
		})
	}
}

// Cases counts the pairs that a score rests on.
func (s *Score) Cases() int { return len(s.scored) }

// Objective is what a score was judged by. The score must have a Value.
func (s *Score) Objective() results.Objective { return s.scored[0].objective }
