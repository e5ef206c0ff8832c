package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"llamasweep/matrices"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/sweep/plan"
)

// pointToBisect picks one of the cases that an expression allows: what the user runs
// today, or else the best that the sweep has measured with any build, or else the first.
func pointToBisect(s *matrices.Sweep, where string) (matrices.Point, error) {
	points, err := pointsFromSource(s, where)
	if err != nil {
		return matrices.Point{}, err
	}
	r, err := results.Load(plan.ResultsDir(s.File))
	if err != nil { // the sweep need not have run
		r = results.New()
	}
	measured := r.Former()
	slices.Reverse(measured)
	measured = append(measured, r.Cases()...)
	chosen := slices.IndexFunc(points, func(p matrices.Point) bool { return p.Baseline })
	for _, ranking := range r.Rank(measured, r.Plan.Goal) {
		for i := 0; chosen < 0 && i < len(ranking.Entries); i++ {
			chosen = slices.IndexFunc(points, func(p matrices.Point) bool { return cameFrom(ranking.Entries[i].Case, p) })
		}
	}
	point := points[max(chosen, 0)]
	axis := point.FitAxis()
	if axis == "" {
		return point, nil
	}
	// All commits must run the same number. The earlier build's shows which no longer fit.
	for _, c := range measured {
		if number, err := strconv.Atoi(results.AxisValue(c, axis)); err == nil && cameFrom(c, point) {
			point, _ = point.Fitted(number)
			return point, nil
		}
	}
	return point, plan.Mistake(s.File, fmt.Errorf("bisect needs a number for %s: run the sweep first to settle its fit, or write one", axis))
}

// pointsFromSource lists the points that an expression picks among those of engines with a source.
func pointsFromSource(s *matrices.Sweep, where string) ([]matrices.Point, error) {
	points := slices.DeleteFunc(s.Expand(), func(p matrices.Point) bool { return p.Engine.Source == nil })
	if len(points) == 0 {
		return nil, plan.Mistake(s.File,
			errors.New("bisect builds commits, so it needs an engine with a source: {repo: FOLDER, build: COMMAND, binary: PATH}"))
	}
	var cases []receipts.Case
	for _, p := range points {
		cases = append(cases, p.Labels())
	}
	selector, err := matrices.NewSelector(where, cases)
	if err != nil {
		return nil, plan.SelectorError{Err: fmt.Errorf("--where: %w", err)}
	}
	if points = slices.DeleteFunc(points, func(p matrices.Point) bool { return !selector.Match(p.Labels(), receipts.Pending) }); len(points) == 0 {
		return nil, plan.SelectorError{Err: fmt.Errorf("--where %q matches no case of an engine with a source; here it can test only the engine, the name and the axes", where)}
	}
	return points, nil
}

func cameFrom(c *results.Case, p matrices.Point) bool {
	c = cmp.Or(c.FittedFor(), c)
	return p.Engine.Name == c.Engine && slices.Equal(p.Axes, c.Axes)
}
