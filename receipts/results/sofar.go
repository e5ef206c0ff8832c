package results

import (
	"slices"

	"llamasweep/receipts"
)

// BestSoFar returns the case that would lead if those that are partly measured passed the
// rest of their work, or nil. The cases are all of one kind of hardware. It proves nothing.
func BestSoFar(cases []*Case, goal receipts.Goal) (Objective, *Entry) {
	cases = slices.DeleteFunc(slices.Clone(cases), (*Case).unmeasured)
	o := NewObjective(goal, cases)
	var entries []Entry
	for _, c := range cases {
		e := o.entry(c)
		if e.Rounds > 0 && (e.Barred == "" || e.Barred == partlyMeasured && o.Shortfall(c) == "" && !o.Kind().ByQuality) {
			entries = append(entries, e)
		}
	}
	if len(entries) == 0 {
		return o, nil
	}
	best, _ := o.splitByQuality(entries)
	return o, &o.order(best, cases)[0]
}
