package results

import (
	"cmp"
	"slices"

	"llamasweep/receipts"
)

// The metrics of the fidelity probe that stand for a case's quality.
const (
	MeanKL        = "kl_mean"
	Top1Agreement = "top1_agreement"
)

// Levels of mean KL divergence, in nats.
const (
	// SameKL is the difference that rounding alone can cause: another ubatch gives up
	// to this much with the same weights. Cases within it are of equal quality.
	SameKL = 0.005
	// SlightKL, ClearKL and SevereKL are where the losses of those names begin. They
	// are rules of thumb.
	SlightKL, ClearKL, SevereKL = 0.01, 0.1, 0.5
)

// Quality returns a case's figure for a metric of the fidelity probe at QualityAt, or nil.
func (o Objective) Quality(c *Case, metric string) *float64 {
	if o.QualityAt == 0 {
		return nil
	}
	return receipts.Known(c.Value(Figure{Probe: Fidelity, Metric: metric, Depth: o.QualityAt}))
}

// splitByQuality sets apart, the best first, the entries that a goal of quality puts
// behind the others whatever their speed.
func (o Objective) splitByQuality(entries []Entry) (best, lower []Entry) {
	if !o.Kind().ByQuality {
		return entries, nil
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Compare(*a.KL, *b.KL) })
	for _, e := range entries {
		if *e.KL <= *entries[0].KL+SameKL {
			best = append(best, e)
		} else {
			e.Standing = LowerQuality
			lower = append(lower, e)
		}
	}
	return best, lower
}

// LeaderLoses reports whether the leader owes its place to a goal that ignores a clear
// loss of quality. sound is then the best placed entry without one, if there is any.
func (r Ranking) LeaderLoses() (loses bool, sound *Entry) {
	leader := r.Leader()
	if leader == nil || r.Objective.Kind().ByQuality || receipts.Or(leader.KL, 0) < ClearKL {
		return false, nil
	}
	for i, e := range r.Entries {
		if e.Barred == "" && e.KL != nil && *e.KL < ClearKL {
			return true, &r.Entries[i]
		}
	}
	return true, nil
}

// A cost is something of which a case should have little.
type cost struct {
	of func(Entry) *float64
	// slack is the difference that counts for nothing. Only the last cost may have any.
	slack float64
}

// Front says which cases another beats: that one is better on some count, and worse on
// none. A case on the front maps to nil. One that is barred or lacks a figure is absent.
type Front map[*Case]*Case

// Holds reports whether a case is on the front.
func (f Front) Holds(c *Case) bool {
	by, judged := f[c]
	return judged && by == nil
}

// QualityFront counts the model's size, peak memory, the goal's figure and KL. Speed being
// one of its counts, it also judges the cases that only the goal's minimum speed bars.
func (r Ranking) QualityFront(memory UsageFigure) Front {
	r.Entries = slices.Clone(r.Entries)
	for i, e := range r.Entries {
		if e.Barred != "" && e.Barred == r.Objective.Shortfall(e.Case) {
			r.Entries[i].Barred = ""
		}
	}
	return r.front(
		cost{of: func(e Entry) *float64 { return new(float64(e.Case.Model().Bytes())) }},
		cost{of: func(e Entry) *float64 { return new(receipts.Or(memory.Of(e.Case), 0)) }},
		r.goalCost(),
		cost{of: func(e Entry) *float64 { return e.KL }, slack: SameKL},
	)
}

// GoalFront counts peak memory and the goal's figure.
func (r Ranking) GoalFront(memory UsageFigure) Front {
	return r.front(cost{of: func(e Entry) *float64 { return memory.Of(e.Case) }}, r.goalCost())
}

func (r Ranking) goalCost() cost {
	return cost{of: func(e Entry) *float64 { return new(-float64(r.Objective.Better()) * *e.Value) }}
}

// SpeedFront counts peak memory and one rate of the speed probe at the ranking depth.
func (r Ranking) SpeedFront(memory UsageFigure, metric string) Front {
	return r.front(
		cost{of: func(e Entry) *float64 { return memory.Of(e.Case) }},
		cost{of: func(e Entry) *float64 {
			rate, ok := e.Case.Value(Figure{Probe: Speed, Metric: metric, Depth: r.Objective.At})
			return receipts.Known(-rate, ok)
		}},
	)
}

func (r Ranking) front(costs ...cost) Front {
	type costed struct {
		of    *Case
		costs []float64
	}
	var all, unbeaten []costed
	for _, e := range r.Entries {
		own := costed{of: e.Case}
		for i := 0; i < len(costs) && e.Barred == ""; i++ {
			if value := costs[i].of(e); value != nil {
				own.costs = append(own.costs, *value)
			}
		}
		if len(own.costs) == len(costs) {
			all = append(all, own)
		}
	}
	// In this order, a case can be beaten only by one before it.
	slices.SortStableFunc(all, func(a, b costed) int { return slices.Compare(a.costs, b.costs) })
	front := Front{}
	for _, c := range all {
		if i := slices.IndexFunc(unbeaten, func(other costed) bool { return beats(other.costs, c.costs, costs) }); i >= 0 {
			front[c.of] = unbeaten[i].of
		} else {
			front[c.of], unbeaten = nil, append(unbeaten, c)
		}
	}
	return front
}

func beats(own, other []float64, costs []cost) (better bool) {
	for i, c := range costs {
		if own[i] > other[i]+c.slack {
			return false
		}
		better = better || own[i] < other[i]-c.slack
	}
	return better
}
