package probes

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"

	"llamasweep/probes/client"

	"llamasweep/probes/corpus"
	"llamasweep/receipts"
)

// Session is one launch as a probe sees it.
type Session struct {
	*client.Client
	Sampling client.Sampling
	Thinking bool
	// Attempt counts the earlier takes of the unit in hand. A retake that
	// generates should change its prompt if Replays says so.
	Attempt int

	scorer   *scorer  // the fidelity probe's
	dialogue dialogue // the reuse probe's

	recorder Recorder
	unit     receipts.Unit
	text     *corpus.Text
	prompts  *prompts // nil unless the API takes tokens
	ladder   ladder
	depth    int // that the ladder has climbed to
}

// ladder brings a server to a depth and asks it questions there.
type ladder interface {
	// warmUp discards the slow first prefills, and learns how the server counts and
	// reuses tokens. The launch goes no deeper than deepest.
	warmUp(ctx context.Context, deepest int) error
	// climb prepares a depth. Given the one in hand, it voids the last climb and
	// does it once more.
	climb(ctx context.Context, depth int) error
	// ask sends the text with an ending. With fresh, no cached prefix is reused.
	ask(ctx context.Context, ending string, options client.Options, fresh bool) (*client.Reply, error)
	// prefill is the cost of a fresh prompt of the depth in hand, nil until known.
	prefill() *receipts.Prefill
	// offset is how many tokens of a prompt come before the end of a section.
	offset(ctx context.Context, section int) (int, error)
	// surelyWithin is the highest offset that is sure to lie within so many tokens.
	surelyWithin(tokens int) int
	// endingLength is the most tokens that ask puts after the text for an ending.
	endingLength(ctx context.Context, ending string) (int, error)
}

// ErrTooShallow is a depth that cannot hold a prompt's template and ending. A
// probe passes it on, and it becomes a problem of that measurement alone.
var ErrTooShallow = errors.New("the depth is too shallow")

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

// Replays reports whether the server may remember an answer, and draft from it
// when it sees the same prompt again.
func (s *Session) Replays() bool {
	return s.Settings.Drafter != "" || !s.TakesTokens() // of other servers we do not know whether they draft
}

// Ask sends the text, then the question, in one prompt of exactly the unit's
// depth, and generates. It is for a Climber. If the output is Garbled, it asks
// again for ASCII only, and the reply is flagged.
func (s *Session) Ask(ctx context.Context, question string, options client.Options) (*client.Reply, error) {
	return s.askFirst(ctx, []string{question, question}, options, false)
}

// askFirst asks each question in turn until an answer is not Garbled. The last
// is asked for ASCII only.
func (s *Session) askFirst(ctx context.Context, questions []string, options client.Options, fresh bool) (reply *client.Reply, err error) {
	options.OnGenerated = func(done int) { s.recorder.Progress(s.unit.Probe, s.unit.Depth, done, options.Generate) }
	for try, question := range questions {
		options.ASCII = options.ASCII || try == len(questions)-1
		if reply, err = s.ladder.ask(ctx, s.ending(question, try), options, fresh); !client.Garbled(err) {
			break
		}
	}
	return reply, err
}

// ending puts a mark before a question, so that it parts from the text, and from
// the ending before it, at its first character: ik_llama.cpp matches by text.
func (s *Session) ending(question string, try int) string {
	const marks = "#$%&*+=@^|~"
	turn := int(crc32.ChecksumIEEE([]byte(s.unit.Probe+s.unit.Item))>>8) + s.unit.Repeat + 3*try
	if s.Replays() {
		turn += 5 * s.Attempt
	}
	return string(marks[turn%len(marks)]) + "\n\n" + question
}

// EndingLength is the most tokens that Ask puts after the text for a question.
func (s *Session) EndingLength(ctx context.Context, question string) (int, error) {
	return s.ladder.endingLength(ctx, s.ending(question, 0))
}

// Tokens returns the first n tokens of the ladder's prompts: the start of the
// chat template, then the text. They must not be changed; appending is safe. It is
// for a probe that is listed with needsTokens.
func (s *Session) Tokens(ctx context.Context, n int) ([]int, error) {
	return s.prompts.prefix(ctx, n)
}
