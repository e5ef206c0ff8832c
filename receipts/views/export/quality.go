package export

import (
	"slices"

	"llamasweep/receipts/results"
)

// qualityColumns hold what a probe finds that is not one number.
func qualityColumns(m *results.Measurement) (columns []column) {
	probe := results.ProbeNamed(m.Probe)
	if slices.ContainsFunc(probe.Metrics, func(metric results.Metric) bool { return metric.Name == "draft_acceptance" }) {
		columns = slices.Clone(draftColumns)
	}
	for _, detail := range probe.Details {
		columns = append(columns, detailColumn(detail.Name))
	}
	return columns
}

// detailColumn looks its detail up for each row, since probes may share a column.
func detailColumn(name string) column {
	return column{name, func(r row) any {
		for _, detail := range results.ProbeNamed(r.Probe).Details {
			if detail.Name == name {
				return detail.Value(r.Measurement)
			}
		}
		return nil
	}}
}

var draftColumns = []column{
	{"acceptance_by_position", func(r row) any {
		if shares := results.AcceptanceByPosition([]*results.Measurement{r.Measurement}); shares != nil {
			return shares
		}
		return nil
	}},
	{"draft_text", func(r row) any {
		if metric("draft_acceptance").value(r) == nil {
			return nil
		} else if r.of.OnGeneratedText(r.Probe) {
			return "generated"
		}
		return "real"
	}},
}
