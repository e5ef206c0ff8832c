package probes

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"llamasweep/probes/client"
	"llamasweep/receipts"
)

// The marks that models put around their thinking: most, then Mistral's, Seed's,
// MiniMax's, Cohere's, Apertus's, Gemma's and gpt-oss's, which may name a format.
var (
	thinkingOpeners = []string{
		"<think>", "[THINK]", "<seed:think>", "<mm:think>", "<|START_THINKING|>", "<|inner_prefix|>", "<|channel>thought", "<|channel|>analysis",
	}
	thinkingCloser = regexp.MustCompile(
		`</(seed:|mm:)?think>|\[/THINK]|<\|END_THINKING\|>|<\|inner_suffix\|>|<channel\|>|<\|channel\|>final.*?<\|message\|>`)
	// thinkingTokens are those marks' control tokens, which /completion prints
	// only on request.
	thinkingTokens = []string{
		"<think>", "</think>", "[THINK]", "[/THINK]", "<seed:think>", "</seed:think>", "<mm:think>", "</mm:think>",
		"<|START_THINKING|>", "<|END_THINKING|>", "<|inner_prefix|>", "<|inner_suffix|>",
		"<|channel>", "<channel|>", "<|channel|>", "<|message|>",
	}
)

// budget is how long an answer that is free to stop may be.
type budget struct{ plain, thinking int }

func newBudget(set receipts.Tokens, plain int) budget {
	return budget{cmp.Or(int(set), plain), cmp.Or(int(set), max(plain, 8192))}
}

func (b budget) of(thinks bool) int {
	if thinks {
		return b.thinking
	}
	return b.plain
}

// templateThinking reports whether the chat template ends inside the thinking,
// and whether the model will think, which many do whatever they are asked.
func (s *Session) templateThinking(ctx context.Context) (opened, thinks bool, err error) {
	if !s.TakesTokens() {
		return false, false, nil
	}
	closing, err := s.Detokenize(ctx, s.prompts.closing)
	endsWith := func(mark string) bool { return strings.HasSuffix(strings.TrimSpace(closing), mark) }
	opened = slices.ContainsFunc(thinkingOpeners, endsWith)
	return opened, opened || endsWith("<|start|>assistant"), err // the latter is gpt-oss's
}

// splitAnswer parts a reply's answer from its thinking, which the server may have set
// apart or left in the text. With opened, the prompt had begun the thinking.
func splitAnswer(r *client.Reply, opened bool) (string, receipts.Answer) {
	content := r.Text(client.Content)
	start, thinking := 0, opened
	for _, mark := range thinkingOpeners {
		thinking = thinking || strings.HasPrefix(strings.TrimSpace(content), mark)
	}
	if at := thinkingCloser.FindStringIndex(content); at != nil {
		start, thinking = at[1], false
	}
	answer := receipts.Answer{OutOfBudget: r.Limited}
	if thinking {
		answer.ReasoningClosed = new(false)
		return "", answer
	}
	text := strings.TrimLeft(content[start:], " \t\r\n")
	if at, ok := timeOf(r, len(content)-len(text)); ok {
		answer.AnswerMS = new(client.Milliseconds(at))
	}
	if start > 0 || r.Text(client.Reasoning) != "" {
		answer.ReasoningClosed = new(start > 0 || answer.AnswerMS != nil)
	}
	return text, answer
}

// timeOf is when a byte of the content came, or a tool call if that came sooner.
func timeOf(r *client.Reply, offset int) (time.Duration, bool) {
	for _, piece := range r.Pieces {
		if piece.Kind == client.Content {
			offset -= len(piece.Text)
		}
		if offset < 0 || piece.Kind == client.Tool {
			return piece.At, true
		}
	}
	return 0, false
}

// describe words a failed request for the ledger, where output may not be quoted.
func describe(err error) string {
	switch {
	case client.Garbled(err):
		return receipts.FlagUnparsed
	case errors.Is(err, client.ErrBroken):
		return "the stream broke off before its end"
	}
	return err.Error()
}
