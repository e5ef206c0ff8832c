package results

import (
	"cmp"

	"llamasweep/receipts"
)

// Case is a case on one kind of hardware.
type Case struct {
	*receipts.Case
	// Kind is the Kind of the machines that run it.
	Kind string
	// Launches are the oldest first, the superseded among them.
	Launches []*Launch
	// Estimate is why a run left the case out, or nil if none has.
	Estimate *receipts.Estimate

	results *Results
	latest  latestByUnit
	fitted  int // see FittedContext
	// fit is set on an unfitted case, and fittedFor on the case that it has become.
	fit       *receipts.Fit
	fittedFor *Case
	derived   derived
}

type unitKey struct {
	round int
	receipts.Unit
}

func (m *Measurement) key() unitKey { return unitKey{m.From.Round, m.Unit} }

// latestByUnit holds the last measurement of each round and unit that still stands.
type latestByUnit map[unitKey]*Measurement

func (latest latestByUnit) add(m *Measurement) {
	if m.Retaken || m.From.Superseded {
		return
	}
	latest[m.key()] = m
	if key, ok := m.completes(); ok {
		latest[key] = m
	}
}

func latestOf(launches []*Launch) latestByUnit {
	latest := latestByUnit{}
	for _, l := range launches {
		for _, m := range l.Measurements {
			latest.add(m)
		}
	}
	return latest
}

func (l *Launch) addMeasurement(row *receipts.Measurement) {
	m, c := &Measurement{row, l}, l.of
	l.Measurements = append(l.Measurements, m)
	if c.latest == nil {
		c.latest = latestByUnit{}
	}
	c.latest.add(m)
	c.derived.epoch = 0
}

// Host names the machine that last launched the case, or else one of its kind.
func (c *Case) Host() string {
	if len(c.Launches) > 0 {
		return c.Launches[len(c.Launches)-1].Run.Machine.Host
	}
	return cmp.Or(c.results.Machine(c.Kind), &receipts.Machine{}).Host
}

// Model is the case's model, which is zero if the plan does not know it.
func (c *Case) Model() receipts.Model {
	for _, model := range c.results.Plan.Models {
		if model.SHA256 == c.ModelSHA256 {
			return model
		}
	}
	return receipts.Model{}
}

// PlannedEngine is the plan's record of the case's engine. It holds only the name and the hash
// if the plan does not know that build.
func (c *Case) PlannedEngine() receipts.Engine {
	own := receipts.Engine{Name: c.Engine, SHA256: c.EngineSHA256}
	for _, engine := range c.results.Plan.Engines {
		if sameEngine(engine, own) {
			return engine
		}
	}
	return own
}

// Rounds is how many rounds the plan asks of the case. It may have run more.
func (c *Case) Rounds() int {
	return max(c.results.rounds[c.ID], c.results.rounds[cmp.Or(c.fittedFor, c).ID], 1)
}

// Deepest is the deepest depth that the case's probes ask of its server.
func (c *Case) Deepest() (depth int) {
	for _, work := range c.Work {
		if work.Probe != Bench { // it runs without the server
			depth = max(depth, Deepest(work))
		}
	}
	return depth
}

// Deepest is the deepest depth of some work, or 0 if it has none.
func Deepest(work ...receipts.Work) (depth int) {
	for _, w := range work {
		if n := len(w.Depths); n > 0 {
			depth = max(depth, w.Depths[n-1])
		}
	}
	return depth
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

// Measurements returns those that count, valid or not, in the order taken: the
// latest of each round and unit that today's work asks for.
func (c *Case) Measurements() []*Measurement { return c.derive().live }

// Measurement returns the latest of a round and unit, or nil. The unit need not
// be part of today's work.
func (c *Case) Measurement(round int, unit receipts.Unit) *Measurement {
	return c.latest[unitKey{round, unit}]
}
