package terminal

import (
	"fmt"
	"io"
	"slices"
	"strconv"

	"llamasweep/receipts/compare"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
	"llamasweep/receipts/views/ranking"
)

// WriteComparison writes each candidate's verdict and score, the advice, and then a table for each pair.
func WriteComparison(w io.Writer, c *compare.Comparison) {
	s := plaintext.On(w)
	for _, score := range c.Scores {
		tone := plaintext.Strong
		if score.GateFailed {
			tone = plaintext.Bad
		} else if score.Time != nil && score.Time.Verdict != compare.Undecided && score.Time.Verdict != compare.Same {
			tone = ranking.VerdictTones[score.Time.Verdict]
		}
		s.SayIn(tone, "%s", c.Headline(score))
		s.Say("  %s", score.Grounds())
	}
	s.Say("%s", c.LeftOutNote())
	if c.Advice != "" {
		s.Say("To settle what is open, %s.", c.Advice)
	}
	shared := sharedNotes(c.Pairs)
	for _, p := range c.Pairs {
		s.Paragraph(plaintext.Strong, c.Title(p))
		writePair(s, p)
		for _, note := range p.Notes {
			if !slices.Contains(shared, note) {
				s.Say("- %s", note)
			}
		}
	}
	if len(shared) > 0 {
		s.Paragraph(plaintext.Strong, "In every pair")
	}
	for _, note := range shared {
		s.Say("- %s", note)
	}
}

// sharedNotes returns those that all of several pairs have.
func sharedNotes(pairs []*compare.Pair) []string {
	if len(pairs) < 2 {
		return nil
	}
	return results.Shared(pairs, func(p *compare.Pair) []string { return p.Notes })
}

func writePair(s plaintext.Screen, p *compare.Pair) {
	verdicts := &plaintext.Column{Heading: "verdict"}
	columns := []*plaintext.Column{
		{Heading: "probe"}, {Heading: "depth", Right: true}, {Heading: "item", Yields: YieldAxis, Moves: true}, {Heading: "metric"},
		{Heading: "baseline", Right: true, Yields: YieldLongAxis}, {Heading: "candidate", Right: true, Yields: YieldLongAxis},
		{Heading: "ratio", Right: true}, {Heading: "95% interval", Yields: YieldFigure}, {Heading: "rounds", Right: true, Yields: YieldDetail},
	}
	for _, r := range p.Rows {
		for i, cell := range comparisonCells(r) {
			columns[i].Cells = append(columns[i].Cells, cell)
		}
		verdicts.Add(ranking.VerdictTones[r.Verdict], string(r.Verdict))
	}
	s.Table(append(columns, verdicts)...)
}

func comparisonCells(r *compare.Row) []string {
	probe, depth, metric, ratio := r.Probe, "", r.Metric, ""
	if probe == results.Speed || probe == "usage" { // their metrics' names say enough
		probe = ""
	}
	if r.Depth > 0 {
		depth = strconv.Itoa(r.Depth)
	}
	if r.Goal {
		metric += " (goal)"
	}
	if r.Ratio != nil {
		ratio = fmt.Sprintf("%.3f", *r.Ratio)
	}
	return []string{probe, depth, r.Item, metric, plaintext.Number(&r.Baseline), plaintext.Number(&r.Candidate),
		ratio, compare.Span(r.Low, r.High), strconv.Itoa(r.Rounds)}
}
