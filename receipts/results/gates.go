package results

import (
	"fmt"
	"slices"
	"strings"

	"llamasweep/receipts"
)

// The names of the probes that judge quality.
const (
	Retrieval  = "retrieval"
	Fidelity   = "fidelity"
	Tasks      = "tasks"
	reuseProbe = "reuse"
	loadProbe  = "load"
	Transport  = "transport"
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
		byItem := work.Probe == loadProbe || work.Probe == Transport
		for _, group := range c.settled(work.Probe, byItem) {
			if fault := c.fault(group); fault != "" {
				failed = append(failed, place(group[0].Unit)+": "+fault)
			}
		}
	}
	return append(failed, c.Unproved()...)
}

// Unproved lists the sweep's limits that a ranked case can never meet, because
// it does not run their probes.
func (c *Case) Unproved() []string { return Unproved(c.results.Plan.Workload.Probes, c.Case) }

// Unproved is the method of that name for a case that is only planned.
func Unproved(probes receipts.Probes, c *receipts.Case) (unproved []string) {
	fidelity, load := receipts.Or(probes.Fidelity, receipts.FidelityProbe{}), receipts.Or(probes.Load, receipts.LoadProbe{})
	for _, limit := range []struct {
		probe, key string
		set        bool
	}{
		{Retrieval, "min_found", probes.Retrieval != nil && receipts.Or(probes.Retrieval.MinFound, 0) > 0},
		{Tasks, "min_passed", probes.Tasks != nil && receipts.Or(probes.Tasks.MinPassed, 0) > 0},
		{Fidelity, "max_kl", fidelity.MaxKL > 0},
		{Fidelity, "min_top1", fidelity.MinTop1 > 0},
		{reuseProbe, "min_reused", probes.Reuse != nil && probes.Reuse.MinReused > 0},
		{loadProbe, "p99_ttft", load.P99TTFT > 0},
		{loadProbe, "p99_gap", load.P99Gap > 0},
		{Transport, "max_silence", probes.Transport != nil && probes.Transport.MaxSilence > 0},
	} {
		if limit.set && runs(c, Speed) && !runs(c, limit.probe) {
			unproved = append(unproved, fmt.Sprintf("it does not run %s, so %s is not proved", limit.probe, limit.key))
		}
	}
	return unproved
}

func runs(c *receipts.Case, probe string) bool {
	return slices.ContainsFunc(c.Work, func(work receipts.Work) bool { return work.Probe == probe })
}

// UncheckedNote names the probes that judge cases even without a limit but say
// nothing of this one, which skips them or never got to an answer; or it is "".
func (c *Case) UncheckedNote() string {
	probes := c.results.Plan.Workload.Probes
	var unchecked []string
	for probe, on := range map[string]bool{Retrieval: probes.Retrieval != nil, Tasks: probes.Tasks != nil, Transport: probes.Transport != nil} {
		if !on {
			continue
		}
		if t := tallyOf(c.valid(probe)); !runs(c.Case, probe) || t.outOfBudget > 0 && t.outOfBudget == t.checked() {
			unchecked = append(unchecked, probe)
		}
	}
	if len(unchecked) == 0 {
		return ""
	}
	slices.Sort(unchecked)
	return "not checked by " + strings.Join(unchecked, " or ")
}

func (c *Case) fault(group []*Measurement) string {
	probes := c.results.Plan.Workload.Probes
	switch group[0].Probe {
	case Speed:
		return loopFault(group)
	case Retrieval:
		return c.answerFault(group, "facts", "min_found", receipts.Or(probes.Retrieval, receipts.RetrievalProbe{}).MinFound)
	case Tasks:
		return c.answerFault(group, "tasks", "min_passed", receipts.Or(probes.Tasks, receipts.TasksProbe{}).MinPassed)
	case Fidelity:
		return fidelityFault(group, receipts.Or(probes.Fidelity, receipts.FidelityProbe{}))
	case reuseProbe:
		return reuseFault(group, receipts.Or(probes.Reuse, receipts.ReuseProbe{}).MinReused)
	case loadProbe:
		return loadFault(group, receipts.Or(probes.Load, receipts.LoadProbe{}))
	case Transport:
		return transportFault(group, probes.Transport)
	}
	return ""
}

func place(unit receipts.Unit) string {
	switch {
	case unit.Probe == loadProbe:
		return "load with " + unit.Item + " streams"
	case unit.Probe == Transport:
		return "transport through " + unit.Item
	case unit.Depth > 0:
		return fmt.Sprintf("%s at depth %d", unit.Probe, unit.Depth)
	}
	return unit.Probe
}

// answerFault holds right answers to the sweep's minimum. Without one, a case
// must stay near the best, and must not get most facts wrong. An answer that ran
// out of budget is no wrong one, but does not count towards a minimum either.
func (c *Case) answerFault(group []*Measurement, things, key string, minimum *receipts.Share) string {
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
	switch best := c.results.peers().best[spotOf(group[0].Unit)]; {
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
