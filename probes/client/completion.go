package client

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"llamasweep/receipts"
)

// Completion is a request to llama-server's own endpoint.
type Completion struct {
	Options
	// Prompt is sent as it is: no template and no BOS are added.
	Prompt []int
	// Fresh forbids the reuse of a cached prefix.
	Fresh bool
	// Preserved are control tokens to print in the output.
	Preserved []string
	// Force, if not nil, is the only token that may be generated, so that the output
	// cannot be Garbled.
	Force *int
}

type completionRequest struct {
	sampling
	Prompt   any  `json:"prompt"`
	Generate int  `json:"n_predict"`
	Cache    bool `json:"cache_prompt"`
	// Slot is always the first, so that each request finds the cache that the last one left.
	Slot int `json:"id_slot"`
	// LogitBias is sent even when empty, or ik_llama.cpp keeps the last request's.
	LogitBias [][2]any `json:"logit_bias"`
	Progress  bool     `json:"return_progress"`
	// Fields keeps the last frame from echoing the whole prompt.
	Fields    []string `json:"response_fields"`
	Preserved []string `json:"preserved_tokens,omitempty"`
}

type completionFrame struct {
	Content  string `json:"content"`
	Tokens   []int  `json:"tokens"`
	Progress *struct {
		Processed int `json:"processed"`
	} `json:"prompt_progress"`

	Stop         bool     `json:"stop"`
	StopType     string   `json:"stop_type"`
	StoppedLimit bool     `json:"stopped_limit"`
	Truncated    bool     `json:"truncated"`
	Evaluated    int      `json:"tokens_evaluated"`
	Timings      *timings `json:"timings"`
}

var lastFrameFields = []string{"stop", "stop_type", "truncated", "tokens_evaluated", "timings"}

// Complete streams a completion, and lists in the reply's Problems whatever the
// server processed, reused or generated other than as asked.
func (c *Client) Complete(ctx context.Context, request Completion) (*Reply, error) {
	hash := HashJSON(request.Prompt)
	c.mu.Lock()
	// b9222 aborts if a hybrid model is sent exactly the tokens that it holds.
	request.Fresh = request.Fresh || hash == c.held
	c.held = hash
	c.mu.Unlock()

	reply, err := c.complete(ctx, request.Prompt, request)
	if err != nil {
		return nil, err
	}
	if reply.GeneratedTokens > 1 {
		c.mu.Lock()
		c.held = ""
		c.mu.Unlock()
	}
	reply.PromptSHA256 = hash
	if reply.PromptTokens != len(request.Prompt) {
		reply.AddProblem("the server took a prompt of %d tokens for one of %d", len(request.Prompt), reply.PromptTokens)
	}
	if request.Fresh && reply.Cached() > 0 {
		reply.AddProblem("the server reused %d tokens of a prompt that was to be fresh", reply.Cached())
	}
	return reply, nil
}

// complete takes the prompt as tokens or as text.
func (c *Client) complete(ctx context.Context, prompt any, request Completion) (*Reply, error) {
	body := completionRequest{
		sampling: request.sampling(), Prompt: prompt, Generate: request.Generate, Cache: !request.Fresh,
		Progress: true, Fields: lastFrameFields, LogitBias: [][2]any{}, Preserved: request.Preserved,
	}
	if request.Exact { // ignore_eos does nothing on some builds, and too little on others
		for _, id := range c.EndTokens {
			body.LogitBias = append(body.LogitBias, [2]any{id, false})
		}
	}
	if request.Force != nil {
		body.LogitBias = append(body.LogitBias, [2]any{*request.Force, 1e4})
	}
	reply := &Reply{}
	return reply, c.generate(ctx, "/completion", body, request.Options, reply, reply.readCompletion)
}

func (r *Reply) readCompletion(data []byte, at time.Duration) (step, error) {
	var frame completionFrame
	if err := json.Unmarshal(data, &frame); err != nil {
		return idle, err
	}
	switch {
	case frame.Stop:
		return finished, r.readLastFrame(&frame)
	case frame.Progress != nil:
		if n := len(r.Batches); n > 0 && r.Batches[n-1] == frame.Progress.Processed {
			return idle, nil
		}
		r.Batches = append(r.Batches, frame.Progress.Processed)
		r.batchTimes = append(r.batchTimes, at)
		return prefilled, nil
	case frame.Content == "" && len(frame.Tokens) == 0:
		return idle, nil
	default:
		r.Pieces = append(r.Pieces, Piece{Content, frame.Content, at})
		r.Tokens = append(r.Tokens, frame.Tokens...)
	}
	return generated, nil
}

func (r *Reply) readLastFrame(frame *completionFrame) error {
	t := frame.Timings
	if t == nil {
		return errors.New("the last frame has no timings")
	}
	r.PromptTokens, r.GeneratedTokens = frame.Evaluated, t.Generated
	r.CachedTokens = new(frame.Evaluated - t.Processed)
	r.PromptMS, r.DecodeMS, r.Draft = &t.PromptMS, &t.DecodeMS, t.draft()
	r.Limited = frame.StopType == "limit" || frame.StoppedLimit
	if t.Cached != nil && *t.Cached != r.Cached() || r.Cached() < 0 {
		r.AddProblem("the server reused %d tokens and processed %d of a prompt of %d", receipts.Or(t.Cached, 0), t.Processed, frame.Evaluated)
	}
	if frame.Truncated {
		r.AddProblem("the server ran out of context, and cut the prompt or the answer")
	}
	return nil
}
