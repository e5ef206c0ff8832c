package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"llamasweep/matrices"
	"llamasweep/probes"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// dropRefused leaves out the work that a server with that API cannot do, and says why.
func dropRefused(c *receipts.Case, api string) (reasons []string) {
	c.Work = slices.DeleteFunc(c.Work, func(work receipts.Work) bool {
		reason := probes.Refuses(work.Probe, api)
		if reason != "" {
			reasons = append(reasons, reason)
		}
		return reason != ""
	})
	if len(reasons) > 0 && len(c.Work) == 0 {
		c.Skip = reasons[0]
	}
	return reasons
}

// warnOfUnproved says before anything runs that cases which skip a probe
// cannot meet its limit.
func (p *planner) warnOfUnproved() {
	for _, command := range p.Commands {
		for _, reason := range results.Unproved(&p.Record, &command.Case) {
			if p.isNew("unproved", reason) {
				p.log.Warn().Str("case", command.Case.ID).Str("detail", reason).Msg("case {case} cannot lead, nor any like it: {detail}")
			}
		}
	}
}

// resolveReference records what fidelity is measured against. It fails before
// anything runs if nothing could be compared with it.
func (p *planner) resolveReference() error {
	settings := p.Sweep.Probes.Fidelity
	if settings == nil || len(p.problems) > 0 {
		return nil
	}
	saved, err := p.Suite.SavedReference()
	switch {
	case err != nil:
		return err
	case saved != nil:
		p.Record.Reference.Saved = saved
		return p.checkReferenceDepths(slices.Sorted(maps.Keys(saved.Depths)))
	case settings.Reference != "":
		return p.matchReference(settings.Reference)
	}
	return nil
}

func (p *planner) matchReference(expression string) error {
	cases := make([]receipts.Case, len(p.Commands))
	for i, command := range p.Commands {
		cases[i] = command.Case
	}
	selector, err := matrices.NewSelector(expression, cases)
	if err != nil {
		return fmt.Errorf("probes.fidelity.reference: %w", err)
	}
	var depths []int
	for _, c := range cases {
		if own := fidelityDepths(c); len(own) > 0 && selector.Match(c, receipts.Pending) {
			p.Record.Reference.Cases, depths = append(p.Record.Reference.Cases, c.ID), append(depths, own...)
		}
	}
	if len(depths) == 0 {
		return errors.New("probes.fidelity.reference matches no case that runs the fidelity probe")
	}
	slices.Sort(depths)
	return p.checkReferenceDepths(slices.Compact(depths))
}

func (p *planner) checkReferenceDepths(has []int) error {
	shared := false
	for _, command := range p.Commands {
		for _, depth := range fidelityDepths(command.Case) {
			if slices.Contains(has, depth) {
				shared = true
			} else if p.isNew("reference depth", depth) {
				p.log.Warn().Int("depth", depth).Msg("the fidelity reference lacks depth {depth}, so there will be no KL there")
			}
		}
	}
	if !shared {
		return fmt.Errorf("probes.fidelity: no case has any of the reference's depths, %v; set depths to those", has)
	}
	return nil
}

func fidelityDepths(c receipts.Case) []int { return (&results.Case{Case: &c}).Depths(results.Fidelity) }
