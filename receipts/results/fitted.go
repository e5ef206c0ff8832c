package results

import (
	"fmt"
	"slices"

	"llamasweep/receipts"
)

// Within returns the part of some work that fits in a slot of so many tokens. It is not
// enough if nothing is left, or if the speed probe has lost every depth.
func Within(work []receipts.Work, context int) (part []receipts.Work, enough bool) {
	for _, w := range work {
		if len(w.Depths) > 0 && w.Probe != Bench { // that one runs without the server
			w.Depths = slices.DeleteFunc(slices.Clone(w.Depths), func(depth int) bool { return depth+w.Generate >= context })
			if len(w.Depths) == 0 && w.Probe == Speed {
				return nil, false
			} else if len(w.Depths) == 0 {
				continue
			}
		}
		part = append(part, w)
	}
	return part, len(part) > 0
}

// SameDepths reports whether two lists of work have the same depths, probe by probe.
func SameDepths(a, b []receipts.Work) bool {
	return slices.EqualFunc(a, b, func(a, b receipts.Work) bool { return slices.Equal(a.Depths, b.Depths) })
}

// FittedContext is the context of a slot that the case's work was cut down to, or 0.
func (c *Case) FittedContext() int { return c.fitted }

// fitWork takes from a case that leaves its context to the server the depths that the
// server's choice cannot hold. The first launch with enough room decides, so that a later
// one with less free memory hides nothing that was measured.
func (c *Case) fitWork() {
	planned := c.results.definitions[c.ID]
	c.Case, c.fitted, c.derived.epoch = planned, 0, 0
	if planned.Asked.Context != nil {
		return
	}
	for _, l := range c.Launches {
		if l.Superseded || l.Ready == nil || l.Ready.Effective.SlotContext == nil {
			continue
		}
		context := *l.Ready.Effective.SlotContext
		part, enough := Within(planned.Work, context)
		if !enough {
			continue
		}
		if !SameDepths(part, planned.Work) {
			own := *planned
			own.Work, c.Case, c.fitted = part, &own, context
		}
		return
	}
}

// fittedNote says what fitWork left out, or is "".
func (c *Case) fittedNote() string {
	if c.fitted == 0 {
		return ""
	}
	return fmt.Sprintf("the server chose a context of %d, so deeper prompts are left out; set context to measure them", c.fitted)
}
