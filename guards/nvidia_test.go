//go:build linux && cgo

package guards

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"llamasweep/receipts"
)

func TestNoDriver(t *testing.T) {
	if _, err := openNVML(nvml.New(nvml.WithLibraryPath(filepath.Join(t.TempDir(), "absent.so")))); fmt.Sprint(err) != "no NVIDIA driver was found" {
		t.Errorf("got %v", err)
	}
}

func TestAnOldDriver(t *testing.T) {
	library := filepath.Join(t.TempDir(), "old.so")
	if out, err := exec.Command("cc", "-shared", "-fPIC", "-o", library, "../testdata/nvml/old_driver.c").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	cards, err := openNVML(nvml.New(nvml.WithLibraryPath(library)))
	if err != nil {
		t.Fatal(err)
	}
	c := cards[0]
	m, v := c.memory.read(), c.telemetry.read()
	want(t, "8000 unknown 3000 5000 unknown", c.VRAMMiB, c.ReservedMiB, m.used, m.free, m.holders[102])
	want(t, "unknown 180 unknown unknown", v.joules, v.watts, v.celsius, v.clockMHz)
	if got := fmt.Sprint(c.Name, len(m.holders), v.throttling); got != "Old Card1 [heat]" {
		t.Error(got)
	}
}

// newDevice is a card under a current driver, with the server and a stranger on it.
type newDevice struct {
	nvml.Device
	memoryStatus nvml.Return
}

func (newDevice) GetName() (string, nvml.Return) { return "New Card", nvml.SUCCESS }
func (newDevice) GetUUID() (string, nvml.Return) { return "GPU-1", nvml.SUCCESS }

func (d newDevice) GetMemoryInfo() (nvml.Memory, nvml.Return) {
	return nvml.Memory{Total: 24000 * mib, Used: 9500 * mib, Free: 14500 * mib}, d.memoryStatus
}

func (d newDevice) GetMemoryInfo_v2() (nvml.Memory_v2, nvml.Return) {
	return nvml.Memory_v2{Total: 24000 * mib, Reserved: 500 * mib, Used: 9000 * mib, Free: 14500 * mib}, d.memoryStatus
}

func (newDevice) GetComputeRunningProcesses() ([]nvml.ProcessInfo, nvml.Return) {
	return []nvml.ProcessInfo{{Pid: serverPID, UsedGpuMemory: 8000 * mib}}, nvml.SUCCESS
}

func (newDevice) GetGraphicsRunningProcesses() ([]nvml.ProcessInfo, nvml.Return) {
	return []nvml.ProcessInfo{{Pid: serverPID, UsedGpuMemory: 8000 * mib}, {Pid: strangerPID, UsedGpuMemory: 1000 * mib}}, nvml.SUCCESS
}

func (newDevice) GetProcessUtilization(uint64) ([]nvml.ProcessUtilizationSample, nvml.Return) {
	now := uint64(time.Now().UnixMicro())
	return []nvml.ProcessUtilizationSample{{Pid: serverPID, TimeStamp: now, SmUtil: 95}, {Pid: strangerPID, TimeStamp: now, SmUtil: 3}}, nvml.SUCCESS
}

func (newDevice) GetClockInfo(nvml.ClockType) (uint32, nvml.Return) { return 1900, nvml.SUCCESS }
func (newDevice) GetUtilizationRates() (nvml.Utilization, nvml.Return) {
	return nvml.Utilization{Gpu: 98}, nvml.SUCCESS
}
func (newDevice) GetCurrentClocksEventReasons() (uint64, nvml.Return) { return 4, nvml.SUCCESS }
func (newDevice) GetTotalEnergyConsumption() (uint64, nvml.Return)    { return 7000, nvml.SUCCESS }

