package stats_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"

	"llamasweep/receipts/stats"
)

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-3*math.Abs(b) }

func TestMedianLeavesItsInputAlone(t *testing.T) {
	values := []float64{9, 1, 4, 2}
	if got := stats.Median(values); got != 3 || values[0] != 9 {
		t.Errorf("got %v, and the values are now %v", got, values)
	}
	if got := stats.Median(values[:3]); got != 4 {
		t.Errorf("got %v", got)
	}
}

func TestTypical(t *testing.T) {
	if got := stats.Typical([]float64{2, 8, 4}); !near(got, 4) {
		t.Errorf("the geometric mean is %v", got)
	}
	if got := stats.Typical([]float64{0, 1}); got != 0.5 {
		t.Errorf("with a zero it is %v", got)
	}
	if got := stats.Typical([]float64{1000, 1000}); got != 1000 {
		t.Errorf("equal values give %v", got)
	}
}

func TestPrecisionFollowsStudentsTable(t *testing.T) {
	// The deviation is 1, and t is 4.303 for two degrees of freedom.
	if got := stats.Precision([]float64{9, 10, 11}); !near(got, 4.303/math.Sqrt(3)/10) {
		t.Errorf("got %v", got)
	}
	if got := stats.Precision([]float64{9}); !math.IsInf(got, 1) {
		t.Errorf("one value gives %v", got)
	}
}

func interval(base, candidate []float64, paired bool) stats.Interval {
	return stats.Intervals([]stats.Contrast{{Base: base, Candidate: candidate, Paired: paired, Share: 1}})[0]
}

func TestTooFewRoundsGiveNoMargin(t *testing.T) {
	for name, in := range map[string]stats.Interval{
		"one round":                   interval([]float64{1}, []float64{13}, true),
		"one round on one side":       interval([]float64{1, 2, 3}, []float64{13}, false),
		"two rounds that agree fully": interval([]float64{1, 1}, []float64{13, 13}, true),
	} {
		if !math.IsInf(in.Margin, 1) {
			t.Errorf("%s: the margin is %v", name, in.Margin)
		}
	}
}

func TestTakingTurnsCancelsDrift(t *testing.T) {
	base, candidate := []float64{0, 10, 25, 30}, []float64{1.1, 10.9, 26.1, 30.9}
	paired, apart := interval(base, candidate, true), interval(base, candidate, false)
	if !near(paired.Difference, 1) || paired.Margin > 0.5 || apart.Margin < 10 {
		t.Errorf("paired %+v, apart %+v", paired, apart)
	}
}

func noisy(random *rand.Rand, rounds int) []float64 {
	values := make([]float64, rounds)
	for i := range values {
		values[i] = random.NormFloat64()
	}
	return values
}

func TestAFamilyHoldsAtEveryLook(t *testing.T) {
	const trials, size, rounds = 400, 3, 8
	random, missed := rand.New(rand.NewPCG(1, 2)), 0
	for range trials {
		base, candidates := noisy(random, rounds), [size][]float64{noisy(random, rounds), noisy(random, rounds), noisy(random, rounds)}
		miss := false
		for look := 2; look <= rounds; look++ {
			var family []stats.Contrast
			for _, candidate := range candidates {
				family = append(family, stats.Contrast{Base: base[:look], Candidate: candidate[:look], Paired: true, Share: 1.0 / size, Pool: "all", Siblings: size - 1})
			}
			for _, in := range stats.Intervals(family) {
				miss = miss || math.Abs(in.Difference) > in.Margin
			}
		}
		if miss {
			missed++
		}
	}
	// No miss at all would mean intervals too wide to be of use.
	if missed == 0 || missed*100 > 5*trials {
		t.Errorf("%d of %d families missed", missed, trials)
	}
}

// One side may be several times noisier than the others, and the machine may drift.
func TestAFamilyHoldsWhateverTheNoiseOfItsSides(t *testing.T) {
	const trials, rounds = 2000, 4
	for _, deviations := range [][3]float64{{1, 1, 1}, {3, 1, 1}, {1, 5, 1}, {1, 3, 10}} {
		random, missed := rand.New(rand.NewPCG(5, 6)), 0
		for range trials {
			drift, sides := noisy(random, rounds), [3][]float64{}
			for i, deviation := range deviations {
				sides[i] = noisy(random, rounds)
				floats.AddScaledTo(sides[i], drift, deviation, sides[i])
			}
			miss := false
			for look := 2; look <= rounds; look++ {
				first := stats.Contrast{Base: sides[0][:look], Candidate: sides[1][:look], Paired: true, Share: 0.5, Pool: "all", Siblings: 1}
				second := first
				second.Candidate = sides[2][:look]
				for _, in := range stats.Intervals([]stats.Contrast{first, second}) {
					miss = miss || math.Abs(in.Difference) > in.Margin
				}
			}
			if miss {
				missed++
			}
		}
		if t.Logf("deviations %v: %d of %d missed", deviations, missed, trials); missed*100 > 5*trials {
			t.Fail()
		}
	}
}

func TestTwoQuietRoundsProveALargeDifference(t *testing.T) {
	if in := interval([]float64{0, 0.02}, []float64{0.71, 0.69}, true); in.Margin > in.Difference {
		t.Errorf("got %+v", in)
	}
}

func TestRoundsForForetellsTheMargin(t *testing.T) {
	const trials, target = 100, 1.2
	random, margins := rand.New(rand.NewPCG(3, 4)), []float64{}
	for range trials {
		rounds, _ := interval(noisy(random, 8), noisy(random, 8), true).RoundsFor(target, 200)
		margins = append(margins, interval(noisy(random, rounds), noisy(random, rounds), true).Margin)
	}
	if got := stats.Median(margins); got < 0.85*target || got > 1.15*target {
		t.Errorf("the advised rounds gave a median margin of %v, for a target of %v", got, target)
	}
	if _, reached := interval(noisy(random, 8), noisy(random, 8), false).RoundsFor(target, 200); reached {
		t.Error("rounds averaged away the drift between sides that did not take turns")
	}
}
