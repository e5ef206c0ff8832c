package receipts

import (
	"errors"
	"strings"
)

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
	Generate  Tokens  `json:"generate,omitempty" default:"128" min:"2"`
	Repeats   int     `json:"repeats,omitempty" min:"1" max:"1000"`
	Precision Share   `json:"precision,omitempty"`
	Prefill   string  `json:"prefill,omitempty" enum:"ladder,fresh"`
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
	Turns int `json:"turns,omitempty"`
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
// A field inside another is named with dots, as timing.median_us.
type CommandProbe struct {
	Scope
	Run      Words    `json:"run" required:"true" min:"1" doc:"The program and its arguments. {AXIS}, {model}, {engine_dir}, {url} and {artifacts} are filled in."`
	Server   bool     `json:"server,omitempty" doc:"Run it against the case's server, and not in its place."`
	Metric   string   `json:"metric,omitempty" doc:"The field that holds a row's figure. Without one, the program's own run time is recorded."`
	Better   string   `json:"better,omitempty" default:"lower" enum:"lower,higher" doc:"The way in which the metric improves."`
	Workload []string `json:"workload,omitempty" default:"workload" min:"1" doc:"The fields that together name a row's workload."`
	Solution string   `json:"solution,omitempty" doc:"The field that names what was tried on the workload; solution, if rows have it."`
	Status   string   `json:"status,omitempty" doc:"The field that says whether a row passed; status, if rows have it."`
	Passed   []string `json:"passed,omitempty" default:"[passed, pass, ok, success, true]" min:"1" doc:"The statuses that mean that it did."`
	Error    string   `json:"error,omitempty" doc:"The field that says why it did not; the first whose name begins with error, if rows have one."`
	// Artifacts are plain strings because they are patterns, with placeholders.
	Artifacts []string `json:"artifacts,omitempty" doc:"Files that it writes, to be kept with the results. They may hold * and placeholders."`
}

// Check refuses a placeholder that nothing would fill.
func (c *CommandProbe) Check() error {
	if !c.Server && strings.Contains(strings.Join(c.Run, " "), "{url}") {
		return errors.New("run has {url}, which needs server: true")
	}
	return nil
}

// BenchProbe runs the llama-bench that lies beside the engine.
type BenchProbe struct {
	Scope
	Prompt   Tokens `json:"prompt" default:"512" doc:"The tokens to prefill; 0 for no such test."`
	Generate Tokens `json:"generate" default:"128" doc:"The tokens to generate; 0 for no such test."`
	// After is not called Depths because, unlike a server's, these may be 0.
	After   []Tokens `json:"depths,omitempty" default:"0" min:"1" doc:"The tokens already in the context when a test begins."`
	Repeats int      `json:"repeats,omitempty" default:"3" min:"1" max:"1000"`
	Args    Words    `json:"args,omitempty" doc:"More flags for llama-bench."`
}

// Check refuses settings that measure nothing.
func (b *BenchProbe) Check() error {
	if b.Prompt == 0 && b.Generate == 0 {
		return errors.New("prompt and generate are both 0, so there is nothing to measure")
	}
	return nil
}
