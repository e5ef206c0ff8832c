package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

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

const (
	// goalShare is the part of the chance of error that goes to the sweep's goal.
	// The many other figures share the rest, so that they cannot drown it.
	goalShare = 0.7
	// widest is the factor beyond which an interval says nothing.
	widest = 1000
)

// Row compares one figure.
type Row struct {
	results.Figure
	Definition results.Metric
	// Goal marks the figure that the sweep ranks by.
	Goal bool
	// Baseline and Candidate are the sides' means over rounds: geometric, unless a
	// value is zero or less.
	Baseline, Candidate float64
	// Rounds is how many rounds the side with fewer has. Interleaved is set if the
	// sides took turns in them.
	Rounds      int
	Interleaved bool
	// Ratio is Candidate over Baseline, and Low and High its interval. Each is nil
	// if it cannot be had.
	Ratio, Low, High *float64
	Verdict          Verdict

	// contrast is of logarithms, unless a value has none: then it is linear.
	contrast *stats.Contrast
	linear   bool
	constant bool  // every value of both sides is the same
	sign     int   // of a proved difference that has no ratio
	apart    bool  // the sides are from two folders or machines, and can never take turns
	imported bool  // so that no sweep can add to it
	used     []int // the baseline's rounds that count
	last     int   // the candidate's highest round
}

// addRows adds the goal, and then every figure that both sides have.
func (p *Pair) addRows() {
	base, candidate := p.Baseline.Case, p.Candidate.Case
	metric := p.objective.Metric()
	goal := results.Figure{Probe: results.Speed, Metric: metric.Name, Depth: p.objective.At}
	if p.goal = p.addRow(goal, metric, p.objective.Values(base), p.objective.Values(candidate)); p.goal != nil {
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
	ours, theirs, interleaved := align(byRound(base), byRound(candidate))
	if !p.together() {
		ours, theirs, interleaved = byRound(base), byRound(candidate), false
	}
	row := newRow(f, metric, valuesOf(ours), valuesOf(theirs), interleaved)
	row.apart, row.imported = !p.together(), candidate[0].Launch.Imported()
	for _, v := range candidate {
		row.last = max(row.last, v.Launch.Round)
	}
	for _, r := range ours {
		row.used = append(row.used, r.number)
	}
	p.Rows = append(p.Rows, row)
	return row
}

// together reports whether one sweep ran both sides on one machine, so that they
// can have drifted together.
func (p *Pair) together() bool {
	base, candidate := p.Baseline, p.Candidate
	return base.plan == candidate.plan && base.Case.Kind == candidate.Case.Kind && base.Case.Host() == candidate.Case.Host()
}

func newRow(f results.Figure, metric results.Metric, base, candidate []float64, interleaved bool) *Row {
	row := &Row{
		Figure: f, Definition: metric, Rounds: min(len(base), len(candidate)), Interleaved: interleaved, Verdict: Undecided,
		Baseline: stat.Mean(base, nil), Candidate: stat.Mean(candidate, nil),
	}
	all := slices.Concat(base, candidate)
	row.constant = slices.Min(all) == slices.Max(all)
	if row.linear = slices.Min(all) <= 0; !row.linear {
		row.Baseline, row.Candidate = stat.GeometricMean(base, nil), stat.GeometricMean(candidate, nil)
		base, candidate = logarithms(base), logarithms(candidate)
	}
	row.contrast = &stats.Contrast{Base: base, Candidate: candidate, Paired: interleaved}
	if row.Baseline > 0 {
		row.Ratio = new(row.Candidate / row.Baseline)
	}
	return row
}

func logarithms(values []float64) []float64 {
	logs := make([]float64, len(values))
	for i, value := range values {
		logs[i] = math.Log(value)
	}
	return logs
}

// round is a side's value in one round, and when its last launch began.
type round struct {
	number int
	value  float64
	at     time.Time
}

// byRound has a value for each round. One that was resumed has several launches,
// which are averaged.
func byRound(values []results.Value) []round {
	var rounds []round
	for _, launches := range groups(values, func(v results.Value) int { return v.Launch.Round }) {
		last := launches[len(launches)-1].Launch
		r := round{number: last.Round, at: last.Time}
		for _, v := range launches {
			r.value += v.Value / float64(len(launches))
		}
		rounds = append(rounds, r)
	}
	return rounds
}

func valuesOf(rounds []round) []float64 {
	values := make([]float64, len(rounds))
	for i, r := range rounds {
		values[i] = r.value
	}
	return values
}

// align returns the rounds in which the sides took turns, in order of time: no
// other round of either came between their launches. If too few did, as after a
// rebuild beside a baseline measured earlier, it returns all their rounds.
func align(base, candidate []round) (ours, theirs []round, interleaved bool) {
	numbered := map[int]round{}
	for _, r := range candidate {
		numbered[r.number] = r
	}
	all, shared := slices.Concat(base, candidate), 0
	for _, b := range slices.SortedFunc(slices.Values(base), func(a, b round) int { return a.at.Compare(b.at) }) {
		c, ok := numbered[b.number]
		if !ok {
			continue
		}
		shared++
		if !slices.ContainsFunc(all, func(other round) bool { return other.at.Compare(b.at)*other.at.Compare(c.at) < 0 }) {
			ours, theirs = append(ours, b), append(theirs, c)
		}
	}
	if len(ours) == 0 || len(ours) < min(shared, minRounds) {
		return base, candidate, false
	}
	return ours, theirs, true
}

// decide gives every row its interval and verdict, as one family.
func (c *Comparison) decide() {
	rows, family := c.family()
	for i, interval := range stats.Intervals(family) {
		rows[i].bound(interval)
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
			contrast, b := *row.contrast, base{p.Baseline.Case, p.Baseline.Name, row.Figure}
			contrast.Weight, contrast.Pool = 1, fmt.Sprint(p.Baseline.Case.Kind, p.Candidate.Case.Kind, row.Figure, row.linear)
			rows, family, bases = append(rows, row), append(family, contrast), append(bases, b)
			uses[b]++
		}
	}
	for i, b := range bases {
		family[i].Siblings = uses[b] - 1
	}
	for _, s := range c.Scores {
		if s.Time != nil && s.Time.contrast != nil {
			contrast := *s.Time.contrast
			contrast.Weight = float64(len(s.Pairs))
			rows, family = append(rows, s.Time), append(family, contrast)
		}
	}
	totals := map[bool]float64{}
	for i, row := range rows {
		totals[row.Goal] += family[i].Weight
	}
	shares := map[bool]float64{true: goalShare, false: 1 - goalShare}
	for i, row := range rows {
		family[i].Weight *= shares[row.Goal] / totals[row.Goal]
	}
	return rows, family
}

