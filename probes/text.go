package probes

import (
	"context"
	"errors"
	"fmt"
	"time"

	"llamasweep/probes/client"
	"llamasweep/probes/corpus"
)

// This file cuts the prompts' material from the text.

// chatOverhead is what a request may add to its passage, in tokens: the chat
// template, an instruction, and the error of cutting text by its bytes.
const chatOverhead = 128

// flagShortened marks prompts that were cut to fit the slot's context.
const flagShortened = "shortened"

// ErrShortCorpus is a corpus with less text than a depth needs. It is treated
// like ErrTooShallow.
var ErrShortCorpus = errors.New("the corpus is too short")

// PlacedFact is a fact of the text, with the number of tokens that a prompt has
// up to its end. That is an estimate where the API takes no tokens.
type PlacedFact struct {
	corpus.Fact
	Position int
}

// Facts lists, in order, the facts within the first tokens of a prompt. Those
// that Ask will send lie within the depth less the EndingLength.
func (s *Session) Facts(ctx context.Context, tokens int) ([]PlacedFact, error) {
	tokens = s.ladder.surelyWithin(tokens)
	var facts []PlacedFact
	for i := 0; ; i++ {
		section, ok := s.text.Section(i)
		if !ok {
			return facts, nil
		}
		end, err := s.ladder.offset(ctx, i)
		if err != nil || end > tokens {
			return facts, err
		}
		facts = append(facts, PlacedFact{section.Fact, end})
	}
}

// Passage returns the start of the text, such that a chat of it alone has about
// that many tokens.
func (s *Session) Passage(ctx context.Context, tokens int) (string, error) {
	bytes, start := 0, 0
	for i := 0; ; i++ {
		section, ok := s.text.Section(i)
		if !ok {
			return "", shortCorpus(start, tokens)
		}
		end, err := s.ladder.offset(ctx, i)
		if err != nil {
			return "", err
		}
		if end >= tokens {
			return s.text.Prefix(bytes + len(section.Text)*(tokens-start)/max(end-start, 1)), nil
		}
		bytes, start = bytes+len(section.Text), end
	}
}

func shortCorpus(has, needs int) error {
	return fmt.Errorf("%w: it has %d tokens, and %d are needed; add files to corpus", ErrShortCorpus, has, needs)
}

// label begins a prompt that must find nothing in the server's cache. A server
// that we did not start may still hold the prompts of an earlier run.
func (s *Session) label(parts ...any) string {
	if s.Shared {
		parts = append(parts, time.Now().UnixNano())
	}
	return client.HashJSON(append(parts, s.unit.Probe))[:8] + ". "
}

// passages cuts n different passages of about so many tokens from the text.
func (s *Session) passages(ctx context.Context, n, tokens int) ([]string, error) {
	text, err := s.Passage(ctx, n*tokens)
	passages := make([]string, n)
	for i := range passages {
		passages[i] = corpus.Cut(text, len(text)/(n-i))
		text = text[len(passages[i]):]
	}
	return passages, err
}
