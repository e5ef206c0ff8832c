package results

import (
	"errors"
	"fmt"
	"strings"

	"llamasweep/receipts"
)

// Service is a case as it is handed back, to be served.
type Service struct {
	// Case has a Serve and an Env that stay inside the guards that the case passed.
	receipts.Case
	// Plan is that of the machine that ran the case, whose folder and shell it needs.
	Plan *receipts.Plan
	// LoadSeconds is how long its server takes to start, or 0 if that is not known.
	LoadSeconds float64
	// Notes are whole sentences that go wherever the command goes.
	Notes []string
}

// ServiceOf prepares a case for serving.
func ServiceOf(c *Case) Service {
	s := Service{Case: *c.Case, Plan: c.plan()}
	s.LoadSeconds, _ = LoadSeconds(c)
	if differences := c.derive().unpooled; differences != "" {
		s.Notes = append(s.Notes, fmt.Sprintf("This command does not always run the same settings: %s.", differences))
	}
	if len(c.Pinned) > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("llamasweep added %s. Without that the server may not run as it was measured.", strings.Join(c.Pinned, ", ")))
	}
	s.boundPromptCache(c)
	return s
}

// Best returns the leader among cases, and a line that says how far to trust it.
// If kinds of hardware have different leaders, the choice is the user's.
func (r *Results) Best(cases []*Case) (best *Case, standing string, err error) {
	var choices []string
	differ := false
	for _, ranking := range r.Rank(cases, r.Plan.Goal) {
		if leader := ranking.Leader(); leader != nil {
			differ = differ || best != nil && best.ID != leader.Case.ID
			best = leader.Case
			choices = append(choices, best.ID+" on "+best.Host())
			standing = fmt.Sprintf("case %s (%s) is the %s, by %s", best.ID, best.Label(), ranking.Title(), ranking.Objective)
			if best.AwaitsProof() {
				standing += "; warning: it is " + NotYetProved + ", so run again"
			}
		}
	}
	switch {
	case best == nil:
		return nil, "", errors.New("no case can lead; see why with status, or name one with --case")
	case differ:
		return nil, "", fmt.Errorf("each kind of hardware has its own leader; name one with --case: %s", strings.Join(choices, ", "))
	}
	return best, standing, nil
}

// Doubt warns of a case that is not known to work, or is "".
func Doubt(c *Case) string {
	if outcome, detail := c.Status(); outcome != receipts.OK {
		return strings.TrimSuffix(fmt.Sprintf("warning: case %s is %s: %s", c.ID, outcome, detail), ": ")
	}
	if gates := c.FailedGates(); len(gates) > 0 {
		return fmt.Sprintf("warning: case %s fails a check: %s", c.ID, gates[0])
	}
	return ""
}
