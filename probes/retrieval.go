package probes

import (
	"cmp"
	"context"
	"encoding/json"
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
	return receipts.Work{Method: fmt.Sprint(p.facts, p.budget), Depths: depths, Repeats: p.repeats}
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
	m.Retrieval = grade(text, facts, unit.Depth)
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

// question asks in alphabetical order, which says nothing of where to look.
func question(facts []PlacedFact) string {
	members := make([]string, len(facts))
	for i, fact := range facts {
		members[i] = fmt.Sprintf(`%q: "..."`, fact.Name)
	}
	slices.Sort(members)
	return "Find these access codes in the text above. client.Reply with only this JSON object, filled in: {" + strings.Join(members, ", ") + "}"
}

// grade accepts JSON inside a code fence. A fact that is not a member of such an
// object is found if its value stands whole after its name and before the next one.
func grade(text string, facts []PlacedFact, depth int) *receipts.Retrieval {
	var values map[string]json.RawMessage
	bare := strings.TrimPrefix(strings.Trim(text, "` \t\r\n"), "json")
	result := &receipts.Retrieval{ValidJSON: json.Unmarshal([]byte(bare), &values) == nil && values != nil}
	for _, fact := range facts {
		value, given := values[fact.Name]
		found := strings.Trim(string(value), `"`) == fact.Value // as text or as a number
		if !given {
			found = states(text, fact, facts)
		}
		result.Facts = append(result.Facts, receipts.Fact{Position: float64(fact.Position) / float64(depth), Found: found})
	}
	return result
}

func states(text string, fact PlacedFact, all []PlacedFact) bool {
	for _, after := range strings.Split(text, fact.Name)[1:] {
		for _, other := range all {
			after, _, _ = strings.Cut(after, other.Name)
		}
		words := strings.FieldsFunc(after, func(r rune) bool { return strings.ContainsRune(" \t\r\n\"'`*.,:;=|()[]{}", r) })
		if slices.Contains(words, fact.Value) {
			return true
		}
	}
	return false
}
