package importer

import (
	"testing"

	"llamasweep/probes/outside"
	"llamasweep/receipts"
)

func TestOneCardUnderTwoBackends(t *testing.T) {
	for names, same := range map[[2]string]bool{
		{"Radeon RX 7900 XTX", "AMD Radeon RX 7900 XTX (RADV NAVI31)"}:   true,
		{"AMD Radeon Graphics", "Radeon 8060S Graphics (RADV GFX1151)"}:  true,
		{"AMD Radeon Graphics", "AMD Radeon Graphics (RADV GFX1151)"}:    true,
		{"Radeon RX 7900 XT", "AMD Radeon RX 7900 XTX (RADV NAVI31)"}:    false,
		{"Radeon RX 7900 XTX", "AMD Radeon Graphics (RADV RAPHAEL)"}:     false,
		{"NVIDIA GeForce RTX 3090", "NVIDIA GeForce RTX 3090, RTX 3090"}: false,
		{"", "AMD Radeon Graphics"}:                                      false,
	} {
		known := []receipts.Machine{machineOf(outside.Test{CPU: "OpenBLAS, Ryzen 9", GPU: names[0]}, "", nil)}
		if got := machineOf(outside.Test{CPU: "Ryzen 9", GPU: names[1]}, "", known).Kind == known[0].Kind; got != same {
			t.Errorf("%q: one machine is %v", names, got)
		}
		if machineOf(outside.Test{CPU: "Ryzen 5", GPU: names[1]}, "", known).Kind == known[0].Kind {
			t.Errorf("%q: another processor is the same machine", names)
		}
	}
}
