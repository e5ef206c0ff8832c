package results

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// defaultCheckpoints is the most checkpoints that any build keeps for a slot by default.
const defaultCheckpoints = 32

// turnCheckpoints is enough for a turn to go on from the one before, as a server
// makes two near the end of each prompt.
const turnCheckpoints = 4

// valueOf returns what the service gives a setting, by its last flag or else its variable.
// at is the value's place in Serve, or -1.
func (s *Service) valueOf(setting *settings.Setting) (value string, at int) {
	for i := len(s.Serve) - 1; i > 0; i-- {
		if setting.Is(s.Serve[i-1]) {
			return s.Serve[i], i
		}
	}
	return s.Env[setting.Variables[0]], -1
}

// set gives a setting another value, without changing the case's own record.
func (s *Service) set(setting *settings.Setting, value string) {
	s.Serve = slices.Clone(s.Serve)
	if _, at := s.valueOf(setting); at >= 0 {
		s.Serve[at] = value
	} else {
		s.Serve = append(s.Serve, setting.Flags[0], value)
	}
	s.Env = maps.Clone(s.Env)
	delete(s.Env, setting.Variables[0]) // some engines let it win over the flag
}

// boundPromptCache keeps the host prompt cache within the RAM that the guards left.
// A measurement never fills that cache, but a server in use does. What a goal's
// conversation used was inside the guards, and is never taken away.
func (s *Service) boundPromptCache(c *Case) {
	variable := settings.CacheRAM.Variables[0]
	if _, inEnv := s.Env[variable]; !inEnv && !slices.ContainsFunc(s.Argv, settings.CacheRAM.Is) {
		return // the engine has no such cache
	}
	own, _ := s.valueOf(settings.CacheRAM)
	byDefault := *settings.CacheRAM.Default
	wanted, origin := float64(byDefault), "the server's default of "+strconv.Itoa(byDefault)
	if mib, err := strconv.Atoi(own); err == nil {
		wanted, origin = float64(mib), "your "+own
	}
	if wanted < 0 {
		wanted = math.Inf(1)
	}

	// Most builds save a prompt before they evict others, and keep the last one even if
	// it exceeds the limit. So the cache holds at least one prompt, and briefly one more.
	// The slots' own checkpoints come first, and a saved prompt takes its slot's along.
	left := spareRAM(c)
	ofAll, ofOne := s.boundCheckpoints(c, max(left, 0))
	spare, prompt := left-ofAll, largestPrompt(c)+ofOne
	if wanted == 0 || max(wanted, prompt)+prompt <= spare {
		return
	}
	safe := 0.0
	if spare >= 2*prompt {
		safe = spare - prompt
	}
	limit := strconv.Itoa(int(safe))
	if talk := s.Plan.Goal.Conversation; talk != nil && talk.Streams > 1 {
		ready := lastReady(c)
		context := max(receipts.Or(ready.Effective.Context, 0), talk.Tokens())
		// What checkpoints copy is as large in a short chat as in a long one.
		fixed := receipts.Or(ready.CheckpointMiB, 0)
		chat := (largestPrompt(c)-fixed)*float64(talk.Tokens())/float64(context) + fixed/slotsOf(ready) + ofOne
		if used := min(math.Ceil(float64(talk.Streams)*chat), wanted); used > safe {
			s.Notes = append(s.Notes, fmt.Sprintf("The host prompt cache keeps %.0f MiB for the goal's conversations, which stayed inside the guards. "+
				"More or longer ones may not, as only %.0f MiB of RAM was left.", used, max(left, 0)))
			if used < wanted {
				s.set(settings.CacheRAM, strconv.Itoa(int(used)))
			}
			return
		}
	}
	s.set(settings.CacheRAM, limit)
	s.Notes = append(s.Notes, fmt.Sprintf("The host prompt cache is limited by %s %s, in place of %s, as the guards left %.0f MiB of RAM.",
		settings.CacheRAM.Flags[0], limit, origin, max(left, 0)))
}

// boundCheckpoints keeps the slots' checkpoints within spare MiB, and returns the most MiB
// that those of all slots, and of one, can then take. Only recurrent and sliding-window
// layers have any.
func (s *Service) boundCheckpoints(c *Case, spare float64) (ofAll, ofOne float64) {
	ready := lastReady(c)
	own, _ := s.valueOf(settings.Checkpoints)
	count, err := strconv.Atoi(own)
	if err != nil {
		count = defaultCheckpoints
	}
	each := receipts.Or(ready.CheckpointMiB, 0) // one in every slot
	least := 0
	if s.Plan.Goal.Conversation != nil {
		least = turnCheckpoints
	}
	if float64(count)*each > spare && count > least {
		count = max(int(spare/each), least)
		s.set(settings.Checkpoints, strconv.Itoa(count))
		s.Notes = append(s.Notes, fmt.Sprintf("The checkpoints of long conversations are limited by %s %d, as the guards left %.0f MiB of RAM.",
			settings.Checkpoints.Flags[0], count, spare))
	}
	ofAll = float64(max(count, 0)) * each
	return ofAll, ofAll / slotsOf(ready)
}

func slotsOf(ready receipts.Ready) float64 {
	return float64(max(receipts.Or(ready.Effective.Slots, 1), 1))
}

// lastReady returns the latest record of a launch that counts and gives the size of its
// state, or else an empty one.
func lastReady(c *Case) receipts.Ready {
	for _, m := range slices.Backward(c.Measurements()) {
		if ready := m.From.Ready; ready != nil && ready.StateMiB != nil {
			return *ready
		}
	}
	return receipts.Ready{}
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

// largestPrompt is the MiB of a saved prompt that fills the context. If no launch
// told, all the memory that the server held stands in as an upper bound.
func largestPrompt(c *Case) float64 {
	if state := lastReady(c).StateMiB; state != nil {
		return *state
	}
	usage := c.Usage()
	return receipts.Or(usage.PeakRAMMiB, 0) + receipts.Or(usage.PeakVRAMMiB, receipts.Or(usage.PeakBoardMiB, 0))
}
