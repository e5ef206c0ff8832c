package stats

import (
	"math"

	"gonum.org/v1/gonum/stat"
)

const (
	// familyError is the chance that any interval of a family misses, at any
	// time that it is looked at.
	familyError = 0.05
	// maxBorrowed is how many more degrees of freedom than its own a contrast may
	// borrow from others. It is small because some cases are several times noisier
	// than the rest, and a few launches cannot show which.
	maxBorrowed = 2
	// outlying is how many times noisier than the others a contrast must look for
	// their noise to say nothing about it.
	outlying = 4
	// exact is the share of a squared difference below which noise is only rounding.
	exact = 1e-18
)

// Contrast asks for the difference between the means of two series.
type Contrast struct {
	// Base and Candidate hold a value for each round, in order of time.
	Base, Candidate []float64
	// Paired is set if the sides took turns, so that equal indexes share whatever
	// drift there was.
	Paired bool
	// Share is the contrast's part of the family's chance of error. The shares of a
	// family add up to at most one.
	Share float64
	// Pool is equal for contrasts whose noise should be alike; "" is on its own.
	Pool string
	// Siblings counts the other contrasts of the pool that have the same Base.
	Siblings int
}

func (c Contrast) rounds() int { return min(len(c.Base), len(c.Candidate)) }

// Interval is Difference plus or minus Margin, which is infinite if there are too
// few rounds to tell.
type Interval struct {
	Difference, Margin float64

	// What RoundsFor needs: the contrast, and the estimate of noise that gave Margin.
	of       Contrast
	variance float64
}

// RoundsFor returns the fewest rounds in all that should bring the margin down to
// a target if the noise stays as it is, or false if even most would not. Only even
// numbers count, since they cancel a steady drift. Margin must be finite.
func (in Interval) RoundsFor(target float64, most int) (rounds int, reached bool) {
	for rounds = max(in.of.rounds()/2*2+2, 4); rounds <= most; rounds += 2 {
		// The freedom and the number of estimates are those that noises would give.
		alpha, freedom := familyError*in.of.Share*spend(rounds), float64(2*rounds-2)
		if in.of.Paired {
			alpha, freedom = alpha/2, freedom-1
		}
		if critical(alpha, freedom)*math.Sqrt(in.variance*scale(rounds, rounds, in.of.Paired)) <= target {
			return rounds, true
		}
	}
	return most, false
}

// Intervals returns intervals that hold all together with 95% confidence, even
// if rounds are added and they are computed again, any number of times.
//
// The chance of error is split over contrasts by share, over numbers of rounds
// by spend, and over the ways of estimating noise, of which the best is taken.
func Intervals(family []Contrast) []Interval {
	pools := map[poolKey]noise{}
	estimates := make([][]noise, len(family))
	for i, c := range family {
		estimates[i] = c.noises()
		for way, own := range estimates[i] {
			pools[c.poolKey(way)] = pools[c.poolKey(way)].plus(c.lent(own))
		}
	}
	intervals := make([]Interval, len(family))
	for i, c := range family {
		intervals[i] = Interval{Difference: stat.Mean(c.Candidate, nil) - stat.Mean(c.Base, nil), Margin: math.Inf(1), of: c}
		for way, own := range estimates[i] {
			if c.Pool != "" {
				own = own.borrow(pools[c.poolKey(way)].plus(c.lent(own).times(-1)))
			}
			if d := intervals[i].Difference; c.rounds() < 3 && own.squares <= exact*d*d {
				continue // coarse figures often agree twice by chance
			}
			alpha := familyError * c.Share * spend(c.rounds()) / float64(len(estimates[i]))
			margin := critical(alpha, own.freedom) * math.Sqrt(own.variance()*scale(len(c.Base), len(c.Candidate), c.Paired))
			if margin < intervals[i].Margin {
				intervals[i].Margin, intervals[i].variance = margin, own.variance()
			}
		}
	}
	return intervals
}

// spend is the share of the chance of error that is used up by looking at a
// number of rounds. Over all numbers it sums to one, with most on the usual four.
func spend(rounds int) float64 {
	if rounds <= 4 {
		return []float64{2: 0.05, 3: 0.1, 4: 0.45}[rounds]
	}
	return 0.4 * 4 / float64(rounds*(rounds-1))
}

// noise estimates the variance of one launch's value.
type noise struct{ squares, freedom float64 }

func (n noise) variance() float64 { return n.squares / n.freedom }
func (n noise) plus(other noise) noise {
	return noise{n.squares + other.squares, n.freedom + other.freedom}
}
func (n noise) times(k float64) noise { return noise{n.squares * k, n.freedom * k} }

// borrow firms up an estimate with that of other contrasts. It never lowers it.
func (n noise) borrow(others noise) noise {
	if others.freedom < 0.5 || n.variance() > outlying*others.variance() {
		return n
	}
	both := n.plus(others.times(min(1, (n.freedom+maxBorrowed)/others.freedom)))
	return noise{max(both.squares, n.variance()*both.freedom), both.freedom}
}

type poolKey struct {
	pool   string
	paired bool
	way    int
}

func (c Contrast) poolKey(way int) poolKey { return poolKey{c.Pool, c.Paired, way} }

// lent discounts an estimate for what its siblings repeat of it: with one side in
// common, their squares correlate by a quarter.
func (c Contrast) lent(own noise) noise { return own.times(1 / (1 + float64(c.Siblings)/4)) }

// noises returns each way of estimating the contrast's noise; none if a side has
// fewer than two values.
func (c Contrast) noises() []noise {
	if c.rounds() < 2 {
		return nil
	}
	if !c.Paired {
		return []noise{scatter(c.Base).plus(scatter(c.Candidate))}
	}
	n := len(c.Base)
	differences, sums, rounds := make([]float64, n), make([]float64, n), make([]float64, n)
	for i := range n {
		differences[i] = (c.Candidate[i] - c.Base[i]) / math.Sqrt2
		sums[i], rounds[i] = (c.Candidate[i]+c.Base[i])/math.Sqrt2, float64(i)
	}
	// Differences are free of any drift between rounds. Sums, less their trend,
	// nearly double the evidence; a drift that is not steady only inflates them.
	within := scatter(differences)
	if n < 3 { // too few to take out a trend
		return []noise{within, within.plus(scatter(sums))}
	}
	_, slope := stat.LinearRegression(rounds, sums, nil, false)
	for i := range sums {
		sums[i] -= slope * rounds[i]
	}
	return []noise{within, within.plus(noise{scatter(sums).squares, float64(n - 2)})}
}

func scatter(values []float64) noise {
	freedom := float64(len(values) - 1)
	return noise{max(0, stat.Variance(values, nil)) * freedom, freedom}
}

// scale turns one launch's variance into that of the difference. If the sides did
// not take turns, the machine may have drifted between them by as much as it does
// between launches, and no number of rounds averages that away.
func scale(baseRounds, candidateRounds int, paired bool) float64 {
	factor := 1/float64(baseRounds) + 1/float64(candidateRounds)
	if !paired {
		factor++
	}
	return factor
}
