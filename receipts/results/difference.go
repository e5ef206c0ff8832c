package results

import (
	"cmp"
	"math"
	"slices"

	"llamasweep/receipts/stats"
)

const (
	// Tolerance is the share within which two figures count as the same.
	Tolerance = 0.02
	// GoalShare is the part of the chance of a false verdict that is spent on the
	// sweep's goal. The many other figures share the rest, so that they cannot
	// drown it.
	GoalShare = 0.7
	// minTurns is the fewest rounds in which two cases must have taken turns for
	// their other rounds to be set aside.
	minTurns = 3
	// widest is the factor beyond which an interval says nothing.
	widest = 1000
)

// Difference sets one figure of a candidate against a baseline's. Rankings, tune
// and compare all take their gains and their verdicts from it.
type Difference struct {
	// Baseline and Candidate are each side's Estimate.
	Baseline, Candidate float64
	// Ratio is Candidate over Baseline, and Low and High are its interval once it
	// is Bound. Each is nil if it cannot be had.
	Ratio, Low, High *float64
	// BaselineRounds and CandidateRounds are those that the interval rests on, and
	// Rounds is how many the side with fewer has.
	BaselineRounds, CandidateRounds []Round
	Rounds                          int
	// Interleaved is set if the sides took turns in those rounds.
	Interleaved bool
	// SetAside counts the rounds that both sides ran, but not in turns, where
	// enough others did. Drift may have come between them, so Ratio leaves them out.
	SetAside int
	// Linear is set if a value is zero or less, so that it has no logarithm.
	Linear bool

	constant bool // every value of both sides is the same
	sign     int  // of a proved difference that has no ratio
}

// NewDifference compares the rounds of two sides, each of which has some. Together
// says that one machine ran both in one sweep, so that they may have taken turns.
func NewDifference(baseline, candidate []Round, together bool) Difference {
	d := Difference{
		Baseline: stats.Typical(valuesOf(baseline)), Candidate: stats.Typical(valuesOf(candidate)),
		BaselineRounds: baseline, CandidateRounds: candidate,
	}
	ours, theirs, shared := turns(baseline, candidate)
	everyRound := len(ours) == len(baseline) && len(theirs) == len(candidate)
	if together && (everyRound || len(ours) >= minTurns) {
		d.BaselineRounds, d.CandidateRounds = ours, theirs
		d.Interleaved, d.SetAside = true, shared-len(ours)
	}
	d.Rounds = min(len(d.BaselineRounds), len(d.CandidateRounds))
	all := valuesOf(slices.Concat(baseline, candidate))
	d.Linear, d.constant = slices.Min(all) <= 0, slices.Min(all) == slices.Max(all)
	if d.SetAside > 0 {
		baseline, candidate = ours, theirs
	}
	if below := stats.Typical(valuesOf(baseline)); below > 0 {
		d.Ratio = new(stats.Typical(valuesOf(candidate)) / below)
	}
	return d
}

// turns returns the rounds in which the sides took turns: no other round of either
// came between their launches. Shared counts the rounds that both have.
func turns(baseline, candidate []Round) (ours, theirs []Round, shared int) {
	all := slices.Concat(baseline, candidate)
	for _, b := range baseline {
		i := slices.IndexFunc(candidate, func(c Round) bool { return c.Number == b.Number })
		if i < 0 {
			continue
		}
		shared++
		between := func(other Round) bool { return other.at.Compare(b.at)*other.at.Compare(candidate[i].at) < 0 }
		if !slices.ContainsFunc(all, between) {
			ours, theirs = append(ours, b), append(theirs, candidate[i])
		}
	}
	return ours, theirs, shared
}

// Together reports whether one machine ran two cases of the same results.
func Together(a, b *Case) bool {
	return a.results == b.results && a.Kind == b.Kind && a.Host() == b.Host()
}

// Contrast returns what stats.Intervals needs: logarithms, unless it is Linear.
func (d *Difference) Contrast() stats.Contrast {
	scaled := func(rounds []Round) []float64 {
		values := valuesOf(rounds)
		for i := 0; i < len(values) && !d.Linear; i++ {
			values[i] = math.Log(values[i])
		}
		return values
	}
	return stats.Contrast{Base: scaled(d.BaselineRounds), Candidate: scaled(d.CandidateRounds), Paired: d.Interleaved}
}

// Bound turns the interval of the Contrast into that of the Ratio. It is wider where
// the sides had their prefill by different methods.
func (d *Difference) Bound(interval stats.Interval) {
	if !d.Linear {
		interval.Margin += methodAllowance(d.BaselineRounds, d.CandidateRounds)
	}
	low, high := interval.Difference-interval.Margin, interval.Difference+interval.Margin
	switch {
	case !d.Linear && interval.Margin < math.Log(widest):
		low, high = math.Exp(low), math.Exp(high)
	case d.Linear && d.Ratio != nil && interval.Margin < widest*d.Baseline:
		low, high = 1+low/d.Baseline, 1+high/d.Baseline
	default:
		if d.Linear && (low > 0 || high < 0) { // a baseline of zero has no ratio
			d.sign = cmp.Compare(interval.Difference, 0)
		}
		return
	}
	// Rounds that only one side ran count in the ratio, but not in a paired interval.
	d.Low, d.High = new(min(low, *d.Ratio)), new(max(high, *d.Ratio))
}

// Same reports whether the sides are shown to be within a tolerance of each other.
// This is the only rule for a tie.
func (d *Difference) Same(tolerance float64) bool {
	return d.constant && d.Rounds > 1 || d.Low != nil && *d.Low >= 1-tolerance && *d.High <= 1+tolerance
}

// Proved is the way in which the candidate's figure is shown to differ from the
// baseline's, or Neither.
func (d *Difference) Proved() Direction {
	switch {
	case d.sign > 0 || d.Low != nil && *d.Low > 1:
		return Higher
	case d.sign < 0 || d.Low != nil && *d.High < 1:
		return Lower
	}
	return Neither
}
