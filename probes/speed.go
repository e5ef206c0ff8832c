package probes

import (
	"cmp"
	"context"
	"slices"
	"time"

	"llamasweep/probes/client"
	"llamasweep/probes/corpus"
	"llamasweep/receipts"
)

// speed generates an exact number of tokens at each depth of the ladder.
type speed struct {
	generate, repeats    int
	precision, agreement receipts.Share
	fresh                bool // every request prefills its whole prompt
	method               string
}

func newSpeed(workload receipts.Workload) (Probe, error) {
	settings := workload.Probes.Speed
	if settings == nil {
		return nil, nil
	}
	repeats := 3
	if settings.Precision > 0 {
		repeats = 20 // at most
	}
	p := speed{
		generate: cmp.Or(int(settings.Generate), 128), repeats: cmp.Or(settings.Repeats, repeats),
		precision: settings.Precision, fresh: settings.Prefill == "fresh",
	}
	if settings.Repeats == 0 && settings.Precision == 0 {
		p.agreement = 0.03 // launches differ by more, and they are the unit of statistics
	}
	p.method = client.HashJSON([]any{p.generate, p.fresh})
	return p, nil
}

func (p speed) Work(depths []int, asked receipts.Settings) receipts.Work {
	work := receipts.Work{Method: p.method, Depths: depths, Repeats: p.repeats, Precision: p.precision}
	if asked.Drafter == "" { // a drafter's speed depends on the question
		work.Agreement = p.agreement
	}
	return work
}

func (p speed) Reach(ctx context.Context, s *Session, unit receipts.Unit) (int, error) {
	return s.EndingLength(ctx, p.question(unit, 0))
}

// question differs for every depth, repeat and variant, since a drafter that has
// seen an answer replays it.
func (speed) question(unit receipts.Unit, variant int) string {
	return corpus.Question(uint64(unit.Depth)<<32 | uint64(unit.Repeat)<<16 | uint64(variant))
}

// Measure asks once more after an answer that paused, which is far cheaper than
// the retake of the whole step that a disturbed measurement gets.
func (p speed) Measure(ctx context.Context, s *Session, unit receipts.Unit) (receipts.Measurement, error) {
	reply, err := p.ask(ctx, s, unit, 2*s.Attempt)
	if err == nil && paused(reply.Gaps()) {
		if reply, err = p.ask(ctx, s, unit, 2*s.Attempt+1); err == nil {
			reply.Flags = append(reply.Flags, receipts.FlagAskedAgain)
		}
	}
	if err != nil {
		return receipts.Measurement{}, err
	}
	if paused(reply.Gaps()) {
		reply.Flags = append(reply.Flags, receipts.FlagPaused)
	}
	measurement := reply.Measurement()
	measurement.Prefill = s.ladder.prefill()
	return measurement, nil
}

// ask makes a unit's request, after that many earlier takes of it.
func (p speed) ask(ctx context.Context, s *Session, unit receipts.Unit, takes int) (*client.Reply, error) {
	// A garbled answer is better replaced by another than forced through a
	// grammar, which slows sampling.
	questions := make([]string, 4)
	for i := range questions {
		variant := i
		if s.Replays() {
			variant += takes * len(questions)
		}
		questions[i] = p.question(unit, variant)
	}
	options := client.Options{Generate: p.generate, Exact: true, Sampling: s.Sampling}
	return s.askFirst(ctx, questions, options, p.fresh || unit.Item == receipts.ProofItem || s.ladder.prefill() == nil)
}

// paused reports whether one gap between tokens dominates an answer's time. It
// is held against the mean of the others, since drafted tokens come in bursts.
func paused(gaps []time.Duration) bool {
	const fewest = 7 // fewer may lie within a single draft
	if len(gaps) < fewest {
		return false
	}
	longest := slices.Max(gaps)
	rest := -longest
	for _, gap := range gaps {
		rest += gap
	}
	return longest > 250*time.Millisecond && longest > rest/4 && longest > 20*rest/time.Duration(len(gaps)-1)
}
