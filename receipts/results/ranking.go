package results

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"llamasweep/receipts"
	"llamasweep/receipts/stats"
)

// Ranking orders the cases of one kind of hardware.
type Ranking struct {
	Machine   receipts.Machine
	Objective Objective
	// Entries are the cases that can lead, the best first, and then the barred.
	// Cases that failed or finished no round are left out, except a baseline that
	// has the goal's figure.
	Entries []Entry

	// gainOver names the cases that isBaseline picks. It is "" if there are none.
	gainOver   string
	isBaseline func(*Case) bool
	// today is the case that is marked as the baseline, or nil.
	today *Case
}

// Standing is what the launches prove about a case, set against the leader.
type Standing string

// The standings.
const (
	// Tied is shown to be within Tolerance of the leader.
	Tied   Standing = "tied"
	Slower Standing = "slower"
	// Undecided has too few rounds, or too much noise, to be either.
	Undecided Standing = "undecided"
	// LessContext is behind the leader when the goal is context.
	LessContext Standing = "less context"
	// LowerQuality is behind it when the goal is quality.
	LowerQuality Standing = "lower quality"
)

// Entry is a case's place in a ranking.
type Entry struct {
	Case *Case
	// Value is the goal's value; nil if the case did not measure it.
	Value *float64
	// KL is its mean divergence from the reference at the objective's QualityAt, or nil.
	KL *float64
	// Launches holds the goal's metric for each launch, and Rounds counts their rounds.
	Launches []Value
	Rounds   int
	// Standing is "" for the leader and the barred.
	Standing Standing
	// Barred is why the case cannot lead, or "".
	Barred string

	// lead has this case as its baseline and the leader as its candidate. It is nil
	// for the leader, and where their figures are not of the same request.
	lead *Difference
}

// Rank returns a ranking of cases for each kind of hardware that has any to rank.
func (r *Results) Rank(cases []*Case, goal receipts.Goal) []Ranking {
	var rankings []Ranking
	for _, machine := range r.Machines {
		own := slices.DeleteFunc(slices.Clone(cases), func(c *Case) bool { return c.Kind != machine.Kind })
		// Cases that are partly measured, as tune leaves many, have a say in the depth.
		measured := slices.DeleteFunc(slices.Clone(own), (*Case).unmeasured)
		if ranking := r.RankBy(NewObjective(goal, measured), own); len(ranking.Entries) > 0 {
			rankings = append(rankings, ranking)
		}
	}
	return rankings
}

// unmeasured reports whether a case has failed, or has no measurement yet.
func (c *Case) unmeasured() bool {
	d := c.derive()
	return !c.Sound() && (d.outcome != receipts.Pending || len(d.live) == 0)
}

// entry returns a case's figures, without its Standing.
func (o Objective) entry(c *Case) Entry {
	e := Entry{Case: c, Value: receipts.Known(o.Value(c)), Launches: o.For(c).Values(c), KL: o.Quality(c, MeanKL)}
	e.Rounds = len(ByRound(e.Launches))
	if e.Barred = o.whyBarred(e); e.Barred == "" && e.KL == nil && o.Kind().ByQuality {
		e.Barred = fmt.Sprintf("it has no KL at depth %d", o.QualityAt)
	}
	return e
}

// RankBy ranks cases that are all of one kind of hardware.
func (r *Results) RankBy(o Objective, cases []*Case) Ranking { return r.rankBy(o, cases, cases) }

// rankBy settles ties by the changes from the baseline among withBaseline, if there is one.
func (r *Results) rankBy(o Objective, cases, withBaseline []*Case) Ranking {
	ranking := Ranking{Objective: o}
	if len(cases) == 0 {
		return ranking
	}
	ranking.Machine = receipts.Or(r.Machine(cases[0].Kind), receipts.Machine{})
	ranking.gainOver, ranking.isBaseline = r.baselineOf(cases)
	var ranked, barred []Entry
	for _, c := range cases {
		if c.Baseline {
			ranking.today = c
		}
		if !runs(c.Case, o.Kind().Probe) || !c.Sound() && !c.Baseline {
			continue
		}
		e := o.entry(c)
		if e.Rounds == 0 && !c.Sound() {
			continue
		}
		if e.Barred == "" {
			ranked = append(ranked, e)
		} else {
			barred = append(barred, e)
		}
	}
	best, lower := o.splitByQuality(ranked)
	ranking.Entries = slices.Concat(o.order(best, withBaseline), lower, barred)
	if ranking.Leader() != nil {
		ranking.setStandings()
	}
	return ranking
}

// order puts the best first. The lowest of many single launches is partly luck,
// so a case with several rounds goes before one that a single round puts ahead of
// it by no more than the tolerance. Among such ties, see FewestChangesFirst.
func (o Objective) order(entries []Entry, cases []*Case) []Entry {
	better := o.Better()
	seconds := func(e Entry) float64 {
		if value, ok := Estimate(e.Launches); ok {
			return o.For(e.Case).Seconds(value)
		}
		return math.Inf(1)
	}
	slices.SortStableFunc(entries, func(a, b Entry) int {
		if *a.Value != *b.Value || !o.ByContext() {
			return int(better) * cmp.Compare(*b.Value, *a.Value)
		}
		return cmp.Compare(seconds(a), seconds(b))
	})
	if len(entries) == 0 {
		return entries
	}
	fastest := entries[0]
	ties := func(e Entry) bool {
		return e.Rounds > 1 && !o.otherContext(e, fastest) && seconds(e) <= (1+Tolerance)*seconds(fastest)
	}
	if i := slices.IndexFunc(entries, ties); i > 0 {
		entries = moveToFront(entries, i)
	}
	return FewestChangesFirst(entries, cases, func(e Entry) *Case { return e.Case }, ties)
}

