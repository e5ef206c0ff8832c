package results

import (
	"llamasweep/receipts"
	"llamasweep/receipts/stats"
)

// The metrics of the probes that run another program. They stand apart from a server's.
var (
	commandMetrics = []Metric{
		{Name: "time", Better: Lower, Timed: true, PerItem: true, Pool: printed(false)},
		{Name: "rate", Better: Higher, Timed: true, PerItem: true, Pool: printed(true)},
	}
	benchMetrics = []Metric{benchMetric(PrefillTPS, true, false), benchMetric(DecodeTPS, false, true), benchMetric("total_tps", true, true)}
)

// printed pools the rows of one workload and solution, unless any of them failed.
func printed(higher bool) Pool {
	return func(rows []*Measurement) (float64, bool) {
		values := make([]float64, len(rows))
		for i, m := range rows {
			if m.Outside == nil || m.Outside.Value == nil || m.Outside.Higher != higher {
				return 0, false
			}
			values[i] = *m.Outside.Value
		}
		return stats.Median(values), true
	}
}

func printedError(m *Measurement) string { return receipts.Or(m.Outside, receipts.Outside{}).Error }

func benchMetric(name string, prefills, generates bool) Metric {
	pool := ratio(func(m *Measurement) (tokens, seconds float64) {
		b := m.Bench
		if b == nil || b.PromptTokens > 0 != prefills || b.GeneratedTokens > 0 != generates {
			return 0, 0
		}
		return float64(b.PromptTokens + b.GeneratedTokens), float64(b.Nanoseconds) / 1e9
	})
	return Metric{Name: name, Unit: "tokens/s", Better: Higher, Timed: true, PerItem: true, Pool: pool}
}

// completes returns the unit that stands for all of a command's rows, if the
// measurement is the last of them.
func (m *Measurement) completes() (unitKey, bool) {
	return unitKey{m.From.Round, receipts.Unit{Probe: m.Probe, Method: m.Method, Repeat: 1}}, m.Outside != nil && m.Outside.Last
}

// measurementsOfItem returns the measurements that count and have an item. A command may have
// so many items that searching for each would take too long.
func measurementsOfItem(c *Case, item string) []*Measurement {
	d := c.derive()
	if d.byItem == nil {
		d.byItem = map[string][]*Measurement{}
		for _, m := range d.live {
			d.byItem[m.Item] = append(d.byItem[m.Item], m)
		}
	}
	return d.byItem[item]
}
