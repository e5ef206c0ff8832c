package guards

import (
	"maps"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// inUseMiB is the growth that shows a card to be in use where the driver does not
	// say who holds its memory. The smallest CUDA context takes more.
	inUseMiB = 128
	// enumeratedMiB is what a process may hold on a card that it has only looked at.
	enumeratedMiB = 32
)

// cardUse works out what part of one card's memory is a launch's.
type cardUse struct {
	*card
	before memory // as it was before the launch
	// expected is set if the case's environment leaves the card visible.
	expected bool
	inUse    bool
	// isOthers marks the processes on the card that are surely not ours, and lookedUp
	// all that have been looked up.
	isOthers, lookedUp map[int]bool
	// others is the VRAM of everyone else when the card was last seen at rest.
	others *float64
	// held is the launch's VRAM at the last sample, and shrank when that last fell.
	held   *float64
	shrank time.Time
	meter  meter
	// clients reads what the processes in members hold of an AMD or Intel card.
	clients sensor[drmUse]
	members atomic.Pointer[[]int]
}

// lookUpHolders looks up the processes that are new on the card. In a container the driver
// may give ids of the host's, or 1 for all, so an id is someone else's only if it
// names a process that we can see.
func (s *cardUse) lookUpHolders(now memory, t *tree) {
	for pid := range now.holders {
		if s.lookedUp[pid] || t.changed.IsZero() {
			continue
		}
		if !t.members[pid] && !t.others[pid] {
			t.scan()
		}
		_, wasThere := s.before.holders[pid]
		s.lookedUp[pid] = true
		s.isOthers[pid] = pid > 1 && t.others[pid] && (wasThere || !t.inUnseenContainer())
	}
}

// readClients returns what the kernel says that the launch holds, with the pool that
// models are loaded into as its VRAM. That is nil if the card's growth must tell it: the
// kernel is old, the server is out of sight, or it shows next to nothing.
func (s *cardUse) readClients(now memory, t *tree) drmUse {
	if s.node == "" {
		return drmUse{}
	}
	if s.members.Swap(new(slices.Collect(maps.Keys(t.members)))) == nil {
		s.clients.read = func() drmUse { return t.host.readDRM(*s.members.Load(), s.node) }
	}
	use := s.clients.fresh(sampleTimeout)
	if now.inRAM {
		use.vram = use.host
	}
	if !above(use.vram, enumeratedMiB) && (now.used != nil || use.vram == nil) {
		return drmUse{}
	}
	s.inUse = s.inUse || above(use.vram, enumeratedMiB)
	return use
}

// own returns the launch's VRAM: by the driver's list where that names our
// processes, and otherwise by how far the card has filled since before the launch.
func (s *cardUse) own(now memory, t *tree) (own *float64) {
	s.lookUpHolders(now, t)
	for pid, held := range now.holders {
		if t.members[pid] {
			own = sum(own, held)
		}
	}
	t.driverListsMembers = (t.driverListsMembers || own != nil) && !t.inUnseenContainer()
	if t.driverListsMembers && now.holders != nil {
		s.inUse = s.inUse || above(own, enumeratedMiB)
		return orZero(own)
	}
	if !s.expected && !s.inUse {
		return nil
	}
	own = s.growth(now)
	s.inUse = s.inUse || above(own, inUseMiB) && t.mayHaveOpen(s.node)
	if own != nil && !s.inUse {
		return new(0.0) // so little growth is more likely the desktop's
	}
	return own
}

// growth is how far the card has filled since before the launch, less what
// other processes took.
func (s *cardUse) growth(now memory) *float64 {
	growth := minus(now.used, s.before.used)
	for pid, isOthers := range s.isOthers {
		if isOthers {
			taken := minus(orZero(now.holders[pid]), orZero(s.before.holders[pid]))
			growth = minus(growth, taken)
		}
	}
	return growth
}

// meter turns a card's telemetry into a running total of energy.
type meter struct {
	reading
	watts *float64 // at that reading
}

// reading is a meter's total at one time.
type reading struct {
	at     time.Time
	joules *float64
}

// add takes in new telemetry and returns the card's power.
func (m *meter) add(v answer[telemetry]) (watts *float64) {
	previous, elapsed := *m, v.at.Sub(m.at)
	*m = meter{reading{v.at, v.value.joules}, v.value.watts}
	switch {
	case m.watts != nil && previous.watts != nil:
		// The card has no counter of energy, so its mean power is added up. A gap leaves the total unknown.
		if m.joules = nil; previous.joules != nil {
			m.joules = new(*previous.joules + (*m.watts+*previous.watts)/2*elapsed.Seconds())
		}
	case m.watts != nil && previous.at.IsZero():
		m.joules = new(0.0)
	case m.watts == nil && elapsed > minMetered:
		return divide(minus(m.joules, previous.joules), elapsed.Seconds())
	}
	return m.watts
}
