package guards

import (
	"cmp"
	"time"
)

const (
	// inUseMiB is the growth that shows a card to be in use where the driver does not
	// say who holds its memory. The smallest CUDA context takes more.
	inUseMiB = 128
	// enumeratedMiB is what a process may hold on a card that it has only looked at.
	enumeratedMiB = 32
)

// share works out what part of one card's memory is a launch's.
type share struct {
	*card
	before memory // the launch
	// expected is set if the case's environment leaves the card visible.
	expected bool
	inUse    bool
	// strangers are the processes on the card that are surely not ours; placed are
	// all that have been looked up.
	strangers, placed map[int]bool
	// others is the VRAM of everyone else when the card was last seen at rest.
	others *float64
	// held is the launch's VRAM at the last sample, and shrank when that last fell.
	held   *float64
	shrank time.Time
	meter  meter
}

// place looks up the processes that are new on the card. In a container the driver
// may give ids of the host's, or 1 for all, so an id is a stranger's only if it
// names a process that we can see.
func (s *share) place(now memory, t *tree) {
	for pid := range now.holders {
		if s.placed[pid] || t.changed.IsZero() {
			continue
		}
		if !t.members[pid] && !t.others[pid] {
			t.scan()
		}
		_, resident := s.before.holders[pid]
		s.placed[pid] = true
		s.strangers[pid] = pid > 1 && t.others[pid] && (resident || !t.remote())
	}
}

// own returns the launch's VRAM: by the driver's list where that names our
// processes, and otherwise by how far the card has filled since before the launch.
func (s *share) own(now memory, t *tree) (own *float64) {
	s.place(now, t)
	for pid, held := range now.holders {
		if t.members[pid] {
			own = sum(own, held)
		}
	}
	if t.listed = (t.listed || own != nil) && !t.remote(); t.listed && now.holders != nil {
		s.inUse = s.inUse || above(own, enumeratedMiB)
		return cmp.Or(own, new(0.0))
	}
	if !s.expected && !s.inUse {
		return nil
	}
	own = s.growth(now)
	s.inUse = s.inUse || above(own, inUseMiB) && t.mayHaveOpen(s.node)
	if own != nil && !s.inUse {
		return new(0.0) // a desktop's doing
	}
	return own
}

// growth is how far the card has filled since before the launch, less what
// strangers took.
func (s *share) growth(now memory) *float64 {
	growth := minus(now.used, s.before.used)
	for pid, stranger := range s.strangers {
		if stranger {
			growth = minus(growth, minus(cmp.Or(now.holders[pid], new(0.0)), cmp.Or(s.before.holders[pid], new(0.0))))
		}
	}
	return growth
}

// meter turns a card's vitals into a running total of energy.
type meter struct {
	reading
	watts *float64 // at that reading
}

// reading is a meter's total at one time.
type reading struct {
	at     time.Time
	joules *float64
}

// add takes in new vitals and returns the card's power.
func (m *meter) add(v answer[vitals]) (watts *float64) {
	previous, elapsed := *m, v.at.Sub(m.at)
	*m = meter{reading{v.at, v.value.joules}, v.value.watts}
	switch {
	case m.watts != nil && previous.watts != nil:
		m.joules = minus(previous.joules, new(-(*m.watts+*previous.watts)/2*elapsed.Seconds()))
	case m.watts != nil && previous.at.IsZero():
		m.joules = new(0.0)
	case m.watts == nil && elapsed > minMetered:
		return over(minus(m.joules, previous.joules), elapsed.Seconds())
	}
	return m.watts
}
