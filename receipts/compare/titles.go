package compare

import (
	"fmt"
	"path/filepath"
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
	if names := c.leftOutNames(); names != "" {
		sentences = append(sentences, "Left out, as no other case pairs with them: "+names+".")
	}
	for _, s := range c.Scores {
		sentences = append(sentences, c.describeScore(s))
	}
	return sentences
}

func (c *Comparison) leftOutNames() string {
	const most = 20
	var names []string
	for _, left := range c.LeftOut[:min(len(c.LeftOut), most)] {
		names = append(names, caseName(left, c.public))
		if c.mixedHardware {
			names[len(names)-1] += " on " + c.public.Host(left.Host())
		}
	}
	if more := len(c.LeftOut) - most; more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, "; ")
}

// Span spells an interval, or is "" if there is none.
func Span(low, high *float64) string {
	if low == nil {
		return ""
	}
	return fmt.Sprintf("%.3f to %.3f", *low, *high)
}

func (c *Comparison) describeScore(s *Score) string {
	sides := c.Sides(s.Baseline, s.Candidate, s.Pairs)
	if s.Value == nil {
		return fmt.Sprintf("No score for %s: %s.", sides, s.Reason)
	}
	unit := "s"
	if o := s.Objective(); o.Kind().NoDepth && o.Better() == results.Higher {
		unit = "s a token"
	}
	return fmt.Sprintf("Score of %s: %+.3f (%s%s), by %s. It takes %s %s against %s s over %d paired requests in %d rounds; baseline drift %+.1f%%.",
		sides, *s.Value, s.Time.Verdict, prefixed(", 95% interval ", Span(s.Low, s.High)), s.Objective(),
		plaintext.Number(&s.Time.Candidate), unit, plaintext.Number(&s.Time.Baseline), s.Requests, s.Time.Rounds, 100**s.Drift)
}
