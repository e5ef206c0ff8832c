// Package guards samples the GPUs, the host and a server's processes, and decides
// when a limit is broken or a measurement was disturbed. It ends no process.
//
// A Monitor lasts for a run. Each launch has a Watch, and each measurement a Window
// within it. No method waits long on a driver: what a sensor does not tell in time
// is unknown.
package guards

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"llamasweep/internal/wait"
	"llamasweep/receipts"
)

// How long to wait for a driver.
const (
	openTimeout            = 30 * time.Second
	betweenLaunchesTimeout = 2 * time.Second // between launches
	sampleTimeout          = 50 * time.Millisecond
)

// Monitor reads this machine. Its methods are safe for concurrent use.
type Monitor struct {
	// SharesCPU says that other workers are expected on the processors. Their load
	// will not pass, so it is flagged and causes no retake. Set it before any Watch.
	SharesCPU bool

	env      map[string]string
	host     *host
	cards    []*card
	noNVIDIA error

	mu sync.Mutex
	// alwaysBusy holds the cards that a wait has not seen quiet since it gave up on them.
	alwaysBusy    map[*card]bool
	disturbedRuns map[string]*disturbedRun
}

// Open finds the machine's sensors. environ is as from os.Environ.
func Open(environ []string) *Monitor { return open("", environ, nvidiaCards) }

func open(root string, environ []string, findNVIDIA func() ([]*card, error)) *Monitor {
	env := map[string]string{}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	type found struct {
		cards []*card
		err   error
	}
	search := sensor[found]{read: func() found {
		cards, err := findNVIDIA()
		return found{cards, err}
	}}
	nvidia := search.poll(openTimeout).value
	if nvidia.cards == nil && nvidia.err == nil {
		nvidia.err = errors.New("the NVIDIA driver does not answer")
	}
	cards := append(nvidia.cards, amdCards(root)...)
	return &Monitor{
		env: env, host: openHost(root, env), cards: append(cards, intelCards(root, cards)...), noNVIDIA: nvidia.err,
		alwaysBusy: map[*card]bool{}, disturbedRuns: map[string]*disturbedRun{},
	}
}

// visibleTo returns the cards that a server sees if its case adds env to our environment.
func (m *Monitor) visibleTo(env map[string]string) []*card {
	merged := maps.Clone(m.env)
	maps.Copy(merged, env)
	cards, _ := visible(m.cards, merged)
	return cards
}

// Free returns the memory that a server could have now. RAM is the least of what
// the host, our cgroup and our Slurm job leave.
func (m *Monitor) Free() (free receipts.Free) {
	ram, _ := m.host.read(nil)
	free.RAMMiB = rounded(ram)
	for _, c := range m.visibleTo(nil) {
		free.VRAMMiB = append(free.VRAMMiB, rounded(c.memory.fresh(betweenLaunchesTimeout).freeVRAM(ram)))
	}
	return free
}

// Unmeasured says why VRAM cannot be measured, or returns "" if it can.
func (m *Monitor) Unmeasured() string {
	switch {
	case len(m.cards) == 0:
		return fmt.Sprintf("%v, and there is no AMD or Intel GPU", m.noNVIDIA)
	case m.noNVIDIA != nil && readText(m.host.root+"/proc/driver/nvidia/version") != "":
		return m.noNVIDIA.Error() // the other GPU is likely the processor's own, and not the one in use
	case !slices.ContainsFunc(m.cards, func(c *card) bool { return c.memory.fresh(betweenLaunchesTimeout).answered() }):
		return "the GPU's driver does not report its memory"
	}
	return ""
}

// Enforceable refuses limits on memory that cannot be measured here.
func (m *Monitor) Enforceable(limits receipts.Guards) error {
	var errs []error
	refuse := func(guard string, limit receipts.MiB, reason string) {
		if limit > 0 && reason != "" {
			errs = append(errs, fmt.Errorf("guards.%s cannot be enforced: %s; remove it from the sweep file", guard, reason))
		}
	}
	reason := m.Unmeasured()
	refuse(maxVRAM, limits.MaxVRAM, reason)
	if reason == "" && !slices.ContainsFunc(m.cards, func(c *card) bool { return c.VRAMMiB != nil }) {
		reason = "the GPU does not report free memory (where it shares the host's, min_free_ram guards both)"
	}
	refuse(minFreeVRAM, limits.MinFreeVRAM, reason)
	if self, _ := m.host.process(os.Getpid()); self.ram == nil {
		refuse(maxRAM, limits.MaxRAM, "this system does not tell a process's own memory from mapped files")
	}
	if m.host.total == nil {
		refuse(minFreeRAM, limits.MinFreeRAM, "this system does not report its memory")
	}
	return errors.Join(errs...)
}

// Lost returns an error if the driver says that a GPU which a case with env would
// see has fallen off the bus.
func (m *Monitor) Lost(env map[string]string) error {
	for _, c := range m.visibleTo(env) {
		if c.memory.fresh(betweenLaunchesTimeout).lost {
			return fmt.Errorf("the driver has lost the GPU %s; see dmesg, and restart the machine", c.Name)
		}
	}
	return nil
}

// WaitQuiet waits until nothing works on the GPUs that a case with env would see,
// and reports whether that came about. A process that only holds memory is quiet.
// A GPU that outlasts the timeout is not waited for again until it has been seen
// quiet, so that one that is always busy does not use up the night.
func (m *Monitor) WaitQuiet(ctx context.Context, env map[string]string, timeout time.Duration) bool {
	var busy []*card
	wait.Until(ctx, timeout, 40*time.Millisecond, func() bool {
		busy = slices.DeleteFunc(slices.Clone(m.visibleTo(env)), (*card).quiet)
		m.mu.Lock()
		defer m.mu.Unlock()
		maps.DeleteFunc(m.alwaysBusy, func(c *card, _ bool) bool { return !slices.Contains(busy, c) })
		return len(busy) == len(m.alwaysBusy)
	})
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range busy {
		m.alwaysBusy[c] = true
	}
	return len(busy) == 0
}

func (c *card) quiet() bool {
	// The load figure lags by up to a second, and may be our last server's.
	if now := c.memory.fresh(betweenLaunchesTimeout); now.used != nil && *now.used < inUseMiB {
		return true
	}
	return !above(c.telemetry.fresh(betweenLaunchesTimeout).busyPercent, busyShare)
}
