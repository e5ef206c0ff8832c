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
