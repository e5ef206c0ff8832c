package results

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"llamasweep/receipts"
)

// Tolerance is the share within which two figures count as the same.
const Tolerance = 0.02

// Ranking orders the cases of one kind of hardware.
type Ranking struct {
	Machine   receipts.Machine
	Objective Objective
	// Entries are the cases that can lead, the best first, and then the barred.
	// Cases that failed or finished no round are left out.
	Entries []Entry
}

// Entry is a case's place in a ranking.
type Entry struct {
	Case *Case
	// Value is the goal's value; nil if the case did not measure it.
	Value *float64
	// Launches holds the goal's metric for each launch.
	Launches []Value
	// Tied marks a case other than the leader that is within Tolerance of it,
	// or whose launches overlap with the leader's.
	Tied bool
	// Barred is why the case cannot lead, or "".
	Barred string
}

// Rank returns a ranking of cases for each kind of hardware that has any to rank.
func (r *Results) Rank(cases []*Case, goal receipts.Goal) []Ranking {
	var rankings []Ranking
	for _, machine := range r.Machines {
		// Cases that are partly measured, as tune leaves many, have a say in the depth.
		var field []*Case
		for _, c := range cases {
			if d := c.derive(); c.Kind == machine.Kind && len(c.Depths(Speed)) > 0 && (c.Sound() || d.outcome == receipts.Pending && len(d.live) > 0) {
				field = append(field, c)
			}
		}
		objective := NewObjective(goal, field)
		if entries := objective.Rank(field); len(entries) > 0 {
			rankings = append(rankings, Ranking{machine, objective, entries})
		}
	}
	return rankings
}

// Sound reports whether a case has finished all its work at least once, and
// nothing stands against it.
func (c *Case) Sound() bool {
	outcome := c.derive().outcome
	return outcome == receipts.OK || outcome == receipts.Pending && len(c.derived.live) > 0 && c.Finished(1)
}

// Rank orders those of cases that are Sound, as Ranking.Entries. A case that has
// held its place over several rounds leads one that is tied with it after one.
func (o Objective) Rank(cases []*Case) []Entry {
	var ranked, barred []Entry
	for _, c := range cases {
		if !c.Sound() {
			continue
		}
		e := Entry{Case: c, Value: receipts.Known(o.Value(c)), Launches: o.For(c).Values(c)}
		if e.Barred = o.bar(e); e.Barred == "" {
			ranked = append(ranked, e)
		} else {
			barred = append(barred, e)
		}
	}
	slices.SortStableFunc(ranked, func(a, b Entry) int {
		if *a.Value != *b.Value {
			return int(o.Better()) * cmp.Compare(*b.Value, *a.Value)
		}
		return int(o.Metric().Better) * cmp.Compare(receipts.Or(receipts.Known(Median(b.Launches)), math.MaxFloat64), receipts.Or(receipts.Known(Median(a.Launches)), math.MaxFloat64))
	})
	tiedWithLeader := func(e Entry) bool {
		return (o.Maximize != "context" || *e.Value == *ranked[0].Value) && tied(ranked[0].Launches, e.Launches)
	}
	if i := slices.IndexFunc(ranked, Entry.confirmed); i > 0 && tiedWithLeader(ranked[i]) {
		leader := ranked[i]
		ranked = slices.Insert(slices.Delete(ranked, i, i+1), 0, leader)
	}
	for i := 1; i < len(ranked); i++ {
		ranked[i].Tied = tiedWithLeader(ranked[i])
	}
	return append(ranked, barred...)
}

// confirmed reports whether the case was measured in more than one round.
func (e Entry) confirmed() bool {
	return slices.ContainsFunc(e.Launches, func(v Value) bool { return v.Launch.Round != e.Launches[0].Launch.Round })
}

func (o Objective) bar(e Entry) string {
	if e.Value == nil {
		return fmt.Sprintf("not measured at depth %d", o.At)
	}
	if failed := e.Case.Failure(); failed != nil {
		return fmt.Sprintf("%s in round %d", failed.End.Outcome, failed.Round)
	}
	if gates := e.Case.FailedGates(); len(gates) > 0 {
		return gates[0]
	}
	return o.Shortfall(e.Case)
}

func tied(leader, other []Value) bool {
	a, b := numbers(leader), numbers(other)
	if len(a) == 0 || len(b) == 0 {
		return false
	}
	best, _ := Median(leader)
	value, _ := Median(other)
	return math.Abs(value/best-1) <= Tolerance || slices.Min(a) <= slices.Max(b) && slices.Min(b) <= slices.Max(a)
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
	if leader := r.Leader(); leader != nil && leader.confirmed() {
		return "leader"
	}
	return "leader, unconfirmed"
}
