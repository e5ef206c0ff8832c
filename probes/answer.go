package probes

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"llamasweep/receipts"
)

// The marks that models put around their thinking: most, then Mistral's, Seed's,
// Gemma's and gpt-oss's.
var (
	thinkingOpeners = []string{"<think>", "[THINK]", "<seed:think>", "<|channel>thought", "<|channel|>analysis"}
	thinkingClosers = []string{"</think>", "[/THINK]", "</seed:think>", "<channel|>", "<|channel|>final<|message|>"}
	// thinkingTokens are those marks' control tokens, which /completion prints
	// only on request.
	thinkingTokens = []string{
		"<think>", "</think>", "[THINK]", "[/THINK]", "<seed:think>", "</seed:think>",
		"<|channel>", "<channel|>", "<|channel|>", "<|message|>",
	}
)

// answerBudget is the output budget of an answer that is free to stop.
func answerBudget(set receipts.Tokens, thinking bool, withoutThinking int) int {
	if thinking {
		return cmp.Or(int(set), 8192)
	}
	return cmp.Or(int(set), withoutThinking)
}

// room is how many of the wanted tokens a slot holds beside those in use, with
// some to spare for a draft. It is at least 1.
func (s *Session) room(wanted, used int) int {
	if s.SlotContext == nil {
		return wanted
	}
	return max(1, min(wanted, *s.SlotContext-used-2-valueOr(s.Settings.DraftDepth, 0)))
}

// answer parts a reply's answer from its thinking, which the server may have set
// apart or left in the text. With opened, the prompt had begun the thinking.
func (r *Reply) answer(opened bool) (string, receipts.Answer) {
	content := r.Text(Content)
	start, thinking := 0, opened
	for _, mark := range thinkingOpeners {
		thinking = thinking || strings.HasPrefix(strings.TrimSpace(content), mark)
	}
	for _, mark := range thinkingClosers {
		if at := strings.Index(content, mark); at >= 0 {
			start, thinking = at+len(mark), false
			break
		}
	}
	answer := receipts.Answer{OutOfBudget: r.Limited}
	if thinking {
		answer.ReasoningClosed = new(false)
		return "", answer
	}
	text := strings.TrimLeft(content[start:], " \t\r\n")
	if at, ok := r.timeOf(len(content) - len(text)); ok {
		answer.AnswerMS = new(milliseconds(at))
	}
	if start > 0 || r.Text(Reasoning) != "" {
		answer.ReasoningClosed = new(start > 0 || answer.AnswerMS != nil)
	}
	return text, answer
}

// timeOf is when a byte of the content came, or a tool call if that came sooner.
func (r *Reply) timeOf(offset int) (time.Duration, bool) {
	for _, piece := range r.Pieces {
		if piece.Kind == Content {
			offset -= len(piece.Text)
		}
		if offset < 0 || piece.Kind == Tool {
			return piece.At, true
		}
	}
	return 0, false
}

// describe words a failed request for the ledger, where output may not be quoted.
func describe(err error) string {
	switch {
	case Garbled(err):
		return "the server could not parse the model's output"
	case errors.Is(err, ErrBroken):
		return "the stream broke off before its end"
	}
	return err.Error()
}
