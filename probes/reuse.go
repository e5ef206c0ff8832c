package probes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"llamasweep/probes/client"
	"llamasweep/probes/corpus"
	"llamasweep/receipts"
)

// startAnswer is the length of the answer to a conversation's start, in tokens.
const startAnswer = 8

// reuse holds conversations as coding agents do: every request repeats all before it.
//
// Unless it is timed, there is one chat, and its last request changes a message in the
// middle. Timed chats are a goal's: the server picks their slots, and their answers have
// a fixed length, so that the turns of all cases are the same work.
type reuse struct {
	receipts.Conversation
	timed bool
}

// dialogue is the conversation that a server holds.
type dialogue struct {
	chats []chat
	// lengths are those of the prompts sent so far, in tokens, summed over the chats.
	lengths []int
	// begun counts the conversations that this launch has begun.
	begun int
	// ascii is set once the server has refused what its model wrote.
	ascii bool
	// apart keeps the chats of a turn in their order. If the last to be answered could be
	// the first to ask again, it would keep by luck a slot that it must share. It is at most
	// half the time of a turn's prefill, so that the server never waits for it.
	apart time.Duration
}

// chat is one stream's part of a dialogue. It has a passage for the start, and then one
// for each turn.
type chat struct {
	passages []string
	messages []json.RawMessage
}

func newReuse(w receipts.Workload) (Probe, error) {
	switch p := w.Probes.Reuse; {
	case p == nil:
		return nil, nil
	case p.Timed != nil:
		return reuse{*p.Timed, true}, nil
	case p.Turns == 1 || p.Turns > 1000:
		return nil, errors.New("turns must be from 2 to 1000")
	default:
		return reuse{Conversation: receipts.Conversation{
			Turns: cmp.Or(p.Turns, 4), Turn: cmp.Or(p.TurnTokens, 1024), Generate: cmp.Or(p.Generate, 32), Streams: 1,
		}}, nil
	}
}

func (p reuse) items() (items []string) {
	if p.Start > 0 {
		items = append(items, "start")
	}
	for i := range p.Turns {
		items = append(items, fmt.Sprint("turn-", i+1))
	}
	if !p.timed {
		items = append(items, "edit")
	}
	return items
}

func (p reuse) Work([]int, receipts.Settings) receipts.Work {
	method := fmt.Sprintf("{%d %d %d}", p.Turns, p.Turn, p.Generate)
	if p.timed {
		method += fmt.Sprintf(" timed from %d in %d streams", p.Start, p.Streams)
	}
	return receipts.Work{Method: method, Items: p.items(), Repeats: 1}
}

// Measure first holds the turns before the unit's, if this launch has not.
func (p reuse) Measure(ctx context.Context, s *Session, unit receipts.Unit) (receipts.Measurement, error) {
	step := slices.Index(p.items(), unit.Item)
	fitted, d := p.fit(s), stateOf[dialogue](s)
	for restart := d.begun == 0 || len(d.lengths) > step; ; {
		if restart {
			if err := fitted.begin(ctx, s, d); err != nil {
				return receipts.Measurement{}, err
			}
		}
		m, err := p.next(ctx, s, d)
		if restart = client.Garbled(err) && !d.ascii; restart { // the turn is cached by now, so it cannot be timed again
			d.ascii = true
			continue
		}
		if err != nil || len(d.lengths) > step {
			if fitted != p {
				m.Flags = append(m.Flags, receipts.FlagShortened)
			}
			return m, err
		}
	}
}

// fit shortens the passages, all by one factor, until the chats fit their slots.
func (p reuse) fit(s *Session) reuse {
	over := p.Tokens() - s.room(p.Tokens(), s.takenByOthers(p.Streams))
	all := int(p.Start) + p.Turns*int(p.Turn)
	kept := max(all-over, 0)
	p.Start, p.Turn = receipts.Tokens(int(p.Start)*kept/all), receipts.Tokens(max(int(p.Turn)*kept/all, 1))
	return p
}

