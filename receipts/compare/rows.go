package compare

import (
	"fmt"
	"slices"

	"llamasweep/receipts/results"
	"llamasweep/receipts/stats"
)

// Verdict is what the launches prove about a candidate.
type Verdict string

// Better and Worse are for figures other than speeds and durations.
const (
	Faster    Verdict = "faster"
	Slower    Verdict = "slower"
	Better    Verdict = "better"
	Worse     Verdict = "worse"
	Same      Verdict = "same"
	Undecided Verdict = "undecided"
)

// Row compares one figure.
type Row struct {
	results.Figure
	results.Difference
	Definition results.Metric
	// Goal marks the figure that the sweep ranks by.
	Goal    bool
	Verdict Verdict

	interval stats.Interval // of the Difference's contrast
	apart    bool           // the sides are from two folders or machines, and can never take turns
	imported bool           // so that no sweep can add to it
	last     int            // the highest round of either side
}

// addRows adds the goal, and then every figure that both sides have.
func (p *Pair) addRows() {
	base, candidate := p.Baseline.Case, p.Candidate.Case
	goal := p.objective.Figure()
	if p.goal = p.addRow(goal, p.objective.Metric(), p.objective.Values(base), p.objective.Values(candidate)); p.goal != nil {
		p.goal.Goal = true
	}
	for _, f := range base.Figures() {
		if metric, _ := f.Definition(); f != goal && metric.Better != results.Neither {
			p.addRow(f, metric, base.Values(f), candidate.Values(f))
		}
	}
}

func (p *Pair) addRow(f results.Figure, metric results.Metric, base, candidate []results.Value) *Row {
	if len(base) == 0 || len(candidate) == 0 {
		return nil
	}
	together := results.Together(p.Baseline.Case, p.Candidate.Case)
	row := &Row{
		Figure: f, Definition: metric, Difference: results.NewDifference(results.ByRound(base), results.ByRound(candidate), together),
		apart: !together, imported: candidate[0].Launch.Imported(),
	}
	for _, v := range slices.Concat(base, candidate) {
		row.last = max(row.last, v.Launch.Round)
	}
	p.Rows = append(p.Rows, row)
	return row
}

// decide gives every row its interval and verdict, as one family.
func (c *Comparison) decide() {
	rows, family := c.family()
	for i, interval := range stats.Intervals(family) {
		rows[i].interval = interval
		rows[i].Bound(interval)
	}
	for _, p := range c.Pairs {
		for _, row := range p.Rows {
			row.decide(c.Tolerance)
		}
	}
	for _, s := range c.Scores {
		s.decide(c.Tolerance)
	}
}

// family returns the rows that are tested, and their contrasts.
func (c *Comparison) family() (rows []*Row, family []stats.Contrast) {
	type base struct {
		of     *results.Case
		name   string
		figure results.Figure
	}
	var bases []base
	uses := map[base]int{}
	for _, p := range c.Pairs {
		for _, row := range p.Rows {
			contrast, b := row.Contrast(), base{p.Baseline.Case, p.Baseline.Name, row.Figure}
			contrast.Share, contrast.Pool = 1, fmt.Sprint(p.Baseline.Case.Kind, p.Candidate.Case.Kind, row.Figure, row.Linear)
			rows, family, bases = append(rows, row), append(family, contrast), append(bases, b)
			uses[b]++
		}
	}
	for i, b := range bases {
		family[i].Siblings = uses[b] - 1
	}
	for _, s := range c.Scores {
		if s.Time != nil && len(s.scored) > 1 { // a single pair's goal is the same test
			contrast := s.Time.Contrast()
			contrast.Share = float64(len(s.Pairs))
			rows, family = append(rows, s.Time), append(family, contrast)
		}
	}
	totals := map[bool]float64{}
	for i, row := range rows {
		totals[row.Goal] += family[i].Share
	}
	shares := map[bool]float64{true: results.GoalShare, false: 1 - results.GoalShare}
	if len(totals) == 1 { // there is no goal, or nothing else
		shares = map[bool]float64{true: 1, false: 1}
	}
	for i, row := range rows {
		family[i].Share *= shares[row.Goal] / totals[row.Goal]
	}
	return rows, family
}

func (r *Row) decide(tolerance float64) {
	good, bad := Better, Worse
	if r.Definition.Timed {
		good, bad = Faster, Slower
	}
	switch proved := r.Proved(); {
	case r.Same(tolerance):
		r.Verdict = Same
	case proved == results.Neither:
		r.Verdict = Undecided
	case proved == r.Definition.Better:
		r.Verdict = good
	default:
		r.Verdict = bad
	}
}

// label names the row's figure for people.
func (r *Row) label() string {
	label := r.Metric
	if r.Probe != results.Speed {
		label = r.Probe + " " + label
	}
	if r.Depth > 0 {
		label += fmt.Sprintf(" at depth %d", r.Depth)
	}
	return label + prefixed(" of ", r.Item)
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}
