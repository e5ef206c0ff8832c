package guards

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"llamasweep/receipts"
)

func TestOnlyCardsInUseCount(t *testing.T) {
	f := newFixture(t)
	full, ours, second := gpu("3090", ""), gpu("3090", ""), gpu("3090", "")
	full.hold(strangerPID, 23900)
	ours.hold(strangerPID, 4000)
	w := f.watch(f.open([]*fakeGPU{full, ours, second}), receipts.Guards{MinFreeVRAM: 2000}, nil)
	full.hold(serverPID, 4) // from listing the devices
	ours.hold(serverPID, 10000)
	second.hold(serverPID, 6000)
	v := measure(w, func() { ours.hold(serverPID, 12000) })
	want(t, "18004 22000 8000", v.Usage.PeakVRAMMiB, v.Usage.PeakBoardMiB, v.Usage.MinFreeVRAMMiB)
	wantFlags(t, v, false)

	ours.hold(serverPID, 11000)
	want(t, "17004", measure(w, func() {}).Usage.PeakVRAMMiB)
	if b := breach(w); b.Guard != "" {
		t.Errorf("got %+v", b)
	}
	second.hold(serverPID, 22500)
	if settle(w); breach(w) != (receipts.Breach{Guard: "min_free_vram", Limit: 2000, Value: 1500}) {
		t.Error("the fullest card in use should break min_free_vram")
	}
	usage, _ := w.Stop()
	want(t, "33504 1500", usage.PeakVRAMMiB, usage.MinFreeVRAMMiB)
}

func TestAServerThatTheDriverDoesNotName(t *testing.T) {
	for name, grow := range map[string]func(*fakeGPU){
		"by the host's id": func(g *fakeGPU) { g.hold(987654, 9000) },
		"as process 1":     func(g *fakeGPU) { g.hold(1, 9000) },
		"at all":           func(g *fakeGPU) { g.change(func() { g.hidden = 9000 }) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.process(1, 0, "init", 1)
			ours, neighbours := gpu("3090", ""), gpu("3090", "")
			ours.hold(strangerPID, 3000)
			w := f.watch(f.open([]*fakeGPU{neighbours, ours}), receipts.Guards{MaxVRAM: 8000}, map[string]string{"CUDA_VISIBLE_DEVICES": "1"})
			grow(ours)
			grow(neighbours)
			ours.hold(strangerPID, 3500)
			v := measure(w, func() {
				ours.change(func() { ours.state.workers = map[int]time.Time{1: time.Now(), 987654: time.Now()} })
			})
			want(t, "9000 12500", v.Usage.PeakVRAMMiB, v.Usage.PeakBoardMiB)
			wantFlags(t, v, false)
			if b := breach(w); b != (receipts.Breach{Guard: "max_vram", Limit: 8000, Value: 9000}) {
				t.Errorf("got %+v", b)
			}
		})
	}
}

func TestDisturbances(t *testing.T) {
	f := newFixture(t)
	g := gpu("3090", "")
	g.hold(strangerPID, 15000)
	f.process(200, 1, "llamasweep", 10)
	f.process(201, 200, "co-tenant", 100)
	w := f.watch(f.open([]*fakeGPU{g}), receipts.Guards{}, nil)
	w.Follow(200)
	g.hold(serverPID, 5000)
	becomes := func(state telemetry) { g.change(func() { g.state = state }) }
	works := func(pid int) telemetry { return telemetry{workers: map[int]time.Time{pid: time.Now()}} }

	v := measure(w, func() { becomes(telemetry{throttling: []string{powerCap}, celsius: new(71.0), clockMHz: new(1700.0)}) })
	wantFlags(t, v, false)
	want(t, "71 1700", v.Usage.MaxCelsius, v.Usage.MinClockMHz)
	if !slices.Equal(v.Usage.Throttling, []string{powerCap}) {
		t.Errorf("got %q", v.Usage.Throttling)
	}
	wantFlags(t, measure(w, func() { g.hold(201, 2000); becomes(works(201)) }), false)
	wantFlags(t, measure(w, func() { becomes(works(strangerPID)) }), true, sharedGPU)
	wantFlags(t, measure(w, func() {}), false) // that work was before this window
	wantFlags(t, measure(w, func() { g.hold(strangerPID, 14000) }), true, sharedVRAM)
	wantFlags(t, measure(w, func() { g.change(func() { g.held[serverPID], g.hidden = 0, 5000 }) }), false) // ours, being freed

	becomes(telemetry{throttling: []string{heat}})
	var retakes []bool
	for range 5 {
		window := backdate(w.Begin(), 30*time.Second)
		measured := w.cardUses[0].telemetry.poll(time.Minute)
		if v = window.End(); !slices.Contains(v.Flags, throttled) {
			t.Errorf("got %q after %+v", v.Flags, measured)
		}
		retakes = append(retakes, v.Retake)
	}
	if fmt.Sprint(retakes) != "[true true true false false]" {
		t.Errorf("a card that is always hot got retakes %v", retakes)
	}
}

