package results

import (
	"fmt"
	"slices"

	"llamasweep/receipts"
	"llamasweep/receipts/goals"
)

const (
	// peerMargin is how far the share of right answers may fall below the best
	// case's, when the sweep sets no minimum.
	peerMargin = 0.10
	// rounding keeps a share that is exactly at its limit from failing.
	rounding = 1e-9
)

// FailedGates lists the quality checks that the case fails, a line for each.
// Such a case cannot lead. It is judged by today's limits, on what it has
// measured so far and on what it never will.
func (c *Case) FailedGates() []string {
	var failed []string
	for _, work := range c.Work {
		if work.Probe == Speed && !c.Drafts() {
			continue
		}
		byItem := ProbeNamed(work.Probe).itemPlace != ""
		for _, group := range judgedGroups(c, work.Probe, byItem) {
			if fault := groupFault(c, group); fault != "" {
				failed = append(failed, place(group[0].Unit)+": "+fault)
			}
		}
	}
	if o := (Objective{Goal: c.results.Plan.Goal}); o.Kind().NoDepth {
		if fault := flatteringFault(c, o.measurements(c)); fault != "" {
			failed = append(failed, o.Kind().Probe+": "+fault)
		}
	}
	return append(failed, c.Unproved()...)
}

// flatteringFault says why the measurements behind a goal's figure make a case look
// faster than it is, or is "".
func flatteringFault(c *Case, measurements []*Measurement) string {
	for _, m := range measurements {
		if m.Task == nil { // the model was made to write on after it would have stopped
			return loopFault(measurements)
		}
		answered := func(other *Case) bool {
			theirs := other.Measurement(m.From.Round, m.Unit)
			return theirs != nil && theirs.Request != nil
		}
		if m.Task.Refusal != "" && slices.ContainsFunc(c.results.Cases(), answered) {
			return fmt.Sprintf("its speed leaves out %s, which other cases answered (%s)", m.Item, m.Task.Refusal)
		}
	}
	return ""
}

// Unproved lists the sweep's limits that a ranked case can never meet, because
// it does not run their probes.
func (c *Case) Unproved() []string { return Unproved(&c.results.Plan, c.Case) }

// Unproved is the method of that name for a case that is only planned.
func Unproved(plan *receipts.Plan, c *receipts.Case) (unproved []string) {
	probes, ranked := plan.Workload.Probes, runs(c, Speed) || runs(c, goals.Of(plan.Goal).Probe)
	for _, probe := range probeTable {
		if probe.limits == nil || !ranked || runs(c, probe.name) {
			continue
		}
		if probe.name == Fidelity && probes.Fidelity != nil && probes.Fidelity.KeepKV {
			continue // TradesQuality sees to the cases that need it
		}
		for _, key := range probe.limits(probes) {
			unproved = append(unproved, fmt.Sprintf("it does not run %s, so %s is not proved", probe.name, key))
		}
	}
	return unproved
}

func runs(c *receipts.Case, probe string) bool {
	return slices.ContainsFunc(c.Work, func(work receipts.Work) bool { return work.Probe == probe })
}

// uncheckedWarnings are the ways in which a probe that judges cases even without a limit
// can say nothing of one.
func uncheckedWarnings() (all []Warning) {
	for _, probe := range probeTable {
		if probe.judgesUnasked == nil {
			continue
		}
		asked := func(c *Case) bool { return probe.judgesUnasked(c.results.Plan.Workload.Probes) }
		all = append(all,
			Warning{"not checked by " + probe.name, "the case does not run that probe, so nothing shows that it would pass.",
				func(c *Case, _ Objective) bool { return asked(c) && !runs(c.Case, probe.name) }},
			Warning{probe.name + " ran out of budget", "the case ran that probe, but used up its output tokens before any answer. Raise the probe's generate.",
				func(c *Case, _ Objective) bool {
					t := tallyOf(validMeasurements(c, probe.name))
					return asked(c) && t.outOfBudget > 0 && t.outOfBudget == t.checked()
				}},
			Warning{probe.name + " gave no answer", "the case ran that probe, but the server could not parse what its model wrote.",
				func(c *Case, _ Objective) bool { return asked(c) && allUnparsed(validMeasurements(c, probe.name)) }})
	}
	return all
}

// allUnparsed reports whether there are measurements, and none has figures because
// the server could not parse the model's output.
func allUnparsed(measurements []*Measurement) bool {
	parsed := func(m *Measurement) bool { return !slices.Contains(m.Flags, receipts.FlagUnparsed) }
	return len(measurements) > 0 && !slices.ContainsFunc(measurements, parsed)
}

// groupFault says why the measurements of one probe and place fail its check, or is "".
func groupFault(c *Case, group []*Measurement) string {
	probe, settings := ProbeNamed(group[0].Probe), c.results.Plan.Workload.Probes
	if probe.limits != nil && allUnparsed(group) {
		if keys := probe.limits(settings); len(keys) > 0 {
			return fmt.Sprintf("%s, so %s is not proved", receipts.FlagUnparsed, keys[0])
		}
	}
	if probe.fault == nil {
		return ""
	}
	return probe.fault(c, group, settings)
}

func place(unit receipts.Unit) string {
	switch format := ProbeNamed(unit.Probe).itemPlace; {
	case format != "":
		return fmt.Sprintf(format, unit.Item)
	case unit.Depth > 0:
		return fmt.Sprintf("%s at depth %d", unit.Probe, unit.Depth)
	}
	return unit.Probe
}

// answerFault holds right answers to the sweep's minimum. Without one, a case
// must stay near the best, and must not get most facts wrong. An answer that ran
// out of budget is no wrong one, but does not count towards a minimum either.
func answerFault(c *Case, group []*Measurement, things, key string, minimum *receipts.Share) string {
	t := tallyOf(group)
	if t.checked() == 0 {
		if receipts.Or(minimum, 0) > 0 {
			return "no task says what to expect, so " + key + " is not proved"
		}
		return ""
	}
	summary := fmt.Sprintf("%d of %d %s right", t.right, t.checked(), things)
	switch {
	case t.outOfBudget == t.checked():
		summary = "the output budget ran out before any answer"
	case t.outOfBudget > 0:
		summary += fmt.Sprintf(" and %d out of output budget", t.outOfBudget)
	}
	if t.refusal != "" {
		summary += " (" + t.refusal + ")"
	}
	switch best := c.results.peers().best[comparableOf(group[0].Unit)]; {
	case minimum != nil && t.proven()+rounding < float64(*minimum):
		return fmt.Sprintf("%s; %s is %.4g%%", summary, key, 100**minimum)
	case minimum != nil:
		return ""
	case t.plausible()+rounding < best-peerMargin:
		return fmt.Sprintf("%s; the best case has %.0f%% right", summary, 100*best)
	case group[0].Probe == Retrieval && t.wrong > t.right:
		return summary
	}
	return ""
}
