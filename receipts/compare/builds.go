package compare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
)

// byBuild sets each case that has run, or cannot, against itself in the build before.
func byBuild(r *results.Results, cases []*results.Case) (pairs []*Pair) {
	builds := r.Builds()
	for _, c := range cases {
		if sides := history(r, builds, c); len(sides) > 1 && (len(c.Measurements()) > 0 || c.Outcome() != receipts.Pending) {
			pairs = append(pairs, newPair(sides[len(sides)-2], sides[len(sides)-1]))
		}
	}
	return pairs
}

// History sets a case in each build against itself in the build before, the oldest first.
func History(r *results.Results, of *results.Case, options Options) *Comparison {
	c := newComparison(ByBuild, options)
	sides := history(r, r.Builds(), of)
	for i, side := range sides[1:] {
		c.Pairs = append(c.Pairs, newPair(sides[i], side))
	}
	c.judge(r)
	return c
}

// history returns a case in each earlier build that launched it, and then the case itself.
func history(r *results.Results, all [][]*results.Build, c *results.Case) (sides []Side) {
	now := &results.Build{Engine: c.PlannedEngine()}
	for _, builds := range all {
		if of := builds[0].Cases[0]; of.Engine != c.Engine || of.Kind != c.Kind {
			continue
		}
		now.Driver = builds[len(builds)-1].Driver
		for _, b := range builds {
			if b.Current || b.SHA256 == now.SHA256 && b.Driver == now.Driver {
				continue
			}
			if then := counterpart(b, c); then != nil {
				sides = append(sides, Side{Case: then, plan: &r.Plan, build: b})
			}
		}
	}
	sides = append(sides, Side{Case: c, plan: &r.Plan, build: now})
	for i := range sides {
		sides[i].Name = buildName(sides[i].build, sides)
	}
	return sides
}

// counterpart returns a build's case with another's model and axes, or nil. If the sweep
// file changed meanwhile there may be several, and one with the same flags is preferred.
func counterpart(b *results.Build, c *results.Case) (found *results.Case) {
	for _, own := range b.Like(c) {
		if own.ModelSHA256 != c.ModelSHA256 && c.ModelSHA256 != "" || own.Name != c.Name {
			continue
		}
		if found == nil || !sameCommand(found, c) && sameCommand(own, c) {
			found = own
		}
	}
	return found
}

func sameCommand(a, b *results.Case) bool {
	return slices.Equal(a.Flags(), b.Flags()) && maps.Equal(a.Env, b.Env)
}

// buildName is a build's version, with what else it takes to tell it from the others.
func buildName(b *results.Build, others []Side) string {
	if b.SHA256 == "" {
		return "the failed build"
	}
	name := b.Version
	if name == "" || slices.ContainsFunc(others, func(s Side) bool { return s.build.Version == b.Version && s.build.SHA256 != b.SHA256 }) {
		name = strings.TrimSpace(name + " " + shortHash(b.SHA256))
	}
	if slices.ContainsFunc(others, func(s Side) bool { return s.build.Driver != b.Driver }) {
		name += " on driver " + cmp.Or(b.Driver, "unknown")
	}
	return name
}

// buildAdvice says how to settle rows between builds, of which the earlier cannot run again.
func buildAdvice(rows []*Row, sweep string) string {
	for _, r := range rows {
		if had := len(r.BaselineRounds); len(r.CandidateRounds) < had {
			return fmt.Sprintf("give this build as many rounds as the last, with 'llamasweep run %s --rounds %d'", sweep, had)
		}
	}
	return "let the two builds take turns, as two engines of one sweep file or with llamasweep bisect; the earlier one cannot be given more rounds here"
}

// ByEngineAndKind groups the pairs by their candidates' engine and hardware. The first of each
// group is the one that matters most: what the user runs today, or else the baselines' best.
func (c *Comparison) ByEngineAndKind() [][]*Pair {
	worth := func(p *Pair) (today int, value float64) {
		value, known := p.objective.Value(p.Baseline.Case)
		switch {
		case !known:
			return -1, 0
		case p.Candidate.Case.Baseline:
			today = 1
		}
		return today, float64(p.objective.Better()) * value
	}
	groups := results.Groups(c.Pairs, func(p *Pair) [2]string { return [2]string{p.Candidate.Case.Engine, p.Candidate.Case.Kind} })
	for _, pairs := range groups {
		slices.SortStableFunc(pairs, func(a, b *Pair) int {
			todayA, valueA := worth(a)
			todayB, valueB := worth(b)
			return cmp.Or(todayB-todayA, cmp.Compare(valueB, valueA))
		})
	}
	return groups
}

// SincePreviousBuild says in a line for each engine how some cases stand against its previous build or driver.
func SincePreviousBuild(r *results.Results, cases []*results.Case) (lines []string) {
	c := newComparison(ByBuild, Options{Tolerance: results.Tolerance})
	c.Pairs = byBuild(r, cases)
	c.judge(r)
	for _, pairs := range c.ByEngineAndKind() {
		p := pairs[0]
		line := fmt.Sprintf("Against the previous build (%s), %s is %s", p.Baseline.Name, p.Candidate.Case.Label(), p.standing())
		if goal := p.goal; failedGate(pairs[:1]) != "" {
			line += ": " + failedGate(pairs[:1])
		} else if goal != nil && goal.Ratio != nil {
			line += fmt.Sprintf(": %s went from %s to %s, %s", goal.Metric, plaintext.Number(&goal.Baseline),
				plaintext.Number(&goal.Candidate), plaintext.ChangeWithin(*goal.Ratio, goal.Low, goal.High))
		}
		if len(pairs) > 1 {
			var counts []string
			for _, alike := range results.Groups(pairs, (*Pair).standing) {
				counts = append(counts, fmt.Sprint(len(alike), " ", alike[0].standing()))
			}
			line += fmt.Sprintf(". Of %d cases: %s", len(pairs), strings.Join(counts, ", "))
		}
		if p.confounded {
			line += ". More than the build differs"
		}
		lines = append(lines, line+". See 'llamasweep compare "+plaintext.Quote(r.Dir)+" --by build'.")
	}
	return lines
}

// standing is a pair's verdict on the goal, unless something matters more.
func (p *Pair) standing() string {
	switch {
	case failedGate([]*Pair{p}) != "":
		return "failing"
	case p.goal == nil:
		return "not comparable"
	case p.goal.Verdict == Same:
		return "the same"
	}
	return string(p.goal.Verdict)
}
