package guards

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// card is one GPU of any make.
type card struct {
	receipts.GPU
	// variables are those that hide cards of its make, in the order they apply.
	variables []string
	// node is the device file that its users hold open, if that is known.
	node      string
	memory    sensor[memory]
	telemetry sensor[telemetry]
}

// memory is what is cheap to read from a card. Sizes are in MiB.
type memory struct {
	used, free *float64
	// gtt is the host RAM that an AMD card holds. With inRAM it is the pool that
	// used and free describe.
	gtt   *float64
	inRAM bool
	// holders maps the processes on the card to their VRAM. It is nil if the
	// driver does not list them. Their ids may be those of another namespace.
	holders map[int]*float64
	// moving is set if used changed while the holders were read.
	moving bool
	lost   bool
}

func (m memory) answered() bool { return m.used != nil || m.holders != nil }

// freeVRAM bounds a pool that lives in RAM by the RAM that is free.
func (m memory) freeVRAM(freeRAM *float64) *float64 {
	if m.inRAM && m.free != nil {
		return lowest(m.free, freeRAM)
	}
	return m.free
}

// telemetry is what takes milliseconds to read from a card.
type telemetry struct {
	joules            *float64 // since some time in the past
	watts             *float64 // only without joules
	celsius, clockMHz *float64
	busyPercent       *float64
	throttling        []string
	// workers maps processes to when they last kept the card busy.
	workers map[int]time.Time
}

// The reasons for throttling. A card at its power cap is working as designed.
const (
	powerCap   = "power cap"
	heat       = "heat"
	slowdown   = "hardware slowdown"
	powerBrake = "power brake"
)

// busyShare is the percentage of a card's time that counts as using it. A desktop
// at rest stays below it.
const busyShare = 15

// visible returns the cards that a process with the environment env would see.
// Where a variable cannot be mapped to cards it keeps them all, and returns that
// variable's setting in unmapped.
func visible(cards []*card, env map[string]string) (seen []*card, unmapped []string) {
	seen = cards
	for _, name := range settings.GPUVariables {
		value, set := env[name]
		if !set {
			continue
		}
		var governed, rest []*card
		for _, c := range seen {
			if slices.Contains(c.variables, name) {
				governed = append(governed, c)
			} else {
				rest = append(rest, c)
			}
		}
		// Unless told otherwise CUDA numbers cards by speed, which we cannot know.
		numbered := name != "CUDA_VISIBLE_DEVICES" ||
			(env["CUDA_DEVICE_ORDER"] == "PCI_BUS_ID" || alike(governed)) && !slices.ContainsFunc(governed, (*card).isInstance)
		if chosen, ok := choose(governed, value, numbered); ok && len(governed) > 0 {
			seen = append(chosen, rest...)
		} else if !alike(seen) {
			unmapped = append(unmapped, name+"="+value)
		}
	}
	return seen, unmapped
}

// isInstance reports whether the card is a part of one that MIG has divided.
func (c *card) isInstance() bool { return strings.HasPrefix(c.UUID, "MIG-") }

func alike(cards []*card) bool {
	return !slices.ContainsFunc(cards, func(c *card) bool { return c.Name != cards[0].Name })
}

// choose reads a list of indexes and UUIDs as the drivers do: up to the first
// entry that names no card.
func choose(cards []*card, list string, numbered bool) (chosen []*card, ok bool) {
	for entry := range strings.SplitSeq(list, ",") {
		entry = strings.TrimSpace(entry)
		index, err := strconv.Atoi(entry)
		switch {
		case err == nil && index >= 0 && !numbered:
			return nil, false
		case strings.HasPrefix(entry, "GPU-"), strings.HasPrefix(entry, "MIG-"):
			index = slices.IndexFunc(cards, func(c *card) bool { return strings.HasPrefix(c.UUID, entry) })
			if index < 0 && (strings.HasPrefix(entry, "MIG-") || slices.ContainsFunc(cards, (*card).isInstance)) {
				return nil, false // a MIG instance can also be named by its card
			}
		case err != nil:
			index = -1
		}
		if index < 0 || index >= len(cards) || slices.Contains(chosen, cards[index]) {
			break
		}
		chosen = append(chosen, cards[index])
	}
	return chosen, true
}
