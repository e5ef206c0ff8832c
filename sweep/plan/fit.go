package plan

import (
	"cmp"
	"fmt"
	"slices"

	"llamasweep/launcher"
	"llamasweep/launcher/dialect"
	"llamasweep/matrices"
	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// fitPoint is a point with the value fit, and the numbers that this may become.
type fitPoint struct {
	planner *planner
	point   matrices.Point
	values  []int
}

// at resolves the point with one of its values.
func (f *fitPoint) at(index int) candidate {
	point, excluded := f.point.Fitted(f.values[index])
	if excluded {
		return candidate{}
	}
	c := f.planner.resolve(&point)
	if c.command != nil {
		c.command.Case.Fit = f.point.FitAxis()
	}
	return c
}

// resolveUnfitted makes one case of a point with the value fit. Its id comes from its most
// demanding candidate, so it does not depend on the memory that is free.
func (p *planner) resolveUnfitted(point *matrices.Point, engine *launcher.Engine) candidate {
	f, err := p.newFitPoint(point, engine)
	if err != nil {
		return candidate{err: err}
	}
	var most, skipped candidate
	for ; len(f.values) > 0; f.values = f.values[:len(f.values)-1] {
		if most = f.at(len(f.values) - 1); most.err != nil {
			return most
		} else if most.runs() {
			break
		}
		if skipped.command == nil {
			skipped = most
		}
	}
	for len(f.values) > 1 && !f.at(0).runs() { // such as a context too short for every depth
		f.values = f.values[1:]
	}
	if len(f.values) == 0 {
		most = skipped
	}
	if most.command != nil {
		c, axis := &most.command.Case, point.FitAxis()
		c.ID, c.Family, c.Argv, c.Serve, c.Pinned = extendHash(c.ID, "fit "+axis), "", nil, nil, nil
		c.Axes = slices.Clone(c.Axes)
		c.Axes[slices.IndexFunc(c.Axes, func(a receipts.Axis) bool { return a.Name == axis })].Value = receipts.FitValue
		*settings.ByAxis(axis).Number(&c.Asked) = nil
		p.fits.Store(c.ID, f)
	}
	return most
}

func (c candidate) runs() bool { return c.command != nil && c.command.Case.Skip == "" }

// newFitPoint finds the point's model, and lists the values that this allows.
func (p *planner) newFitPoint(point *matrices.Point, engine *launcher.Engine) (*fitPoint, error) {
	const anyValue = 1 << 20
	axis := point.FitAxis()
	sample, _ := point.Fitted(anyValue)
	command, err := engine.Command(p.recipe(&sample))
	if err != nil {
		return nil, err
	}
	if command.Model.Layers == 0 || command.Model.TrainContext == 0 {
		return nil, &dialect.Mistake{Subject: axis, Cause: fmt.Sprintf("%s: fit needs to read the model's GGUF file; name that under model, or give numbers", axis)}
	}
	slots := anyValue / cmp.Or(receipts.Or(command.Case.Asked.SlotContext, 0), anyValue)
	if axis != settings.Context.Axis {
		slots = 1
	}
	f := &fitPoint{planner: p, point: *point, values: matrices.FitValues(axis, *command.Model, slots)}
	if axis == settings.Context.Axis && command.FitsItself() { // or the server would move weights to make any context fit
		f.point.Bundle = append(slices.Clip(point.Bundle), "-ngl", "999")
	}
	return f, nil
}

// Candidates returns the commands that an unfitted case may become, by an index below count.
// They go from the least on the GPU, or the shortest context, to the most. A value that
// exclude removes gives the command of the one before it.
func (p *Plan) Candidates(id string) (count int, at func(index int) *launcher.Command) {
	stored, _ := p.fits.Load(id)
	f, ok := stored.(*fitPoint)
	if !ok {
		return 0, nil
	}
	return len(f.values), func(index int) *launcher.Command {
		for ; ; index-- {
			if c := f.at(index); c.runs() || index == 0 {
				return cmp.Or(p.byID[c.command.Case.ID], c.command)
			}
		}
	}
}

// Candidate returns the one of an unfitted case's candidates that has an id, and makes it known
// to Command. It is nil if there is none.
func (p *Plan) Candidate(unfitted, id string) *launcher.Command {
	count, at := p.Candidates(unfitted)
	for i := 0; i < count && p.byID[id] == nil; i++ {
		if command := at(i); command.Case.ID == id {
			p.byID[id] = command
		}
	}
	return p.byID[id]
}
