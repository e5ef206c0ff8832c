package probes

import (
	"cmp"
	"context"

	"llamasweep/probes/corpus"
	"llamasweep/receipts"
)

// speed generates an exact number of tokens at each depth of the ladder.
type speed struct {
	generate, repeats int
	precision         receipts.Share
	fresh             bool // every request prefills its whole prompt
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
	return speed{
		generate: cmp.Or(int(settings.Generate), 128), repeats: cmp.Or(settings.Repeats, repeats),
		precision: settings.Precision, fresh: settings.Prefill == "fresh",
	}, nil
}

func (p speed) Work(depths []int, _ receipts.Settings) receipts.Work {
	return receipts.Work{Method: hashJSON([]any{p.generate, p.fresh}), Depths: depths, Repeats: p.repeats, Precision: p.precision}
}

func (p speed) Reach(ctx context.Context, s *Session, unit receipts.Unit) (int, error) {
	return s.EndingLength(ctx, p.question(unit, 0))
}

// question differs for every depth, repeat and variant, since a drafter that has
// seen an answer replays it.
func (speed) question(unit receipts.Unit, variant int) string {
	return corpus.Question(uint64(unit.Depth)<<32 | uint64(unit.Repeat)<<16 | uint64(variant))
}

func (p speed) Measure(ctx context.Context, s *Session, unit receipts.Unit) (receipts.Measurement, error) {
	// A garbled answer is better replaced by another than forced through a
	// grammar, which slows sampling.
	questions := make([]string, 4)
	for i := range questions {
		variant := i
		if s.Replays() {
			variant += s.Attempt * len(questions)
		}
		questions[i] = p.question(unit, variant)
	}
	options := Options{Generate: p.generate, Exact: true, Sampling: s.Sampling}
	reply, err := s.askFirst(ctx, questions, options, p.fresh || s.ladder.prefill() == nil)
	if err != nil {
		return receipts.Measurement{}, err
	}
	measurement := reply.Measurement()
	measurement.Prefill = s.ladder.prefill()
	return measurement, nil
}
