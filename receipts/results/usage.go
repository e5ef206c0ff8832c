package results

import (
	"cmp"
	"slices"

	"llamasweep/receipts"
)

// usageProbe stands in a Figure for the sampling that goes on during every probe.
const usageProbe = "usage"

// UsageFigure is a figure of what a server used, as the guards sampled it.
type UsageFigure struct {
	// Name is its key in exports and comparisons, and Label heads its column.
	Name, Label, Unit string
	// Better says which value of a case is its worst. A figure with Neither describes
	// one measurement only.
	Better Direction
	Shown  Audience
	field  func(*receipts.Usage) **float64
}

// Audience says how widely a UsageFigure is shown. Each includes those before it.
type Audience int

// The audiences.
const (
	ToGuards Audience = iota
	// InExports is a column of the exported measurements.
	InExports
	// Everywhere adds status, the rankings, the report, the public catalogue and compare.
	Everywhere
)

// usageFigures is the table of figures that belong to no probe. A new row is all that
// it takes to show a field of receipts.Usage.
var usageFigures = []UsageFigure{
	peakVRAM, peakRSS, peakBoard,
	{"peak_ram_mib", "RAM", "MiB", Lower, InExports, func(u *receipts.Usage) **float64 { return &u.PeakRAMMiB }},
	{"min_free_vram_mib", "free VRAM", "MiB", Higher, ToGuards, func(u *receipts.Usage) **float64 { return &u.MinFreeVRAMMiB }},
	{"min_free_ram_mib", "free RAM", "MiB", Higher, ToGuards, func(u *receipts.Usage) **float64 { return &u.MinFreeRAMMiB }},
	{"energy_j", "energy", "J", Neither, InExports, func(u *receipts.Usage) **float64 { return &u.EnergyJoules }},
	{"mean_power_w", "power", "W", Neither, InExports, func(u *receipts.Usage) **float64 { return &u.MeanWatts }},
	{"max_temperature_c", "temperature", "°C", Neither, InExports, func(u *receipts.Usage) **float64 { return &u.MaxCelsius }},
}

// The rows among which ScarceMemory chooses.
var (
	peakVRAM  = UsageFigure{"peak_vram_mib", "VRAM", "MiB", Lower, Everywhere, func(u *receipts.Usage) **float64 { return &u.PeakVRAMMiB }}
	peakRSS   = UsageFigure{"peak_rss_mib", "RSS", "MiB", Lower, Everywhere, func(u *receipts.Usage) **float64 { return &u.PeakRSSMiB }}
	peakBoard = UsageFigure{"peak_board_mib", "board VRAM", "MiB", Lower, ToGuards, func(u *receipts.Usage) **float64 { return &u.PeakBoardMiB }}
)

// UsageFigures lists those that an audience sees.
func UsageFigures(audience Audience) []UsageFigure {
	return slices.DeleteFunc(slices.Clone(usageFigures), func(f UsageFigure) bool { return f.Shown < audience })
}

// ShownUsage returns the figures of a record that are shown Everywhere, by name.
func ShownUsage(usage *receipts.Usage) map[string]*float64 {
	shown := map[string]*float64{}
	for _, f := range UsageFigures(Everywhere) {
		shown[f.Name] = f.In(usage)
	}
	return shown
}

// In returns the figure's value in a record, or nil if it is unknown.
func (f UsageFigure) In(usage *receipts.Usage) *float64 { return *f.field(usage) }

// Of returns the figure's value in a case's Usage.
func (f UsageFigure) Of(c *Case) *float64 { return f.In(worstUsageOf(c)) }

// At returns the figure's worst value during the speed probe's requests at one depth.
func (f UsageFigure) At(c *Case, depth int) *float64 {
	var taken []*Measurement
	for _, m := range validMeasurements(c, Speed) {
		if m.Depth == depth {
			taken = append(taken, m)
		}
	}
	return f.worst(&derived{}, taken)
}

// Usage is the worst that the measurements that count, and their launches, saw.
// Outside programs are left out if a server was measured.
func (c *Case) Usage() receipts.Usage { return *worstUsageOf(c) }

func worstUsageOf(c *Case) *receipts.Usage {
	d := c.derive()
	if d.usage == nil {
		served := slices.DeleteFunc(slices.Clone(d.live), func(m *Measurement) bool { return m.From.Program != nil })
		if len(served) == 0 {
			served = d.live
		}
		d.usage = &receipts.Usage{}
		for _, f := range usageFigures {
			*f.field(d.usage) = f.worst(d, served)
		}
	}
	return d.usage
}

// worst returns the figure's worst value in some measurements of a case and in
// their whole launches, or nil.
func (f UsageFigure) worst(d *derived, measurements []*Measurement) (worst *float64) {
	consider := func(usage *receipts.Usage) {
		if value := f.In(usage); value != nil && (worst == nil || cmp.Compare(*worst, *value) == int(f.Better)) {
			worst = value
		}
	}
	if f.Better == Neither {
		return nil
	}
	for i, m := range measurements {
		consider(&m.Usage)
		if (i == 0 || measurements[i-1].From != m.From) && d.whole[m.From] {
			consider(&m.From.End.Usage)
		}
	}
	return worst
}

// usageMetrics are the figures that are shown Everywhere, as compare reads them: the
// worst of each launch of a server. Zero means that the memory was not used at all.
func usageMetrics() []Metric {
	var metrics []Metric
	for _, f := range UsageFigures(Everywhere) {
		pool := func(measurements []*Measurement) (float64, bool) {
			launch := measurements[0].From
			value := receipts.Or(f.worst(launch.of.derive(), measurements), 0)
			return value, value > 0 && launch.Program == nil
		}
		metrics = append(metrics, Metric{Name: f.Name, Unit: f.Unit, Better: f.Better, Pool: pool})
	}
	return metrics
}

// worstOfEachRound keeps one launch of a round that was resumed, since the others
// did less of the work.
func worstOfEachRound(values []Value, better Direction) (worst []Value) {
	for _, round := range Groups(values, func(v Value) int { return v.Launch.Round }) {
		worst = append(worst, slices.MinFunc(round, func(a, b Value) int { return int(better) * cmp.Compare(a.Value, b.Value) }))
	}
	return worst
}

// ScarceMemory picks the memory that some cases compete for: the server's VRAM, or
// the board's where only that is known, or else resident memory.
func ScarceMemory(cases []*Case) UsageFigure {
	switch {
	case slices.ContainsFunc(cases, func(c *Case) bool { return receipts.Or(peakVRAM.Of(c), 0) > 0 }):
		return peakVRAM
	case slices.ContainsFunc(cases, func(c *Case) bool { return peakVRAM.Of(c) == nil && peakBoard.Of(c) != nil }):
		return peakBoard
	}
	return peakRSS
}

// LoadSeconds estimates how long a case's server takes to start.
func LoadSeconds(c *Case) (float64, bool) {
	var loads []Value
	for _, l := range c.Launches {
		if l.Ready != nil && !l.Superseded && !l.Imported() {
			loads = append(loads, Value{Launch: l, Value: l.Ready.LoadSeconds})
		}
	}
	return Estimate(loads)
}