// begin replaces the dialogue by one of which the server holds nothing.
func (p reuse) begin(ctx context.Context, s *Session, d *dialogue) error {
	sizes := append([]int{int(p.Start)}, slices.Repeat([]int{int(p.Turn)}, p.Turns)...)
	passages, err := s.passages(ctx, slices.Repeat(sizes, p.Streams))
	if err != nil {
		return err
	}
	d.chats, d.lengths, d.apart = nil, nil, 20*time.Millisecond
	for own := range slices.Chunk(passages, len(sizes)) {
		opening := s.label(d.begun*p.Streams+len(d.chats)) + "You are a coding agent. Say briefly what each file is for." + own[0]
		d.chats = append(d.chats, chat{own, []json.RawMessage{client.Message("system", opening)}})
	}
	d.begun++
	return nil
}

// next sends every chat's next request, and adds the answers to the dialogue.
func (p reuse) next(ctx context.Context, s *Session, d *dialogue) (receipts.Measurement, error) {
	step := len(d.lengths)
	item := p.items()[step]
	finding := &receipts.Reuse{Start: item == "start", Edit: item == "edit"}
	options := client.Options{Generate: int(p.Generate), Exact: p.timed, ASCII: d.ascii, Sampling: s.Sampling}
	if finding.Edit {
		step = p.Turns / 2
	}
	if step > 0 {
		finding.Reusable = d.lengths[step-1]
	}
	turn := step + 1 - slices.Index(p.items(), "turn-1")
	requests := make([]client.Chat, len(d.chats))
	for i := range d.chats {
		switch c := &d.chats[i]; {
		case finding.Start:
			c.messages, options.Generate = append(c.messages[:1], client.Message("user", "Are you ready?")), startAnswer
		case finding.Edit:
			c.messages = c.messages[:2*p.Turns]
			c.messages[1+2*step] = client.Message("user", "Changed file:\n"+c.passages[turn])
		default:
			c.messages = append(c.messages[:1+2*step], client.Message("user", "Next file:\n"+c.passages[turn]))
		}
		requests[i] = client.Chat{Options: options, Messages: d.chats[i].messages, Thinking: s.Thinking, AnySlot: p.timed}
	}
	m, replies, err := p.send(ctx, s, requests, finding.Reusable)
	if err != nil {
		return m, err
	}
	if first := replies[0]; first.PromptMS != nil {
		const enoughMS = 250
		turnMS := *first.PromptMS * float64(p.Turn) / float64(max(first.PromptTokens-first.Cached(), int(p.Turn)))
		d.apart = time.Duration(min(turnMS/2, enoughMS)) * time.Millisecond
	}
	length := 0
	for i, reply := range replies {
		answer, _ := splitAnswer(reply, false) // agents send back the answer without its thinking
		if p.timed {
			answer = reworded(answer)
		}
		d.chats[i].messages = append(d.chats[i].messages, client.Message("assistant", cmp.Or(answer, "Noted.")))
		length += reply.PromptTokens
	}
	d.lengths, m.Reuse = append(d.lengths, length), finding
	return m, nil
}

// reworded changes an answer near its end, as an agent does that sends back a tool call
// parsed and written anew. A hybrid model can go on from an unchanged answer without any
// checkpoint, and whether an answer is tokenized again as it was generated is luck.
func reworded(answer string) string {
	head := corpus.Cut(answer, len(answer)*3/4)
	return head + " [...] " + answer[len(head):]
}

// send takes one turn. An untimed chat goes on past an answer that the server refuses,
// as if its prompt had been no longer than the reusable tokens.
func (p reuse) send(ctx context.Context, s *Session, requests []client.Chat, reusable int) (receipts.Measurement, []*client.Reply, error) {
	if p.timed {
		return burst(ctx, s, requests, stateOf[dialogue](s).apart)
	}
	reply, err := s.Chat(ctx, requests[0])
	if client.Garbled(err) {
		return receipts.Measurement{Flags: []string{receipts.FlagUnparsed}}, []*client.Reply{{Request: receipts.Request{PromptTokens: reusable}}}, nil
	}
	return reply.Measurement(), []*client.Reply{reply}, err
}
