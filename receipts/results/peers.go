package results

import (
	"slices"

	"llamasweep/receipts"
)

// comparableAt is equal for measurements of two cases that can be compared: their
// probe, its settings and the depth are the same.
type comparableAt struct {
	probe, method string
	depth         int
}

func comparableOf(unit receipts.Unit) comparableAt {
	return comparableAt{unit.Probe, unit.Method, unit.Depth}
}

// peers holds what a case's quality is judged against. Any new row discards it.
type peers struct {
	// best is the highest share of right answers that any case proved.
	best       map[comparableAt]float64
	references map[comparableAt]*Measurement
	// undrafted holds the cases without drafting, under each of their undraftedKeys.
	undrafted map[string]*Case
}

func (r *Results) peers() *peers {
	if r.peerCache != nil {
		return r.peerCache
	}
	p := &peers{map[comparableAt]float64{}, map[comparableAt]*Measurement{}, map[string]*Case{}}
	cases := slices.DeleteFunc(r.Cases(), func(c *Case) bool { return len(c.Measurements()) == 0 })
	for _, c := range cases {
		for _, group := range slices.Concat(judgedGroups(c, Retrieval, false), judgedGroups(c, Tasks, false)) {
			at := comparableOf(group[0].Unit)
			p.best[at] = max(p.best[at], tallyOf(group).proven())
		}
		if !meantToDraft(c) {
			for _, key := range undraftedKeys(c) {
				p.undrafted[key] = c
			}
		}
	}
	if named := r.Plan.Reference.Cases; len(named) > 0 {
		cases = slices.DeleteFunc(cases, func(c *Case) bool { return !c.Among(named) })
	}
	for _, c := range r.ByPrecision(cases) {
		for _, m := range validMeasurements(c, Fidelity) {
			if at := comparableOf(m.Unit); p.references[at] == nil && m.Fidelity != nil {
				p.references[at] = m
			}
		}
	}
	r.peerCache = p
	return p
}

// validMeasurements lists a probe's valid measurements, of all launches.
func validMeasurements(c *Case, probe string) []*Measurement {
	var valid []*Measurement
	for _, m := range c.Measurements() {
		if m.Probe == probe && len(c.Problems(m)) == 0 {
			valid = append(valid, m)
		}
	}
	return valid
}

// wholeRounds splits measurements of one probe and depth by round, and keeps the
// rounds that have every item: half a panel of tasks is another panel.
func wholeRounds(c *Case, measurements []*Measurement) [][]*Measurement {
	return slices.DeleteFunc(groupBy(measurements, func(m *Measurement) int { return m.From.Round }),
		func(round []*Measurement) bool { return len(round) < len(workOf(c, round[0].Unit).Items) })
}

// judgedGroups groups a probe's valid measurements by depth, and by item if asked.
// Groups of several items hold whole rounds only.
func judgedGroups(c *Case, probe string, byItem bool) [][]*Measurement {
	var groups [][]*Measurement
	for _, atDepth := range groupBy(validMeasurements(c, probe), func(m *Measurement) int { return m.Depth }) {
		if byItem {
			groups = append(groups, groupBy(atDepth, func(m *Measurement) int {
				return slices.Index(workOf(c, m.Unit).Items, m.Item)
			})...)
		} else if whole := slices.Concat(wholeRounds(c, atDepth)...); len(whole) > 0 {
			groups = append(groups, whole)
		}
	}
	return groups
}

// groupBy is Groups in the order of their keys.
func groupBy(measurements []*Measurement, key func(*Measurement) int) [][]*Measurement {
	groups := Groups(measurements, key)
	slices.SortFunc(groups, func(a, b []*Measurement) int { return key(a[0]) - key(b[0]) })
	return groups
}
