package receipts

// Measurement is one finished unit of work.
type Measurement struct {
	Launch string `json:"launch"`
	Unit
	// Problems say how the server did something other than what was asked. A
	// measurement with any is invalid.
	Problems []string `json:"problems,omitempty"`
	// Flags qualify a figure without invalidating it.
	Flags []string `json:"flags,omitempty"`
	// Retaken marks a disturbed measurement that a later one replaces. It is
	// kept as evidence and counts for nothing.
	Retaken bool `json:"retaken,omitempty"`

	Request *Request `json:"request,omitempty"`
	Prefill *Prefill `json:"prefill,omitempty"`
	Usage   Usage    `json:"usage,omitzero"`

	Findings
}

// The flags that probes set.
const (
	// FlagLooping is output that repeats itself, which inflates draft acceptance.
	FlagLooping = "looping"
	// FlagASCII is output confined to ASCII by a grammar, which slows sampling,
	// because the server refused what the model wrote without one.
	FlagASCII = "ascii_only"
	// FlagAskedAgain is an answer that replaces one that paused or was mistimed.
	FlagAskedAgain = "asked_again"
	// FlagUnparsed is a measurement without figures, because the server refused
	// what its own model wrote.
	FlagUnparsed = "the server could not parse the model's output"
	// FlagShortened marks prompts that were cut to fit the slot's context.
	FlagShortened = "shortened"
	// FlagPaused is an answer of which one gap between tokens took a large part.
	FlagPaused = "disturbed: decoding paused"
)

// Request is one request and its answer.
type Request struct {
	PromptSHA256 string `json:"prompt_sha256"`
	OutputSHA256 string `json:"output_sha256,omitempty"`
	// PromptTokens is the whole prompt, and CachedTokens the part of it that the
	// server reused.
	PromptTokens    int  `json:"prompt_tokens"`
	CachedTokens    *int `json:"cached_tokens,omitempty"`
	GeneratedTokens int  `json:"generated_tokens"`
	// PromptMS and DecodeMS are the server's own prompt_ms and predicted_ms; nil
	// if it gives none. DecodeMS covers all generated tokens but the first.
	PromptMS *float64 `json:"prompt_ms,omitempty"`
	DecodeMS *float64 `json:"decode_ms,omitempty"`
	// FirstTokenMS and LastTokenMS are on our clock, from sending the request.
	FirstTokenMS float64 `json:"first_token_ms"`
	LastTokenMS  float64 `json:"last_token_ms"`
	// SecondHalf is the mean wait for a token in the second half of the answer, over that in
	// the whole answer. It is nil for an answer that is too short to tell.
	SecondHalf *float64 `json:"second_half,omitempty"`
	Draft      *Draft   `json:"draft,omitempty"`
	// Repetition is the share of the output that repeats earlier output.
	Repetition float64 `json:"repetition,omitempty"`
}

// Drafted reports whether the server drafted any token of the answer.
func (r *Request) Drafted() bool { return r.Draft != nil && r.Draft.Tokens > 0 }

// Draft counts speculative tokens.
type Draft struct {
	Tokens   int  `json:"tokens"`
	Accepted int  `json:"accepted"`
	Steps    *int `json:"steps,omitempty"` // drafts verified
	// AcceptedAt counts acceptances by position in the draft, the first at 0.
	AcceptedAt []int `json:"accepted_at,omitempty"`
}

// Prefill is the cost of a fresh prompt of a measurement's depth. Repeats that
// share one prefill each carry it.
type Prefill struct {
	// Summed is set when the figures add up the steps in which the launch prefilled the
	// text, and Sampled when it restored a state and timed only some batches. With
	// neither, one request prefilled the whole prompt.
	Summed  bool `json:"summed,omitempty"`
	Sampled bool `json:"sampled,omitempty"`
	Tokens  int  `json:"tokens"`
	// MS is on the server's clock, nil if it gives none; WallMS is on ours.
	MS     *float64 `json:"ms,omitempty"`
	WallMS float64  `json:"wall_ms"`
	// StepTokens and StepMS are those of the last step alone.
	StepTokens int     `json:"step_tokens"`
	StepMS     float64 `json:"step_ms"`

	// Samples, in pairs of a short and a long request, and Steps are the timings behind MS.
	Samples []Span `json:"samples,omitempty"`
	Steps   []Span `json:"steps,omitempty"`
	// SampledMS is what this launch's samples gave, where MS counts the Steps too or is that
	// of a fresh prompt.
	SampledMS *float64 `json:"sampled_ms,omitempty"`
	// Noise is twice the standard error of what the Samples give, as a share of it.
	Noise float64 `json:"noise,omitempty"`
}

// Span is a timed request that added Tokens to a cached prompt of the length From.
type Span struct {
	From   int     `json:"from"`
	Tokens int     `json:"tokens"`
	MS     float64 `json:"ms"`
	WallMS float64 `json:"wall_ms"`
}

// Method is fresh, summed or sampled.
func (p *Prefill) Method() string {
	switch {
	case p.Sampled:
		return "sampled"
	case p.Summed:
		return "summed"
	}
	return "fresh"
}

// MethodTolerance is the share by which two methods may differ on one prefill.
const MethodTolerance = 0.03

// Agrees reports whether two methods that differ by a share agree, given the noise of their
// difference as a share too. Noise excuses only so much, or the worst samples would always pass.
func Agrees(difference, noise float64) bool {
	const mostNoise = 0.05
	return max(difference, -difference) <= MethodTolerance+min(noise, mostNoise)
}

// ProofItem is the Item of the speed measurement that proves a sampled figure by one
// fresh prompt. It is not pooled with the case's other figures.
const ProofItem = "proof"

// Samples reports whether launches may borrow states, and sample their prefill.
func (p *SpeedProbe) Samples() bool { return p.Prefill == "" || p.Prefill == "sampled" }
