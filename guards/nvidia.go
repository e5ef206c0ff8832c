//go:build linux && cgo

package guards

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"llamasweep/receipts"
)

// nvidiaCards returns the cards that NVML can reach, in the order of their bus ids.
func nvidiaCards() ([]*card, error) { return openNVML(nvml.New()) }

// openNVML never unloads the library, since a call into it may still be hanging.
func openNVML(library nvml.Interface) ([]*card, error) {
	// After a failed Init, any other call would end the process.
	switch status := library.Init(); status {
	case nvml.SUCCESS:
	case nvml.ERROR_LIBRARY_NOT_FOUND:
		return nil, errors.New("no NVIDIA driver was found")
	default:
		return nil, fmt.Errorf("the NVIDIA driver does not work: %w", status)
	}
	// So would a call to a function that an old driver lacks.
	has := map[string]bool{}
	for _, name := range []string{
		"GetMemoryInfo_v2", "GetTotalEnergyConsumption", "GetProcessUtilization", "GetTemperature",
		"GetClockInfo", "GetUtilizationRates", "GetPowerUsage",
		"GetCurrentClocksEventReasons", "GetCurrentClocksThrottleReasons",
		"GetComputeRunningProcesses", "GetGraphicsRunningProcesses",
		"GetMigDeviceHandleByIndex",
	} {
		has[name] = library.Extensions().LookupSymbol("nvmlDevice"+name) == nil
		if strings.HasSuffix(name, "Processes") { // go-nvml calls the newest version that there is
			has[name] = has[name] || library.Extensions().LookupSymbol("nvmlDevice"+name+"_v3") == nil
		}
	}
	driver, _ := library.SystemGetDriverVersion()
	count, _ := library.DeviceGetCount()
	var cards []*card
	for index := range count {
		if device, status := library.DeviceGetHandleByIndex(index); status == nvml.SUCCESS {
			cards = append(cards, (&nvidia{device: device, has: has}).cards(driver)...)
		}
	}
	if len(cards) == 0 {
		return nil, errors.New("the NVIDIA driver reports no GPU")
	}
	return cards, nil
}

type nvidia struct {
	device nvml.Device
	has    map[string]bool
	shared atomic.Bool // more than one process is on the card
}

// cards returns the card, or its instances if MIG has divided it. Each has memory of its
// own, while the whole card's totals need privileges and describe no server's room.
func (n *nvidia) cards(driver string) (cards []*card) {
	count := 0
	if n.has["GetMigDeviceHandleByIndex"] { // it came with the other calls for MIG
		if mode, _, status := n.device.GetMigMode(); status == nvml.SUCCESS && mode == nvml.DEVICE_MIG_ENABLE {
			count, _ = n.device.GetMaxMigDeviceCount()
		}
	}
	for index := range count {
		if instance, status := n.device.GetMigDeviceHandleByIndex(index); status == nvml.SUCCESS {
			c := (&nvidia{device: instance, has: n.has}).card(driver)
			c.telemetry.read = func() telemetry {
				whole := n.telemetry() // its power and its load are those of all instances
				return telemetry{celsius: whole.celsius, clockMHz: whole.clockMHz, throttling: whole.throttling}
			}
			cards = append(cards, c)
		}
	}
	if cards == nil {
		return []*card{n.card(driver)}
	}
	return cards
}

func (n *nvidia) card(driver string) *card {
	gpu := receipts.GPU{Driver: driver}
	gpu.Name, _ = n.device.GetName()
	gpu.UUID, _ = n.device.GetUUID()
	pool, status := n.pool()
	gpu.VRAMMiB = divide(figure(pool.Total, status), mib)
	gpu.Unified = status == nvml.ERROR_NOT_SUPPORTED
	if pool.Reserved > 0 {
		gpu.ReservedMiB = new(float64(pool.Reserved) / mib)
	}
	return &card{
		GPU: gpu, variables: []string{"CUDA_VISIBLE_DEVICES"},
		memory: sensor[memory]{read: n.memory}, telemetry: sensor[telemetry]{read: n.telemetry},
	}
}

func figure[N uint32 | uint64](value N, status nvml.Return) *float64 {
	if status != nvml.SUCCESS || uint64(value) == math.MaxUint64 { // NVML's "not available"
		return nil
	}
	return new(float64(value))
}

