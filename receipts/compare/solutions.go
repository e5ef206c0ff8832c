package compare

import (
	"fmt"
	"slices"

	"llamasweep/receipts/results"
	"llamasweep/receipts/stats"
)

// bySolution compares the solutions that one case's outside benchmark printed,
// workload by workload. A workload's baseline is the first solution that passed it.
func bySolution(r *results.Results, cases []*results.Case) []*Pair {
	var pairs []*Pair
	for _, c := range cases {
		var printed []*results.Measurement
		for _, m := range c.Measurements() {
			if m.Outside != nil && len(c.Problems(m)) == 0 {
				printed = append(printed, m)
			}
		}
		known := map[[2]string]*Pair{}
		pairOf := func(baseline, candidate string) *Pair {
			key := [2]string{baseline, candidate}
			if known[key] == nil {
				known[key] = newPair(Side{Name: baseline, Case: c, plan: &r.Plan}, Side{Name: candidate, Case: c, plan: &r.Plan})
				pairs = append(pairs, known[key])
			}
			return known[key]
		}
		for _, workload := range results.Groups(printed, func(m *results.Measurement) [2]string {
			return [2]string{m.Outside.Workload, m.Outside.Metric}
		}) {
			compareSolutions(results.Groups(workload, func(m *results.Measurement) string { return m.Outside.Solution }), pairOf)
		}
	}
	for _, p := range pairs {
		p.noteMeanRatio()
	}
	return pairs
}

// noteMeanRatio gives one figure for a pair that has many workloads.
func (p *Pair) noteMeanRatio() {
	var ratios []float64
	for _, row := range p.Rows {
		if row.Ratio != nil && *row.Ratio > 0 {
			ratios = append(ratios, *row.Ratio)
		}
	}
	if len(ratios) > 1 {
		p.note("over the %d workloads that both passed, the geometric mean of the ratios is %.3g", len(ratios), stats.Typical(ratios))
	}
}

// compareSolutions adds a row for each solution of one workload but the baseline.
func compareSolutions(solutions [][]*results.Measurement, pairOf func(baseline, candidate string) *Pair) {
	baseline := slices.IndexFunc(solutions, func(rows []*results.Measurement) bool { return failedRow(rows) == nil })
	if baseline < 0 {
		return
	}
	first, base := solutions[baseline][0], outsideValues(solutions[baseline])
	for i, solution := range solutions {
		if i == baseline {
			continue
		}
		o := solution[0].Outside
		p := pairOf(first.Outside.Solution, o.Solution)
		if failed := failedRow(solution); failed != nil {
			p.failedRows = append(p.failedRows, fmt.Sprintf("%s failed on %s: %s", o.Solution, o.Workload, failed.Outside.Error))
			continue
		}
		figure := results.Figure{Probe: first.Probe, Metric: o.Metric, Item: o.Workload}
		metric := results.Metric{Name: o.Metric, Better: results.Lower, Timed: true}
		if o.Higher {
			metric.Better = results.Higher
		}
		p.addRow(figure, metric, base, outsideValues(solution))
	}
}

func failedRow(rows []*results.Measurement) *results.Measurement {
	for _, m := range rows {
		if m.Outside.Value == nil {
			return m
		}
	}
	return nil
}

// outsideValues gives the median of each launch's rows, none of which may have failed.
func outsideValues(rows []*results.Measurement) []results.Value {
	var values []results.Value
	for _, ofLaunch := range results.Groups(rows, func(m *results.Measurement) *results.Launch { return m.From }) {
		var printed []float64
		for _, m := range ofLaunch {
			printed = append(printed, *m.Outside.Value)
		}
		values = append(values, results.Value{Launch: ofLaunch[0].From, Value: stats.Median(printed)})
	}
	return values
}
