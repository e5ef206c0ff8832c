// Package stats holds the statistics behind rankings and verdicts. It knows
// numbers, and nothing of cases or launches.
package stats

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// Median returns the middle of values, of which there must be at least one.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Typical returns the geometric mean of values, of which there must be at least
// one. The ratio of two such means is the mean of the ratios, which is what an
// interval on logarithms is about. If a value is zero or less, it is the plain mean.
func Typical(values []float64) float64 {
	if slices.Min(values) <= 0 {
		return stat.Mean(values, nil)
	}
	// Taken relative to the first, so that equal values give exactly that value.
	var sum float64
	for _, value := range values {
		sum += math.Log(value / values[0])
	}
	return values[0] * math.Exp(sum/float64(len(values)))
}

// Precision returns the half-width of the 95% interval of the mean, as a share
// of the mean. With fewer than two values it is infinite.
func Precision(values []float64) float64 {
	n := float64(len(values))
	if n < 2 {
		return math.Inf(1)
	}
	mean, deviation := stat.MeanStdDev(values, nil)
	return critical(0.05, n-1) * deviation / math.Sqrt(n) / math.Abs(mean)
}

// critical is the two-sided critical value of Student's t.
func critical(alpha, freedom float64) float64 {
	return distuv.StudentsT{Sigma: 1, Nu: freedom}.Quantile(1 - alpha/2)
}
