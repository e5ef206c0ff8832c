package results

import (
	"cmp"
	"fmt"

	"llamasweep/receipts"
)

// limit is one guard as a sweep file sets it. Zero is off.
type limit struct {
	value float64
	floor bool
	unit  string
}

func limitOf(g receipts.Guards, guard string) limit {
	switch guard {
	case "min_free_vram":
		return limit{float64(g.MinFreeVRAM), true, "MiB"}
	case "min_free_ram":
		return limit{float64(g.MinFreeRAM), true, "MiB"}
	case "max_vram":
		return limit{float64(g.MaxVRAM), false, "MiB"}
	case "max_ram":
		return limit{float64(g.MaxRAM), false, "MiB"}
	case "min_decode_tps":
		return limit{g.MinDecodeTPS, true, "tokens/s"}
	case "min_prefill_tps":
		return limit{g.MinPrefillTPS, true, "tokens/s"}
	case "stall_timeout":
		return limit{float64(g.StallTimeout), false, "s"}
	case "load_timeout":
		return limit{float64(g.LoadTimeout), false, "s"}
	case "quiet_timeout":
		return limit{float64(g.QuietTimeout), false, "s"}
	}
	return limit{}
}

func (l limit) brokenBy(value float64) bool {
	return l.value != 0 && (l.floor && value < l.value || !l.floor && value > l.value)
}

// loosened reports whether a guard was changed enough to allow what broke it.
func loosened(breach receipts.Breach, then, today receipts.Guards) bool {
	before, now := limitOf(then, breach.Guard), limitOf(today, breach.Guard)
	return now != before && !now.brokenBy(breach.Value) && !now.brokenBy(breach.Limit)
}

// check returns the breach of a guard by a value, which may be unknown.
func check(g receipts.Guards, guard string, value *float64) *receipts.Breach {
	if l := limitOf(g, guard); value != nil && l.brokenBy(*value) {
		return &receipts.Breach{Guard: guard, Limit: l.value, Value: *value}
	}
	return nil
}

func overLimit(g receipts.Guards, u receipts.Usage) *receipts.Breach {
	return cmp.Or(
		check(g, "max_vram", u.PeakVRAMMiB), check(g, "min_free_vram", u.MinFreeVRAMMiB),
		check(g, "max_ram", u.PeakRAMMiB), check(g, "min_free_ram", u.MinFreeRAMMiB))
}

// SpareVRAM returns the MiB by which a case kept the tighter of its guards on VRAM, and names
// that guard. The name is "" if no such guard is set, or its figure was not measured.
func SpareVRAM(c *Case) (mib float64, guard string) {
	guards, usage := c.guards(), worstUsageOf(c)
	if free := usage.MinFreeVRAMMiB; free != nil && guards.MinFreeVRAM > 0 {
		mib, guard = *free-float64(guards.MinFreeVRAM), "min_free_vram"
	}
	if peak := usage.PeakVRAMMiB; peak != nil && guards.MaxVRAM > 0 && (guard == "" || float64(guards.MaxVRAM)-*peak < mib) {
		mib, guard = float64(guards.MaxVRAM)-*peak, "max_vram"
	}
	return mib, guard
}

// TooSlow returns the speed floor that a measurement falls below, or nil. Only
// a valid, undisturbed measurement of the speed probe can.
func TooSlow(g receipts.Guards, m *receipts.Measurement) *receipts.Breach {
	if g.MinDecodeTPS == 0 && g.MinPrefillTPS == 0 || m.Probe != Speed || m.Retaken || len(m.Problems) > 0 {
		return nil
	}
	one := []*Measurement{{Measurement: m}}
	return cmp.Or(check(g, "min_decode_tps", receipts.Known(decodeTPS(one))), check(g, "min_prefill_tps", receipts.Known(prefillTPS(one))))
}

// Describe says in a line how a guard was broken.
func Describe(b receipts.Breach) string {
	unit := limitOf(receipts.Guards{}, b.Guard).unit
	return fmt.Sprintf("%.6g %s breaks %s of %.6g %s", b.Value, unit, b.Guard, b.Limit, unit)
}
