package serving

import (
	"errors"
	"fmt"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// Best returns the leader among cases, and a line that says how far to trust it.
// If kinds of hardware have different leaders, the choice is the user's.
func Best(r *results.Results, cases []*results.Case) (best *results.Case, standing string, err error) {
	var choices []string
	differ := false
	for _, ranking := range r.Rank(cases, r.Plan.Goal) {
		if leader := ranking.Leader(); leader != nil {
			differ = differ || best != nil && best.ID != leader.Case.ID
			best, choices = leader.Case, append(choices, leader.Case.ID+" on "+leader.Case.Host())
			standing = fmt.Sprintf("case %s (%s) is the %s, by %s", best.ID, best.Label(), ranking.Title(), ranking.Objective)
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

// Standing warns of a case that is not known to work, or is "".
func Standing(c *results.Case) string {
	if outcome, detail := c.Status(); outcome != receipts.OK {
		return strings.TrimSuffix(fmt.Sprintf("warning: case %s is %s: %s", c.ID, outcome, detail), ": ")
	}
	if gates := c.FailedGates(); len(gates) > 0 {
		return fmt.Sprintf("warning: case %s fails a check: %s", c.ID, gates[0])
	}
	return ""
}
