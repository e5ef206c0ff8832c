package tune

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"llamasweep/receipts/settings"
	"llamasweep/sweep/forecast"
)

// What is assumed before any data, as standard deviations of a time's logarithm.
const (
	axisEffect = 0.15
	// An axis may act differently at another depth: much for the KV type, drafting
	// or an unknown flag, and little for a setting that is Steady.
	depthEffect       = 0.1
	steadyDepthEffect = 0.04
	// quirk is what a case does that its axes do not explain.
	quirk        = 0.02
	launchNoise  = 0.015
	requestNoise = 0.01
)

const (
	// interaction relates the variance of two axes' joint effect to the product
	// of their own. Times that add up give about this much in logarithms.
	interaction = 1.0
	// refinements is how often the variances are moved towards the data.
	refinements = 5
	// spread is how far the data may move a variance, as a standard deviation of
	// its logarithm.
	spread = 2.0
)

// site is a case at a depth. The depth is a share of the deepest that matters.
type site struct {
	index int
	depth float64
}

// point is the logarithm of a time that one launch measured.
type point struct {
	site
	launch   int
	requests float64
	value    float64
}

// surface is a Gaussian process for the logarithm of a token's time. It adds up
// an effect for each axis, their interactions, a change with depth for each
// axis, and noise that the points of one launch share.
type surface struct {
	dimensions []forecast.Dimension
	points     []point
	// trend is the expected direction of each dimension's effect.
	trend []float64
	level float64
	// variances holds each dimension's effect, each one's effect with depth, and
	// then those named below.
	variances []float64
	// inverse is that of the points' covariance, and weights its product with their values.
	inverse *mat.SymDense
	weights []float64
}

// The variances that follow those of the dimensions.
const (
	ofQuirk = iota
	ofLaunch
	ofRequest
	commonVariances
)

func (s *surface) common(which int) float64 { return s.variances[2*len(s.dimensions)+which] }

// newSurface fits points, of which there may be none. Trend gives for a known
// axis the change expected from its smallest value to its largest.
func newSurface(dimensions []forecast.Dimension, trend func(*settings.Setting) float64, points []point) *surface {
	s := &surface{dimensions: dimensions, points: points}
	var withDepth []float64
	for _, d := range dimensions {
		axis, effect := cmp.Or(settings.ByAxis(d.Name), &settings.Setting{}), depthEffect
		if axis.Steady {
			effect = steadyDepthEffect
		}
		s.trend = append(s.trend, trend(axis))
		s.variances, withDepth = append(s.variances, axisEffect*axisEffect), append(withDepth, effect*effect)
	}
	s.variances = append(append(s.variances, withDepth...), quirk*quirk, launchNoise*launchNoise, requestNoise*requestNoise)
	if len(points) == 0 {
		return s
	}
	s.level = points[0].value - s.expected(points[0].index)
	priors := append([]float64(nil), s.variances...)
	for range refinements {
		s.solve()
		s.refine(priors)
	}
	s.solve()
	return s
}

// expected is the prior mean of a case.
func (s *surface) expected(index int) float64 {
	mean := s.level
	for j, trend := range s.trend {
		if rank := s.dimensions[j].Rank(index); !math.IsNaN(rank) {
			mean += trend * rank
		}
	}
	return mean
}

// likeness is the correlation of one axis's effect on two cases.
func likeness(d *forecast.Dimension, a, b int) float64 {
	gap, ordered := d.Gap(a, b)
	switch {
	case gap == 0:
		return 1
	case !ordered:
		return 0.3
	}
	return 0.98 / (1 + gap*gap) // nearly smooth, with a little room for a step
}

// depthLikeness lets a change with depth be mostly, but not quite, a straight line.
func depthLikeness(a, b float64) float64 { return 0.9*a*b + 0.1*min(a, b) }

