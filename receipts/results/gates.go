package results

import (
	"fmt"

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
// Such a case cannot lead. It is judged by today's limits and on what it has
// measured so far, so a probe that it does not run never fails it.
func (c *Case) FailedGates() []string {
	var failed []string
	for _, work := range c.Work {
		if work.Probe == Speed && !c.drafts() {
			continue
		}
		byItem := work.Probe == loadProbe || work.Probe == Transport
		for _, group := range c.settled(work.Probe, byItem) {
			if fault := c.fault(group); fault != "" {
				failed = append(failed, place(group[0].Unit)+": "+fault)
			}
		}
	}
	return failed
}

func (c *Case) fault(group []*Measurement) string {
	probes := c.results.Plan.Workload.Probes
	switch group[0].Probe {
	case Speed:
		return loopFault(group)
	case Retrieval:
		return c.answerFault(group, "facts", "min_found", or(probes.Retrieval, receipts.RetrievalProbe{}).MinFound)
	case Tasks:
		return c.answerFault(group, "tasks", "min_passed", or(probes.Tasks, receipts.TasksProbe{}).MinPassed)
	case Fidelity:
		return fidelityFault(group, or(probes.Fidelity, receipts.FidelityProbe{}))
	case reuseProbe:
		return reuseFault(group, or(probes.Reuse, receipts.ReuseProbe{}).MinReused)
	case loadProbe:
		return loadFault(group, or(probes.Load, receipts.LoadProbe{}))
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
// out of budget proves nothing, and is named apart from the wrong ones.
func (c *Case) answerFault(group []*Measurement, things, key string, minimum *receipts.Share) string {
	t := tallyOf(group)
	if t.checked() == 0 {
		if or(minimum, 0) > 0 {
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
	case t.proven()+rounding < best-peerMargin:
		return fmt.Sprintf("%s; the best case has %.0f%% right", summary, 100*best)
	case group[0].Probe == Retrieval && t.wrong > t.right:
		return summary
	}
	return ""
}
