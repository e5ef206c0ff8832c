package sweep

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// The costs are those of a matrix whose contexts run from 8k to 256k. The times
// differ from them at random, as real ones differ from a forecast.
func TestSixteenWorkersFinishTogether(t *testing.T) {
	const workers, cases, trials = 16, 320, 100
	random := rand.New(rand.NewPCG(1, 2))
	speedUp := func(noise float64) (mean float64) {
		for range trials {
			costs, loads, total := make([]float64, cases), make([]float64, workers), 0.0
			for i := range costs {
				costs[i] = 60 + float64(int(20)<<random.IntN(6))*(0.5+random.Float64())
			}
			for job, worker := range assignLongestFirst(costs, workers) {
				took := costs[job] * math.Exp(noise*random.NormFloat64())
				loads[worker], total = loads[worker]+took, total+took
			}
			mean += total / slices.Max(loads) / trials
		}
		return mean
	}
	exact, rough := speedUp(0), speedUp(0.3)
	t.Logf("speed-up of %d workers: %.1f with exact forecasts, %.1f with forecasts 30%% off", workers, exact, rough)
	if exact < 15.5 || rough < 13 {
		t.Fail()
	}
}
