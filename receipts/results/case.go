package results

import (
	"cmp"
	"slices"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/stats"
)

// Case is a case on one kind of hardware.
type Case struct {
	*receipts.Case
	// Kind is the Kind of the machines that run it.
	Kind string
	// Launches are the oldest first, the superseded among them.
	Launches []*Launch

	results *Results
	latest  map[unitKey]*Measurement
	derived derived
}

type unitKey struct {
	round int
	receipts.Unit
}

func (m *Measurement) key() unitKey { return unitKey{m.From.Round, m.Unit} }

func (c *Case) addMeasurement(l *Launch, row *receipts.Measurement) {
	m := &Measurement{row, l}
	l.Measurements = append(l.Measurements, m)
	c.index(m)
}

func (c *Case) index(m *Measurement) {
	c.derived.epoch = 0
	if m.Retaken || m.From.Superseded {
		return
	}
	if c.latest == nil {
		c.latest = map[unitKey]*Measurement{}
	}
	c.latest[m.key()] = m
	if key, ok := m.completes(); ok {
		c.latest[key] = m
	}
}

func (c *Case) reindex() {
	c.latest, c.derived.epoch = nil, 0
	for _, l := range c.Launches {
		for _, m := range l.Measurements {
			c.index(m)
		}
	}
}

// Label names the case for people: its name, or else its engine and axes.
func (c *Case) Label() string {
	return cmp.Or(c.Name, strings.TrimSpace(c.Engine+" "+c.Axes.String()))
}

// Host names the machine that last launched the case, or else one of its kind.
func (c *Case) Host() string {
	if len(c.Launches) > 0 {
		return c.Launches[len(c.Launches)-1].Run.Machine.Host
	}
	return cmp.Or(c.results.Machine(c.Kind), &receipts.Machine{}).Host
}

// Rounds is how many rounds the plan asks of the case. It may have run more.
func (c *Case) Rounds() int { return max(c.results.rounds[c.ID], 1) }

// Deepest is the deepest depth that any of the case's probes asks of its server.
func (c *Case) Deepest() int {
	deepest := 0
	for _, work := range c.Work {
		if n := len(work.Depths); n > 0 && work.Probe != benchProbe {
			deepest = max(deepest, work.Depths[n-1])
		}
	}
	return deepest
}

// Depths are those that a probe asks of the case, rising.
func (c *Case) Depths(probe string) []int {
	for _, work := range c.Work {
		if work.Probe == probe {
			return work.Depths
		}
	}
	return nil
}

// work returns today's work that a unit belongs to, whatever its depth, or nil.
func (c *Case) work(unit receipts.Unit) *receipts.Work {
	for i := range c.Work {
		if work := &c.Work[i]; work.Probe == unit.Probe && work.Method == unit.Method {
			return work
		}
	}
	return nil
}

// asks reports whether today's work covers a unit, whatever its repeat. Work
// that lists no depths or no items takes any.
func (c *Case) asks(unit receipts.Unit) bool {
	work := c.work(unit)
	return work != nil &&
		(len(work.Depths) == 0 || slices.Contains(work.Depths, unit.Depth)) &&
		(len(work.Items) == 0 || slices.Contains(work.Items, unit.Item))
}

// Measurements returns those that count, valid or not, in the order taken: the
// latest of each round and unit that today's work asks for.
func (c *Case) Measurements() []*Measurement { return c.derive().live }

// Measurement returns the latest of a round and unit, or nil. The unit need not
// be part of today's work.
func (c *Case) Measurement(round int, unit receipts.Unit) *Measurement {
	return c.latest[unitKey{round, unit}]
}

// Has reports whether a unit needs no measuring in a round: it was measured,
// validly or not, or the repeats before it reached the work's precision.
func (c *Case) Has(round int, unit receipts.Unit) bool {
	return c.Measurement(round, unit) != nil || c.preciseBefore(round, unit)
}

// Needs is the opposite of Has. With retry, a unit whose measurement is invalid
// or breaks today's guards is needed too.
func (c *Case) Needs(round int, unit receipts.Unit, retry bool) bool {
	if m := c.Measurement(round, unit); m != nil && retry {
		return len(c.Problems(m)) > 0 || c.breach(m) != nil
	}
	return !c.Has(round, unit)
}

// Missing lists the units of today's work that a round Needs.
func (c *Case) Missing(round int, retry bool) []receipts.Unit {
	return c.MissingOf(c.Work, round, retry)
}

// MissingOf is Missing for a part of the case's work.
func (c *Case) MissingOf(part []receipts.Work, round int, retry bool) []receipts.Unit {
	var missing []receipts.Unit
	for _, work := range part {
		for unit := range work.Units {
			if c.Needs(round, unit, retry) {
				missing = append(missing, unit)
			}
		}
	}
	return missing
}

// Finished reports whether a round Has all of today's work.
func (c *Case) Finished(round int) bool {
	for _, work := range c.Work {
		for unit := range work.Units {
			if !c.Has(round, unit) {
				return false
			}
		}
	}
	return true
}

func (c *Case) preciseBefore(round int, unit receipts.Unit) bool {
	work := c.work(unit)
	if work == nil || work.Precision == 0 {
		return false
	}
	var speeds []float64
	for earlier := unit; len(speeds)+1 < unit.Repeat; {
		earlier.Repeat = len(speeds) + 1
		m := c.Measurement(round, earlier)
		if m == nil || len(m.Problems) > 0 {
			return false
		}
		speed, ok := decodeTPS([]*Measurement{m})
		if !ok {
			return false
		}
		if speeds = append(speeds, speed); stats.Precision(speeds) <= float64(work.Precision) {
			return true
		}
	}
	return false
}

// ByHost splits a case into what each machine of its kind measured, as if the
// others had not run. The parts are not kept current.
func (c *Case) ByHost() []*Case {
	var parts []*Case
	for _, l := range c.Launches {
		i := slices.IndexFunc(parts, func(part *Case) bool { return part.Host() == l.Run.Machine.Host })
		if i < 0 {
			i, parts = len(parts), append(parts, &Case{Case: c.Case, Kind: c.Kind, results: c.results})
		}
		parts[i].Launches = append(parts[i].Launches, l)
	}
	for _, part := range parts {
		part.reindex()
	}
	return parts
}
