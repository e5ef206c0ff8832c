package importer

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"llamasweep/probes/outside"
	"llamasweep/receipts"
)

// machineOf returns the machine that ran a test: the one of that name if the user gave
// one, or else a known one with the same hardware, or else a new one.
func machineOf(test outside.Test, name string, known []receipts.Machine) receipts.Machine {
	machine := receipts.Machine{Host: receipts.UnnamedHost, Kind: "imported-" + digest(test.CPU, test.GPU)[:8], CPU: test.CPU}
	if test.GPU != "" {
		machine.GPUs = []receipts.GPU{{Name: test.GPU}}
	}
	for n := 2; slices.ContainsFunc(known, func(m receipts.Machine) bool { return m.Host == machine.Host }); n++ {
		machine.Host = receipts.UnnamedHost + "-" + strconv.Itoa(n)
	}
	if name != "" {
		machine.Host, machine.Kind = name, "imported-"+digest(name)[:8]
	}
	at := slices.IndexFunc(known, func(m receipts.Machine) bool { return m.Kind == machine.Kind })
	if at < 0 && name == "" {
		at = slices.IndexFunc(known, func(m receipts.Machine) bool {
			return strings.HasPrefix(m.Host, receipts.UnnamedHost) && sameHardware(m, machine)
		})
	}
	if at < 0 {
		return machine
	}
	return known[at]
}

// notModel is what backends add to a card's name, or leave out: its driver and its make.
var notModel = regexp.MustCompile(`\([^)]*\)|\b(amd|radeon|nvidia|geforce|intel|graphics|series)\b|\s`)

func sameHardware(a, b receipts.Machine) bool {
	// A build with a BLAS library lists it before the processor.
	processor := func(m receipts.Machine) string { return strings.TrimSpace(m.CPU[strings.LastIndex(m.CPU, ",")+1:]) }
	return processor(a) == processor(b) && slices.EqualFunc(a.GPUs, b.GPUs, func(a, b receipts.GPU) bool {
		x, y := strings.ToLower(a.Name), strings.ToLower(b.Name)
		modelX, modelY := notModel.ReplaceAllString(x, ""), notModel.ReplaceAllString(y, "")
		// A driver may call a processor's own GPU, such as a "Radeon 8060S Graphics", just "AMD Radeon Graphics".
		integrated := func(name string) bool { return strings.Contains(name, "radeon") && strings.Contains(name, "graphics") }
		return modelX == modelY && modelX != "" || (modelX == "" || modelY == "") && integrated(x) && integrated(y)
	})
}