func (f fixture) openDevice(memoryStatus nvml.Return) *Monitor {
	n := &nvidia{device: newDevice{memoryStatus: memoryStatus}, has: map[string]bool{
		"GetMemoryInfo_v2": true, "GetClockInfo": true, "GetUtilizationRates": true, "GetComputeRunningProcesses": true, "GetGraphicsRunningProcesses": true,
		"GetProcessUtilization": true, "GetCurrentClocksEventReasons": true, "GetTotalEnergyConsumption": true,
	}}
	return open(f.root, nil, func() ([]*card, error) { return []*card{n.card("580")}, nil })
}

func TestACurrentDriver(t *testing.T) {
	f := newFixture(t)
	m := f.openDevice(nvml.SUCCESS)
	v := measure(f.watch(m, receipts.Guards{}, nil), func() {})
	want(t, "500 14500 8000 9000 1900", m.Machine().GPUs[0].ReservedMiB, m.Free().VRAMMiB[0], v.Usage.PeakVRAMMiB, v.Usage.PeakBoardMiB, v.Usage.MinClockMHz)
	wantFlags(t, v, false)
	if telemetry := m.cards[0].telemetry.read(); len(telemetry.workers) != 1 || *telemetry.joules != 7 || m.Lost(nil) != nil {
		t.Errorf("got %+v", telemetry)
	}
	if f.openDevice(nvml.ERROR_GPU_IS_LOST).Lost(nil) == nil {
		t.Error("the GPU is lost")
	}
}

func TestMemoryNotSupported(t *testing.T) {
	f := newFixture(t)
	m := f.openDevice(nvml.ERROR_NOT_SUPPORTED)
	usage := measure(f.watch(m, receipts.Guards{}, nil), func() {}).Usage
	want(t, "8000 unknown unknown unknown", usage.PeakVRAMMiB, usage.PeakBoardMiB, usage.MinFreeVRAMMiB, m.Free().VRAMMiB[0])
	if !m.Machine().GPUs[0].Unified || m.Enforceable(receipts.Guards{MaxVRAM: 1}) != nil || m.Enforceable(receipts.Guards{MinFreeVRAM: 1}) == nil {
		t.Error("want a unified GPU where max_vram holds and min_free_vram is refused")
	}
}

// dividedDevice is a card with MIG on, whose second and third places hold instances.
type dividedDevice struct{ newDevice }

type instanceDevice struct {
	newDevice
	index int
}

func (d instanceDevice) GetUUID() (string, nvml.Return) {
	return fmt.Sprint("MIG-", d.index), nvml.SUCCESS
}

func (dividedDevice) GetMigMode() (int, int, nvml.Return) {
	return nvml.DEVICE_MIG_ENABLE, 0, nvml.SUCCESS
}
func (dividedDevice) GetMaxMigDeviceCount() (int, nvml.Return) { return 3, nvml.SUCCESS }

func (dividedDevice) GetMigDeviceHandleByIndex(index int) (nvml.Device, nvml.Return) {
	if index == 0 {
		return nil, nvml.ERROR_NOT_FOUND
	}
	return instanceDevice{index: index}, nvml.SUCCESS
}

func TestMIGInstancesStandForTheirCard(t *testing.T) {
	n := &nvidia{device: dividedDevice{newDevice{memoryStatus: nvml.ERROR_NO_PERMISSION}}, has: map[string]bool{
		"GetMigDeviceHandleByIndex": true, "GetClockInfo": true, "GetTotalEnergyConsumption": true,
	}}
	cards := n.cards("580")
	m := open(newFixture(t).root, []string{"CUDA_VISIBLE_DEVICES=MIG-2"}, func() ([]*card, error) { return cards, nil })
	if gpus := m.Machine().GPUs; len(cards) != 2 || len(gpus) != 1 || gpus[0].UUID != "MIG-2" {
		t.Fatalf("got %+v of %d", gpus, len(cards))
	}
	v := cards[1].telemetry.read()
	want(t, "14500 1900 unknown", m.Free().VRAMMiB[0], v.clockMHz, v.joules)
}