func TestEnergy(t *testing.T) {
	f := newFixture(t)
	g := gpu("3090", "")
	w := f.watch(f.open([]*fakeGPU{g}), receipts.Guards{}, nil)
	g.hold(serverPID, 5000)
	settle(w)
	window := w.Begin()
	time.Sleep(1500 * time.Millisecond)
	w.cardUses[0].telemetry.poll(time.Minute)
	usage := window.End().Usage
	if usage.EnergyJoules == nil || math.Abs(*usage.EnergyJoules/window.length().Seconds()-300) > 30 || math.Abs(*usage.MeanWatts-300) > 30 {
		want(t, "300 W throughout", usage.EnergyJoules, usage.MeanWatts)
	}

	var m meter // of a card that tells only its power
	at := time.Now()
	for second, watts := range []float64{100, 300, 300} {
		m.add(answer[telemetry]{value: telemetry{watts: &watts}, at: at.Add(time.Duration(second) * time.Second)})
	}
	want(t, "500", m.joules)
}

func TestAHangingDriverStopsNothing(t *testing.T) {
	f := newFixture(t)
	g := gpu("3090", "")
	w := f.watch(f.open([]*fakeGPU{g}), receipts.Guards{MinFreeRAM: 1000}, nil)
	g.hold(serverPID, 5000)
	settle(w)
	g.change(func() {
		f.ram(64000, 900)
		if b := <-w.Breaches(); b.Value != 900 {
			t.Errorf("got %+v", b)
		}
		for w.Latest().VRAMMiB != nil {
			time.Sleep(interval)
		}
		v := w.Begin().End()
		want(t, "unknown 301", v.Usage.PeakVRAMMiB, v.Usage.PeakRAMMiB)
		wantFlags(t, v, false, silentSensor)
	})
	want(t, "5000", measure(w, func() {}).Usage.PeakVRAMMiB)

	broken := sensor[memory]{read: func() memory { panic("index out of range") }}
	if broken.fresh(time.Minute).answered() {
		t.Error("a sensor that panics has no answer")
	}
}

func TestWaits(t *testing.T) {
	f := newFixture(t)
	g := gpu("3090", "")
	g.hold(strangerPID, 15000)
	m := f.open([]*fakeGPU{g})
	load := func(percent float64) { g.change(func() { g.state.busyPercent = &percent }) }
	if load(3); !m.WaitQuiet(t.Context(), nil, 0) {
		t.Error("holding memory is quiet")
	}
	if load(90); !m.WaitQuiet(t.Context(), map[string]string{"CUDA_VISIBLE_DEVICES": "-1"}, 0) {
		t.Error("a hidden card does not matter")
	}
	if m.WaitQuiet(t.Context(), nil, time.Millisecond) || m.WaitQuiet(t.Context(), nil, time.Hour) {
		t.Error("a busy card is not quiet")
	}
	load(0)
	m.WaitQuiet(t.Context(), nil, 0)
	load(90)
	time.AfterFunc(200*time.Millisecond, func() { load(0) })
	if !m.WaitQuiet(t.Context(), nil, time.Hour) {
		t.Error("a card that was quiet since is waited for again")
	}

	w := f.watch(m, receipts.Guards{}, nil)
	g.change(func() { g.hidden = 5000 })
	if settle(w); w.WaitReleased(t.Context(), 30*time.Millisecond) {
		t.Error("the memory is not back")
	}
	g.hold(strangerPID, 18000)
	time.AfterFunc(100*time.Millisecond, func() { g.change(func() { g.hidden = 0 }) })
	if !w.WaitReleased(t.Context(), time.Minute) {
		t.Error("the memory came back, and what the stranger took is not ours")
	}
}

