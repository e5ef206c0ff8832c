package results

import "llamasweep/receipts"

// The names of the probes that other code picks out.
const (
	Speed     = "speed" // cases are ranked by it
	Retrieval = "retrieval"
	Fidelity  = "fidelity"
	Tasks     = "tasks"
	Bench     = "bench" // llama-bench, which runs without the server
)

// Probe is all that results and views know of one probe. Only Metrics is required.
type Probe struct {
	Metrics []Metric
	// Details are what it finds that is not one number.
	Details []Detail
	// Item says what its items are, as a column's heading.
	Item string

	// fault judges the measurements of one depth or item by the sweep's limits. It
	// says why they fail, or is "".
	fault func(c *Case, group []*Measurement, settings receipts.Probes) string
	// itemPlace is set if each item is judged apart. It is the format that names one.
	itemPlace string
	// limits lists the keys of the limits that the sweep sets on it.
	limits func(receipts.Probes) []string
	// judgesUnasked reports whether it is on, for a probe that can fail a case
	// although the sweep sets no limit.
	judgesUnasked func(receipts.Probes) bool
}

// Detail is a column of exports. Its Value is nil where it is unknown.
type Detail struct {
	Name  string
	Value func(*Measurement) any
}

// probeRow is a probe under its name in the sweep file.
type probeRow struct {
	name string
	*Probe
}

// probeTable is filled in by init, because the probes' functions read it.
var probeTable []probeRow

func init() {
	probeTable = []probeRow{
		{Speed, &speedProbe},
		{Retrieval, &retrievalProbe},
		{Tasks, &tasksProbe},
		{Fidelity, &fidelityProbe},
		{"reuse", &reuseProbe},
		{"load", &loadProbe},
		{"transport", &transportProbe},
		{"command", &Probe{Metrics: commandMetrics, Details: []Detail{errorDetail(printedError)}}},
		{Bench, &Probe{Metrics: benchMetrics, Item: "test"}},
	}
}

// ProbeNamed returns a probe, which is empty if this version does not know it.
func ProbeNamed(name string) *Probe {
	for _, row := range probeTable {
		if row.name == name {
			return row.Probe
		}
	}
	return &Probe{}
}

// Metrics lists a probe's metrics.
func Metrics(probe string) []Metric { return ProbeNamed(probe).Metrics }

// keyIf lists a limit's key if the limit is set.
func keyIf(set bool, key string) []string {
	if set {
		return []string{key}
	}
	return nil
}

// errorDetail is the column that says why a measurement lacks its findings.
func errorDetail(reason func(*Measurement) string) Detail {
	return Detail{"error", func(m *Measurement) any {
		if text := reason(m); text != "" {
			return text
		}
		return nil
	}}
}
