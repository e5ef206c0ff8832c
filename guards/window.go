package guards

import (
	"cmp"
	"slices"
	"time"

	"llamasweep/receipts"
)

// What qualifies a measurement. The first four disturb it.
const (
	sharedGPU    = "disturbed: another process used the GPU"
	sharedVRAM   = "disturbed: another process took or freed VRAM"
	sharedCPU    = "disturbed: other processes used the CPU"
	throttled    = "disturbed: the GPU was throttled"
	spilledGTT   = "GPU memory spilled to GTT"
	spilledSwap  = "the server's memory spilled to swap"
	readDisk     = "the server read from disk"
	silentSensor = "the GPU's sensors did not answer"
	paused       = "the machine or llamasweep was suspended"
)

// What it takes to be noticed.
const (
	pauseGap       = 2 * time.Second // between two samples
	sharedVRAMMiB  = 256
	spilledGTTMiB  = 512 // an engine keeps some buffers there in any case
	spilledSwapMiB = 64
	readDiskMiB    = 64
	sharedCPUShare = 0.25 // of our processors, and at least one
	minCPUWindow   = 2 * time.Second
	// minMetered is the shortest time over which energy is told: a card updates its
	// count only every 20 to 100 ms.
	minMetered = 250 * time.Millisecond
)

// Window gathers the samples of one measurement.
type Window struct {
	watch       *Watch
	first, last fullSample
	hostCPU     *float64 // at the start
	usage       receipts.Usage
	// leastOthers and mostOthers bound the VRAM of other processes.
	leastOthers, mostOthers *float64
	seen                    map[string]bool
	firstReadings           map[*cardUse]reading
}

// Verdict is what a Window saw.
type Verdict struct {
	Usage receipts.Usage
	// Length leaves out any time that the machine slept.
	Length time.Duration
	// Problems and Flags are for the receipts.Measurement fields of those names.
	Problems, Flags []string
	// Retake is set if taking the measurement again may give a cleaner one. It is
	// clear for a disturbance that has proved to be this machine's normal state.
	Retake bool
}

// Begin opens a window, which must be ended. Both ends take a sample, so that even
// the shortest has peaks.
func (w *Watch) Begin() *Window {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.measured || w.tree.scanned.Before(w.tree.changed) {
		w.measured = true
		w.tree.scan() // a wrapper may only just have started the server
	}
	w.sample()
	window := w.openWindow()
	window.add(w.latest)
	window.hostCPU, _ = w.monitor.host.cpuSeconds()
	return window
}

func (w *Watch) openWindow() *Window {
	// Telemetry that has only just come in describes the time before the window.
	w.latest.Celsius, w.latest.ClockMHz, w.latest.throttling = nil, nil, nil
	window := &Window{watch: w, first: w.latest, last: w.latest, seen: map[string]bool{}, firstReadings: map[*cardUse]reading{}}
	w.windows = append(w.windows, window)
	return window
}

// End closes the window.
func (window *Window) End() Verdict {
	w := window.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range w.cardUses {
		if s.inUse && time.Since(window.first.at) > minMetered {
			s.telemetry.poll(sampleTimeout)
		}
	}
	w.tree.refresh()
	w.sample()
	w.windows = slices.DeleteFunc(w.windows, func(open *Window) bool { return open == window })

	verdict := Verdict{Usage: window.total(), Length: window.length()}
	window.judge(verdict.Usage)
	if window.seen[paused] {
		verdict.Problems, verdict.Retake = []string{paused}, true
	}
	for _, cause := range []string{sharedGPU, sharedVRAM, sharedCPU, throttled} {
		mayPass := w.monitor.mayPass(cause, window.seen[cause], window.length())
		verdict.Retake = verdict.Retake || mayPass && (cause != sharedCPU || !w.monitor.SharesCPU)
	}
	for flag, seen := range window.seen {
		if seen && flag != paused {
			verdict.Flags = append(verdict.Flags, flag)
		}
	}
	slices.Sort(verdict.Flags)
	return verdict
}

func (window *Window) length() time.Duration { return window.last.at.Sub(window.first.at) }

// awaits reports whether the window has lasted long enough to want a first reading
// of a card's energy, and has none.
func (window *Window) awaits(s *cardUse) bool {
	_, has := window.firstReadings[s]
	return !has && time.Since(window.first.at) > minMetered/4
}

