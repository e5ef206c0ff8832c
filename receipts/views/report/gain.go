package report

import (
	"fmt"
	"slices"

	"llamasweep/receipts/results"
)

// baseline returns the entry that gains are measured against, and its name: the
// setting in use today, or else the first engine at its best.
func (f *field) baseline(r results.Ranking) (*results.Entry, string) {
	name, is := "what you run today", func(c *results.Case) bool { return c.Baseline }
	if !slices.ContainsFunc(f.cases, is) {
		if len(f.Plan.Engines) < 2 || len(f.axes) == 0 || f.axes[0].name != engineAxis {
			return nil, ""
		}
		first := f.Plan.Engines[0].Name
		name, is = "the best of "+first, func(c *results.Case) bool { return c.Engine == first }
	}
	for i, e := range r.Entries {
		if is(e.Case) && e.Value != nil {
			return &r.Entries[i], name
		}
	}
	return nil, name
}

// gain says how a ranking's leader stands to the baseline.
func (f *field) gain(r results.Ranking) string {
	base, name := f.baseline(r)
	switch {
	case name == "":
		return ""
	case base == nil:
		return "No gain to show: " + name + " has no figure here."
	case base == r.Leader():
		return "This is " + name + "."
	case base.Tied:
		return "Tied with " + name + "."
	}
	leader := r.Leader()
	ratio := *leader.Value / *base.Value
	if r.Objective.Better() == results.Lower {
		ratio = 1 / ratio
	}
	_, unit, format := goalOf(r.Objective)
	text := fmt.Sprintf("%s %s (%s\u00a0%s)", comparative(ratio, r.Objective.Maximize == "context"), name, format(*base.Value), unit)
	if ratio < 1 {
		return text + ", which cannot lead: " + base.Barred + "."
	}
	if own, theirs := leader.Case.Asked.Context, base.Case.Asked.Context; own != nil && theirs != nil && 0 < *own && *own < *theirs {
		text += fmt.Sprintf(", but with %s of context, not %s", tokens(*own), tokens(*theirs))
	}
	if unsteady(base.Case, r.Objective) {
		text += ". That figure is unsteady"
	}
	return text + "."
}

func comparative(ratio float64, ofContext bool) string {
	more, less, times := "faster than", "slower than", "as fast as"
	if ofContext {
		more, less, times = "more context than", "less context than", "the context of"
	}
	switch {
	case ratio < 1:
		return percent(1-ratio) + " " + less
	case ratio < 2:
		return percent(ratio-1) + " " + more
	}
	return change(ratio) + " " + times
}
