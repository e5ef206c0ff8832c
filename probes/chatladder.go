package probes

import (
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"net/http"

	"llamasweep/probes/client"
	"llamasweep/receipts"
)

// depthTolerance is how far from its depth a prompt may be when the server's
// tokenizer is out of reach.
const depthTolerance = 0.02

// chatLadder reaches depths through /v1 alone. It learns the length of text that
// makes a depth from the usage that the server reports.
//
// Nothing there proves what a server reused, so no steps are summed. A fresh
// prompt gets a title of its own, which no cache can hold, and the later prompts
// of its depth share that title.
type chatLadder struct {
	*Session
	// A message of n bytes makes a prompt of about overhead + n*perByte tokens.
	overhead int
	perByte  float64
	ends     []int // of the text's sections, in bytes

	salt   string // tells this launch's titles from those of earlier ones
	titles int    // used at this depth
	height int
	bytes  int // of each message at this depth; 0 until one has hit it
	cost   *receipts.Prefill
}

func newChatLadder(s *Session) *chatLadder {
	l := &chatLadder{Session: s, perByte: 1} // too many, so that a first guess fits the context
	if s.Shared {
		l.salt = rand.Text()[:8]
	}
	return l
}

func (l *chatLadder) prefill() *receipts.Prefill { return l.cost }

func (l *chatLadder) offset(_ context.Context, section int) (int, error) {
	for end := 0; len(l.ends) <= section; {
		if n := len(l.ends); n > 0 {
			end = l.ends[n-1]
		}
		next, _ := l.text.Section(len(l.ends))
		l.ends = append(l.ends, end+len(next.Text))
	}
	return l.overhead + int(float64(l.ends[section])*l.perByte), nil
}

// surelyWithin stays clear of a cut whose place is not known yet.
func (*chatLadder) surelyWithin(tokens int) int {
	return tokens - int(2*depthTolerance*float64(tokens))
}

func (*chatLadder) endingLength(_ context.Context, ending string) (int, error) {
	const templateClose = 13                // tokens
	return len(ending) + templateClose, nil // a token has at least a byte
}

func (l *chatLadder) warmUp(ctx context.Context, deepest int) error {
	options := client.Options{Generate: warmUpGenerate}
	empty, err := l.chat(ctx, ".", options)
	if err != nil {
		return err
	}
	l.overhead = max(empty.PromptTokens-1, 0)
	size := l.warmUpSize(2048, max(deepest, 512))
	return l.warm(size, deepest, func(i int) (*client.Reply, error) {
		title := fmt.Sprintf("%d%s\n", i, l.salt)
		return l.calibrate(ctx, title+l.text.Prefix(l.bytesFor(size)-len(title)), options)
	})
}

func (l *chatLadder) bytesFor(tokens int) int { return int(float64(tokens-l.overhead) / l.perByte) }

// chat sends one message. In the warm-up, it gets past Garbled output by itself.
func (l *chatLadder) chat(ctx context.Context, message string, options client.Options) (*client.Reply, error) {
	request := l.chatOf(message, options)
	reply, err := l.Chat(ctx, request)
	if client.Garbled(err) && l.height == 0 {
		request.ASCII = true
		return l.Chat(ctx, request)
	}
	return reply, err
}

// calibrate sends one message and learns from its usage.
func (l *chatLadder) calibrate(ctx context.Context, message string, options client.Options) (*client.Reply, error) {
	reply, err := l.chat(ctx, message, options)
	if err == nil && reply.PromptTokens > l.overhead {
		l.perByte = float64(reply.PromptTokens-l.overhead) / float64(len(message))
	}
	return reply, err
}

func (l *chatLadder) climb(_ context.Context, depth int) error {
	if depth != l.height {
		l.height, l.titles = depth, 0
	}
	l.bytes, l.cost = 0, nil
	return nil
}

// ask presses a model for a longer answer, where the server lets it end too soon to be timed.
func (l *chatLadder) ask(ctx context.Context, ending string, options client.Options, fresh bool) (*client.Reply, error) {
	reply, err := l.askAtDepth(ctx, ending, options, fresh)
	for _, plea := range []string{" Answer at length, in many paragraphs.", " Then write a long story about a lighthouse."} {
		if err == nil && reply.EndedEarly {
			reply, err = l.askAtDepth(ctx, ending+plea, options, fresh)
		}
	}
	return reply, err
}

// askAtDepth takes up to four tries to hit a new depth.
func (l *chatLadder) askAtDepth(ctx context.Context, ending string, options client.Options, fresh bool) (reply *client.Reply, err error) {
	if l.bytes > 0 {
		return l.askWith(ctx, l.bytes, ending, options, fresh)
	}
	for range 4 {
		bytes := l.bytesFor(l.height)
		reply, err = l.askWith(ctx, bytes, ending, options, true)
		if client.Status(err) == http.StatusBadRequest {
			l.perByte *= 1.1 // the guess may have overrun the context
			continue
		}
		if err != nil || reply.PromptTokens == 0 || l.near(reply) {
			break
		}
	}
	if err == nil {
		l.bytes = l.bytesFor(reply.PromptTokens)
	}
	return reply, err
}

func (l *chatLadder) near(reply *client.Reply) bool {
	const wordPieces = 12 // the slack that a changed ending needs at any depth
	return math.Abs(float64(reply.PromptTokens-l.height)) <= max(depthTolerance*float64(l.height), wordPieces)
}

func (l *chatLadder) askWith(ctx context.Context, bytes int, ending string, options client.Options, fresh bool) (*client.Reply, error) {
	if fresh {
		l.titles++
	}
	title := fmt.Sprintf("%d-%d%s\n", l.titles, l.height, l.salt)
	room := bytes - len(title) - len(ending)
	if room < 0 {
		return nil, fmt.Errorf("%w: the chat template and the question alone fill it", ErrTooShallow)
	}
	text := l.text.Prefix(room)
	if len(text) < room-4 {
		return nil, shortCorpus(int(float64(len(text))*l.perByte), l.height)
	}
	reply, err := l.calibrate(ctx, title+text+ending, options)
	if err != nil || reply.PromptTokens == 0 {
		return reply, err
	}
	if options.Exact && len(reply.Pieces) < 2 {
		reply.AddProblem("the answer was not streamed, so its speed is unknown")
	}
	if !l.near(reply) {
		reply.AddProblem("the prompt has %d tokens, too far from the depth of %d", reply.PromptTokens, l.height)
	}
	if fresh {
		if l.cost = reply.FreshPrefill(); reply.Cached() > l.overhead+len(title) {
			reply.AddProblem("the server reused %d tokens of a prompt that was to be fresh", reply.Cached())
		}
	}
	return reply, nil
}
