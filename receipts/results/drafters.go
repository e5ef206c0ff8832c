package results

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"llamasweep/receipts"
)

// A Drafter is the sound cases that draft in one way, to one depth.
type Drafter struct {
	// Way is the kind of drafter, after the engine's name if the sweep has several.
	Way   string
	Depth int // 0 if the engine chose
	Cases []*Case
}

func (d Drafter) String() string {
	if d.Depth == 0 {
		return d.Way
	}
	return fmt.Sprintf("%s, draft depth %d", d.Way, d.Depth)
}

// Drafters groups those of some cases that drafted, by way and rising depth.
func (r *Results) Drafters(cases []*Case) []Drafter {
	drafterOf := func(c *Case) Drafter {
		d := Drafter{Way: cmp.Or(c.Asked.Drafter, "drafting"), Depth: receipts.Or(c.Asked.DraftDepth, 0)}
		if len(r.Plan.Engines) > 1 {
			d.Way = c.Engine + " " + d.Way
		}
		return d
	}
	drafting := slices.DeleteFunc(slices.Clone(cases), func(c *Case) bool { return !c.Sound() || !c.Drafts() })
	var all []Drafter
	for _, group := range Groups(drafting, func(c *Case) string { return drafterOf(c).String() }) {
		d := drafterOf(group[0])
		d.Cases = group
		all = append(all, d)
	}
	slices.SortFunc(all, func(a, b Drafter) int { return cmp.Or(cmp.Compare(a.Way, b.Way), a.Depth-b.Depth) })
	return all
}

// PromptDepths lists those at which any of the cases drafted in a probe, rising.
func (d Drafter) PromptDepths(probe string) []int {
	seen := map[int]bool{}
	for _, c := range d.Cases {
		for _, m := range c.Measurements() {
			if m.Probe == probe && sumDrafts([]*Measurement{m}).Tokens > 0 {
				seen[m.Depth] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(seen))
}

// Acceptance is AcceptanceByPosition over all the cases' valid measurements.
func (d Drafter) Acceptance() []float64 {
	var valid []*Measurement
	for _, c := range d.Cases {
		for _, work := range c.Work {
			valid = append(valid, validMeasurements(c, work.Probe)...)
		}
	}
	return AcceptanceByPosition(valid)
}
