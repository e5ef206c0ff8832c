package results

import (
	"testing"

	"llamasweep/receipts"
)

// The figures are those of two requests at one depth on an H200.
func TestEnergyPerTokenLeavesOutTheLaddersStep(t *testing.T) {
	measured := func(joules, watts float64) *Measurement {
		return &Measurement{Measurement: &receipts.Measurement{
			Request: &receipts.Request{GeneratedTokens: 64, FirstTokenMS: 50, LastTokenMS: 700},
			Usage:   receipts.Usage{EnergyJoules: &joules, MeanWatts: &watts},
		}}
	}
	if got, _ := energyMetric.Pool([]*Measurement{measured(694.6, 179.4), measured(94.9, 134)}); got != 94.9/64 {
		t.Errorf("got %v J a token", got)
	}
}
