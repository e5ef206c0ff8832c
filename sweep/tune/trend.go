package tune

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// trend holds the launches of cases that differ in placement alone, as far as one half goes. Their
// times lie near a straight line over the layers on the GPU.
type trend struct {
	// Each launch has a position, and the logarithm of a time.
	placed, losses []float64
}

func (t *trend) add(placed float64, losses []float64) {
	t.placed, t.losses = append(t.placed, slices.Repeat([]float64{placed}, len(losses))...), append(t.losses, losses...)
}

// reading is what a trend says of one position.
type reading struct {
	of   *trend
	loss float64
	// shares holds, for each launch, how far the loss moves with that launch's.
	shares []float64
}

// at reads the trend, which may be nil. It returns nil where that says nothing: beside launches that
// all have one position, or so far out that the line gives no time.
func (t *trend) at(placed float64) *reading {
	if t == nil || len(t.placed) == 0 {
		return nil
	}
	r := &reading{of: t}
	if !t.slopes() {
		if placed != t.placed[0] {
			return nil
		}
		r.loss, r.shares = stat.Mean(t.losses, nil), slices.Repeat([]float64{1 / float64(len(t.losses))}, len(t.losses))
		return r
	}
	// A launch's error is a share of its time, so the long ones weigh less in the least squares.
	var weights []float64
	for _, loss := range t.losses {
		weights = append(weights, math.Exp(-2*loss))
	}
	floats.Scale(1/floats.Sum(weights), weights)
	centre, spread := stat.PopMeanVariance(t.placed, weights)
	for i, weight := range weights {
		r.shares = append(r.shares, math.Exp(t.losses[i])*weight*(1+(placed-centre)*(t.placed[i]-centre)/spread))
	}
	seconds := floats.Sum(r.shares)
	if seconds <= 0 {
		return nil
	}
	r.loss = math.Log(seconds)
	floats.Scale(1/seconds, r.shares)
	return r
}

func (t *trend) slopes() bool {
	return slices.ContainsFunc(t.placed, func(placed float64) bool { return placed != t.placed[0] })
}

// scatter returns the sum of the squares of the launches' distances from the trend, and its degrees of freedom.
func (t *trend) scatter() (squares float64, freedom int) {
	for i, loss := range t.losses {
		if r := t.at(t.placed[i]); r != nil {
			squares += math.Pow(loss-r.loss, 2)
		}
	}
	if t.slopes() {
		return squares, len(t.losses) - 2
	}
	return squares, max(len(t.losses)-1, 0)
}

// errorAgainst returns the standard error of the difference between two readings, in units of one launch's.
func (r *reading) errorAgainst(other *reading) float64 {
	if r.of == other.of {
		return floats.Distance(r.shares, other.shares, 2)
	}
	return math.Hypot(floats.Norm(r.shares, 2), floats.Norm(other.shares, 2))
}
