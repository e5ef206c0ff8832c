package probes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"llamasweep/probes/client"
	"llamasweep/receipts"
)

// reuse holds a conversation as a coding agent does: every request repeats all
// before it. The last one changes a message in the middle.
type reuse struct{ turns, turnTokens, generate int }

// dialogue is the conversation that a server holds.
type dialogue struct {
	messages []json.RawMessage
	// lengths are those of the prompts sent so far, in tokens.
	lengths []int
	// starts counts the conversations that this launch has begun.
	starts int
}

func newReuse(w receipts.Workload) (Probe, error) {
	p := w.Probes.Reuse
	if p == nil {
		return nil, nil
	}
	if p.Turns == 1 || p.Turns > 1000 {
		return nil, errors.New("turns must be from 2 to 1000")
	}
	return reuse{cmp.Or(p.Turns, 4), cmp.Or(int(p.TurnTokens), 1024), cmp.Or(int(p.Generate), 32)}, nil
}

func (p reuse) items() []string {
	items := make([]string, p.turns)
	for i := range items {
		items[i] = fmt.Sprint("turn-", i+1)
	}
	return append(items, "edit")
}

func (p reuse) Work([]int, receipts.Settings) receipts.Work {
	return receipts.Work{Method: fmt.Sprint(p), Items: p.items(), Repeats: 1}
}

// Measure first holds the turns before the unit's, if this launch has not.
func (p reuse) Measure(ctx context.Context, s *Session, unit receipts.Unit) (receipts.Measurement, error) {
	besidePassage := p.generate + chatOverhead // in each turn
	fitting := s.room(p.turns*(p.turnTokens+besidePassage), 0)
	size := max(1, fitting/p.turns-besidePassage)
	passages, err := s.passages(ctx, p.turns, size)
	if err != nil {
		return receipts.Measurement{}, err
	}
	turn := slices.Index(p.items(), unit.Item)
	d := stateOf[dialogue](s)
	if d.starts == 0 || len(d.lengths) > turn {
		opening := s.label(d.starts) + "You are a coding agent. Say briefly what each file is for."
		*d = dialogue{messages: []json.RawMessage{client.Message("system", opening)}, starts: d.starts + 1}
	}
	for {
		m, err := p.next(ctx, s, passages)
		if err != nil || len(d.lengths) > turn {
			if size < p.turnTokens {
				m.Flags = append(m.Flags, flagShortened)
			}
			return m, err
		}
	}
}

// next sends the dialogue's next turn, or after the last turn its edit.
func (p reuse) next(ctx context.Context, s *Session, passages []string) (receipts.Measurement, error) {
	d := stateOf[dialogue](s)
	turn := len(d.lengths)
	finding := &receipts.Reuse{Edit: turn == p.turns}
	if finding.Edit {
		turn = p.turns / 2
		d.messages = d.messages[:len(d.messages)-1]
		d.messages[1+2*turn] = client.Message("user", "Changed file:\n"+passages[turn])
	} else {
		d.messages = append(d.messages[:1+2*turn], client.Message("user", "Next file:\n"+passages[turn]))
	}
	if turn > 0 {
		finding.Reusable = d.lengths[turn-1]
	}
	request := client.Chat{Options: client.Options{Generate: p.generate, Sampling: s.Sampling}, Messages: d.messages, Thinking: s.Thinking}
	reply, err := s.Chat(ctx, request)
	if client.Garbled(err) { // the prompt is cached by now, so it cannot be timed again
		d.messages, d.lengths = append(d.messages, client.Message("assistant", "Noted.")), append(d.lengths, finding.Reusable)
		return receipts.Measurement{Flags: []string{receipts.FlagUnparsed}, Findings: receipts.Findings{Reuse: finding}}, nil
	} else if err != nil {
		return receipts.Measurement{}, err
	}
	answer, _ := splitAnswer(reply, false) // agents send back the answer without its thinking
	d.messages = append(d.messages, client.Message("assistant", cmp.Or(answer, "Noted.")))
	d.lengths = append(d.lengths, reply.PromptTokens)
	m := reply.Measurement()
	m.Reuse = finding
	return m, nil
}
