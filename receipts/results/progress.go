package results

import (
	"slices"

	"llamasweep/receipts"
	"llamasweep/receipts/stats"
)

// workOf returns today's work that a unit belongs to, whatever its depth, or nil.
func workOf(c *Case, unit receipts.Unit) *receipts.Work {
	for i := range c.Work {
		if work := &c.Work[i]; work.Probe == unit.Probe && work.Method == unit.Method {
			return work
		}
	}
	return nil
}

// asksFor reports whether today's work covers a unit, whatever its repeat. Work
// that lists no depths or no items takes any.
func asksFor(c *Case, unit receipts.Unit) bool {
	work := workOf(c, unit)
	return work != nil &&
		(len(work.Depths) == 0 || slices.Contains(work.Depths, unit.Depth)) &&
		(len(work.Items) == 0 || slices.Contains(work.Items, unit.Item))
}

// Has reports whether a unit needs no measuring in a round: it was measured,
// validly or not, or the repeats before it reached the work's precision or agreement.
func (c *Case) Has(round int, unit receipts.Unit) bool {
	m := c.Measurement(round, unit)
	if speed := c.results.Plan.Workload.Probes.Speed; m.IsSampled() && speed != nil && !speed.Samples() {
		return false // the sweep has since asked for the ladder
	}
	return m != nil || preciseBefore(c, round, unit)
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

// preciseBefore reports whether the repeats before a unit reached its work's precision
// or agreement.
func preciseBefore(c *Case, round int, unit receipts.Unit) bool {
	work := workOf(c, unit)
	if work == nil || work.Precision == 0 && work.Agreement == 0 {
		return false
	}
	var speeds []float64
	drafted := false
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
		drafted = drafted || m.Request.Draft != nil && m.Request.Draft.Tokens > 0
		agrees := func(other float64) bool { return max(speed, other) < (1+float64(work.Agreement))*min(speed, other) }
		if !drafted && slices.ContainsFunc(speeds, agrees) {
			return true
		}
		speeds = append(speeds, speed)
		if work.Precision > 0 && stats.Precision(speeds) <= float64(work.Precision) {
			return true
		}
	}
	return false
}
