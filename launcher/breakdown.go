package launcher

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// Buffers is the memory that a server allocates on one kind of device, in MiB.
type Buffers struct{ Weights, Cache, Compute float64 }

// Breakdown is a server's buffers over all its GPUs, and on the host. It leaves out what
// the driver and the program itself take.
type Breakdown struct{ GPU, Host Buffers }

// otherMemoryFlags move memory too, and llama-fit-params takes them.
var otherMemoryFlags = strings.Fields(`--split-mode -sm --tensor-split -ts --main-gpu -mg --swa-full --override-kv
	--kv-offload -kvo --no-kv-offload -nkvo --op-offload --no-op-offload --repack --no-repack -nr --no-host`)

// MemoryArgs yields those of a llama-server's arguments that llama-fit-params needs, each
// a flag and its value, if it has one.
func MemoryArgs(args []string) func(yield func(*settings.Setting, []string) bool) {
	return func(yield func(*settings.Setting, []string) bool) {
		for i, word := range args {
			if !strings.HasPrefix(word, "-") {
				continue
			}
			s, end := settings.Spelled(word), i+1
			if end < len(args) && !settings.IsFlag(args[end]) {
				end++
			}
			moves := s.Sizes() || s == settings.FlashAttn || s == settings.Parallel || s == settings.Device ||
				s == settings.AllCPUMoE || s == settings.OverrideTensor || slices.Contains(otherMemoryFlags, word)
			if moves && !yield(s, args[i:end]) {
				return
			}
		}
	}
}

// Estimable reports whether the case is a llama-server that we launch, on a model that is
// on this machine.
func (c *Command) Estimable() bool {
	return c.engine != nil && c.engine.launchesLlama() && c.Model.Layers > 0 && len(c.Model.Files) > 0
}

// MayUseGPU reports whether the case's engine is built for a GPU, as far as can be seen.
func (c *Command) MayUseGPU() bool { return c.engine.mayUseGPU() }

// FitsItself reports whether the server may change the case's settings to fit in memory.
func (c *Command) FitsItself() bool { return c.Estimable() && c.Case.Family == "" }

// Breakdown asks the llama-fit-params beside an Estimable case's engine what a server
// would allocate for it, or for another case of its family. It loads no weights.
func (c *Command) Breakdown(ctx context.Context, of *receipts.Case) (Breakdown, error) {
	// With the layers set, the program does not go on to search for a placement of its own.
	args := []string{"-v", "-m", c.Model.Files[0].Path}
	if of.Asked.GPULayers == nil {
		args = append(args, "-ngl", "999")
	}
	for s, words := range MemoryArgs(of.Argv[min(len(c.engine.identity.Prefix), len(of.Argv)):]) {
		if s != settings.GPULayers || words[len(words)-1] != "auto" {
			args = append(args, words...)
		}
	}
	output, err := c.engine.identity.FitParams(ctx, args, c.env.Entries)
	if breakdown, ok := parseBreakdown(output); ok { // it exits with 1 if the case does not fit
		return breakdown, nil
	}
	return Breakdown{}, cmp.Or(err, errors.New("llama-fit-params printed no breakdown"))
}

// breakdownRow matches a device's name, and then its weights, cache and compute buffers.
var breakdownRow = regexp.MustCompile(`\|   - ([^|]+)\|.*?= +(\d+) \+ +(\d+) \+ +(\d+)`)

// parseBreakdown reads the first table of the output, which is for the arguments as given.
func parseBreakdown(output string) (b Breakdown, ok bool) {
	const heading = "| memory breakdown [MiB]" // its column is as wide as the longest name of a device
	_, table, _ := strings.Cut(output, heading)
	table, _, _ = strings.Cut(table, heading)
	for _, row := range breakdownRow.FindAllStringSubmatch(table, -1) {
		side := &b.Host
		if strings.Contains(row[1], "(") { // a device has a description
			side = &b.GPU
		}
		for i, part := range []*float64{&side.Weights, &side.Cache, &side.Compute} {
			mib, _ := strconv.ParseFloat(row[2+i], 64) // it matched as digits
			*part += mib
		}
		ok = true
	}
	return b, ok
}