func (window *Window) add(now fullSample) {
	u := &window.usage
	u.PeakVRAMMiB = highest(u.PeakVRAMMiB, now.VRAMMiB)
	u.PeakBoardMiB = highest(u.PeakBoardMiB, now.BoardMiB)
	u.PeakGTTMiB = highest(u.PeakGTTMiB, now.GTTMiB)
	u.PeakRSSMiB = highest(u.PeakRSSMiB, now.RSSMiB)
	u.PeakRAMMiB = highest(u.PeakRAMMiB, now.RAMMiB)
	u.PeakSwapMiB = highest(u.PeakSwapMiB, now.SwapMiB)
	u.PeakCgroupMiB = highest(u.PeakCgroupMiB, now.CgroupMiB)
	u.MinFreeVRAMMiB = lowest(u.MinFreeVRAMMiB, now.FreeVRAMMiB)
	u.MinFreeRAMMiB = lowest(u.MinFreeRAMMiB, now.FreeRAMMiB)
	u.MaxCelsius = highest(u.MaxCelsius, now.Celsius)
	u.MinClockMHz = lowest(u.MinClockMHz, now.ClockMHz)
	for _, reason := range now.throttling {
		if at, has := slices.BinarySearch(u.Throttling, reason); !has {
			u.Throttling = slices.Insert(u.Throttling, at, reason)
		}
	}
	for _, s := range window.watch.cardUses {
		// The reading that ended the last window can begin this one.
		if _, has := window.firstReadings[s]; !has && window.first.at.Sub(s.meter.at) < sampleTimeout {
			window.firstReadings[s] = s.meter.reading
		}
	}
	window.leastOthers = lowest(window.leastOthers, now.othersMiB)
	window.mostOthers = highest(window.mostOthers, now.othersMiB)
	// Only the wall clock runs on while the machine sleeps.
	window.note(paused, now.at.Round(0).Sub(window.last.at.Round(0)) > pauseGap)
	window.note(sharedGPU, now.othersWorkedAt.After(window.first.at))
	window.note(spilledGTT, above(now.spilledMiB, spilledGTTMiB))
	window.note(silentSensor, now.silent)
	window.last = now
}

func (window *Window) note(flag string, seen bool) { window.seen[flag] = window.seen[flag] || seen }

// total completes the usage with what only the two ends tell.
func (window *Window) total() receipts.Usage {
	usage := window.usage
	usage.MajorFaults = minus(window.last.MajorFaults, orZero(window.first.MajorFaults))
	usage.DiskReadMiB = rounded(minus(window.last.DiskReadMiB, orZero(window.first.DiskReadMiB)))
	var watts *float64
	for _, s := range window.watch.cardUses {
		if !s.inUse {
			continue
		}
		// The readings do not fall exactly on the window's ends, so its energy is
		// their mean power over its length, provided that they cover most of it.
		first := window.firstReadings[s]
		joules, metered := minus(s.meter.joules, first.joules), s.meter.at.Sub(first.at)
		if !above(joules, 0) || metered < max(minMetered, window.length()/2) {
			return usage
		}
		watts = sum(watts, divide(joules, metered.Seconds()))
	}
	if watts != nil {
		usage.MeanWatts, usage.EnergyJoules = rounded(watts), rounded(new(*watts*window.length().Seconds()))
	}
	return usage
}

func (window *Window) judge(usage receipts.Usage) {
	window.note(sharedVRAM, above(minus(window.mostOthers, window.leastOthers), sharedVRAMMiB))
	window.note(throttled, slices.ContainsFunc(usage.Throttling, func(reason string) bool { return reason != powerCap }))
	window.note(spilledSwap, above(usage.PeakSwapMiB, spilledSwapMiB))
	window.note(readDisk, above(usage.DiskReadMiB, readDiskMiB))
	if window.length() < minCPUWindow {
		return
	}
	// Others' use of the CPU matters only to a server that works on it.
	seconds := window.length().Seconds()
	busy, count := window.watch.monitor.host.cpuSeconds()
	own := minus(window.last.cpuSeconds, window.first.cpuSeconds)
	others := minus(minus(busy, window.hostCPU), own)
	window.note(sharedCPU, above(own, seconds/2) && above(others, seconds*max(1, sharedCPUShare*float64(count))))
}

// disturbedRun is a run of measurements that one cause disturbed.
type disturbedRun struct {
	windows                int
	disturbed, undisturbed time.Duration
}

// mayPass keeps track of a cause of disturbance, and reports whether it has just
// been seen and may go away. One that has lasted for three measurements and a minute
// is how the machine is, as with a laptop that always runs hot.
func (m *Monitor) mayPass(cause string, seen bool, length time.Duration) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := cmp.Or(m.disturbedRuns[cause], &disturbedRun{})
	m.disturbedRuns[cause] = s
	if !seen {
		if s.undisturbed += length; s.undisturbed > 10*time.Second {
			*s = disturbedRun{}
		}
		return false
	}
	*s = disturbedRun{windows: s.windows + 1, disturbed: s.disturbed + length}
	return s.windows <= 3 || s.disturbed < time.Minute
}
