package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"strings"

	"gonum.org/v1/gonum/stat"

	"llamasweep/probes"
	"llamasweep/probes/client"
	"llamasweep/receipts"
	"llamasweep/receipts/stats"
	"llamasweep/receipts/views/plaintext"
)

// side is one way to prefill, and what it has measured: a run for each pair.
type side struct {
	name  string
	suite *probes.Suite
	runs  map[int][]receipts.Measurement // by depth
}

func (*side) Need(receipts.Unit) bool        { return true }
func (*side) Begin(receipts.Unit)            {}
func (*side) Progress(string, int, int, int) {}

func (s *side) Record(m receipts.Measurement) (bool, error) {
	if len(m.Problems) > 0 {
		return false, fmt.Errorf("%s at depth %d: %s", s.name, m.Depth, strings.Join(m.Problems, "; "))
	}
	s.runs[m.Depth] = append(s.runs[m.Depth], m)
	fmt.Fprintf(os.Stderr, "%-6s %7d tokens: prefill %9.1f ms (last step %d tokens, %.1f ms), decode %.1f ms\n",
		s.name, m.Depth, *m.Prefill.MS, m.Prefill.StepTokens, m.Prefill.StepMS, *m.Request.DecodeMS)
	return false, nil
}

// agreement sends the same prompts up the ladder and afresh, in pairs whose
// order alternates so that drift cancels.
func (b *bench) agreement(ctx context.Context) error {
	var sides [2]*side
	for i, name := range []string{"ladder", "fresh"} {
		speed := &receipts.SpeedProbe{Generate: receipts.Tokens(b.generate), Repeats: 1, Prefill: name}
		suite, err := probes.New(receipts.Workload{Probes: receipts.Probes{Speed: speed}})
		if err != nil {
			return err
		}
		sides[i] = &side{name, suite, map[int][]receipts.Measurement{}}
	}
	command, err := b.command(ctx)
	if err != nil {
		return err
	}
	for run := 0; run < 2*b.pairs; {
		err := b.serve(ctx, command, func(connection *client.Client) error {
			for first := run; run < 2*b.pairs && (run == first || !b.relaunch); run++ {
				s := sides[(run+1)/2%2] // ladder, fresh, fresh, ladder
				if err := s.suite.Run(ctx, connection, []receipts.Work{s.suite.Work("speed", b.depths, connection.Settings)}, s); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			b.writeAgreement(sides[0], sides[1], run/2) // the pairs that are whole
			return err
		}
	}
	b.writeAgreement(sides[0], sides[1], b.pairs)
	return nil
}

func (b *bench) writeAgreement(ladder, fresh *side, pairs int) {
	if pairs == 0 {
		return
	}
	prefill := func(m receipts.Measurement) float64 { return *m.Prefill.MS }
	ttft := func(m receipts.Measurement) float64 { return m.Prefill.WallMS }
	decode := func(m receipts.Measurement) float64 { return *m.Request.DecodeMS }
	var rows [][]string
	for _, depth := range b.depths {
		ours, theirs := ladder.runs[depth][:pairs], fresh.runs[depth][:pairs]
		summed := 0
		for _, m := range ours {
			if m.Prefill.Summed {
				summed++
			}
		}
		times := column(theirs, prefill)
		gap := compare(ours, theirs, prefill)
		rows = append(rows, []string{
			fmt.Sprint(depth), fmt.Sprintf("%d of %d", summed, len(ours)),
			fmt.Sprintf("%.1f", stats.Median(times)), fmt.Sprintf("%.1f%%", 100*stat.StdDev(times, nil)/stat.Mean(times, nil)),
			gap.String(), gap.verdict(), compare(ours, theirs, ttft).String(), compare(ours, theirs, decode).String(),
		})
	}
	fmt.Printf("\nThe ladder's times against fresh prompts: mean of %d pairs, with its 95%% interval\n", pairs)
	plaintext.WriteTable(os.Stdout, []string{">depth", "summed", ">fresh ms", ">its noise", ">prefill", "within 3%", ">first token", ">decode"}, rows)
}

func column(runs []receipts.Measurement, figure func(receipts.Measurement) float64) []float64 {
	values := make([]float64, len(runs))
	for i, m := range runs {
		values[i] = figure(m)
	}
	return values
}

// gap is how much longer the ladder's time is, as a share.
type gap struct{ mean, margin float64 }

func compare(ours, theirs []receipts.Measurement, figure func(receipts.Measurement) float64) gap {
	ratios := column(ours, figure)
	for i, m := range theirs {
		ratios[i] /= figure(m)
	}
	mean := stat.GeometricMean(ratios, nil)
	return gap{mean - 1, mean * stats.Precision(ratios)}
}

func (g gap) String() string { return fmt.Sprintf("%+.1f%% ± %.1f", 100*g.mean, 100*g.margin) }

func (g gap) verdict() string {
	const limit = 0.03
	switch size := math.Abs(g.mean); {
	case size+g.margin <= limit:
		return "yes"
	case size-g.margin > limit:
		return "no"
	}
	return "too noisy to say"
}
