package guards

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/shirou/gopsutil/v3/cpu"
	"golang.org/x/sys/unix"

	"llamasweep/receipts"
)

// Machine describes this machine, with the GPUs that our environment leaves visible.
func (m *Monitor) Machine() receipts.Machine {
	machine := receipts.Machine{
		BootID: m.host.bootID(), OS: runtime.GOOS + "/" + runtime.GOARCH,
		RAMMiB: math.Round(receipts.Or(m.host.total, 0)), RAMLimitMiB: m.host.limit(),
	}
	machine.Host, _ = os.Hostname()
	var system unix.Utsname
	if unix.Uname(&system) == nil {
		machine.Kernel = unix.ByteSliceToString(system.Release[:])
	}
	if processors, _ := cpu.InfoWithContext(m.host.gopsutil); len(processors) > 0 {
		machine.CPU = processors[0].ModelName
	}
	machine.Cores, _ = cpu.CountsWithContext(m.host.gopsutil, false)

	cards, gpus := visible(m.cards, m.env)
	for _, c := range cards {
		machine.GPUs = append(machine.GPUs, c.GPU)
		if !c.isIntel() {
			gpus = append(gpus, fmt.Sprint(c.Name, nominal(receipts.Or(c.VRAMMiB, 0))))
		}
	}
	if len(m.cards) == 0 || m.cards[0].isIntel() { // GPUs whose size we cannot read still tell machines apart
		ids, _ := filepath.Glob(m.host.root + "/sys/class/drm/renderD*/device/device")
		for _, id := range ids {
			gpus = append(gpus, readText(id))
		}
	}
	slices.Sort(gpus)
	machine.Kind = receipts.Hash(fmt.Appendln(nil, machine.OS, machine.CPU, machine.Cores, nominal(machine.RAMMiB), gpus))[:12]
	return machine
}

// nominal rounds a size to one that memory is sold in (32, 40, 48, 56, 64, 80, …).
// What the firmware and the kernel keep back, about 3%, differs from boot to boot.
func nominal(size float64) float64 {
	fraction, exponent := math.Frexp(size * 1.03)
	return math.Ldexp(math.Round(fraction*8)/8, exponent)
}
