package probes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"llamasweep/probes/client"
	"llamasweep/receipts"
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
		Method: fmt.Sprint(p), Depths: depths[max(0, len(depths)-1):], Items: []string{client.ChatPath, client.ResponsesPath}, Repeats: 1,
	}
}

func (p transport) Measure(ctx context.Context, s *Session, unit receipts.Unit) (receipts.Measurement, error) {
	var m receipts.Measurement
	size := s.room(unit.Depth, p.generate+receipts.ChatOverhead)
	passage, err := s.Passage(ctx, size)
	if err != nil {
		return m, err
	}
	prompt := s.label(unit.Item, s.Attempt) + passage + "\n\nSum this up."
	reply, err := p.send(ctx, s, unit.Item, prompt)
	m.Transport = &receipts.Transport{SilenceMS: client.Milliseconds(reply.LongestSilence)}
	if reply.PromptTokens > 0 {
		m.Transport.PromptTokens = &reply.PromptTokens
	}
	refusal, refused := errors.AsType[*client.ServerError](err)
	absent := []int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented}
	switch {
	case refused && unit.Item == client.ResponsesPath && slices.Contains(absent, refusal.Status):
		m.Transport.Unserved = true
	case refused || errors.Is(err, client.ErrBroken):
		if s.FirstToken(ctx) != nil { // not the endpoint's failure, but the server's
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
func (p transport) send(ctx context.Context, s *Session, path, prompt string) (*client.Reply, error) {
	options := client.Options{Generate: p.generate, Sampling: s.Sampling}
	if path == client.ResponsesPath {
		return s.Respond(ctx, prompt, options)
	}
	return s.Chat(ctx, s.chatOf(prompt, options))
}
