package guards

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/sourcegraph/conc"

	"llamasweep/internal/wait"
	"llamasweep/receipts"
)

// The guards' keys in the sweep file.
const (
	minFreeVRAM = "min_free_vram"
	maxVRAM     = "max_vram"
	minFreeRAM  = "min_free_ram"
	maxRAM      = "max_ram"
)

// Watch samples one launch. Its methods are safe for concurrent use.
type Watch struct {
	monitor  *Monitor
	limits   receipts.Guards
	oomKills *float64 // before the launch
	breaches chan receipts.Breach
	stop     chan struct{}
	workers  conc.WaitGroup
	writeErr error

	mu        sync.Mutex
	tree      *tree
	cardUses  []*cardUse
	latest    fullSample
	unwritten []receipts.Sample
	launch    *Window
	windows   []*Window // those that are open, launch among them
	measured  bool      // a window has been opened
	breached  bool
	stopped   bool
}

// Watch notes the state of the machine and starts to sample it. Call it just
// before the server starts, then Follow. env is what the case adds to our
// environment. Samples go to series as JSON lines.
func (m *Monitor) Watch(limits receipts.Guards, env map[string]string, series io.Writer) *Watch {
	w := &Watch{
		monitor: m, limits: limits, oomKills: m.host.oomKills(), tree: newTree(m.host),
		breaches: make(chan receipts.Breach, 1), stop: make(chan struct{}),
	}
	expected := m.visibleTo(env)
	for _, c := range m.cards { // all of them: a Vulkan engine ignores CUDA's and ROCm's variables
		w.cardUses = append(w.cardUses, &cardUse{
			card: c, before: c.memory.fresh(betweenLaunchesTimeout), expected: slices.Contains(expected, c),
			isOthers: map[int]bool{}, lookedUp: map[int]bool{},
		})
	}
	w.latest.at = time.Now()
	w.launch = w.openWindow()
	w.workers.Go(w.sampleRegularly)
	w.workers.Go(func() { w.write(series) })
	return w
}

// write runs apart from sampling, so that a slow disk delays no guard.
func (w *Watch) write(series io.Writer) {
	out := bufio.NewWriter(series)
	encoder := json.NewEncoder(out)
	for stopped := false; !stopped; {
		select {
		case <-w.stop:
			stopped = true
		case <-time.After(2 * time.Second):
		}
		w.mu.Lock()
		samples := w.unwritten
		w.unwritten = nil
		w.mu.Unlock()
		for _, sample := range samples {
			w.writeErr = cmp.Or(w.writeErr, encoder.Encode(sample))
		}
		w.writeErr = cmp.Or(w.writeErr, out.Flush())
	}
}

// Follow counts the descendants of a process as the launch's own. Call it with the
// supervisor of the server, and with that of each co-tenant.
func (w *Watch) Follow(supervisor int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tree.follow(supervisor)
	for _, s := range w.cardUses {
		clear(s.lookedUp)
		clear(s.isOthers)
	}
}

// Breaches delivers the first broken limit on memory, if any. It is never closed.
func (w *Watch) Breaches() <-chan receipts.Breach { return w.breaches }

// Latest returns the last sample.
func (w *Watch) Latest() receipts.Sample {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.latest.Sample
}

// Activity is a count that moves while a model loads: the MiB newly taken, read from
// disk, or written to it by a download, which shows its progress only on a terminal.
// A process that only spins does not move it.
func (w *Watch) Activity() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	peaks := w.launch.usage
	taken, moved := sum(peaks.PeakRSSMiB, peaks.PeakVRAMMiB), sum(w.latest.DiskReadMiB, w.latest.writtenMiB)
	return int64(receipts.Or(sum(taken, moved), 0))
}

// OOMKilled reports whether the kernel has killed a process for memory since the
// watch began. If the server died of SIGKILL, it was the one.
func (w *Watch) OOMKilled() bool { return above(minus(w.monitor.host.oomKills(), w.oomKills), 0) }

// Stop ends sampling and returns the launch's usage, with any error in writing
// the series. It may be called again.
func (w *Watch) Stop() (receipts.Usage, error) {
	w.mu.Lock()
	if !w.stopped {
		w.stopped = true
		close(w.stop)
	}
	usage := w.launch.total()
	w.mu.Unlock()
	w.workers.Wait()
	return usage, w.writeErr
}

// WaitReleased waits, after the server has ended, until its VRAM is back, and
// reports whether it came back. It goes by the level before the launch, since after
// a crash there is no drop left to see.
func (w *Watch) WaitReleased(ctx context.Context, timeout time.Duration) bool {
	began := time.Now()
	return wait.Until(ctx, timeout, 10*time.Millisecond, func() bool {
		slackMiB := 32.0
		if time.Since(began) > 2*time.Second {
			slackMiB = 512 // a desktop may have grown meanwhile
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		return !slices.ContainsFunc(w.cardUses, func(s *cardUse) bool {
			if !s.expected && !s.inUse {
				return false
			}
			now := s.memory.fresh(sampleTimeout)
			s.lookUpHolders(now, w.tree)
			// A driver that is busy freeing memory may be slow to answer.
			stillFreeing := s.inUse && s.before.answered() && !now.answered() && !now.lost
			return above(s.growth(now), slackMiB) || stillFreeing
		})
	})
}
