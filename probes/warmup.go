package probes

import (
	"context"
	"math"
	"slices"

	"llamasweep/probes/client"
	"llamasweep/probes/corpus"
	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

const (
	warmUpSeed     = 0x5741524d // of a text that no probe sends
	warmUpPasses   = 5          // at most
	warmUpGenerate = 8
)

// warm repeats a prefill of about size tokens until two in a row agree. It gives
// up once it has cost a quarter of the deepest prompt, unless the server is still
// getting much faster, as it does while weights are paged in.
func (s *Session) warm(size, deepest int, pass func(i int) (*client.Reply, error)) error {
	previous := math.NaN()
	for i := range warmUpPasses {
		s.recorder.Progress(PhaseWarmUp, 0, i*size, (i+1)*size)
		reply, err := pass(i)
		if err != nil {
			return err
		}
		perToken := reply.FreshPrefill().StepMS / float64(reply.PromptTokens)
		gain := previous/perToken - 1
		if spent := (i+1)*size >= deepest/4; math.Abs(gain) <= 0.05 || spent && !(gain > 0.25) {
			break
		}
		previous = perToken
	}
	return nil
}

// warmUpSize limits a warm-up's length to that of the prompts to come.
func (s *Session) warmUpSize(size, deepest int) int {
	if deepest > 0 {
		size = min(size, deepest)
	}
	if s.SlotContext != nil {
		size = min(size, *s.SlotContext-4*warmUpGenerate)
	}
	return max(size, 2)
}

func (l *tokenLadder) warmUp(ctx context.Context, deepest int) error {
	// The extra tokens keep a ubatch full when the server splits a tail off, and
	// their odd number tells that split from the end of a batch.
	size := l.warmUpSize(max(ubatch(l.Settings), 256)+67, deepest)
	other := corpus.Generate(warmUpSeed)
	var prompt []int
	var last *client.Reply
	if l.lendable(deepest, deepest) != nil {
		deepest = 0 // one pass is enough, since the launch that saved has read the weights
	}
	err := l.warm(size, deepest, func(i int) (*client.Reply, error) {
		const tokenBytes = 6 // more than any tokenizer's mean on this text
		text, err := l.prompts.plain(ctx, other.Prefix((i + 1) * size * tokenBytes)[i*size*tokenBytes:])
		if err != nil {
			return nil, err
		}
		prompt = slices.Concat(l.prompts.opening, text)
		prompt = prompt[:min(size, len(prompt))]
		last, err = l.Complete(ctx, client.Completion{
			Prompt: prompt, Fresh: true, Force: &l.prompts.odd[0], Options: client.Options{Generate: warmUpGenerate},
		})
		return last, err
	})
	if err != nil || !l.reuses || len(l.depths) == 0 {
		return err
	}
	if err := l.learnReuse(ctx, prompt, last.Batches); err != nil || !l.reuses {
		return err
	}
	return l.trySaving(ctx)
}

// learnReuse sees how the server split the prompt that it holds, and how far it
// goes back to change that prompt's last token.
func (l *tokenLadder) learnReuse(ctx context.Context, prompt, batches []int) error {
	for _, end := range batches {
		if end < len(prompt) && end%receipts.Or(l.Settings.Batch, settings.DefaultBatch) != 0 {
			l.tail = min(len(prompt)-end, len(prompt)/2)
			l.splits = min(l.splits+1, 2)
		}
	}
	reply, err := l.send(ctx, l.diverge(prompt, len(prompt)-1, len(prompt)), false)
	if err != nil {
		return err
	}
	l.reuses = reply.Cached() > 0
	if back := len(prompt) - reply.Cached(); back > 1 {
		l.tail = back
	}
	return nil
}
