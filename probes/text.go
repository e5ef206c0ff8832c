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

// passages cuts different passages from the text, of about so many tokens each.
func (s *Session) passages(ctx context.Context, tokens []int) ([]string, error) {
	left := 0
	for _, n := range tokens {
		left += n
	}
	text, err := s.Passage(ctx, left)
	passages := make([]string, len(tokens))
	for i, n := range tokens {
		passages[i] = corpus.Cut(text, len(text)*n/max(left, 1))
		text, left = text[len(passages[i]):], left-n
	}
	return passages, err
}