// pool prefers the newer call, which agrees with nvidia-smi in not counting the
// driver's reserve as used.
func (n *nvidia) pool() (nvml.Memory_v2, nvml.Return) {
	if n.has["GetMemoryInfo_v2"] {
		if pool, status := n.device.GetMemoryInfo_v2(); status == nvml.SUCCESS {
			return pool, nvml.SUCCESS
		}
	}
	pool, status := n.device.GetMemoryInfo()
	return nvml.Memory_v2{Total: pool.Total, Free: pool.Free, Used: pool.Used}, status
}

func (n *nvidia) memory() (m memory) {
	before, _ := n.pool()
	if n.has["GetComputeRunningProcesses"] {
		m.addHolders(n.device.GetComputeRunningProcesses())
	}
	if n.has["GetGraphicsRunningProcesses"] { // where a Vulkan engine may be
		m.addHolders(n.device.GetGraphicsRunningProcesses())
	}
	n.shared.Store(len(m.holders) > 1)
	pool, status := n.pool()
	m.used, m.free = divide(figure(pool.Used, status), mib), divide(figure(pool.Free, status), mib)
	m.moving, m.lost = pool.Used != before.Used, status == nvml.ERROR_GPU_IS_LOST
	return m
}

func (m *memory) addHolders(processes []nvml.ProcessInfo, status nvml.Return) {
	if status == nvml.SUCCESS && m.holders == nil {
		m.holders = map[int]*float64{}
	}
	for _, p := range processes { // a process in both lists has the same memory in each
		m.holders[int(p.Pid)] = highest(m.holders[int(p.Pid)], divide(figure(p.UsedGpuMemory, status), mib))
	}
}

func (n *nvidia) telemetry() (v telemetry) {
	if n.has["GetTemperature"] {
		v.celsius = figure(n.device.GetTemperature(nvml.TEMPERATURE_GPU))
	}
	if n.has["GetClockInfo"] {
		v.clockMHz = figure(n.device.GetClockInfo(nvml.CLOCK_SM))
	}
	if n.has["GetUtilizationRates"] {
		rates, status := n.device.GetUtilizationRates()
		v.busyPercent = figure(rates.Gpu, status)
	}
	v.throttling = n.throttling()
	if n.has["GetProcessUtilization"] && n.shared.Load() {
		v.workers = n.workers()
	}
	// Energy is read last, next to the time that the answer is stamped with.
	if n.has["GetTotalEnergyConsumption"] {
		v.joules = divide(figure(n.device.GetTotalEnergyConsumption()), 1000)
	}
	if v.joules == nil && n.has["GetPowerUsage"] {
		v.watts = divide(figure(n.device.GetPowerUsage()), 1000)
	}
	return v
}

func (n *nvidia) throttling() (reasons []string) {
	var bits uint64
	if n.has["GetCurrentClocksEventReasons"] {
		bits, _ = n.device.GetCurrentClocksEventReasons()
	} else if n.has["GetCurrentClocksThrottleReasons"] {
		bits, _ = n.device.GetCurrentClocksThrottleReasons() //nolint:staticcheck // all that an old driver has
	}
	for mask, reason := range map[uint64]string{
		nvml.ClocksEventReasonSwPowerCap: powerCap,
		nvml.ClocksEventReasonSwThermalSlowdown | nvml.ClocksThrottleReasonHwThermalSlowdown: heat,
		nvml.ClocksThrottleReasonHwSlowdown:                                                  slowdown,
		nvml.ClocksThrottleReasonHwPowerBrakeSlowdown:                                        powerBrake,
	} {
		if bits&mask != 0 {
			reasons = append(reasons, reason)
		}
	}
	return reasons
}

func (n *nvidia) workers() map[int]time.Time {
	samples, status := n.device.GetProcessUtilization(uint64(time.Now().Add(-2 * time.Second).UnixMicro()))
	workers := map[int]time.Time{}
	for _, sample := range samples {
		at := time.UnixMicro(int64(sample.TimeStamp))
		if status == nvml.SUCCESS && sample.SmUtil >= busyShare && at.After(workers[int(sample.Pid)]) {
			workers[int(sample.Pid)] = at
		}
	}
	return workers
}
