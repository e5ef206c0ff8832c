package probes

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"llamasweep/receipts"
)

// Options say what to generate, on either endpoint.
type Options struct {
	// Generate is the most tokens to generate. With Exact, the model may not stop
	// sooner, and any other count is a problem.
	Generate int
	Exact    bool
	Sampling receipts.Sampling
	// ASCII confines the output to printable ASCII, through a grammar.
	ASCII bool

	// progress and prefilled, if set, hear how many tokens have been generated,
	// and how many of the prompt are done.
	progress, prefilled func(done int)
}

// PieceKind says which part of an answer a piece belongs to.
type PieceKind int

// The kinds. A completion has only Content, its thinking included.
const (
	Content PieceKind = iota
	Reasoning
	Tool
)

// Piece is the output in one frame: nearly always one token.
type Piece struct {
	Kind PieceKind
	Text string
	At   time.Duration // since the request was sent
}

// Reply is a server's whole answer.
type Reply struct {
	receipts.Request
	Wire
	Pieces []Piece
	// Tokens are the generated ids. Chats and ik_llama.cpp give none, and a token
	// that ends inside a character is left out.
	Tokens    []int
	ToolCalls []ToolCall
	// Limited is set when the output budget ended the answer, and not the model.
	Limited bool
	// Problems and Flags are as in receipts.Measurement.
	Problems, Flags []string

	batches []int // how much of the prompt was done after each
	// opened is when a chat's first frame came, with or without text.
	opened, finished time.Duration
}

// Text joins the pieces of one kind.
func (r *Reply) Text(kind PieceKind) string {
	var text strings.Builder
	for _, piece := range r.Pieces {
		if piece.Kind == kind {
			text.WriteString(piece.Text)
		}
	}
	return text.String()
}

// Measurement starts a measurement from the reply.
func (r *Reply) Measurement() receipts.Measurement {
	request := r.Request
	return receipts.Measurement{Request: &request, Problems: r.Problems, Flags: r.Flags}
}

// cached is the count of reused tokens, 0 if unknown.
func (r *Reply) cached() int { return receipts.Or(r.CachedTokens, 0) }

func (r *Reply) problem(format string, args ...any) {
	r.Problems = append(r.Problems, fmt.Sprintf(format, args...))
}

// observed passes the frames to read, and reports the progress that they show.
func (r *Reply) observed(options Options, read FrameReader) FrameReader {
	return func(data []byte, at time.Duration) (Step, error) {
		step, err := read(data, at)
		switch {
		case step == Finished:
			r.finished = at
		case step == Idle:
		case len(r.Pieces) > 0 && options.progress != nil:
			options.progress(len(r.Pieces))
		case len(r.Pieces) == 0 && options.prefilled != nil:
			options.prefilled(r.batches[len(r.batches)-1])
		}
		return step, err
	}
}

// freshPrefill is the prefill of a request that reused nothing.
func (r *Reply) freshPrefill() *receipts.Prefill {
	tokens := r.PromptTokens - r.cached()
	return &receipts.Prefill{
		Tokens: tokens, MS: r.PromptMS, WallMS: r.FirstTokenMS,
		StepTokens: tokens, StepMS: receipts.Or(r.PromptMS, r.FirstTokenMS),
	}
}

// timings is llama-server's account of a request.
type timings struct {
	Cached    *int    `json:"cache_n"` // ik_llama.cpp has none
	Processed int     `json:"prompt_n"`
	PromptMS  float64 `json:"prompt_ms"`
	Generated int     `json:"predicted_n"`
	DecodeMS  float64 `json:"predicted_ms"`
	draftTimings
}

// settle fills in what follows from the pieces, checks the length of the
// output, and books the request's time.
func (c *Client) settle(r *Reply, options Options, took time.Duration) {
	r.FirstTokenMS, r.LastTokenMS = milliseconds(took), milliseconds(took)
	if n := len(r.Pieces); n > 0 {
		r.FirstTokenMS, r.LastTokenMS = milliseconds(r.Pieces[0].At), milliseconds(r.Pieces[n-1].At)
		if n < r.GeneratedTokens { // the last ones may have had no text
			r.LastTokenMS = max(r.LastTokenMS, milliseconds(r.finished))
			if options.Exact && r.DecodeMS == nil {
				r.FirstTokenMS = milliseconds(r.firstToken())
			}
		}
	}
	r.OutputSHA256 = receipts.Hash([]byte(r.Text(Reasoning) + r.Text(Content) + r.Text(Tool)))
	if r.Repetition = repetition(r.Pieces); r.Repetition > loopingShare {
		r.Flags = append(r.Flags, receipts.FlagLooping)
	}
	if options.ASCII {
		r.Flags = append(r.Flags, receipts.FlagASCII)
	}
	if options.Exact && r.GeneratedTokens != options.Generate {
		r.problem("generated %d tokens, not %d", r.GeneratedTokens, options.Generate)
	}

	if r.PromptMS != nil {
		took = duration(*r.PromptMS + *r.DecodeMS)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.compute += took
	const telling = 256 // tokens: a shorter prefill says little about the rate
	if prefill := duration(r.FirstTokenMS); r.PromptTokens-r.cached() >= telling && prefill > c.pace.took {
		c.pace = pace{prefill, r.requestBytes}
	}
}

// firstToken is when the first token came, if it had no text: a server hides the
// marks with which a model opens its thinking. Most open the stream with that
// token. One that opens it sooner than a few tokens' time did so before its prefill.
func (r *Reply) firstToken() time.Duration {
	const mostHidden = 8
	first, last := r.Pieces[0].At, r.Pieces[len(r.Pieces)-1].At
	hidden := min(r.GeneratedTokens-len(r.Pieces), mostHidden)
	if r.opened > 0 && first-r.opened <= (last-first)*time.Duration(hidden+1)/time.Duration(len(r.Pieces)) {
		return r.opened
	}
	return first
}

// sampling is the part of a request that both endpoints spell alike.
type sampling struct {
	receipts.Sampling
	Stream    bool   `json:"stream"`
	IgnoreEOS bool   `json:"ignore_eos,omitempty"`
	Grammar   string `json:"grammar,omitempty"`
}

func (o Options) sampling() sampling {
	s := sampling{Sampling: o.Sampling, Stream: true, IgnoreEOS: o.Exact}
	if o.ASCII {
		s.Grammar = `root ::= [ -~\n]*`
	}
	return s
}

// hashJSON is the SHA-256 of a value's compact JSON.
func hashJSON(value any) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(value) // what cannot be encoded fails when it is sent
	return hex.EncodeToString(hash.Sum(nil))
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
func duration(ms float64) time.Duration    { return time.Duration(ms * float64(time.Millisecond)) }
