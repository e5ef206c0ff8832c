package client

import (
	"context"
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
	Sampling Sampling
	// ASCII confines the output to printable ASCII, through a grammar.
	ASCII bool

	// OnGenerated and OnPrefilled, if set, hear how many tokens have been generated,
	// and how many of the prompt are done.
	OnGenerated, OnPrefilled func(done int)
}

// Sampling says how tokens are picked. The zero value is greedy.
type Sampling struct {
	receipts.Sampling
	// ByServer sends only the seed, which leaves the rest to the server's own flags.
	ByServer bool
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
	// LongestSilence is the longest wait for a line, counted from sending the
	// request. A ping ends a silence.
	LongestSilence time.Duration
	Pieces         []Piece
	// Tokens are the generated ids. Chats and ik_llama.cpp give none, and a token
	// that ends inside a character is left out.
	Tokens    []int
	ToolCalls []ToolCall
	// Limited is set when the output budget ended the answer, and not the model.
	Limited bool
	// EndedEarly is set if the model stopped too soon for an Exact answer to be timed.
	EndedEarly bool
	// Problems and Flags are as in receipts.Measurement.
	Problems, Flags []string
	// Mistimed says why the reply's rates cannot be believed, or is "".
	Mistimed string
	// Batches says how much of the prompt was done after each batch.
	Batches []int

	batchTimes   []time.Duration
	requestBytes int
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
	m := receipts.Measurement{Request: &request, Problems: r.Problems, Flags: r.Flags}
	if r.Mistimed != "" {
		m.Problems = append(m.Problems, r.Mistimed)
	}
	return m
}

// Cached is the count of reused tokens, 0 if unknown.
func (r *Reply) Cached() int { return receipts.Or(r.CachedTokens, 0) }

// AddProblem notes a way in which the server did other than it was asked.
func (r *Reply) AddProblem(format string, args ...any) {
	r.Problems = append(r.Problems, fmt.Sprintf(format, args...))
}

// generate streams the answer to a request into reply, through read, and reports
// its progress as the options ask.
func (c *Client) generate(ctx context.Context, path string, request any, options Options, reply *Reply, read frameReader) error {
	start := time.Now()
	err := c.stream(ctx, path, request, options.Generate, reply, func(data []byte, at time.Duration) (step, error) {
		s, err := read(data, at)
		switch {
		case s == finished:
			reply.finished = at
		case s == generated && options.OnGenerated != nil:
			options.OnGenerated(len(reply.Pieces))
		case s == prefilled && options.OnPrefilled != nil:
			options.OnPrefilled(reply.Batches[len(reply.Batches)-1])
		}
		return s, err
	})
	if err != nil {
		return err
	}
	if !c.timesItself() {
		reply.PromptMS, reply.DecodeMS = nil, nil
	}
	c.settle(reply, options, time.Since(start))
	return nil
}

// FreshPrefill is the prefill of a request that reused nothing.
func (r *Reply) FreshPrefill() *receipts.Prefill {
	tokens := r.PromptTokens - r.Cached()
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
// output and the timings, and books the request's time.
func (c *Client) settle(r *Reply, options Options, took time.Duration) {
	r.FirstTokenMS, r.LastTokenMS = Milliseconds(took), Milliseconds(took)
	if n := len(r.Pieces); n > 0 {
		r.FirstTokenMS, r.LastTokenMS = Milliseconds(r.Pieces[0].At), Milliseconds(r.Pieces[n-1].At)
		if n < r.GeneratedTokens { // the last ones may have had no text
			r.LastTokenMS = max(r.LastTokenMS, Milliseconds(r.finished))
			if options.Exact && r.DecodeMS == nil {
				r.FirstTokenMS = Milliseconds(r.firstToken())
			}
		}
	}
	r.SecondHalf = secondHalf(r.Gaps())
	r.OutputSHA256 = receipts.Hash([]byte(r.Text(Reasoning) + r.Text(Content) + r.Text(Tool)))
	if r.Repetition = repetition(r.Pieces); r.Repetition > loopingShare {
		r.Flags = append(r.Flags, receipts.FlagLooping)
	}
	if options.ASCII {
		r.Flags = append(r.Flags, receipts.FlagASCII)
	}
	if options.Exact {
		r.checkLength(options.Generate, c.holdsLength())
	}

	r.Mistimed = r.mistiming(options, took)
	if r.PromptMS != nil {
		took = duration(*r.PromptMS + *r.DecodeMS)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.compute += took
	const telling = 256 // tokens: a shorter prefill says little about the rate
	if prefill := duration(r.FirstTokenMS); r.PromptTokens-r.Cached() >= telling && prefill > c.pace.took {
		c.pace = pace{prefill, r.requestBytes}
	}
}

// secondHalf gives receipts.Request.SecondHalf.
func secondHalf(gaps []time.Duration) *float64 {
	const fewest = 16
	if len(gaps) < fewest || sum(gaps) <= 0 {
		return nil
	}
	late := gaps[len(gaps)/2:]
	return new(sum(late).Seconds() / float64(len(late)) / (sum(gaps).Seconds() / float64(len(gaps))))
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

// sampling is the part of a request that all endpoints spell alike.
type sampling struct {
	Temperature *float64 `json:"temperature,omitempty"`
	TopK        *int     `json:"top_k,omitempty"`
	TopP        *float64 `json:"top_p,omitempty"`
	MinP        *float64 `json:"min_p,omitempty"`
	Seed        int      `json:"seed"`
	Stream      bool     `json:"stream"`
	IgnoreEOS   bool     `json:"ignore_eos,omitempty"`
	Grammar     string   `json:"grammar,omitempty"`
}

func (o Options) sampling() sampling {
	s := sampling{Seed: o.Sampling.Seed, Stream: true, IgnoreEOS: o.Exact}
	if own := o.Sampling; !own.ByServer {
		s.Temperature, s.TopK, s.TopP, s.MinP = &own.Temperature, own.TopK, own.TopP, own.MinP
	}
	if o.ASCII {
		s.Grammar = `root ::= [ -~\n]*`
	}
	return s
}

// HashJSON is the SHA-256 of a value's compact JSON.
func HashJSON(value any) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(value) // what cannot be encoded fails when it is sent
	return hex.EncodeToString(hash.Sum(nil))
}

// Milliseconds converts a duration for a record.
func Milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func duration(ms float64) time.Duration { return time.Duration(ms * float64(time.Millisecond)) }

// fewestTimed is the shortest answer whose speed counts, where a server lets the model stop.
const fewestTimed = 16

// checkLength judges an answer that was to have exactly so many tokens.
func (r *Reply) checkLength(tokens int, held bool) {
	switch short := !held && r.GeneratedTokens < tokens; {
	case short && r.GeneratedTokens >= fewestTimed:
		r.Flags = append(r.Flags, "the model ended its answer early, which this server cannot prevent")
	case r.GeneratedTokens != tokens:
		r.AddProblem("generated %d tokens, not %d", r.GeneratedTokens, tokens)
		r.EndedEarly = short
	}
}
