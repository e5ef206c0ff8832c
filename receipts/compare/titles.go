package compare

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
)

// Sides names a candidate and its baseline, with what sets them apart from others.
func (c *Comparison) Sides(baseline, candidate string, pairs []*Pair) string {
	if len(pairs) == 0 && candidate == baseline { // its own build failed
		return "the baseline, " + baseline
	}
	baseline, candidate = c.sideName(baseline), c.sideName(candidate)
	if c.By == byFolder && baseline == candidate {
		baseline, candidate = "before", "after"
	}
	context := ""
	if len(pairs) > 0 {
		of := pairs[0].Candidate.Case
		if _, isAxis := of.Axes.Get(c.By); isAxis && c.By != ByEngine {
			baseline, candidate = c.By+"="+baseline, c.By+"="+candidate
		}
		if c.By != ByEngine && c.By != ByCase {
			context += " with " + of.Engine
		}
		if c.By != ByHost && c.mixedHardware {
			context += " on " + c.public.Host(of.Host())
		}
	}
	return candidate + " against " + baseline + context
}

// Title names a pair for people.
func (c *Comparison) Title(p *Pair) string {
	if c.By == ByCase { // the names hold the axes
		return c.Sides(p.Baseline.Name, p.Candidate.Name, []*Pair{p})
	}
	return c.Sides(p.Baseline.Name, p.Candidate.Name, []*Pair{p}) + prefixed(" at ", c.public.Axes(p.Axes).String())
}

// sideName is a Side's name as it may be shown.
func (c *Comparison) sideName(name string) string {
	switch {
	case c.By == ByCase || c.OfBuilds():
		return name
	case c.By == ByHost:
		host, kind, _ := strings.Cut(name, "/")
		return c.public.Host(host) + prefixed("/", kind)
	case c.By == byFolder && c.public.Public():
		return filepath.Base(name)
	}
	return c.public.Axis(c.By, name)
}

// Summary says in sentences which cases were left out, and what each candidate scored.
func (c *Comparison) Summary() (sentences []string) {
	if note := c.LeftOutNote(); note != "" {
		sentences = append(sentences, note)
	}
	for _, s := range c.Scores {
		sentences = append(sentences, c.Headline(s)+prefixed(" ", s.Grounds()))
	}
	return sentences
}

// LeftOutNote names the cases that are LeftOut, or is "".
func (c *Comparison) LeftOutNote() string {
	const most = 5
	if len(c.LeftOut) == 0 {
		return ""
	}
	var names []string
	for _, left := range c.LeftOut[:min(len(c.LeftOut), most)] {
		names = append(names, results.Constants(nil).LabelShowing(left, c.public.Axes))
		if c.mixedHardware {
			names[len(names)-1] += " on " + c.public.Host(left.Host())
		}
	}
	if more := len(c.LeftOut) - most; more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return "Left out, as no other case pairs with them: " + strings.Join(names, "; ") + "."
}

// Span spells an interval, or is "" if there is none.
func Span(low, high *float64) string {
	if low == nil {
		return ""
	}
	return fmt.Sprintf("%.3f to %.3f", *low, *high)
}

// Headline gives a candidate's verdict in a sentence.
func (c *Comparison) Headline(s *Score) string {
	sides := c.Sides(s.Baseline, s.Candidate, s.Pairs)
	if s.Value == nil {
		return fmt.Sprintf("No score for %s: %s.", sides, s.Reason)
	}
	return fmt.Sprintf("%s: %s (speed %s).", sides, s.Time.Verdict, plaintext.Change(1 / *s.Time.Ratio))
}

// Grounds gives the figures behind a Headline, or is "" if there are none.
func (s *Score) Grounds() string {
	if s.Value == nil {
		return s.soFar()
	}
	unit := "s"
	if o := s.Objective(); o.Kind().NoDepth && o.Better() == results.Higher {
		unit = "s a token"
	}
	interval := ""
	if s.Low != nil {
		interval = " (95% interval " + Span(s.Low, s.High) + ")"
	}
	return fmt.Sprintf("Its score is %+.3f%s, by %s. It takes %s %s against %s s over %d paired requests in %d rounds; baseline drift %+.1f%%.",
		*s.Value, interval, s.Objective(), plaintext.Number(&s.Time.Candidate), unit, plaintext.Number(&s.Time.Baseline), s.Requests, s.Time.Rounds, 100**s.Drift)
}

// soFar says what the pairs of a sound candidate without a score have measured on the goal.
func (s *Score) soFar() string {
	var speeds []float64
	for _, p := range s.Pairs {
		if p.goal != nil && p.goal.Ratio != nil {
			speeds = append(speeds, p.objective.Seconds(1)/p.objective.Seconds(*p.goal.Ratio))
		}
	}
	if s.GateFailed || len(speeds) == 0 {
		return ""
	}
	span := slices.Compact([]string{plaintext.Change(slices.Min(speeds)), plaintext.Change(slices.Max(speeds))})
	return "Its speed so far: " + strings.Join(span, " to ") + "."
}
