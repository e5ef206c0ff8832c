package receipts

import "slices"

// Findings hold what the probes other than speed observe. A measurement sets
// the member of its own probe.
type Findings struct {
	Retrieval *Retrieval `json:"retrieval,omitempty"`
	Fidelity  *Fidelity  `json:"fidelity,omitempty"`
	Task      *Task      `json:"task,omitempty"`
	Reuse     *Reuse     `json:"reuse,omitempty"`
	Load      *Load      `json:"load,omitempty"`
	Transport *Transport `json:"transport,omitempty"`
	Outside   *Outside   `json:"outside,omitempty"`
	Bench     *Bench     `json:"bench,omitempty"`
}

// Answer is how a generation that was free to stop came to its end.
type Answer struct {
	// OutOfBudget is set when the output limit ended it. Such an answer is
	// neither right nor wrong, unless it was stuck in a loop.
	OutOfBudget bool `json:"out_of_budget,omitempty"`
	// ReasoningClosed is nil if the model did not think.
	ReasoningClosed *bool `json:"reasoning_closed,omitempty"`
	// AnswerMS runs from sending the request to the first token after the
	// thinking; nil if none came.
	AnswerMS *float64 `json:"answer_ms,omitempty"`
}

// Retrieval is the answer to one question about planted facts.
type Retrieval struct {
	Answer
	ValidJSON bool   `json:"valid_json"`
	Facts     []Fact `json:"facts"`
}

// Fact is one planted fact that was asked for.
type Fact struct {
	// Position is where it stands in the prompt, from 0 to 1.
	Position float64 `json:"position"`
	Found    bool    `json:"found"` // its exact value was given
}

// Task is the answer to one task.
type Task struct {
	Answer
	// Checked is set if the task says what to expect, and Passed if that came.
	Checked   bool `json:"checked,omitempty"`
	Passed    bool `json:"passed,omitempty"`
	ToolCalls int  `json:"tool_calls,omitempty"`
	// Refusal is why the server gave no answer. It fails the task, checked or not.
	Refusal string `json:"refusal,omitempty"`
}

// Fidelity holds the next-token distributions taken at one depth.
type Fidelity struct {
	// TextSHA256 identifies the corpus.
	TextSHA256 string `json:"text_sha256"`
	// TokensSHA256 covers the ids of the whole text up to the last position.
	// Distributions compare only where it is equal.
	TokensSHA256 string         `json:"tokens_sha256"`
	Positions    []Distribution `json:"positions"`
}

// Whole reports whether there are distributions, each with tokens and a
// log-probability for every one.
func (f Fidelity) Whole() bool {
	return len(f.Positions) > 0 && !slices.ContainsFunc(f.Positions, func(d Distribution) bool {
		return len(d.Tokens) == 0 || len(d.Tokens) != len(d.LogProbs)
	})
}

// Distribution lists the likeliest next tokens, the likeliest first. Logarithms
// are natural.
type Distribution struct {
	Tokens   []int     `json:"tokens"`
	LogProbs []float32 `json:"logprobs"`
	// Actual is the log-probability of the token that the text goes on with; nil
	// if the server did not give it.
	Actual *float32 `json:"actual,omitempty"`
}

// Reference says what the fidelity of a plan's cases is measured against. With
// nothing set, that is the least quantized case.
type Reference struct {
	// Cases are the ids that the reference expression matched.
	Cases []string `json:"cases,omitempty"`
	// Saved is the content of the reference file.
	Saved *SavedReference `json:"saved,omitempty"`
}

// SavedReference is one case's distributions, as a file holds them.
type SavedReference struct {
	Format      int              `json:"llamasweep_reference"`
	Case        string           `json:"case"`
	Engine      string           `json:"engine"`
	ModelSHA256 string           `json:"model_sha256"`
	Depths      map[int]Fidelity `json:"depths"`
}

// Reuse is one turn of a conversation. The measurement's request has the tokens
// that the server really reused. A turn of a goal's conversation has a Load instead,
// with a stream for each chat.
type Reuse struct {
	// Reusable is the length of the longest earlier prompt that this one continues,
	// summed over the chats.
	Reusable int `json:"reusable"`
	// Edit marks the turn that changed the middle of the conversation.
	Edit bool `json:"edit,omitempty"`
	// Start marks the request that prefilled what comes before the first turn.
	Start bool `json:"start,omitempty"`
}

// Load is one burst of concurrent streams.
type Load struct {
	Streams []Request `json:"streams"`
	// WallMS runs from sending the first request to the last token of all.
	WallMS float64 `json:"wall_ms"`
	// GapsMS are the waits between one token and the next, of all streams.
	GapsMS []float32 `json:"gaps_ms"`
}

// Transport is one streamed request to the endpoint that the item names.
type Transport struct {
	// Unserved is set if the server has no such endpoint and need not have it.
	Unserved bool `json:"unserved,omitempty"`
	// Error is why the stream did not complete; "" if it did.
	Error string `json:"error,omitempty"`
	// PromptTokens is as the server counted it, if it said.
	PromptTokens *int `json:"prompt_tokens,omitempty"`
	// SilenceMS is the longest wait for a byte, from sending the request on.
	SilenceMS float64 `json:"silence_ms"`
}

// Outside is one row that an outside benchmark printed.
type Outside struct {
	Workload string   `json:"workload"`
	Solution string   `json:"solution,omitempty"`
	Metric   string   `json:"metric"`
	Value    *float64 `json:"value,omitempty"` // nil on a failed row
	Error    string   `json:"error,omitempty"`
	Higher   bool     `json:"higher_is_better,omitempty"`
	// Last marks the last row of a program that ended well. It completes the
	// probe's work, whose items are not known in advance.
	Last bool `json:"last,omitempty"`
}

// Bench is one repetition of a llama-bench test, on random tokens.
type Bench struct {
	PromptTokens    int   `json:"prompt_tokens,omitempty"`
	GeneratedTokens int   `json:"generated_tokens,omitempty"`
	Nanoseconds     int64 `json:"ns"`
}