// prior is the covariance of two sites before any data. If slopes is not nil,
// it receives the derivative by each dimension's two variances.
func (s *surface) prior(a, b site, slopes []float64) float64 {
	n, deep := len(s.dimensions), depthLikeness(a.depth, b.depth)
	var effects, squares, withDepth float64
	for j := range s.dimensions {
		like := likeness(&s.dimensions[j], a.index, b.index)
		effect := s.variances[j] * like
		effects, squares, withDepth = effects+effect, squares+effect*effect, withDepth+s.variances[n+j]*like
		if slopes != nil {
			slopes[j], slopes[n+j] = like, like*deep
		}
	}
	for j := range len(slopes) / 2 {
		slopes[j] *= 1 + interaction*(effects-s.variances[j]*slopes[j])
	}
	// The 1 and the 0.25 leave the overall level, and its change with depth, free.
	covariance := 1 + effects + interaction*(effects*effects-squares)/2 + deep*(0.25+withDepth)
	if a.index == b.index {
		covariance += s.common(ofQuirk) * (1 + deep)
	}
	return covariance
}

// noise is the variance of a new point of so many requests.
func (s *surface) noise(requests float64) float64 {
	return s.common(ofLaunch) + s.common(ofRequest)/requests
}

func (s *surface) solve() {
	n := len(s.points)
	covariance, residuals := mat.NewSymDense(n, nil), mat.NewVecDense(n, nil)
	for i, a := range s.points {
		residuals.SetVec(i, a.value-s.expected(a.index))
		covariance.SetSym(i, i, s.prior(a.site, a.site, nil)+s.noise(a.requests))
		for j, b := range s.points[:i] {
			shared := s.prior(a.site, b.site, nil)
			if a.launch == b.launch {
				shared += s.common(ofLaunch)
			}
			covariance.SetSym(j, i, shared)
		}
	}
	// The floor under the noise keeps the matrix positive definite.
	var factor mat.Cholesky
	factor.Factorize(covariance)
	s.inverse, s.weights = mat.NewSymDense(n, nil), make([]float64, n)
	_ = factor.InverseTo(s.inverse) // it only reports a large condition number
	mat.NewVecDense(n, s.weights).MulVec(s.inverse, residuals)
}

// refine moves each variance towards its most probable value, under a
// log-normal prior. It is MacKay's update: the ratio of the variation that the
// data show to the variation that the fit expects.
func (s *surface) refine(priors []float64) {
	n := 2 * len(s.dimensions)
	shown, expected, slopes := make([]float64, len(priors)), make([]float64, len(priors)), make([]float64, len(priors))
	for i, a := range s.points {
		for j, b := range s.points[:i+1] {
			s.prior(a.site, b.site, slopes[:n])
			clear(slopes[n:])
			if a.index == b.index {
				slopes[n+ofQuirk] = 1 + depthLikeness(a.depth, b.depth)
			}
			if a.launch == b.launch {
				slopes[n+ofLaunch] = 1
			}
			times := 2.0 // for the pair's mirror image
			if i == j {
				slopes[n+ofRequest], times = 1/a.requests, 1
			}
			floats.AddScaled(shown, times*s.weights[i]*s.weights[j], slopes)
			floats.AddScaled(expected, times*s.inverse.At(j, i), slopes)
		}
	}
	for k, variance := range s.variances {
		pull, damping := 2*math.Log(variance/priors[k])/(spread*spread), 2/(spread*spread)
		ratio := (variance*max(shown[k], 0) + max(-pull, 0) + damping) / (variance*max(expected[k], 0) + max(pull, 0) + damping)
		s.variances[k] = min(max(variance*ratio, 1e-6), 4)
	}
}

// view is what the points say about a site.
type view struct {
	site
	mean float64
	// shared is the site's prior covariance with each point, and solved its
	// product with the inverse, made when first needed.
	shared, solved []float64
}

func (s *surface) at(where site) *view {
	v := &view{site: where, shared: make([]float64, len(s.points))}
	for i := range s.points {
		v.shared[i] = s.prior(where, s.points[i].site, nil)
	}
	v.mean = s.expected(where.index) + floats.Dot(v.shared, s.weights)
	return v
}

// covariance is that of two sites given the points. It is quick if a was used before.
func (s *surface) covariance(a, b *view) float64 {
	if n := len(s.points); a.solved == nil && n > 0 {
		a.solved = make([]float64, n)
		mat.NewVecDense(n, a.solved).MulVec(s.inverse, mat.NewVecDense(n, a.shared))
	}
	return s.prior(a.site, b.site, nil) - floats.Dot(a.solved, b.shared)
}
