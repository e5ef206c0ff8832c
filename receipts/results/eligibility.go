package results

import (
	"cmp"
	"fmt"
	"slices"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// Sound reports whether a case has finished all its work at least once, and
// nothing stands against it.
func (c *Case) Sound() bool {
	outcome := c.derive().outcome
	return outcome == receipts.OK || outcome == receipts.Pending && len(c.derived.live) > 0 && c.Finished(1)
}

// TradesQuality reports whether keep_kv stops a case from leading: its KV cache is smaller
// than the baseline's, and it is held to no limit on fidelity.
func (c *Case) TradesQuality() bool {
	probes := c.results.Plan.Workload.Probes
	if probes.Fidelity == nil || !probes.Fidelity.KeepKV || len(fidelityProbe.limits(probes)) > 0 && runs(c.Case, Fidelity) {
		return false
	}
	smaller := func(own, theirs string) bool { return settings.KVBits(own) < settings.KVBits(theirs) }
	for _, id := range slices.Backward(c.results.Plan.Cases) { // the include entries come last
		if today := c.results.definitions[id]; today != nil && today.Baseline {
			return smaller(c.Asked.KType, today.Asked.KType) || smaller(c.Asked.VType, today.Asked.VType)
		}
	}
	return smaller(c.Asked.KType, "") || smaller(c.Asked.VType, "")
}

const partlyMeasured = "has yet to pass all its depths and probes"

// whyBarred says why an entry cannot lead, or is "".
func (o Objective) whyBarred(e Entry) string {
	if noRoom := o.NoRoom(e.Case); noRoom != "" {
		return noRoom
	}
	if e.Value == nil && o.Kind().NoDepth {
		return "it has no " + o.Kind().Metric
	} else if e.Value == nil {
		return fmt.Sprintf("not measured at depth %d", o.At)
	}
	if failed := e.Case.Failure(); failed != nil {
		return fmt.Sprintf("%s in round %d", failed.End.Outcome, failed.Round)
	}
	if gates := e.Case.FailedGates(); len(gates) > 0 {
		return gates[0]
	}
	if e.Case.TradesQuality() {
		return "has a smaller KV cache than the baseline, and no limit on fidelity allows that"
	}
	if outcome := e.Case.Outcome(); outcome == receipts.Pending && !e.Case.Sound() {
		return partlyMeasured
	} else if !e.Case.Sound() {
		return string(outcome)
	}
	return o.Shortfall(e.Case)
}

// NoRoom says that a case's context cannot hold the goal's prompt and answer
// together, or is "". An answer whose length the goal leaves open needs one token.
// Whether slots that share a context hold all streams is known once they have run.
func (o Objective) NoRoom(c *Case) string {
	shortened := func(m *Measurement) bool { return slices.Contains(m.Flags, receipts.FlagShortened) }
	if o.Kind().NoDepth && slices.ContainsFunc(o.measurements(c), shortened) {
		return "its context cannot hold the goal's streams, so their prompts were shortened"
	}
	if o.Depth+o.Prompt+o.Generate == 0 {
		return ""
	}
	prompt := cmp.Or(int(max(o.Depth, o.Prompt)), o.At)
	needed := prompt + max(int(o.Generate), 1)
	if context, known := slotContext(c); known && context < needed {
		return fmt.Sprintf("its context of %d cannot hold the goal's %d tokens", context, needed)
	}
	return ""
}

// Shortfall says which of the goal's minimum speeds a case misses, or is "".
func (o Objective) Shortfall(c *Case) string {
	floors := receipts.Guards{MinDecodeTPS: o.MinDecodeTPS, MinPrefillTPS: o.MinPrefillTPS}
	for _, metric := range []string{DecodeTPS, PrefillTPS} {
		if breach := check(floors, "min_"+metric, receipts.Known(o.Speed(c, metric))); breach != nil {
			return Describe(*breach)
		}
	}
	return ""
}
