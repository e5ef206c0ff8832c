package results

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// Service is a case as it is handed back, to be served.
type Service struct {
	// Case has a Serve and an Env that stay inside the guards that the case passed.
	receipts.Case
	// Plan is that of the machine that ran the case, whose folder and shell it needs.
	Plan *receipts.Plan
	// Notes are whole sentences that go wherever the command goes.
	Notes []string
}

// ServiceOf prepares a case for serving.
func ServiceOf(c *Case) Service {
	s := Service{Case: *c.Case, Plan: c.plan()}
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

// defaultPromptCacheMiB is llama-server's --cache-ram if nothing sets it.
const defaultPromptCacheMiB = 8192

// boundPromptCache keeps the host prompt cache within the RAM that the guards left.
// A measurement never fills that cache, but a server in use does.
func (s *Service) boundPromptCache(c *Case) {
	variable := settings.CacheRAM.Variables[0]
	own, inEnv := s.Env[variable]
	if !inEnv && !slices.ContainsFunc(s.Argv, settings.CacheRAM.Is) {
		return // the engine has no such cache
	}
	at := -1 // of the flag's value in Serve
	for i := 1; i < len(s.Serve); i++ {
		if settings.CacheRAM.Is(s.Serve[i-1]) {
			at, own = i, s.Serve[i]
		}
	}
	wanted, origin := float64(defaultPromptCacheMiB), "the server's default of "+strconv.Itoa(defaultPromptCacheMiB)
	if mib, err := strconv.Atoi(own); err == nil {
		wanted, origin = float64(mib), "your "+own
	}
	if wanted < 0 {
		wanted = math.Inf(1)
	}

	// Most builds save a prompt before they evict others, and keep the last one even if
	// it exceeds the limit. So the cache holds at least one prompt, and briefly one more.
	spare, prompt := spareRAM(c), largestPrompt(c)
	if wanted == 0 || max(wanted, prompt)+prompt <= spare {
		return
	}
	limit := "0"
	if spare >= 2*prompt {
		limit = strconv.Itoa(int(spare - prompt))
	}
	if s.Serve = slices.Clone(s.Serve); at >= 0 {
		s.Serve[at] = limit
	} else {
		s.Serve = append(s.Serve, settings.CacheRAM.Flags[0], limit)
	}
	s.Env = maps.Clone(s.Env)
	delete(s.Env, variable) // some engines let it win over the flag
	s.Notes = append(s.Notes, fmt.Sprintf("The host prompt cache is limited by %s %s, in place of %s, as the guards left %.0f MiB of RAM.",
		settings.CacheRAM.Flags[0], limit, origin, max(spare, 0)))
}

// spareRAM is how many MiB more a case could have taken without breaking a guard.
// It is infinite if no guard limits RAM.
func spareRAM(c *Case) float64 {
	guards, usage, spare := c.guards(), c.Usage(), math.Inf(1)
	if guards.MaxRAM > 0 && usage.PeakRAMMiB != nil {
		spare = float64(guards.MaxRAM) - *usage.PeakRAMMiB
	}
	if guards.MinFreeRAM > 0 && usage.MinFreeRAMMiB != nil {
		spare = min(spare, *usage.MinFreeRAMMiB-float64(guards.MinFreeRAM))
	}
	return spare
}

// largestPrompt bounds the MiB of one saved prompt by all the memory that the server held.
func largestPrompt(c *Case) float64 {
	usage := c.Usage()
	return receipts.Or(usage.PeakRAMMiB, 0) + receipts.Or(usage.PeakVRAMMiB, receipts.Or(usage.PeakBoardMiB, 0))
}
