package tune

import (
	"cmp"
	"math"
	"slices"

	"llamasweep/receipts/results"
	"llamasweep/receipts/settings"
	"llamasweep/sweep/forecast"
)

// maxLaunches bounds the launches that the surfaces are fitted to, since a fit
// takes their number cubed.
const maxLaunches = 150

func (s *Search) site(index, depth int) site {
	return site{index, float64(depth) / float64(s.deepest)}
}

// screenDepth returns the least of a case's depths that is worth measuring.
func (s *Search) screenDepth(c *results.Case) int {
	for _, depth := range c.Depths(results.Speed) {
		if depth >= s.shallowest {
			return min(depth, s.target(c))
		}
	}
	return s.target(c)
}

// fit makes the surfaces from each launch's figures at two depths: the goal's,
// and the one that screens use.
func (s *Search) fit() {
	cases := s.casesToFit()
	points := func(metric string) (points []point) {
		launches := map[*results.Launch]int{}
		for _, c := range cases {
			for _, depth := range slices.Compact([]int{s.screenDepth(c), s.target(c)}) {
				values := speeds(c, metric, depth)
				for _, v := range values[max(len(values)-maxRounds, 0):] {
					launches[v.Launch] = cmp.Or(launches[v.Launch], len(launches)+1)
					points = append(points, point{s.site(s.forecast.Index(c), depth), launches[v.Launch], requests(v.Launch, metric, depth), -math.Log(v.Value)})
				}
			}
		}
		return points
	}
	s.prefill = newSurface(s.forecast.Dimensions, func(axis *settings.Setting) float64 { return axis.PrefillTrend }, points(results.PrefillTPS))
	s.decode = newSurface(s.forecast.Dimensions, func(axis *settings.Setting) float64 { return axis.DecodeTrend }, points(results.DecodeTPS))
}

// requests counts those behind a launch's figure. The ladder prefills only once.
func requests(l *results.Launch, metric string, depth int) (count float64) {
	for _, m := range l.Measurements {
		if metric == results.DecodeTPS && m.Probe == results.Speed && m.Depth == depth {
			count++
		}
	}
	return max(count, 1)
}

// casesToFit returns the measured cases to learn from. If they are too many, as
// after a whole run, it keeps those only screened and the best.
func (s *Search) casesToFit() []*results.Case {
	type ranked struct {
		*results.Case
		out   bool
		score float64
	}
	var all []ranked
	for _, c := range s.cases {
		if len(c.Launches) > 0 && len(c.Measurements()) > 0 && s.target(c) > 0 {
			score := math.Inf(1)
			if value, ok := s.objective.Value(c); ok {
				score = value * float64(s.objective.Better())
			}
			all = append(all, ranked{c, s.ruledOut(c) != "", score})
		}
	}
	slices.SortStableFunc(all, func(a, b ranked) int {
		if a.out != b.out && a.out {
			return 1
		} else if a.out != b.out {
			return -1
		}
		return cmp.Compare(b.score, a.score)
	})
	var kept []*results.Case
	launches := 0
	for _, c := range all {
		if launches += min(len(c.Launches), maxRounds); launches > maxLaunches {
			break
		}
		kept = append(kept, c.Case)
	}
	return kept
}

// estimate is the belief about a case at one depth.
type estimate struct {
	// views are of the prefill surface and of the decode surface.
	views [2]*view
	// loss is the logarithm of the goal's time, and shares its parts in that time.
	loss   float64
	shares [2]float64
}

func (s *Search) surfaces() [2]*surface { return [2]*surface{s.prefill, s.decode} }

func (s *Search) estimate(x *candidate, depth int) (e estimate) {
	prompt, answer := s.objective.For(x.Case).Counted()
	for k, tokens := range []int{prompt, answer} {
		e.views[k] = s.surfaces()[k].at(s.site(x.index, depth))
		e.shares[k] = float64(tokens) * math.Exp(e.views[k].mean)
	}
	total := e.shares[0] + e.shares[1]
	e.loss, e.shares = math.Log(total), [2]float64{e.shares[0] / total, e.shares[1] / total}
	return e
}

// keepsFloors returns the chance that a case keeps the goal's minimum speeds.
func (s *Search) keepsFloors(e estimate) float64 {
	chance := 1.0
	for k, floor := range []float64{s.objective.MinPrefillTPS, s.objective.MinDecodeTPS} {
		if surface, v := s.surfaces()[k], e.views[k]; floor > 0 && len(surface.points) > 0 {
			time := forecast.Normal{Mean: v.mean, Variance: surface.covariance(v, v) + surface.noise(1)}
			chance *= time.Below(-math.Log(floor))
		}
	}
	return chance
}

// contrast is the belief about how much more loss a case has than another.
type contrast struct {
	forecast.Normal
	search *Search
	a, b   estimate
	shares [2]float64
}

func (s *Search) contrast(a, b estimate) contrast {
	c := contrast{Normal: forecast.Normal{Mean: a.loss - b.loss, Variance: 1e-12}, search: s, a: a, b: b}
	for k, surface := range s.surfaces() {
		if c.shares[k] = (a.shares[k] + b.shares[k]) / 2; c.shares[k] > 0 {
			x, y := a.views[k], b.views[k]
			spread := surface.covariance(x, x) + surface.covariance(y, y) - 2*surface.covariance(y, x)
			c.Variance += c.shares[k] * c.shares[k] * max(spread, 0)
		}
	}
	return c
}

// revealed returns the contrast with only that part of its variance which one
// more launch would remove, by measuring at the given estimate's site.
func (c contrast) revealed(by estimate, requests float64) contrast {
	c.Variance = 1e-12
	for k, surface := range c.search.surfaces() {
		if v := by.views[k]; c.shares[k] > 0 {
			shared := c.shares[k] * (surface.covariance(v, c.a.views[k]) - surface.covariance(v, c.b.views[k]))
			c.Variance += shared * shared / (surface.covariance(v, v) + surface.noise([]float64{1, requests}[k]))
		}
	}
	return c
}