// otherContext reports whether the goal is context, and two entries differ in it.
func (o Objective) otherContext(a, b Entry) bool { return o.ByContext() && *a.Value != *b.Value }

// setStandings sets each entry against the leader. The intervals hold together,
// and get the share of the chance of error that compare gives to the goal.
func (r Ranking) setStandings() {
	leader, others := r.Entries[0], r.Entries[1:]
	leaderRounds := ByRound(leader.Launches)
	var tested []*Difference
	for i := range others {
		e := &others[i]
		if e.Value == nil || r.Objective.otherContext(*e, leader) || min(e.Rounds, leader.Rounds) == 0 {
			continue
		}
		e.lead = new(NewDifference(ByRound(e.Launches), leaderRounds, Together(e.Case, leader.Case)))
		if e.lead.Rounds > 1 {
			tested = append(tested, e.lead)
		}
	}
	family := make([]stats.Contrast, len(tested))
	for i, d := range tested {
		family[i] = d.Contrast()
		family[i].Share, family[i].Pool, family[i].Siblings = GoalShare/float64(len(tested)), "goal", len(tested)-1
	}
	for i, interval := range stats.Intervals(family) {
		tested[i].Bound(interval)
	}
	for i := range others {
		if e := &others[i]; e.Barred == "" && e.Standing == "" {
			e.Standing = r.standing(*e)
		}
	}
}

func (r Ranking) standing(e Entry) Standing {
	switch {
	case r.Objective.ByContext() && *e.Value < *r.Entries[0].Value:
		return LessContext
	case e.lead == nil:
		return Undecided
	case e.lead.Same(Tolerance):
		return Tied
	case e.lead.Proved() == r.Objective.Metric().Better:
		return Slower
	}
	return Undecided
}

// Leader returns the best entry, or nil if no case can lead.
func (r Ranking) Leader() *Entry {
	if len(r.Entries) == 0 || r.Entries[0].Barred != "" {
		return nil
	}
	return &r.Entries[0]
}

// Title is what to call the leader. Only compare and tune name winners.
func (r Ranking) Title() string {
	if leader := r.Leader(); leader != nil && leader.Rounds > 1 {
		return "leader"
	}
	return "leader, unconfirmed"
}

// Gain is how a ranking's leader stands to its baseline.
type Gain struct {
	// Over names the baseline: what the user runs today, or the first engine at its best.
	Over string
	// Baseline may be the leader. If it is nil it has no figure, and there is no ratio.
	Baseline *Entry
	// Failure is the outcome of what the user runs today, if that is why it has no figure.
	Failure receipts.Outcome
	// Ratio is the leader's speed or context over the baseline's, so that above 1 is
	// better. Low and High are its 95% interval, or nil if the rounds give none.
	Ratio     float64
	Low, High *float64
	// Standing is the baseline's, even if it is barred. It is "" if it leads.
	Standing Standing
}

// Gain returns nil if the ranking has no leader, or the sweep no baseline.
func (r Ranking) Gain() *Gain {
	leader := r.Leader()
	if leader == nil || r.gainOver == "" {
		return nil
	}
	gain := &Gain{Over: r.gainOver}
	i := slices.IndexFunc(r.Entries, func(e Entry) bool { return r.isBaseline(e.Case) && e.Value != nil })
	if i < 0 {
		if r.today != nil && r.isBaseline(r.today) && r.today.Outcome().Failed() {
			gain.Failure = r.today.Outcome()
		}
		return gain
	}
	baseline := &r.Entries[i]
	gain.Baseline, gain.Ratio = baseline, *leader.Value / *baseline.Value
	if i > 0 {
		gain.Standing = r.standing(*baseline)
	}
	if d := baseline.lead; d != nil && !r.Objective.ByContext() {
		gain.Ratio, gain.Low, gain.High = r.Objective.Better().Speedup(d)
	}
	return gain
}

// Speedup returns a Difference's ratio and interval, turned so that above 1 is
// better. The Difference must have a ratio.
func (better Direction) Speedup(d *Difference) (ratio float64, low, high *float64) {
	switch {
	case better == Higher:
		return *d.Ratio, d.Low, d.High
	case d.Low == nil:
		return 1 / *d.Ratio, nil, nil
	}
	return 1 / *d.Ratio, new(1 / *d.High), new(1 / *d.Low)
}

// baselineOf says what gains among cases are measured against.
func (r *Results) baselineOf(cases []*Case) (name string, is func(*Case) bool) {
	if today := func(c *Case) bool { return c.Baseline }; slices.ContainsFunc(cases, today) {
		return "what you run today", today
	}
	if len(r.Plan.Engines) < 2 || !slices.ContainsFunc(cases, func(c *Case) bool { return c.Engine != cases[0].Engine }) {
		return "", nil
	}
	first := r.Plan.Engines[0].Name
	return "the best of " + first, func(c *Case) bool { return c.Engine == first }
}
