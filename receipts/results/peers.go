package results

import (
	"maps"
	"slices"

	"llamasweep/receipts"
)

// spot is where cases meet: the same probe, settings and depth.
type spot struct {
	probe, method string
	depth         int
}

func spotOf(unit receipts.Unit) spot { return spot{unit.Probe, unit.Method, unit.Depth} }

// peers holds what a case's quality is judged against. Any new row discards it.
type peers struct {
	// best is the highest share of right answers that any case proved.
	best       map[spot]float64
	references map[spot]*Measurement
	// undrafted holds the cases without drafting, under each of their twinKeys.
	undrafted map[string]*Case
}

func (r *Results) peers() *peers {
	if r.peerage != nil {
		return r.peerage
	}
	p := &peers{map[spot]float64{}, map[spot]*Measurement{}, map[string]*Case{}}
	cases := slices.DeleteFunc(r.Cases(), func(c *Case) bool { return len(c.Measurements()) == 0 })
	for _, c := range cases {
		for _, group := range slices.Concat(c.settled(Retrieval, false), c.settled(Tasks, false)) {
			at := spotOf(group[0].Unit)
			p.best[at] = max(p.best[at], tallyOf(group).proven())
		}
		if !c.drafts() {
			for _, key := range c.twinKeys() {
				p.undrafted[key] = c
			}
		}
	}
	if named := r.Plan.Reference.Cases; len(named) > 0 {
		cases = slices.DeleteFunc(cases, func(c *Case) bool { return !slices.Contains(named, c.ID) })
	}
	for _, c := range r.ByPrecision(cases) {
		for _, m := range c.valid(Fidelity) {
			if at := spotOf(m.Unit); p.references[at] == nil && m.Fidelity != nil {
				p.references[at] = m
			}
		}
	}
	r.peerage = p
	return p
}

// valid lists a probe's valid measurements, of all launches.
func (c *Case) valid(probe string) []*Measurement {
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
func (c *Case) wholeRounds(measurements []*Measurement) [][]*Measurement {
	return slices.DeleteFunc(groupBy(measurements, func(m *Measurement) int { return m.From.Round }),
		func(round []*Measurement) bool { return len(round) < len(c.work(round[0].Unit).Items) })
}

// settled groups a probe's valid measurements by depth, and by item if asked.
// Groups of several items hold whole rounds only.
func (c *Case) settled(probe string, byItem bool) [][]*Measurement {
	var groups [][]*Measurement
	for _, atDepth := range groupBy(c.valid(probe), func(m *Measurement) int { return m.Depth }) {
		if byItem {
			groups = append(groups, groupBy(atDepth, func(m *Measurement) int {
				return slices.Index(c.work(m.Unit).Items, m.Item)
			})...)
		} else if whole := slices.Concat(c.wholeRounds(atDepth)...); len(whole) > 0 {
			groups = append(groups, whole)
		}
	}
	return groups
}

// groupBy returns the groups in the order of their keys.
func groupBy(measurements []*Measurement, key func(*Measurement) int) [][]*Measurement {
	byKey := map[int][]*Measurement{}
	for _, m := range measurements {
		byKey[key(m)] = append(byKey[key(m)], m)
	}
	var groups [][]*Measurement
	for _, k := range slices.Sorted(maps.Keys(byKey)) {
		groups = append(groups, byKey[k])
	}
	return groups
}
