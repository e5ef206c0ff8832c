package results

import (
	"cmp"
	"fmt"
	"slices"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// Memory is a set of the kinds of memory that a launch can run short of.
type Memory int

// The kinds of memory.
const (
	VRAM Memory = 1 << iota
	RAM
)

var guardedMemory = map[string]Memory{"max_vram": VRAM, "min_free_vram": VRAM, "max_ram": RAM, "min_free_ram": RAM}

// DeviceMemory returns what a receipts.Failure's Device may have run out of.
func DeviceMemory(device string) Memory {
	return cmp.Or(map[string]Memory{"host": RAM, "": VRAM | RAM}[device], VRAM)
}

// Shortage is the launch in which a case did not fit.
type Shortage struct {
	Launch *Launch
	// Memory is the kind that ran short, or both if that is unknown.
	Memory Memory
	// Guard is the guard that it breaks, or "" if the memory itself ran out.
	Guard string
	value float64 // that broke Guard
	// Depth is that of the prompt in progress, and Loading is set if the server
	// never became ready.
	Depth   int
	Loading bool
}

// Shortage returns how the case failed to fit, or nil if that is not where it stands.
func (c *Case) Shortage() *Shortage {
	d := c.derive()
	if d.outcome != receipts.OutOfMemory && d.outcome != receipts.Guard {
		return nil
	}
	if l := d.failure; l != nil && l.Program != nil {
		return nil // what another program needs says nothing of the server
	} else if l != nil && l.End.Outcome == d.outcome {
		failure := l.failure()
		s := &Shortage{Launch: l, Memory: DeviceMemory(failure.Device), Depth: failure.Depth, Loading: l.Ready == nil && failure.Depth == 0}
		if d.outcome == receipts.Guard {
			return s.byGuard(c.guards(), failure.Breach)
		}
		return s
	}
	for _, m := range d.live {
		if breach := c.breach(m); breach != nil {
			s := &Shortage{Launch: m.From, Depth: m.Depth}
			if check := overLimit(c.guards(), m.Usage); check == nil || *check != *breach {
				s.Depth = m.From.deepest // only the whole launch's peak breaks it
			}
			return s.byGuard(c.guards(), breach)
		}
	}
	return nil
}

// byGuard completes s if the breach is of a limit on memory that still stands.
func (s *Shortage) byGuard(today receipts.Guards, breach *receipts.Breach) *Shortage {
	if breach == nil || guardedMemory[breach.Guard] == 0 || !limitOf(today, breach.Guard).brokenBy(breach.Value) {
		return nil
	}
	s.Guard, s.value, s.Memory = breach.Guard, breach.Value, guardedMemory[breach.Guard]
	return s
}

// SetFree says how much memory is free now on a kind of hardware, with no
// server running. Every Launch row does the same.
func (r *Results) SetFree(kind string, free receipts.Free) {
	r.free[kind], r.proofs = free, nil
}

// Free returns the memory last known to be free on a kind of hardware.
func (r *Results) Free(kind string) receipts.Free { return r.free[kind] }

// whyPruned reports whether another case's failure proves that this pending case
// cannot fit, and names it.
func whyPruned(c *Case) (detail string, ok bool) {
	if c.Family == "" {
		return "", false
	}
	for _, p := range c.results.proofsFor(caseKey{c.Family, c.Kind}) {
		reached := func(m *Measurement) bool { return m.Depth >= p.Depth }
		if p.covers(c) && !slices.ContainsFunc(c.Measurements(), reached) {
			return p.detail, true
		}
	}
	return "", false
}

// proof is a shortage that would happen again now.
type proof struct {
	Shortage
	of *Case
	// moves says what moving weights off the GPU does to the memory that ran
	// short: -1 eases it, +1 strains it, and 0 is unknown.
	moves  int
	detail string
}

// proofsFor returns a family's proofs, leaving out those that another implies.
func (r *Results) proofsFor(family caseKey) []*proof {
	if len(r.families[family]) == 0 {
		return nil
	}
	proofs, known := r.proofs[family]
	if known {
		return proofs
	}
	for _, c := range r.families[family] {
		p := newProof(c)
		if p != nil && !slices.ContainsFunc(proofs, func(q *proof) bool { return q.implies(p) }) {
			p.detail = p.describe()
			proofs = append(slices.DeleteFunc(proofs, p.implies), p)
		}
	}
	if r.proofs == nil {
		r.proofs = map[caseKey][]*proof{}
	}
	r.proofs[family] = proofs
	return proofs
}

// newProof returns nil unless the case did not fit, and would not now.
func newProof(c *Case) *proof {
	s := c.Shortage()
	// A case that has both finished and run out of memory proves nothing.
	if s == nil || s.Guard == "" && c.Finished(1) {
		return nil
	}
	p, gpus, memory := &proof{Shortage: *s, of: c}, s.Launch.Run.Machine.GPUs, s.Memory
	switch {
	case slices.ContainsFunc(gpus, func(g receipts.GPU) bool { return g.Unified }):
		memory = RAM
	case memory == RAM:
		p.moves = +1
	case memory == VRAM && len(gpus) == 1: // with several, only some of them are eased
		p.moves = -1
	}
	ownUse := s.Guard == "max_vram" || s.Guard == "max_ram"
	if !ownUse && !p.stillShort(memory) {
		return nil
	}
	return p
}

// ordinaryChangeMiB is a gain of free memory that comes and goes on any machine in use.
const ordinaryChangeMiB = 32

// stillShort reports whether the memory is known not to have grown by enough to
// mend a shortage. One that ran out must also gain the floor that its guard keeps free.
func (p *proof) stillShort(memory Memory) bool {
	now, then, guards := p.of.results.free[p.of.Kind], p.Launch.Free, p.of.guards()
	short := func(floor receipts.MiB) func(now, then *float64) bool {
		lack := float64(floor)
		if p.Guard != "" {
			lack = limitOf(guards, p.Guard).value - p.value
		}
		return func(now, then *float64) bool {
			return now != nil && then != nil && *now-*then < max(lack, ordinaryChangeMiB)
		}
	}
	return (memory&RAM == 0 || short(guards.MinFreeRAM)(now.RAMMiB, then.RAMMiB)) &&
		(memory&VRAM == 0 || len(then.VRAMMiB) > 0 && slices.EqualFunc(now.VRAMMiB, then.VRAMMiB, short(guards.MinFreeVRAM)))
}

func (p *proof) implies(q *proof) bool {
	return p.moves == q.moves && p.Depth <= q.Depth && (p.Loading || !q.Loading) && p.covers(q.of)
}

// covers reports whether a case of the family needs at least as much of the
// memory, and would be taken as far.
func (p *proof) covers(c *Case) bool {
	mine, theirs := &p.of.Asked, &c.Asked
	for _, s := range settings.All {
		// needier is the direction in which the setting takes more of the memory.
		var needier int
		switch s.Memory {
		case settings.Grows:
			needier = +1
		case settings.MovesToCPU:
			needier = p.moves
		case settings.MovesToGPU:
			needier = -p.moves
		default:
			continue
		}
		if !atLeast(s.NumberIn(theirs), s.NumberIn(mine), needier) {
			return false
		}
	}
	return p.coversKV(theirs) && (p.Loading || c.Deepest() >= p.Depth && p.coversProbes(c))
}

// atLeast reports whether a equals b or lies beyond it in a direction: +1, -1
// or 0 for neither. An unset or negative setting leaves it to the engine, and
// compares with nothing else.
func atLeast(a, b *int, direction int) bool {
	if a == nil || b == nil {
		return a == b
	}
	return *a == *b || *a >= 0 && *b >= 0 && cmp.Compare(*a, *b) == direction
}

// coversKV allows a larger KV type only for a failure at load: at depth, a
// quantized cache needs scratch memory that a larger type does not. Unequal K
// and V types may move attention to another device.
func (p *proof) coversKV(theirs *receipts.Settings) bool {
	mine := &p.of.Asked
	if theirs.KType == mine.KType && theirs.VType == mine.VType {
		return true
	}
	return p.Loading && mine.KType == mine.VType && theirs.KType == theirs.VType &&
		settings.KVBits(mine.KType) > 0 && settings.KVBits(theirs.KType) > settings.KVBits(mine.KType)
}

// coversProbes reports whether a case runs every probe that may have caused the failure.
func (p *proof) coversProbes(c *Case) bool {
	return !slices.ContainsFunc(p.of.Work, func(w receipts.Work) bool {
		return workOf(c, receipts.Unit{Probe: w.Probe, Method: w.Method}) == nil
	})
}

func (p *proof) describe() string {
	what, when := "ran out of memory", ""
	if p.Guard != "" {
		what = "broke " + p.Guard
	}
	if p.Loading {
		when = " while loading"
	} else if p.Depth > 0 {
		when = fmt.Sprintf(" at depth %d", p.Depth)
	}
	return fmt.Sprintf("needs at least the memory of case %s (%s), which %s%s", p.of.ID, p.of.Label(), what, when)
}
