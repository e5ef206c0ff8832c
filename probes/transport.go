package probes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"llamasweep/receipts"
)

const (
	chatPath      = "/v1/chat/completions"
	responsesPath = "/v1/responses"
)

// transport sends the deepest prompt through the endpoints that clients use. It
// shares no prefill, because a whole prefill's silence is what breaks them.
type transport struct{ generate int }

func newTransport(w receipts.Workload) (Probe, error) {
	if w.Probes.Transport == nil {
		return nil, nil
	}
	return transport{cmp.Or(int(w.Probes.Transport.Generate), 16)}, nil
}

func (p transport) Work(depths []int, _ receipts.Settings) receipts.Work {
	return receipts.Work{
		Method: fmt.Sprint(p), Depths: depths[max(0, len(depths)-1):], Items: []string{chatPath, responsesPath}, Repeats: 1,
	}
}

func (p transport) Measure(ctx context.Context, s *Session, unit receipts.Unit) (receipts.Measurement, error) {
	var m receipts.Measurement
	size := s.room(unit.Depth, p.generate+chatOverhead)
	passage, err := s.Passage(ctx, size)
	if err != nil {
		return m, err
	}
	prompt := s.label(unit.Item, s.Attempt) + passage + "\n\nSum this up."
	reply, err := p.send(ctx, s, unit.Item, prompt)
	m.Transport = &receipts.Transport{SilenceMS: milliseconds(reply.LongestSilence)}
	if reply.PromptTokens > 0 {
		m.Transport.PromptTokens = &reply.PromptTokens
	}
	refusal, refused := errors.AsType[*ServerError](err)
	absent := []int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented}
	switch {
	case refused && unit.Item == responsesPath && slices.Contains(absent, refusal.Status):
		m.Transport.Unserved = true
	case refused || errors.Is(err, ErrBroken):
		if s.firstToken(ctx) != nil { // not the endpoint's failure, but the server's
			return m, err
		}
		m.Transport.Error = describe(err)
	case err != nil:
		return m, err
	case reply.PromptTokens > 0 && reply.PromptTokens < size*3/4:
		m.Transport.Error = fmt.Sprintf("the server took a prompt of about %d tokens for one of %d", size, reply.PromptTokens)
	}
	return m, nil
}

// send returns as much of the reply as came, even with an error.
func (p transport) send(ctx context.Context, s *Session, path, prompt string) (*Reply, error) {
	reply, options := &Reply{}, Options{Generate: p.generate, Sampling: s.Sampling}
	var body any = responsesRequest{options.sampling(), s.Model, prompt, p.generate}
	read := reply.readResponse
	if path == chatPath {
		chat := chatRequest{sampling: options.sampling(), Model: s.Model, MaxTokens: p.generate, LogitBias: map[int]int{}}
		chat.Messages, chat.Template.Thinking, chat.StreamOptions.Usage = User(prompt), s.Thinking, true
		body, read = chat, reply.readChat
	}
	start := time.Now()
	var err error
	reply.Wire, err = s.Stream(ctx, path, body, read)
	s.settle(reply, options, time.Since(start))
	return reply, err
}

type responsesRequest struct {
	sampling
	Model     string `json:"model"`
	Input     string `json:"input"`
	MaxTokens int    `json:"max_output_tokens"`
}

func (r *Reply) readResponse(data []byte, _ time.Duration) (Step, error) {
	var event struct {
		Type     string `json:"type"`
		Response struct {
			Error json.RawMessage `json:"error"`
			Usage struct {
				Input int `json:"input_tokens"`
			} `json:"usage"`
		} `json:"response"`
	}
	if err := json.Unmarshal(data, &event); err != nil {
		return Idle, err
	}
	switch event.Type {
	case "response.completed", "response.incomplete": // the latter reached the output limit
		r.PromptTokens = event.Response.Usage.Input
		return Finished, nil
	case "response.failed":
		return Idle, serverError(responsesPath, 0, event.Response.Error)
	case "error":
		return Idle, serverError(responsesPath, 0, data)
	}
	return Advanced, nil
}
