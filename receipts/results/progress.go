package results

import (
	"math"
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
	return m != nil || enoughBefore(c, round, unit)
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

// enoughBefore reports whether the repeats before a unit reached its work's precision or agreement.
func enoughBefore(c *Case, round int, unit receipts.Unit) bool {
	work := workOf(c, unit)
	if work == nil || unit.Repeat < 2 || work.Precision == 0 && work.Agreement == 0 {
		return false
	}
	repeats, speeds := repeatsBefore(c, round, unit)
	for n := 1; n <= len(speeds) && work.Precision > 0; n++ {
		if stats.Precision(speeds[:n]) <= float64(work.Precision) {
			return true
		}
	}
	if work.Agreement == 0 || len(repeats) == 0 {
		return false
	}
	if twoAgree(repeats, speeds, work.Agreement) {
		return true
	}
	// Once a shallower depth has shown that the case repeats itself, only a request that was
	// disturbed midway needs another.
	return isSteady(repeats[0].Request, work.Agreement) && slices.ContainsFunc(work.Depths, func(depth int) bool {
		if depth >= unit.Depth {
			return false
		}
		last := unit
		last.Depth, last.Repeat = depth, work.Repeats+1
		repeats, speeds := repeatsBefore(c, round, last)
		return twoAgree(repeats, speeds, work.Agreement)
	})
}

// repeatsBefore returns the repeats that come before a unit, up to the first that is missing
// or invalid, with their decode speeds.
func repeatsBefore(c *Case, round int, unit receipts.Unit) (repeats []*Measurement, speeds []float64) {
	for earlier := unit; len(repeats)+1 < unit.Repeat; {
		earlier.Repeat = len(repeats) + 1
		m := c.Measurement(round, earlier)
		if m == nil || len(m.Problems) > 0 {
			break
		}
		speed, ok := decodeTPS([]*Measurement{m})
		if !ok {
			break
		}
		repeats, speeds = append(repeats, m), append(speeds, speed)
	}
	return repeats, speeds
}

// twoAgree reports whether two speeds lie within a share of each other before any repeat has
// drafted, since a drafter's speed depends on the question.
func twoAgree(repeats []*Measurement, speeds []float64, within receipts.Share) bool {
	for i, speed := range speeds {
		if repeats[i].Request.Drafted() {
			break
		}
		if slices.ContainsFunc(speeds[:i], func(other float64) bool { return max(speed, other) < (1+float64(within))*min(speed, other) }) {
			return true
		}
	}
	return false
}

// isSteady reports whether each half of an answer came within a share of the speed of the whole.
func isSteady(r *receipts.Request, within receipts.Share) bool {
	return !r.Drafted() && r.SecondHalf != nil && math.Abs(*r.SecondHalf-1) < float64(within)
}