// bound turns the interval of the row's contrast into that of its ratio.
func (r *Row) bound(interval stats.Interval) {
	low, high := interval.Difference-interval.Margin, interval.Difference+interval.Margin
	switch {
	case !r.linear && interval.Margin < math.Log(widest):
		r.Low, r.High = new(math.Exp(low)), new(math.Exp(high))
	case r.linear && interval.Margin < widest*r.Baseline:
		r.Low, r.High = new(1+low/r.Baseline), new(1+high/r.Baseline)
	case r.linear && (low > 0 || high < 0): // a baseline of zero has no ratio
		r.sign = cmp.Compare(interval.Difference, 0)
	}
}

func (r *Row) decide(tolerance float64) {
	good, bad := Better, Worse
	if r.Definition.Timed {
		good, bad = Faster, Slower
	}
	if r.Definition.Better == results.Lower {
		good, bad = bad, good
	}
	switch {
	case r.constant && r.Rounds > 1:
		r.Verdict = Same
	case r.Low != nil && *r.Low >= 1-tolerance && *r.High <= 1+tolerance:
		r.Verdict = Same
	case r.Low != nil && *r.Low > 1, r.sign > 0:
		r.Verdict = good
	case r.Low != nil && *r.High < 1, r.sign < 0:
		r.Verdict = bad
	}
}

// regressed reports whether all of the interval is worse than the tolerance allows.
func (r *Row) regressed(tolerance float64) bool {
	if r.Low == nil {
		return false
	} else if r.Definition.Better == results.Lower {
		return *r.Low > 1+tolerance
	}
	return *r.High < 1-tolerance
}

// Advice says how to settle an undecided row; it is "" for any other.
func (r *Row) Advice() string {
	if r.Verdict != Undecided {
		return ""
	}
	if r.imported {
		return "run llama-bench again, and import that too"
	}
	if r.apart && r.Rounds >= usualRounds {
		return "put both sides in one sweep file: more rounds cannot rule out drift between sides that did not take turns"
	}
	return r.moreRounds()
}

// usualRounds is the first number of rounds that can prove a modest difference.
const usualRounds = 4

func (r *Row) moreRounds() string {
	more := usualRounds - r.Rounds
	switch {
	case !r.Interleaved && !r.apart: // only the new ones will take turns
		more = usualRounds
	case more <= 0:
		more = r.Rounds
	}
	return fmt.Sprintf("add launches with 'llamasweep run FILE --rounds %d'", r.last+more)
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
