package estimate

import (
	"context"
	"math"
	"slices"
	"strings"

	"llamasweep/launcher"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

const (
	// driverMiB stands for the VRAM that a server takes beyond its buffers, until a launch
	// shows it. It is CUDA's on an H200; smaller cards take less.
	driverMiB = 650
	// ordinaryErrorMiB is how far two launches' peaks may differ beyond their buffers.
	ordinaryErrorMiB = 32
	// usualShare is the part of its largest error by which an estimate is usually off.
	usualShare = 0.25
)

// Memory is what a case is expected to take.
type Memory struct {
	// VRAMMiB is the peak as receipts.Usage counts it, or nil if unknown.
	VRAMMiB *float64
	// SpareMiB is what the case leaves of the scarcer memory, within the guards. It is
	// negative for a case that should not fit, and infinite if nothing is known.
	SpareMiB float64

	spareVRAM float64
	// It lacks some memory beyond doubt, and likelyLacks some beyond the estimate's usual error.
	lacks, likelyLacks results.Memory
}

// Fits reports whether the case is expected to fit. Nothing known counts as yes.
func (m Memory) Fits() bool { return m.SpareMiB >= 0 }

// CannotFit reports whether the case lacks more memory than the estimate could be wrong by.
// That takes a launch of a case that differs only in sizes, or in what takes no memory.
func (m Memory) CannotFit() bool { return m.lacks != 0 }

// Skips reports whether run leaves a case out because it CannotFit. The baseline is always
// launched, and so are the cases of several engines: their comparison needs each failure.
func (e *Estimator) Skips(c *results.Case) bool {
	return len(e.results.Plan.Engines) == 1 && !c.Baseline && !c.Unfitted() && len(c.Launches) == 0 && e.Memory(c).CannotFit()
}

// Memory estimates a case's memory. It runs nothing, and is quick.
func (e *Estimator) Memory(c *results.Case) Memory { return e.MemoryOf(e.command(c)) }

// MemoryOf is Memory for a command, which may be nil.
func (e *Estimator) MemoryOf(command *launcher.Command) Memory {
	m := Memory{SpareMiB: math.Inf(1), spareVRAM: math.Inf(1)}
	if command == nil {
		return m
	}
	s := e.shapeOf(command, &command.Case)
	if s == nil {
		return m
	}
	measured := e.nearestLaunch(command, s)
	for _, kind := range []results.Memory{results.VRAM, results.RAM} {
		if kind == results.VRAM && !s.key.gpu {
			continue
		}
		peak, doubt := e.peak(kind, s, measured)
		room, certain := e.room(kind, measured)
		if command.FitsItself() && peak > room { // the server will give up whatever it must
			continue
		}
		below, failedAlike := e.belowFailures(kind, command, s, measured, room)
		spare := min(room-peak, below)
		if peak-doubt > certain || failedAlike && peak > certain {
			m.lacks |= kind
		}
		// Whole layers take the VRAM that the header says.
		byLayers := kind == results.VRAM && !math.IsInf(doubt, 1) && e.shapes[measured].key == s.key
		if peak-usualShare*doubt > certain || byLayers && peak > certain {
			m.likelyLacks |= kind
		}
		if m.SpareMiB = min(m.SpareMiB, spare); kind == results.VRAM {
			m.VRAMMiB, m.spareVRAM = new(peak), spare
		}
	}
	return m
}

// Ask improves a case's estimate with the engine's own, which takes up to a second. It reports
// whether that was new. No server of ours may be running.
func (e *Estimator) Ask(ctx context.Context, c *results.Case) bool {
	return e.AskOf(ctx, e.command(c))
}

// AskOf is Ask for a command, which may be nil.
func (e *Estimator) AskOf(ctx context.Context, command *launcher.Command) bool {
	if command == nil {
		return false
	}
	s := e.shapeOf(command, &command.Case)
	if s == nil || !s.key.gpu && command.Case.Fit == "" && e.results.Plan.Guards.MaxRAM == 0 {
		return false // RAM seldom decides, so the header serves
	}
	asked := e.ask(ctx, command, s)
	if l := e.nearestLaunch(command, s); l != nil && e.related(s, e.shapes[l]) {
		asked = e.ask(ctx, command, e.shapes[l]) || asked
	}
	return asked
}

// launches yields the latest launches of a server with the command's engine and model.
func (e *Estimator) launches(command *launcher.Command) func(yield func(*results.Launch, *shape) bool) {
	e.follow()
	return func(yield func(*results.Launch, *shape) bool) {
		for l := range latest(e.byModel[modelKey(&command.Case)]) {
			if e.shapes[l] == nil && l.Program == nil {
				e.shapes[l] = e.shapeOf(command, e.caseOf(l).Case)
			}
			if s := e.shapes[l]; s != nil && s.Family != "" && !yield(l, s) {
				return
			}
		}
	}
}

// nearestLaunch returns the launch that ended well and is most like a shape, or nil.
func (e *Estimator) nearestLaunch(command *launcher.Command, s *shape) (nearest *results.Launch) {
	var least []float64
	for l, other := range e.launches(command) {
		if l.End.Outcome != receipts.OK || other.key.gpu != s.key.gpu {
			continue
		}
		gaps := [...]float64{
			oneIf(!e.related(s, other)), oneIf(other.Asked.Drafter != s.Asked.Drafter), s.distance(other),
			math.Abs(s.header.GPU.Weights - other.header.GPU.Weights),
		}
		if nearest == nil || slices.Compare(gaps[:], least) < 0 {
			nearest, least = l, append(least[:0], gaps[:]...)
		}
	}
	return nearest
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// counted returns the buffers that count towards a peak of one kind of memory.
func (e *Estimator) counted(kind results.Memory, s *shape) (b launcher.Buffers, exact bool) {
	all, exact := e.buffers(s)
	if b = all.GPU; kind == results.RAM {
		b = all.Host
		if mode := s.Asked.LoadMode; mode == "" || mode == "auto" || strings.HasPrefix(mode, "mmap") {
			b.Weights = 0
		}
	}
	if kind == results.VRAM {
		b.Compute += s.scratch
	}
	for _, file := range s.Files { // a draft model or a projector, which the engine's estimate leaves out
		if kind == results.VRAM && strings.HasSuffix(file.Path, ".gguf") {
			b.Weights += float64(file.Bytes) / mib
		}
	}
	return b, exact
}

// taken returns the MiB that buffers take. On the host, most of a compute buffer's pages are
// never touched.
func taken(kind results.Memory, b launcher.Buffers) float64 {
	return b.Weights + b.Cache + b.Compute*oneIf(kind == results.VRAM)
}

// peak returns the MiB that a shape should take of one kind of memory: a launch's peak, plus
// the difference in their buffers. doubt is the most by which that may be too high.
func (e *Estimator) peak(kind results.Memory, s *shape, l *results.Launch) (peak, doubt float64) {
	own, exact := e.counted(kind, s)
	var measured *float64
	if l != nil {
		measured = peakOf(kind, l)
	}
	if measured == nil {
		return taken(kind, own) + driverMiB*oneIf(kind == results.VRAM), math.Inf(1)
	}
	launched := e.shapes[l]
	other, otherExact := e.counted(kind, launched)
	exact = exact && otherExact
	if logged, header := l.Ready, launched.header; !exact && logged != nil && logged.StateMiB != nil && len(e.answers[s.key.model]) == 0 {
		all := header.GPU.Cache + header.Host.Cache
		own.Cache, other.Cache = scaled(own.Cache, all, *logged.StateMiB), scaled(other.Cache, all, *logged.StateMiB)
	}
	peak = max(*measured+taken(kind, own)-taken(kind, other), 0)

	sameTypes := s.Asked.KType == launched.Asked.KType && s.Asked.VType == launched.Asked.VType
	if !e.related(s, launched) || !exact && s.key.args != launched.key.args {
		return peak, math.Inf(1)
	}
	// Weights and cache are allocated as stated, but a compute buffer was seen at half that.
	const statedError = 0.05
	doubt = ordinaryErrorMiB + statedError*math.Abs(own.Weights-other.Weights) + statedError*math.Abs(own.Cache-other.Cache) +
		math.Abs(own.Compute-other.Compute)
	// The scratch memory of a deep prompt depends on the backend.
	if !sameTypes || results.Deepest(launched.Work...) > results.Deepest(s.Work...) {
		doubt += other.Cache / 2
	}
	if !exact && s.key.split != launched.key.split {
		doubt += other.Compute
	}
	if kind == results.RAM { // the host may map or copy weights as it likes
		doubt += math.Abs(own.Weights - other.Weights)
	}
	return peak, doubt
}

// peakOf returns a launch's peak of one kind of memory, or nil.
func peakOf(kind results.Memory, l *results.Launch) *float64 {
	if kind == results.RAM {
		return l.End.Usage.PeakRAMMiB
	}
	return l.End.Usage.PeakVRAMMiB
}
