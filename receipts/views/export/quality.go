package export

import (
	"slices"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// qualityColumns hold what a probe finds that is not one number.
func qualityColumns(m *results.Measurement) []column {
	switch m.Probe {
	case results.Fidelity:
		return []column{referenceColumn, errorColumn}
	case results.Transport:
		return []column{servedColumn, errorColumn}
	case results.Tasks:
		return slices.Concat(draftColumns, []column{toolCallsColumn, errorColumn})
	}
	if slices.ContainsFunc(results.Metrics(m.Probe), func(metric results.Metric) bool { return metric.Name == "draft_acceptance" }) {
		return draftColumns
	}
	return nil
}

var (
	draftColumns = []column{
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

	referenceColumn = column{"reference", func(r row) any {
		reference, _ := r.Reference() // the error has a column of its own
		return nonZero(reference.Case)
	}}

	servedColumn = part("served", func(r row) *receipts.Transport { return r.Transport },
		func(t *receipts.Transport) any { return !t.Unserved })

	toolCallsColumn = part("tool_calls", func(r row) *receipts.Task { return r.Task },
		func(t *receipts.Task) any { return t.ToolCalls })
)
