package receipts

// Workload is what a sweep sends to its servers. The JSON names are the sweep
// file's keys.
type Workload struct {
	Probes   Probes   `json:"probes"`
	Sampling Sampling `json:"sampling"`
	Thinking bool     `json:"thinking"`
	// Corpus names the user's own text; with none, the text is generated.
	Corpus []Path `json:"corpus,omitempty"`
}

// Sampling is greedy when it is zero.
type Sampling struct {
	Temperature float64  `json:"temperature"`
	TopK        *int     `json:"top_k,omitempty"`
	TopP        *float64 `json:"top_p,omitempty"`
	MinP        *float64 `json:"min_p,omitempty"`
	Seed        int      `json:"seed"`
}

// Probes holds the settings of each probe; nil is off.
type Probes struct {
	Speed *SpeedProbe `json:"speed,omitempty"`
}

// Scope is what every probe's settings share.
type Scope struct {
	// Where limits the probe to the cases that match an expression.
	Where string `json:"where,omitempty"`
}

// SpeedProbe measures prefill and decode on the depth ladder.
type SpeedProbe struct {
	Scope
	Depths    []Depth `json:"depths,omitempty"`
	Generate  Tokens  `json:"generate,omitempty"`
	Repeats   int     `json:"repeats,omitempty"`
	Precision Share   `json:"precision,omitempty"`
	Prefill   string  `json:"prefill,omitempty"` // ladder or fresh
}
