package guards

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"llamasweep/receipts"
)

// The processes of a fixture.
const (
	supervisorPID = 100
	serverPID     = 102
	strangerPID   = 50
)

// fixture is a machine's /proc and /sys, with 64 GiB of RAM.
type fixture struct {
	*testing.T
	root string
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	f := fixture{t, t.TempDir()}
	f.ram(64000, 50000)
	f.process(strangerPID, 1, "speech", 900)
	f.process(supervisorPID, 1, "llamasweep", 10)
	f.process(101, supervisorPID, "a (wrapper) sh", 1)
	f.process(serverPID, 101, "llama-server", 300)
	return f
}

// write takes pairs of a name and a content. A sampler never sees half a file.
func (f fixture) write(dir string, files ...any) {
	f.Helper()
	for pair := range slices.Chunk(files, 2) {
		path := filepath.Join(f.root, dir, pair[0].(string))
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755),
			os.WriteFile(path+".new", fmt.Appendln(nil, pair[1]), 0o644), os.Rename(path+".new", path)); err != nil {
			f.Fatal(err)
		}
	}
}

func (f fixture) ram(total, available int) {
	f.write("proc", "meminfo", fmt.Sprintf("MemTotal: %d kB\nMemFree: 1024 kB\nMemAvailable: %d kB", total*1024, available*1024))
}

// process has own MiB of its own, and ten times that of mapped files.
func (f fixture) process(pid, parent int, name string, own int) {
	f.write(fmt.Sprint("proc/", pid), "status", status(own, 0), "io", "read_bytes: 0", "stat", stat(pid, parent, name, 0, 0))
}

func stat(pid, parent int, name string, faults, ticks int) string {
	return fmt.Sprintf("%d (%s) S %d %[1]d 1 0 -1 0 7 0 %[4]d 0 %d 0 0 0 20 0 1 0 %[1]d 0 0", pid, name, parent, faults, ticks)
}

func status(own, swap int) string {
	return fmt.Sprintf("VmRSS:\t %d kB\nRssAnon:\t %d kB\nRssFile:\t %d kB\nRssShmem:\t 1024 kB\nVmSwap:\t %d kB", 11*own*1024, (own-1)*1024, 10*own*1024, swap*1024)
}

func (f fixture) open(gpus []*fakeGPU, environ ...string) *Monitor {
	return open(f.root, environ, func() (cards []*card, _ error) {
		for _, gpu := range gpus {
			cards = append(cards, gpu.card())
		}
		if cards == nil {
			return nil, errors.New("no NVIDIA driver was found")
		}
		return cards, nil
	})
}

func (f fixture) watch(m *Monitor, limits receipts.Guards, env map[string]string) *Watch {
	w := m.Watch(limits, env, io.Discard)
	f.Cleanup(func() { _, _ = w.Stop() })
	w.Follow(supervisorPID)
	return w
}

// fakeGPU is a card of 24000 MiB.
type fakeGPU struct {
	name, uuid string

	mu     sync.Mutex // held to make the driver hang
	held   map[int]float64
	hidden float64 // MiB that no listed process holds
	state  telemetry
}

func gpu(name, uuid string) *fakeGPU {
	return &fakeGPU{name: name, uuid: uuid, held: map[int]float64{}}
}

func (g *fakeGPU) change(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change()
}

func (g *fakeGPU) hold(pid int, mib float64) { g.change(func() { g.held[pid] = mib }) }

func (g *fakeGPU) card() *card {
	c := &card{GPU: receipts.GPU{Name: g.name, UUID: g.uuid, VRAMMiB: new(24000.0)}, variables: []string{"CUDA_VISIBLE_DEVICES"}}
	c.memory.read = func() (m memory) {
		g.change(func() {
			m = memory{used: new(g.hidden), holders: map[int]*float64{}}
			for pid, held := range g.held {
				m.holders[pid], m.used = &held, sum(m.used, &held)
			}
			m.free = minus(c.VRAMMiB, m.used)
		})
		return m
	}
	began := time.Now()
	c.telemetry.read = func() (v telemetry) {
		g.change(func() { v, v.workers = g.state, maps.Clone(g.state.workers) })
		v.joules = new(5e6 + 300*time.Since(began).Seconds())
		return v
	}
	return c
}

// settle returns once the watch has seen every card as it is now, however slow
// the machine that runs the test.
func settle(w *Watch) {
	for _, s := range w.cardUses {
		s.memory.poll(time.Minute) // may join a call that began earlier
		s.memory.poll(time.Minute)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tree.scan()
	for _, s := range w.cardUses {
		if s.readClients(memory{}, w.tree); s.node != "" {
			s.clients.poll(time.Minute)
			s.clients.poll(time.Minute)
		}
	}
	w.sample()
}

// measure returns the verdict on a window in which during happens.
func measure(w *Watch, during func()) Verdict {
	settle(w)
	window := w.Begin()
	during()
	for _, s := range w.cardUses {
		s.telemetry.poll(time.Minute)
		s.telemetry.poll(time.Minute)
	}
	settle(w)
	return window.End()
}

// want compares figures, nil for unknown, with the numbers that they should be.
func want(t testing.TB, expected string, figures ...*float64) {
	t.Helper()
	var got []any
	for _, figure := range figures {
		if figure == nil {
			got = append(got, "unknown")
		} else {
			got = append(got, *figure)
		}
	}
	if fmt.Sprint(got) != "["+expected+"]" {
		t.Errorf("got %v, want [%s]", got, expected)
	}
}

func wantFlags(t *testing.T, v Verdict, retake bool, flags ...string) {
	t.Helper()
	if !slices.Equal(v.Flags, flags) || v.Retake != retake {
		t.Errorf("got %q and retake %v, want %q and %v", v.Flags, v.Retake, flags, retake)
	}
}

func breach(w *Watch) receipts.Breach {
	select {
	case b := <-w.Breaches():
		return b
	default:
		return receipts.Breach{}
	}
}
