package matrices

import (
	"fmt"
	"regexp"
	"slices"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// allExperts matches the ways in which people write the -ot rule that keeps every
// layer's experts, and nothing else, on the CPU.
var allExperts = regexp.MustCompile(`^(?:\.[*+])?(?:\\?\.)?(?:ffn_?(?:\.[*+]|\((?:(?:up|down|gate)\|?){3}\)))?_?exps(?:\\?\.[*+]?)?=CPU$`)

// ExpertsRuleAt returns the index of the only -ot among arguments if it does what
// --cpu-moe does, and otherwise -1.
func ExpertsRuleAt(args []string) int {
	i := slices.IndexFunc(args, settings.OverrideTensor.Is)
	if i < 0 || i+1 == len(args) || slices.ContainsFunc(args[i+1:], settings.OverrideTensor.Is) || !allExperts.MatchString(args[i+1]) {
		return -1
	}
	return i
}

// expertsSkip leaves only the least of the values of n_cpu_moe with which every
// layer's experts are on the CPU.
func (s *Sweep) expertsSkip(p Point, asked receipts.Settings, model receipts.Model) string {
	values, own := p.block.cpuMoE, receipts.Or(asked.CPUMoE, 0)
	if len(values) < 2 {
		return ""
	}
	args := s.argsOf(p)
	replaced := slices.ContainsFunc(p.Axes, func(a receipts.Axis) bool { return settings.OverrideTensor.Is(a.Name) })
	if i := ExpertsRuleAt(args); i >= 0 && !replaced && own > values[0] {
		return fmt.Sprintf("n_cpu_moe %d is the same as %d, since %s %s keeps all experts on the CPU; remove it", own, values[0], args[i], args[i+1])
	}
	if i, _ := slices.BinarySearch(values, model.Layers); model.Layers > 0 && i < len(values) && values[i] < own {
		return fmt.Sprintf("n_cpu_moe %d is the same as %d, since the model has %d layers", own, values[i], model.Layers)
	}
	return ""
}