func TestVisibleDevices(t *testing.T) {
	cards := []*card{gpu("3090", "GPU-aa").card(), gpu("3060", "GPU-bb").card(), gpu("3060", "GPU-cc").card()}
	for list, expected := range map[string]string{
		"2, 0": "cc aa", "GPU-b": "bb", "1,7,0": "bb", "": "", "NoDevFiles": "", "0,0": "aa", "MIG-1234": "aa bb cc",
	} {
		seen, _ := visible(cards, map[string]string{"CUDA_VISIBLE_DEVICES": list, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"})
		var got []string
		for _, c := range seen {
			got = append(got, c.UUID[4:])
		}
		if strings.Join(got, " ") != expected {
			t.Errorf("%q leaves %q, want %q", list, got, expected)
		}
	}
}

// amd adds a card, and returns a function that sets its use of VRAM and GTT.
func (f fixture) amd(minor, vram, gtt int, format byte, open bool) func(vram, gtt int) {
	dir := fmt.Sprintf("sys/class/drm/renderD%d/device", minor)
	f.write(dir, "mem_info_vram_total", vram*mib, "mem_info_gtt_total", gtt*mib, "gpu_metrics", string([]byte{120, 0, format, 1}),
		"device", fmt.Sprint("0x", minor), "revision", "0xc8", "gpu_busy_percent", 0)
	f.write(dir+"/hwmon/hwmon3", "temp1_input", 65000, "temp2_input", 80000, "temp2_crit", 110000, "power1_average", 250000000, "freq1_input", 2400000000)
	if open {
		fds := f.root + "/proc/102/fd/"
		if err := errors.Join(os.MkdirAll(fds, 0o755), os.Symlink(fmt.Sprint("/dev/dri/renderD", minor), fmt.Sprint(fds, minor))); err != nil {
			f.Fatal(err)
		}
	}
	use := func(vram, gtt int) { f.write(dir, "mem_info_vram_used", vram*mib, "mem_info_gtt_used", gtt*mib) }
	use(300, 100)
	return use
}

func TestAnAMDCard(t *testing.T) {
	f := newFixture(t)
	desktop, use := f.amd(128, 2000, 1000, 1, false), f.amd(129, 24000, 32000, 1, true)
	f.write("sys/class/kfd/kfd/topology/nodes", "0/properties", "drm_render_minor 0", "1/properties", "drm_render_minor 129", "2/properties", "drm_render_minor 128")
	if gpus := f.open(nil, "ROCR_VISIBLE_DEVICES=1,0", "HIP_VISIBLE_DEVICES=1").Machine().GPUs; len(gpus) != 1 || *gpus[0].VRAMMiB != 24000 || gpus[0].Unified {
		t.Errorf("got %+v", gpus)
	}
	w := f.watch(f.open(nil), receipts.Guards{}, nil)
	desktop(1900, 100)
	use(20300, 300)
	v := measure(w, func() {})
	want(t, "20000 3700 200 65 2400", v.Usage.PeakVRAMMiB, v.Usage.MinFreeVRAMMiB, v.Usage.PeakGTTMiB, v.Usage.MaxCelsius, v.Usage.MinClockMHz)
	wantFlags(t, v, false)
	wantFlags(t, measure(w, func() {
		use(23900, 6000)
		f.write("sys/class/drm/renderD129/device/hwmon/hwmon3", "temp2_input", 110000)
	}), true, spilledGTT, throttled)
}

// client gives a process a descriptor of renderD128, with these lines in its fdinfo.
func (f fixture) client(pid int, lines string) {
	f.write(fmt.Sprint("proc/", pid), "fdinfo/3", "pos:\t0\n"+lines, "fd/0", "")
	if err := os.Symlink("/dev/dri/renderD128", fmt.Sprint(f.root, "/proc/", pid, "/fd/3")); err != nil && !os.IsExist(err) {
		f.Fatal(err)
	}
}

func TestAnAMDCardByProcess(t *testing.T) {
	f := newFixture(t)
	use := f.amd(128, 24000, 32000, 1, false)
	w := f.watch(f.open(nil), receipts.Guards{}, nil)
	const held = "drm-client-id:\t7\ndrm-memory-vram:\t8192000 KiB\ndrm-memory-gtt: \t3072000 KiB\namd-evicted-vram:\t"
	f.client(serverPID, held+"0 KiB")
	f.client(101, held+"0 KiB") // the wrapper has the same client open
	f.client(strangerPID, "drm-client-id:\t8\ndrm-resident-vram:\t5000 MiB")
	use(13300, 3100)
	v := measure(w, func() {})
	want(t, "8000 3000 13300", v.Usage.PeakVRAMMiB, v.Usage.PeakGTTMiB, v.Usage.PeakBoardMiB)
	wantFlags(t, v, false) // pinned buffers are no spill
	wantFlags(t, measure(w, func() {
		f.client(serverPID, held+"1024000 KiB")
		f.client(101, held+"1024000 KiB")
	}), false, spilledGTT)
}

func TestIntelGPUs(t *testing.T) {
	for name, test := range map[string]struct{ uevent, held string }{
		"xe":         {"DRIVER=xe\nPCI_SLOT_NAME=0000:03:00.0", "drm-resident-gtt:\t900 MiB\ndrm-total-vram0:\t7000 MiB\ndrm-resident-vram0:\t6144000 KiB"},
		"i915":       {"DRIVER=i915\nPCI_SLOT_NAME=0000:03:00.0", "drm-resident-system0:\t0\ndrm-resident-local0:\t6000 MiB"},
		"integrated": {"DRIVER=i915\nPCI_SLOT_NAME=0000:00:02.0", "drm-resident-system0:\t6291456000"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.write("sys/class/drm/renderD128/device", "device", "0x56a0")
			unread := f.open(nil).Machine().Kind
			f.write("sys/class/drm/renderD128/device", "uevent", test.uevent)
			m := f.open(nil)
			w := f.watch(m, receipts.Guards{MaxVRAM: 5000}, nil)
			f.client(serverPID, "drm-client-id:\t7\n"+test.held)
			v := measure(w, func() {})
			want(t, "6000 unknown", v.Usage.PeakVRAMMiB, v.Usage.MinFreeVRAMMiB)
			if wantFlags(t, v, false); breach(w).Guard != maxVRAM || m.Enforceable(receipts.Guards{MaxVRAM: 1}) != nil || m.Enforceable(receipts.Guards{MinFreeVRAM: 1}) == nil {
				t.Error("max_vram must hold, and min_free_vram be refused")
			}
			if m.Machine().Kind != unread || len(f.open([]*fakeGPU{gpu("A", "GPU-a")}).Machine().GPUs) != 1 {
				t.Error("it must change no machine's kind, and give way to another make's card")
			}
		})
	}
}

func TestAnAPUsPoolsAreNeverAdded(t *testing.T) {
	for name, test := range map[string]struct {
		vram, gtt int
		want      string // size, peak, GTT, least free
	}{
		"in GTT":         {4096, 96000, "96000 30000 30000 50000"},
		"in a carve-out": {96000, 32000, "96000 1000 30000 94700"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			use := f.amd(128, test.vram, test.gtt, 3, true)
			m := f.open(nil)
			w := f.watch(m, receipts.Guards{}, nil)
			use(1300, 30100)
			v, gpu := measure(w, func() {}), m.Machine().GPUs[0]
			want(t, test.want, gpu.VRAMMiB, v.Usage.PeakVRAMMiB, v.Usage.PeakGTTMiB, v.Usage.MinFreeVRAMMiB)
			if wantFlags(t, v, false); !gpu.Unified {
				t.Error("an APU is unified")
			}
		})
	}
}
