package receipts

// Findings hold what the probes other than speed observe. A measurement sets
// the member of its own probe.
type Findings struct {
	Outside *Outside `json:"outside,omitempty"`
}

// Outside is one row that an outside benchmark printed.
type Outside struct {
	Workload string   `json:"workload"`
	Solution string   `json:"solution,omitempty"`
	Metric   string   `json:"metric"`
	Value    *float64 `json:"value,omitempty"` // nil on a failed row
	Error    string   `json:"error,omitempty"`
}
