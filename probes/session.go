package probes

import (
	"context"
	"errors"
	"hash/crc32"
	"reflect"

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

	recorder Recorder
	sharing  *Sharing // nil if the launch neither saves nor restores states
	unit     receipts.Unit
	text     *corpus.Text
	prompts  *prompts // nil unless the API takes tokens
	ladder   ladder
	depth    int // that the ladder has climbed to
	// staysMistimed is set once asking again has failed to cure a mistimed unit.
	staysMistimed bool
	states        map[reflect.Type]any // see stateOf
}

// stateOf returns what a probe keeps between the units of one launch, in a type of
// its own. It is zero at first.
func stateOf[T any](s *Session) *T {
	key := reflect.TypeFor[T]()
	if s.states[key] == nil {
		s.states[key] = new(T)
	}
	return s.states[key].(*T)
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
	// The next item, repeat, try or attempt each moves on to another mark.
	first := int(crc32.ChecksumIEEE([]byte(s.unit.Probe+s.unit.Item)) >> 8)
	turn := first + s.unit.Repeat + 3*try
	if s.Replays() {
		turn += 5 * s.Attempt
	}
	return string(marks[turn%len(marks)]) + "\n\n" + question
}

// EndingLength is the most tokens that Ask puts after the text for a question.
func (s *Session) EndingLength(ctx context.Context, question string) (int, error) {
	return s.ladder.endingLength(ctx, s.ending(question, 0))
}

// chatOf is a chat of one message.
func (s *Session) chatOf(message string, options client.Options) client.Chat {
	return client.Chat{Options: options, Messages: client.User(message), Thinking: s.Thinking}
}

// room is how many of the wanted tokens a slot holds beside those in use, with
// some to spare for a draft. It is at least 1.
func (s *Session) room(wanted, used int) int {
	if s.SlotContext == nil {
		return wanted
	}
	return max(1, min(wanted, *s.SlotContext-used-2-receipts.Or(s.Settings.DraftDepth, 0)))
}
