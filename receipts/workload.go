package receipts

// Workload is what a sweep sends to its servers. The JSON names are also the sweep
// file's keys, whose defaults and limits are in package matrices.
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
	Speed     *SpeedProbe     `json:"speed,omitempty"`
	Retrieval *RetrievalProbe `json:"retrieval,omitempty"`
	Fidelity  *FidelityProbe  `json:"fidelity,omitempty"`
	Tasks     *TasksProbe     `json:"tasks,omitempty"`
	Reuse     *ReuseProbe     `json:"reuse,omitempty"`
	Load      *LoadProbe      `json:"load,omitempty"`
	Transport *TransportProbe `json:"transport,omitempty"`
	Command   *CommandProbe   `json:"command,omitempty"`
	Bench     *BenchProbe     `json:"bench,omitempty"`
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
	Prefill   string  `json:"prefill,omitempty"`
}

// RetrievalProbe asks at each depth for facts planted through the text.
type RetrievalProbe struct {
	Scope
	// Depths are those of the speed probe unless set.
	Depths []Depth `json:"depths,omitempty"`
	// Facts is how many facts one question asks for.
	Facts int `json:"facts,omitempty"`
	// Generate is the output budget, thinking included.
	Generate Tokens `json:"generate,omitempty"`
	Repeats  int    `json:"repeats,omitempty"`
	// MinFound is the share of facts that a case must find at every depth.
	// Unless it is set, a case must stay close to the best one.
	MinFound *Share `json:"min_found,omitempty"`
}

// FidelityProbe records next-token distributions, to compare with a reference.
type FidelityProbe struct {
	Scope
	// Depths are those of the speed probe unless set.
	Depths []Depth `json:"depths,omitempty"`
	// Positions is how many distributions are taken at each depth.
	Positions int `json:"positions,omitempty"`
	// Top is how many of the likeliest tokens each distribution lists.
	Top int `json:"top,omitempty"`
	// Reference is an expression that picks the reference case. Unless it or
	// ReferenceFile is set, the least quantized case is the reference.
	Reference string `json:"reference,omitempty"`
	// ReferenceFile was written by `export --format reference`.
	ReferenceFile Path `json:"reference_file,omitempty"`
	// MaxKL limits the mean KL divergence at every depth, in nats.
	MaxKL float64 `json:"max_kl,omitempty"`
	// MinTop1 is the least agreement with the reference's likeliest token.
	MinTop1 Share `json:"min_top1,omitempty"`
	// KeepKV lets a smaller KV cache than the baseline's lead only under one of those
	// limits. The other cases need not run the probe.
	KeepKV bool `json:"keep_kv,omitempty"`
}

// TasksProbe sends real prompts through the chat template.
type TasksProbe struct {
	Scope
	// File is JSONL, gzipped or not. Unless it is set, the built-in panel runs.
	File Path `json:"file,omitempty"`
	// Limit keeps only the first tasks.
	Limit int `json:"limit,omitempty"`
	// Generate is the output budget, thinking included.
	Generate Tokens `json:"generate,omitempty"`
	// Thinking overrides the sweep's setting for these tasks.
	Thinking *bool `json:"thinking,omitempty"`
	// MinPassed is the share of the tasks with an expected answer that a case
	// must pass. Unless it is set, a case must stay close to the best one.
	MinPassed *Share `json:"min_passed,omitempty"`
}

// ReuseProbe sends a growing conversation, then edits its middle.
type ReuseProbe struct {
	Scope
	// Timed is set by a goal, and replaces the sizes below. Its chats may take any
	// slot, have answers of a fixed length, and are not edited.
	Timed *Conversation `json:"-"`
	Turns int           `json:"turns,omitempty"`
	// TurnTokens is about how much each turn adds.
	TurnTokens Tokens `json:"turn_tokens,omitempty"`
	Generate   Tokens `json:"generate,omitempty"`
	// MinReused is the share of their reusable tokens that the growing turns
	// must reuse.
	MinReused Share `json:"min_reused,omitempty"`
}

// LoadProbe sends concurrent streams.
type LoadProbe struct {
	Scope
	// Streams lists how many run at once. Unless it is set, one runs per slot.
	Streams  []int  `json:"streams,omitempty"`
	Prompt   Tokens `json:"prompt,omitempty"`
	Generate Tokens `json:"generate,omitempty"`
	Repeats  int    `json:"repeats,omitempty"`
	// P99TTFT and P99Gap are ceilings on the time to the first token and on the
	// gap between tokens.
	P99TTFT Seconds `json:"p99_ttft,omitempty"`
	P99Gap  Seconds `json:"p99_gap,omitempty"`
}

// TransportProbe sends the deepest prompt through the OpenAI-style endpoints.
type TransportProbe struct {
	Scope
	// Depths are those of the speed probe unless set. Only the deepest is sent.
	Depths   []Depth `json:"depths,omitempty"`
	Generate Tokens  `json:"generate,omitempty"`
	// MaxSilence limits the longest wait for a byte, as a proxy's timeout would.
	MaxSilence Seconds `json:"max_silence,omitempty"`
}

// CommandProbe runs an outside benchmark, and records the JSON lines that it prints.
// A field inside another is named with dots, as timing.median_us. The names of this
// type and of its fields are part of the probe's method hash.
type CommandProbe struct {
	Scope
	Run      Words    `json:"run"`
	Server   bool     `json:"server,omitempty"`
	Metric   string   `json:"metric,omitempty"`
	Better   string   `json:"better,omitempty"`
	Workload []string `json:"workload,omitempty"`
	Solution string   `json:"solution,omitempty"`
	Status   string   `json:"status,omitempty"`
	Passed   []string `json:"passed,omitempty"`
	Error    string   `json:"error,omitempty"`
	// Artifacts are plain strings because they are patterns, with placeholders.
	Artifacts []string `json:"artifacts,omitempty"`
}

// BenchProbe runs the llama-bench that lies beside the engine.
type BenchProbe struct {
	Scope
	Prompt   Tokens `json:"prompt"`
	Generate Tokens `json:"generate"`
	// After is not called Depths because, unlike a server's, these may be 0.
	After   []Tokens `json:"depths,omitempty"`
	Repeats int      `json:"repeats,omitempty"`
	Args    Words    `json:"args,omitempty"`
}
