package probes

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"llamasweep/probes/client"
	"llamasweep/receipts"
)

// scorer reads a server's next-token distributions, with its quirks undone.
//
// A server gives the probability of the token that it picks, so the text's own
// next token is forced on it. The quirks are those of ik_llama.cpp, but they are
// found by trial, so that a build which mends them is read rightly too.
type scorer struct {
	// byOpenAIPath asks through /v1/completions, where /completion gives no token ids.
	byOpenAIPath bool
	// byGrammar forces the token by a grammar, where a bias would show in the
	// probabilities.
	byGrammar bool
	// tailTwice is set where the unlisted tokens count twice in the sum that
	// probabilities are divided by.
	tailTwice bool
}

// Prepare leaves the session without a scorer if the server allows none.
func (p fidelity) Prepare(ctx context.Context, s *Session) error {
	for _, candidate := range []scorer{{}, {byOpenAIPath: true}, {byOpenAIPath: true, byGrammar: true}} {
		ok, err := candidate.calibrate(ctx, s)
		if _, refused := errors.AsType[*client.ServerError](err); err != nil && !refused {
			return err
		}
		if ok {
			*stateOf[*scorer](s) = &candidate
			return nil
		}
	}
	return nil
}

// calibrate scores one prompt twice, forcing different tokens and listing
// different numbers. It reports whether the answers can be made to agree.
func (sc *scorer) calibrate(ctx context.Context, s *Session) (bool, error) {
	odd := s.prompts.odd
	short, err := sc.ask(ctx, s, odd[:3], odd[1], 1, false)
	if err != nil {
		return false, err
	}
	long, err := sc.ask(ctx, s, odd[:3], odd[2], maxTop, false)
	if err != nil || short.ID != odd[1] || long.ID != odd[2] || short.Top[0].ID != long.Top[0].ID {
		return false, err
	}
	apart := short.Top[0].LogProb - long.Top[0].LogProb
	mended := apart + tailError(short) - tailError(long)
	sc.tailTwice = math.Abs(mended) < math.Abs(apart)
	const noise = 0.01 // nats, between two runs of one prompt
	return min(math.Abs(mended), math.Abs(apart)) < noise, nil
}

// score returns the distribution after a prompt that goes on with next.
func (sc *scorer) score(ctx context.Context, s *Session, prompt []int, next, top int) (receipts.Distribution, error) {
	var d receipts.Distribution
	// A token that is part of a character would be held back, with its scores.
	forced := next
	piece, err := s.Detokenize(ctx, []int{next})
	if _, refused := errors.AsType[*client.ServerError](err); err != nil && !refused {
		return d, err
	} else if piece == "" || strings.ContainsRune(piece, utf8.RuneError) {
		forced = s.prompts.odd[0]
	}
	scores, err := sc.ask(ctx, s, prompt, forced, top, true)
	if err != nil {
		return d, err
	}
	shift := 0.0
	if sc.tailTwice {
		shift = tailError(scores)
	}
	for _, token := range scores.Top {
		d.Tokens, d.LogProbs = append(d.Tokens, token.ID), append(d.LogProbs, float32(token.LogProb+shift))
	}
	if scores.ID == next {
		d.Actual = new(float32(scores.LogProb + shift))
	} else if i := slices.Index(d.Tokens, next); i >= 0 {
		d.Actual = new(d.LogProbs[i])
	}
	return d, nil
}

// tailError is how much too low each log-probability is if the unlisted tokens
// were counted twice: a true listed mass c then reads as c/(2-c).
func tailError(s client.Scores) float64 {
	listed := 0.0
	for _, token := range s.Top {
		listed += math.Exp(token.LogProb)
	}
	return math.Log(2 / (1 + min(listed, 1)))
}

func (sc *scorer) ask(ctx context.Context, s *Session, prompt []int, forced, top int, cache bool) (client.Scores, error) {
	return s.Score(ctx, client.Scoring{
		Prompt: prompt, Force: forced, ByGrammar: sc.byGrammar, ByOpenAIPath: sc.byOpenAIPath, Top: top, Fresh: !cache,
	})
}
