package results

import (
	"slices"

	"llamasweep/receipts"
)

// Build is one program and one GPU driver that an engine's name has stood for, on
// one kind of hardware.
type Build struct {
	receipts.Engine
	// Driver is "" without a GPU, or if it is unknown.
	Driver string
	// Current is set if it is the one that the sweep runs today.
	Current bool
	// Cases are those that it launched, the latest first. Those of an earlier driver
	// hold only that driver's launches, and are not kept current.
	Cases []*Case

	byAxes map[string][]*Case // see Like
}

// Like returns those of the build's cases that have a case's axes. A fit is like another
// fit, whichever numbers they came to.
func (b *Build) Like(c *Case) []*Case {
	if b.byAxes == nil {
		b.byAxes = map[string][]*Case{}
		for _, own := range b.Cases {
			for _, as := range []*Case{own.FittedFor(), own} {
				if as != nil {
					b.byAxes[AxesKey(as.Axes)] = append(b.byAxes[AxesKey(as.Axes)], own)
				}
			}
		}
	}
	if unfitted := c.FittedFor(); unfitted != nil && len(b.byAxes[AxesKey(unfitted.Axes)]) > 0 {
		c = unfitted
	}
	return b.byAxes[AxesKey(c.Axes)]
}

// Builds returns the builds of each engine on each kind of hardware, in the order in
// which they last ran. The current one, if it has run, comes last.
func (r *Results) Builds() [][]*Build {
	type identity struct {
		sha256, oldDriver string
	}
	current := map[*Case]bool{}
	for _, c := range r.Cases() {
		current[c] = true
	}
	launches := slices.DeleteFunc(slices.Clone(r.Launches), func(l *Launch) bool { return l.Imported() || r.superseded[l.ID] })
	slices.Reverse(launches)
	var all [][]*Build
	for _, ofEngine := range Groups(launches, func(l *Launch) [2]string { return [2]string{l.of.Engine, l.of.Kind} }) {
		var today, earlier []*Build
		for _, own := range Groups(ofEngine, func(l *Launch) identity {
			if l.Superseded {
				return identity{l.of.EngineSHA256, l.Run.Machine.Driver()}
			}
			return identity{sha256: l.of.EngineSHA256}
		}) {
			b := r.newBuild(own)
			if planned := slices.DeleteFunc(slices.Clone(b.Cases), func(c *Case) bool { return !current[c] }); len(planned) > 0 {
				b.Current, b.Cases, today = true, planned, append(today, b)
			} else {
				earlier = append(earlier, b)
			}
		}
		slices.Reverse(earlier)
		all = append(all, append(earlier, today...))
	}
	return all
}

// newBuild makes a build of its launches, which are the latest first.
func (r *Results) newBuild(launches []*Launch) *Build {
	latest := launches[0]
	b := &Build{Engine: receipts.Engine{Name: latest.of.Engine, SHA256: latest.of.EngineSHA256}, Driver: latest.Run.Machine.Driver()}
	for _, p := range r.PlanHistory {
		if i := slices.IndexFunc(p.Engines, func(e receipts.Engine) bool { return sameEngine(e, b.Engine) }); i >= 0 {
			b.Engine = p.Engines[i]
		}
	}
	for _, own := range Groups(launches, func(l *Launch) *Case { return l.of }) {
		c := own[0].of
		if latest.Superseded {
			c = reinstated(own)
		}
		b.Cases = append(b.Cases, c)
	}
	return b
}

// reinstated makes a case of superseded launches, given the latest first, in which they count.
func reinstated(launches []*Launch) *Case {
	of := launches[0].of
	c := &Case{Case: of.Case, Kind: of.Kind, results: of.results}
	for _, l := range slices.Backward(launches) {
		own := *l
		own.of, own.Superseded, own.Measurements = c, false, nil
		for _, m := range l.Measurements {
			own.addMeasurement(m.Measurement)
		}
		c.Launches = append(c.Launches, &own)
	}
	return c
}

// DriverChanged reports whether a machine's latest run here had another GPU driver than it has now.
func (r *Results) DriverChanged(now receipts.Machine) bool {
	for _, run := range slices.Backward(r.runs) {
		if !isImport(run) && driversComparable(run.Machine, now) {
			return run.Machine.Driver() != now.Driver()
		}
	}
	return false
}

// RunRow returns the row that begins a run after these results.
func (r *Results) RunRow(run receipts.Run) receipts.Row {
	run.NewDriver = r.DriverChanged(run.Machine)
	return receipts.Row{Run: &run}
}

// driversComparable reports whether two records are of one machine, and both give its driver.
// A container has a new host name each time, and is known by its card.
func driversComparable(a, b receipts.Machine) bool {
	if a.Kind != b.Kind || a.Driver() == "" || b.Driver() == "" {
		return false
	}
	return a.Host == b.Host || a.GPUs[0].UUID != "" && a.GPUs[0].UUID == b.GPUs[0].UUID
}

// setDriver supersedes what a machine measured under other drivers than the one that
// it has now, so that the sweep is measured again and the two are never pooled.
func (r *Results) setDriver(now receipts.Machine) {
	touched := map[*Case]bool{}
	for _, l := range r.Launches {
		then := l.Run.Machine
		if !driversComparable(then, now) || l.Imported() || r.superseded[l.ID] {
			continue
		}
		if outdated := then.Driver() != now.Driver(); outdated != l.Superseded {
			l.Superseded, touched[l.of] = outdated, true
		}
	}
	recount(touched)
}

// recount brings up to date the cases in which other launches now count.
func recount(cases map[*Case]bool) {
	for c := range cases {
		c.latest = latestOf(c.Launches)
		c.fitWork()
	}
}
