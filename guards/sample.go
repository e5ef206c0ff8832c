package guards

import (
	"cmp"
	"math"
	"slices"
	"time"

	"llamasweep/receipts"
)

// interval is the time between two samples.
const interval = 190 * time.Millisecond

func (w *Watch) sampleRegularly() {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-w.stop:
			return
		case <-ticker.C:
		}
		w.mu.Lock()
		w.tree.refresh()
		w.sample()
		w.requestTelemetry()
		w.mu.Unlock()
	}
}

// fullSample is a sample, with what only judging a measurement needs.
type fullSample struct {
	receipts.Sample
	at         time.Time
	cpuSeconds *float64
	writtenMiB *float64 // to disk
	// othersMiB is the VRAM of everyone else on the cards in use.
	othersMiB      *float64
	othersWorkedAt time.Time // when another process last worked on one of them
	throttling     []string
	spilledMiB     *float64 // to GTT
	// silent is set if a card in use did not answer, and expectedCardSilent if one did
	// not that the case may be using.
	silent, expectedCardSilent bool
}

// sample reads everything that is cheap, and passes it to the guards, the windows
// and the series.
func (w *Watch) sample() {
	if w.stopped {
		return
	}
	own := w.tree.read()
	freeRAM, charged := w.monitor.host.read(own.ram)
	now := fullSample{at: time.Now(), cpuSeconds: own.cpuSeconds, writtenMiB: own.diskWritten, Sample: receipts.Sample{
		Seconds: math.Round(time.Since(w.launch.first.at).Seconds()*1000) / 1000,
		RSSMiB:  own.rss, RAMMiB: own.ram, SwapMiB: own.swap, FreeRAMMiB: freeRAM, CgroupMiB: charged,
		MajorFaults: highest(w.latest.MajorFaults, own.majorFaults), DiskReadMiB: highest(w.latest.DiskReadMiB, own.diskRead),
	}}
	for _, s := range w.cardUses {
		w.readMemory(s, &now)
		w.addTelemetry(s, &now)
	}
	for _, figure := range []**float64{
		&now.VRAMMiB, &now.BoardMiB, &now.FreeVRAMMiB, &now.GTTMiB, &now.RSSMiB, &now.RAMMiB, &now.SwapMiB,
		&now.FreeRAMMiB, &now.CgroupMiB, &now.DiskReadMiB, &now.Watts,
	} {
		*figure = rounded(*figure)
	}
	if now.silent || now.expectedCardSilent && !above(now.VRAMMiB, 0) { // a sum without one card would be too low
		now.VRAMMiB, now.BoardMiB, now.othersMiB = nil, nil, nil
	}
	w.judge(now.Sample)
	for _, window := range w.windows {
		window.add(now)
	}
	w.latest = now
	w.unwritten = append(w.unwritten, now.Sample)
}

func (w *Watch) readMemory(s *cardUse, now *fullSample) {
	card := s.memory.fresh(sampleTimeout)
	clients := s.readClients(card, w.tree)
	own := clients.vram
	if own == nil {
		own = s.own(card, w.tree)
	} else if s.held == nil || *s.held != *own { // it was read a moment after the card's total
		card.moving = true
	}
	now.VRAMMiB = sum(now.VRAMMiB, own)
	if !s.inUse {
		now.expectedCardSilent = now.expectedCardSilent || s.expected && own == nil
		return
	}
	now.silent = now.silent || !card.answered()
	now.BoardMiB = sum(now.BoardMiB, card.used)
	now.FreeVRAMMiB = lowest(now.FreeVRAMMiB, card.freeVRAM(now.FreeRAMMiB))
	gtt := cmp.Or(clients.host, minus(card.gtt, s.before.gtt))
	now.GTTMiB = sum(now.GTTMiB, gtt)
	if !s.Unified && card.gtt != nil { // pinned buffers are in GTT by choice, and so never evicted
		now.spilledMiB = sum(now.spilledMiB, cmp.Or(clients.evicted, gtt))
	}
	// The driver takes a moment to count memory as free that has left our hands.
	if !above(own, 0) || above(minus(s.held, own), 0) {
		s.shrank = now.at
	}
	s.held = own
	if !card.moving && now.at.Sub(s.shrank) > time.Second {
		s.others = cmp.Or(minus(card.used, own), s.others)
	}
	now.othersMiB = sum(now.othersMiB, s.others)
}

// requestTelemetry has the cards in use read in the background: for a window that lacks a
// first reading, and otherwise as often as a 400th of one core allows.
func (w *Watch) requestTelemetry() {
	var cost time.Duration
	for _, s := range w.cardUses {
		if s.inUse {
			cost += s.telemetry.latest().cost
		}
	}
	period := min(max(time.Second, 400*cost), 10*time.Second)
	for _, s := range w.cardUses {
		awaited := slices.ContainsFunc(w.windows, func(window *Window) bool { return window.awaits(s) })
		if s.inUse && (awaited || time.Since(s.meter.at) > period) {
			s.telemetry.poll(0)
		}
	}
}

// addTelemetry adds a card's telemetry if it is new.
func (w *Watch) addTelemetry(s *cardUse, now *fullSample) {
	latest := s.telemetry.latest()
	if !s.inUse || !latest.at.After(s.meter.at) || latest.at.Before(w.launch.first.at) {
		return
	}
	now.Watts = sum(now.Watts, s.meter.add(latest))
	now.Celsius = highest(now.Celsius, latest.value.celsius)
	now.ClockMHz = lowest(now.ClockMHz, latest.value.clockMHz)
	now.throttling = append(now.throttling, latest.value.throttling...)
	for pid, at := range latest.value.workers {
		if s.isOthers[pid] && at.After(now.othersWorkedAt) {
			now.othersWorkedAt = at
		}
	}
}

func (w *Watch) judge(s receipts.Sample) {
	for _, guard := range []struct {
		name  string
		limit receipts.MiB
		value *float64
		floor bool
	}{
		{minFreeRAM, w.limits.MinFreeRAM, s.FreeRAMMiB, true},
		{minFreeVRAM, w.limits.MinFreeVRAM, s.FreeVRAMMiB, true},
		{maxRAM, w.limits.MaxRAM, s.RAMMiB, false},
		{maxVRAM, w.limits.MaxVRAM, s.VRAMMiB, false},
	} {
		limit := float64(guard.limit)
		if w.breached || limit == 0 || guard.value == nil {
			continue
		}
		if guard.floor && *guard.value < limit || !guard.floor && *guard.value > limit {
			w.breached = true
			w.breaches <- receipts.Breach{Guard: guard.name, Limit: limit, Value: *guard.value}
		}
	}
}
