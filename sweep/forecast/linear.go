package forecast

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"
)

// term is one non-zero input of a linear fit.
type term struct {
	index int
	value float64
}

// Normal is a belief about a quantity.
type Normal struct{ Mean, Variance float64 }

// Below returns the probability that the quantity is under the limit.
func (n Normal) Below(limit float64) float64 {
	return distuv.UnitNormal.CDF((limit - n.Mean) / math.Sqrt(n.Variance))
}

// linear is a Bayesian linear regression that learns one observation at a time.
// Its priors let it answer from fewer observations than it has weights.
type linear struct {
	weights    []float64
	covariance [][]float64
	gain       []float64 // scratch
	seen       int
}

func newLinear(priors []Normal) *linear {
	l := &linear{gain: make([]float64, len(priors))}
	for i, prior := range priors {
		l.weights = append(l.weights, prior.Mean)
		l.covariance = append(l.covariance, make([]float64, len(priors)))
		l.covariance[i][i] = prior.Variance
	}
	return l
}

// predict returns the belief about an observation whose noise has the given
// standard deviation.
func (l *linear) predict(terms []term, noise float64) Normal {
	belief := Normal{Mean: l.mean(terms), Variance: noise * noise}
	for _, a := range terms {
		for _, b := range terms {
			belief.Variance += a.value * b.value * l.covariance[a.index][b.index]
		}
	}
	return belief
}

func (l *linear) mean(terms []term) (sum float64) {
	for _, t := range terms {
		sum += t.value * l.weights[t.index]
	}
	return sum
}

// observe learns a measured value.
func (l *linear) observe(terms []term, value, noise float64) {
	belief := l.predict(terms, noise)
	l.update(terms, (value-belief.Mean)/belief.Variance, 1/belief.Variance)
	l.seen++
}

// bound learns only that the value was above the limit (side +1) or below it
// (side -1), by matching the moments of the truncated belief.
func (l *linear) bound(terms []term, limit, side, noise float64) {
	belief := l.predict(terms, noise)
	deviation := math.Sqrt(belief.Variance)
	// A surprise counts as 3 deviations at most: one odd failure must not wreck the fit.
	z := max(side*(belief.Mean-limit)/deviation, -3)
	hazard := distuv.UnitNormal.Prob(z) / distuv.UnitNormal.CDF(z)
	l.update(terms, side*hazard/deviation, hazard*(hazard+z)/belief.Variance)
}

func (l *linear) update(terms []term, shift, shrink float64) {
	clear(l.gain)
	for _, t := range terms {
		floats.AddScaled(l.gain, t.value, l.covariance[t.index])
	}
	floats.AddScaled(l.weights, shift, l.gain)
	for i, row := range l.covariance {
		floats.AddScaled(row, -shrink*l.gain[i], l.gain)
	}
}
