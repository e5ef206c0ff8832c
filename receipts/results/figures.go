package results

import (
	"cmp"
	"slices"

	"llamasweep/receipts"
)

// Figure names one number of a case. Item is "" unless the metric is PerItem.
type Figure struct {
	Probe, Metric string
	Depth         int
	Item          string
}

// Value is what one launch measured. The launch is the unit of statistics.
type Value struct {
	Launch *Launch
	Value  float64

	method string // see methodBehind
}

// Definition returns the figure's entry in the table of metrics.
func (f Figure) Definition() (Metric, bool) {
	metrics := Metrics(f.Probe)
	if f.Probe == usageProbe {
		metrics = usageMetrics()
	}
	for _, metric := range metrics {
		if metric.Name == f.Metric {
			return metric, true
		}
	}
	return Metric{}, false
}

// Figures lists all that the case has a value for, by probe and rising depth, and
// then its usage.
func (c *Case) Figures() []Figure {
	var figures []Figure
	seen := map[Figure]bool{}
	for _, m := range c.Measurements() {
		for _, metric := range Metrics(m.Probe) {
			f := Figure{Probe: m.Probe, Metric: metric.Name, Depth: m.Depth}
			if metric.PerItem {
				f.Item = m.Item
			}
			if !seen[f] && len(c.Values(f)) > 0 {
				figures = append(figures, f)
			}
			seen[f] = true
		}
	}
	slices.SortStableFunc(figures, func(a, b Figure) int {
		return cmp.Or(cmp.Compare(probePlace(c, a.Probe), probePlace(c, b.Probe)), cmp.Compare(a.Depth, b.Depth))
	})
	for _, metric := range usageMetrics() {
		if f := (Figure{Probe: usageProbe, Metric: metric.Name}); len(c.Values(f)) > 0 {
			figures = append(figures, f)
		}
	}
	return figures
}

// probePlace is where a probe stands in the case's work.
func probePlace(c *Case, probe string) int {
	return slices.IndexFunc(c.Work, func(w receipts.Work) bool { return w.Probe == probe })
}

// Values returns a figure for each launch that validly measured it, the oldest first.
func (c *Case) Values(f Figure) []Value {
	metric, ok := f.Definition()
	if !ok {
		return nil
	}
	if metric.AllItems {
		return perRound(c, metric.Pool, f.Probe)
	}
	live := c.Measurements()
	if f.Probe == usageProbe {
		return worstOfEachRound(perLaunch(c, live, metric.Pool, func(*Measurement) bool { return true }), metric.Better)
	}
	if metric.PerItem {
		live = measurementsOfItem(c, f.Item)
	}
	return perLaunch(c, live, metric.Pool, func(m *Measurement) bool { return m.Depth == f.Depth && m.Probe == f.Probe })
}

// Value returns the Estimate of Values.
func (c *Case) Value(f Figure) (float64, bool) { return Estimate(c.Values(f)) }

// perLaunch pools, launch by launch, the valid measurements that match.
func perLaunch(c *Case, live []*Measurement, pool Pool, match func(*Measurement) bool) []Value {
	var values []Value
	var group []*Measurement
	for i, m := range live {
		if match(m) && !m.IsProof() && len(c.Problems(m)) == 0 {
			group = append(group, m)
		}
		if len(group) > 0 && (i+1 == len(live) || live[i+1].From != m.From) {
			if value, ok := pool(group); ok {
				values = append(values, Value{m.From, value, methodBehind(pool, group)})
			}
			group = group[:0]
		}
	}
	return values
}

// perRound pools each round that has all of a probe's items.
func perRound(c *Case, pool Pool, probe string) []Value {
	var values []Value
	for _, round := range wholeRounds(c, validMeasurements(c, probe)) {
		if value, ok := pool(round); ok {
			values = append(values, Value{Launch: round[len(round)-1].From, Value: value})
		}
	}
	return values
}
