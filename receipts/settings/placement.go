package settings

import (
	"slices"

	"llamasweep/receipts"
)

// ServerPlaces reports whether a case leaves it to the server's fitting to place the weights.
// Only a case in which the server chooses something has no family.
func ServerPlaces(c *receipts.Case) bool {
	return c.Family == "" && c.Asked.GPULayers == nil && receipts.Or(c.Asked.CPUMoE, 0) == 0
}

// UnlabelExperts takes n_cpu_moe=0 off a case that asks the server to place the weights. There the
// 0 only cancels an earlier flag, and the server moves as many experts to the CPU as it needs to.
func UnlabelExperts(c *receipts.Case) {
	at := slices.Index(c.Axes, receipts.Axis{Name: CPUMoE.Axis, Value: "0"})
	asks := func(word string) bool { return GPULayers.Is(word) || Fit.Is(word) }
	if at >= 0 && c.Fit == "" && ServerPlaces(c) && slices.ContainsFunc(c.Serve, asks) {
		c.Axes, c.Asked.CPUMoE = slices.Concat(c.Axes[:at], c.Axes[at+1:]), nil
	}
}
