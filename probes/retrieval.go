package probes

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"llamasweep/probes/client"
	"llamasweep/receipts"
)

// retrieval asks at each depth for facts from all through the text.
type retrieval struct {
	facts, repeats int
	budget         budget
}

func newRetrieval(w receipts.Workload) (Probe, error) {
	p := w.Probes.Retrieval
	if p == nil {
		return nil, nil
	}
	facts := cmp.Or(p.Facts, 8)
	return retrieval{facts, cmp.Or(p.Repeats, 1), newBudget(p.Generate, 256+32*facts)}, nil
}

func (p retrieval) Work(depths []int, _ receipts.Settings) receipts.Work {
	return receipts.Work{Method: fmt.Sprint(p.facts, p.budget, questionVersion), Depths: depths, Repeats: p.repeats}
}

func (p retrieval) Reach(ctx context.Context, s *Session, unit receipts.Unit) (int, error) {
	facts, err := p.choose(ctx, s, unit)
	if err != nil {
		return 0, err
	}
	return s.EndingLength(ctx, question(facts))
}

func (p retrieval) Measure(ctx context.Context, s *Session, unit receipts.Unit) (receipts.Measurement, error) {
	facts, err := p.choose(ctx, s, unit)
	if err != nil {
		return receipts.Measurement{}, err
	}
	opened, thinks, err := s.templateThinking(ctx)
	if err != nil {
		return receipts.Measurement{}, err
	}
	reply, err := s.Ask(ctx, question(facts), client.Options{Generate: s.room(p.budget.of(thinks || s.Thinking), unit.Depth), Sampling: s.Sampling})
	if err != nil {
		return receipts.Measurement{}, err
	}
	text, answer := splitAnswer(reply, opened)
	m := reply.Measurement()
	m.Retrieval = gradeFacts(text, facts, unit.Depth)
	m.Retrieval.Answer = answer
	return m, nil
}

// choose picks facts from the text that is left once the question has its place.
func (p retrieval) choose(ctx context.Context, s *Session, unit receipts.Unit) ([]PlacedFact, error) {
	facts, err := s.Facts(ctx, unit.Depth)
	if err != nil {
		return nil, err
	}
	for ; len(facts) > 0; facts = facts[:len(facts)-1] {
		chosen := spread(facts, p.facts, unit.Repeat)
		ending, err := s.EndingLength(ctx, question(chosen))
		if err != nil || chosen[len(chosen)-1].Position+ending <= unit.Depth {
			return chosen, err
		}
	}
	return nil, fmt.Errorf("%w: it holds no fact to retrieve; use a depth of 1k or more", ErrTooShallow)
}

// spread takes a fact from each of n equal stretches of the text, as far as they
// have one. Each repeat aims at another place in them.
func spread(facts []PlacedFact, n, repeat int) []PlacedFact {
	chosen := make([]PlacedFact, min(n, len(facts)))
	stretch := float64(facts[len(facts)-1].Position) / float64(len(chosen))
	_, turn := math.Modf(0.5 + float64(repeat-1)*math.Phi)
	for i := range chosen {
		aim := int((float64(i) + 0.1 + 0.8*turn) * stretch)
		at, _ := slices.BinarySearchFunc(facts, aim, func(fact PlacedFact, aim int) int { return fact.Position - aim })
		at = min(at, len(facts)-(len(chosen)-i)) // leave enough for the later stretches
		chosen[i], facts = facts[at], facts[at+1:]
	}
	return chosen
}

// questionVersion is part of the method. Raise it with any change to the question
// or to its grading.
const questionVersion = 2

// question asks in alphabetical order, which says nothing of where to look. Its
// form has no "..." to fill in, which small models copy in place of an answer.
func question(facts []PlacedFact) string {
	names := make([]string, len(facts))
	for i, fact := range facts {
		names[i] = fact.Name
	}
	slices.Sort(names)
	form := `{"` + strings.Join(names, `": number, "`) + `": number}`
	list := names[len(names)-1]
	if len(names) > 1 {
		list = strings.Join(names[:len(names)-1], ", ") + " and " + list
	}
	return "Reply with only a JSON object of the form " + form + ". What is the access code for " + list + "?"
}
