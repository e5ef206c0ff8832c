package settings

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"llamasweep/receipts"
)

// LayersOnCPU are the settings that keep a part of each of the first so many layers on the CPU.
// Each use of their flags moves weights, and none moves them back.
var LayersOnCPU = []*Setting{CPUMoE, CPUFFN}

// KeepsOnCPU reports whether one of LayersOnCPU is above 0.
func KeepsOnCPU(asked *receipts.Settings) bool {
	return slices.ContainsFunc(LayersOnCPU, func(s *Setting) bool { return *s.NumberIn(asked) > 0 })
}

// ServerPlaces reports whether a case leaves it to the server's fitting to place the weights.
// Only a case in which the server chooses something has no family.
func ServerPlaces(c *receipts.Case) bool {
	return c.Family == "" && c.Asked.GPULayers == nil && !KeepsOnCPU(&c.Asked)
}

// UnlabelZeros takes n_cpu_moe=0 and n_cpu_ffn=0 off a case that asks the server to place the weights.
// There a 0 only cancels an earlier flag, and the server moves as much to the CPU as it needs to.
func UnlabelZeros(c *receipts.Case) {
	asks := func(word string) bool { return GPULayers.Is(word) || Fit.Is(word) }
	for _, s := range LayersOnCPU {
		at := slices.Index(c.Axes, receipts.Axis{Name: s.Axis, Value: "0"})
		if at >= 0 && c.Fit == "" && ServerPlaces(c) && slices.ContainsFunc(c.Serve, asks) {
			c.Axes, *s.Number(&c.Asked) = slices.Concat(c.Axes[:at], c.Axes[at+1:]), nil
		}
	}
}

// AllLayers is more layers than any model has, and every build takes it.
const AllLayers = 999

// FFNTensors matches the part of a tensor's name, between two dots, that marks it for --n-cpu-ffn.
const FFNTensors = "ffn_(up|down|gate)"

// FFNRule returns the -ot rule that does what --n-cpu-ffn does with a count above 0. It has no
// backslash, which each kind of file would need quoted in its own way.
func FFNRule(layers int) string {
	layers = min(layers, AllLayers)
	var tens []string
	for first := 0; first < layers; first += 10 {
		tens = append(tens, fmt.Sprintf("%s[0-%d]", strings.TrimSuffix(strconv.Itoa(first), "0"), min(layers-first, 10)-1))
	}
	return "blk.(" + strings.Join(tens, "|") + ")." + FFNTensors + ".weight=CPU"
}

// lastRuleLayer matches the tens and the units of the last layer in an FFNRule.
var lastRuleLayer = regexp.MustCompile(`(\d*)\[0-(\d)\]\)`)

// WithFFNFlag returns some arguments with --n-cpu-ffn in the place of an -ot that holds an FFNRule.
func WithFFNFlag(args []string) []string {
	for i := 1; i < len(args); i++ {
		if !OverrideTensor.Is(args[i-1]) {
			continue
		}
		if match := lastRuleLayer.FindStringSubmatch(args[i]); match != nil {
			if last, err := strconv.Atoi(match[1] + match[2]); err == nil && FFNRule(last+1) == args[i] {
				return slices.Concat(args[:i-1], []string{CPUFFN.Flags[0], strconv.Itoa(last + 1)}, args[i+1:])
			}
		}
	}
	return args
}

// Argv returns a case's command line, with its n_cpu_ffn as the flag even if its engine got the rule.
func Argv(c *receipts.Case) []string {
	if c.Asked.CPUFFN == nil {
		return c.Argv
	}
	return WithFFNFlag(c.Argv)
}
