package estimate

import (
	"math"
	"slices"

	"llamasweep/launcher"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// uncounted returns the VRAM that went while a launch ran, and that its peak leaves out. The driver keeps
// about 10 MiB for each server. Anything beyond the ordinary error is put down to other programs.
func uncounted(l *results.Launch) float64 {
	if l == nil || len(l.Free.VRAMMiB) != 1 {
		return 0
	}
	before, least, peak := l.Free.VRAMMiB[0], l.End.Usage.MinFreeVRAMMiB, l.End.Usage.PeakVRAMMiB
	if before == nil || least == nil || peak == nil {
		return 0
	}
	return min(max(*before-*least-*peak, 0), ordinaryErrorMiB)
}

// belowFailures returns by how many MiB a shape stays under the least related one that ran short
// of a kind of memory. That is the limit where the room is unknown, or unevenly used. alike is
// set if one with the very same buffers did so, at a depth that this one reaches. measured is
// the nearest launch that ended well, or nil, and room the MiB that the guards leave.
func (e *Estimator) belowFailures(kind results.Memory, command *launcher.Command, s *shape, measured *results.Launch, room float64) (spare float64, alike bool) {
	spare = math.Inf(1)
	hasRelatedPeak, worked := measured != nil && e.related(s, e.shapes[measured]), 0.0
	if hasRelatedPeak && results.Deepest(s.Work...) <= results.Deepest(e.shapes[measured].Work...) {
		buffers, _ := e.counted(kind, e.shapes[measured])
		worked = taken(kind, buffers)
	}
	for l, other := range e.launches(command) {
		if l.End.Outcome == receipts.OK || !e.related(s, other) {
			continue
		}
		shortage := e.caseOf(l).Shortage()
		if shortage == nil || blamed(shortage, s.key.gpu) != kind {
			continue
		}
		if shortage.Memory&results.RAM != 0 && other.Asked.LoadMode != s.Asked.LoadMode { // as when locking the weights failed
			continue
		}
		own, _ := e.counted(kind, s)
		failed, _ := e.counted(kind, other)
		lacked := 0.01
		if !hasRelatedPeak { // it was stopped on its way up, so it lacked at least this
			lacked = max(receipts.Or(peakOf(kind, l), 0)-room, lacked)
		}
		limit := taken(kind, failed) - lacked
		// A launch that took more refutes it: its buffers were misjudged, or another program held memory.
		if other.key != s.key || worked > taken(kind, failed) && e.shapes[measured].key == s.key {
			limit = max(limit, worked)
		}
		spare = min(spare, limit-taken(kind, own))
		alike = alike || s.ID != other.ID && s.key == other.key && own == failed && results.Deepest(s.Work...) >= shortage.Depth
	}
	return spare, alike
}

// blamed puts a shortage of unknown kind down to VRAM, if the case uses a GPU.
func blamed(s *results.Shortage, gpu bool) results.Memory {
	switch {
	case s.Memory != results.VRAM|results.RAM:
		return s.Memory
	case gpu:
		return results.VRAM
	}
	return results.RAM
}

// room returns the MiB of one kind of memory that a server may take within the guards, and
// the figure beyond which it is certain to break one. Each is infinite if unknown. like is a similar launch, or nil.
func (e *Estimator) room(kind results.Memory, like *results.Launch) (room, certain float64) {
	guards, unlimited := e.results.Plan.Guards, math.Inf(1)
	floor, most := float64(guards.MinFreeVRAM), float64(guards.MaxVRAM)
	if kind == results.RAM {
		floor, most = float64(guards.MinFreeRAM), float64(guards.MaxRAM)
	}
	if most == 0 {
		most = unlimited
	}
	// A hook may free memory only around each launch, so what the latest found counts too.
	free := freeAbove(floor, kind, e.results.Free(e.kind))
	if len(e.ended) > 0 {
		free = max(free, freeAbove(floor, kind, e.ended[len(e.ended)-1].Free))
	}
	if kind == results.VRAM {
		free -= uncounted(like)
	}
	if machine := e.results.Machine(e.kind); kind == results.VRAM && slices.ContainsFunc(machine.GPUs, func(g receipts.GPU) bool { return g.Unified }) {
		free = unlimited
	}
	// Free RAM grows under pressure, and without a floor a driver may spill VRAM to the host.
	if kind == results.RAM || floor == 0 {
		return min(free, most), most
	}
	return min(free, most), min(free, most)
}

// freeAbove sums what each device has free above a floor. It is infinite if unknown.
func freeAbove(floor float64, kind results.Memory, free receipts.Free) (total float64) {
	devices := free.VRAMMiB
	if kind == results.RAM {
		devices = []*float64{free.RAMMiB}
	}
	if len(devices) == 0 || slices.Contains(devices, nil) {
		return math.Inf(1)
	}
	for _, device := range devices {
		total += max(*device-floor, 0)
	}
	return total
}
