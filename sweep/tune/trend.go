package tune

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// mostBend is how far a launch's loss may lie from its trend. It is beyond the noise of a shared host,
// and short of what happens when a driver spills to RAM.
const mostBend = 0.25

// trend holds the launches of cases that differ in placement alone, as far as one half goes.
type trend struct {
	// Each launch has a position, which rises with the layers on the GPU, and the logarithm of a time.
	placed, losses []float64
	// straight is set if the times fall along a line. Otherwise each position stands alone.
	straight bool
}

func (t *trend) add(placed float64, losses []float64) {
	t.placed, t.losses = append(t.placed, slices.Repeat([]float64{placed}, len(losses))...), append(t.losses, losses...)
}

// checkLine sets straight, once all the launches are added.
func (t *trend) checkLine() {
	if len(t.placed) == 0 || floats.Min(t.placed) == floats.Max(t.placed) {
		return
	}
	least, most := t.onLine(floats.Min(t.placed)), t.onLine(floats.Max(t.placed))
	t.straight = least != nil && most != nil && most.loss < least.loss
	for i, loss := range t.losses {
		t.straight = t.straight && math.Abs(loss-t.onLine(t.placed[i]).loss) <= mostBend
	}
}

// reading is what a trend says of one position.
type reading struct {
	of   *trend
	loss float64
	// shares holds, for each launch, how far the loss moves with that launch's.
	shares []float64
}

// at reads the trend, which may be nil. It returns nil where that says nothing.
func (t *trend) at(placed float64) *reading {
	if t == nil || !slices.Contains(t.placed, placed) && !t.straight {
		return nil
	}
	if t.straight {
		return t.onLine(placed)
	}
	shares := make([]float64, len(t.placed))
	for i, other := range t.placed {
		if other == placed {
			shares[i] = 1
		}
	}
	floats.Scale(1/floats.Sum(shares), shares)
	return &reading{t, floats.Dot(shares, t.losses), shares}
}

// onLine reads the line of least squares. It returns nil so far out that the line gives no time.
func (t *trend) onLine(placed float64) *reading {
	// A launch's error is a share of its time, so the long ones weigh less.
	var weights, shares []float64
	for _, loss := range t.losses {
		weights = append(weights, math.Exp(-2*loss))
	}
	floats.Scale(1/floats.Sum(weights), weights)
	centre, spread := stat.PopMeanVariance(t.placed, weights)
	for i, weight := range weights {
		shares = append(shares, math.Exp(t.losses[i])*weight*(1+(placed-centre)*(t.placed[i]-centre)/spread))
	}
	seconds := floats.Sum(shares)
	if seconds <= 0 {
		return nil
	}
	floats.Scale(1/seconds, shares)
	return &reading{t, math.Log(seconds), shares}
}

// scatter returns the sum of the squares of the launches' distances from the trend, and its degrees of freedom.
func (t *trend) scatter() (squares float64, freedom int) {
	for i, loss := range t.losses {
		squares += math.Pow(loss-t.at(t.placed[i]).loss, 2)
	}
	if t.straight {
		return squares, len(t.losses) - 2
	}
	return squares, len(t.losses) - len(slices.Compact(slices.Sorted(slices.Values(t.placed))))
}

// errorAgainst returns the standard error of the difference between two readings, in units of one launch's.
func (r *reading) errorAgainst(other *reading) float64 {
	if r.of == other.of {
		return floats.Distance(r.shares, other.shares, 2)
	}
	return math.Hypot(floats.Norm(r.shares, 2), floats.Norm(other.shares, 2))
}
