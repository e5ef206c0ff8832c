package matrices

import (
	"math/bits"
	"slices"
	"strconv"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// takesFit reports whether an axis may have the value fit.
func takesFit(axis string) bool {
	return settings.ByAxis(axis).Places() || axis == settings.Context.Axis
}

func (a axis) hasFit() bool {
	return takesFit(a.name) && slices.ContainsFunc(a.spans, func(s span) bool { return s.text == receipts.FitValue })
}

// hasFit reports whether the value fit stands anywhere in the sweep.
func (s *Sweep) hasFit() bool {
	axes := slices.Clone(s.Matrix)
	for _, engine := range s.Engines {
		axes = append(axes, engine.Matrix...)
	}
	for _, e := range s.Include {
		axes = append(axes, e.axes...)
	}
	return slices.ContainsFunc(axes, axis.hasFit)
}

// maxFitCases bounds the cases with the value fit, each of which takes ten times the planning.
const maxFitCases = 10_000

// checkFit refuses too many cases with the value fit, and a point that has it on two axes,
// since either could take the memory.
func (r *reader) checkFit(s *Sweep) {
	total := 0.0
	for _, b := range s.blocks {
		first := ""
		for _, a := range b.axes {
			if !a.hasFit() {
				continue
			}
			if first != "" {
				r.fail(a.line, "%s and %s cannot both be fit, since either could take the memory; give one of them numbers", first, a.name)
				return
			}
			if first, total = a.name, total+b.axes.size()/a.size(); total > maxFitCases {
				r.fail(a.line, "more than %d cases have the value fit; use fewer values on the other axes", maxFitCases)
				return
			}
		}
	}
}

// FitAxis returns the axis on which the point has the value fit, or "".
func (p Point) FitAxis() string {
	for _, a := range p.Axes {
		if a.Value == receipts.FitValue && takesFit(a.Name) {
			return a.Name
		}
	}
	return ""
}

// Fitted returns the point with a number in place of fit, and whether exclude removes that
// by its axes alone.
func (p Point) Fitted(value int) (_ Point, excluded bool) {
	axis := p.FitAxis()
	p.Axes = slices.Clone(p.Axes)
	p.Axes[p.block.axes.index(axis)].Value = strconv.Itoa(value)
	return p, slices.ContainsFunc(p.block.excludesByAxes(), func(e *Selector) bool { return e.matchPoint(p, receipts.Settings{}) })
}

// FitValues lists the numbers that fit may become, from the least on the GPU or the shortest
// context to the most. slots is the number of slots among which the context is divided.
func FitValues(axis string, model receipts.Model, slots int) (values []int) {
	switch axis {
	case settings.CPUMoE.Axis, settings.CPUFFN.Axis:
		for layers := model.Layers; layers > 0 && (model.Experts > 0 || axis == settings.CPUFFN.Axis); layers-- {
			values = append(values, layers)
		}
		return append(values, 0)
	case settings.GPULayers.Axis:
		for layers := range model.Layers + 2 { // the output counts as one more
			values = append(values, layers)
		}
		return values
	}
	// Servers round a context to 256 tokens. Sixteen steps to a doubling are about 5% apart.
	for context := 512; context < model.TrainContext; context += max(256, 1<<(bits.Len(uint(context))-1)/16) {
		values = append(values, context*slots)
	}
	return append(values, model.TrainContext*slots)
}
