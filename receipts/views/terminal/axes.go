package terminal

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
)

// The order in which columns give way on a narrow screen, from the last to the first.
const (
	YieldAxis = iota + 1
	YieldFigure
	YieldLongAxis
	YieldNote
	YieldDetail
)

const (
	// longValue is the length beyond which an axis's values crowd out the figures.
	longValue = 16
	// shortID is how much of an id a terminal shows. --case takes the start of an id.
	shortID = 6
)

// CaseColumns returns the columns that tell some cases apart: their ids, and each axis that
// varies. It says in a sentence what they have in common, which is "" if nothing is.
func CaseColumns(s plaintext.Screen, cases []*receipts.Case, withEngine bool) (columns []*plaintext.Column, common string) {
	ids, names := &plaintext.Column{Heading: "case"}, &plaintext.Column{Heading: "name"}
	var axes, apart []string
	if withEngine {
		axes = append(axes, results.EngineAxis)
	}
	for _, c := range cases {
		if s.Width > 0 {
			ids.Cells = append(ids.Cells, cmp.Or(c.Name, c.ID[:min(len(c.ID), shortID)]))
		} else {
			ids.Cells, names.Cells = append(ids.Cells, c.ID), append(names.Cells, c.Name)
		}
		if standsApart(c) {
			apart = append(apart, c.Name)
			continue
		}
		for _, axis := range c.Axes {
			if axis.Name != results.EngineAxis && !slices.Contains(axes, axis.Name) {
				axes = append(axes, axis.Name)
			}
		}
	}
	columns = []*plaintext.Column{ids, names}
	var constants []string
	for _, axis := range axes {
		column := &plaintext.Column{Heading: axis, Yields: YieldAxis, Moves: true, Cells: make([]string, len(cases))}
		var values []string // of the cases that have a say in whether it varies
		for i, c := range cases {
			if column.Cells[i], _ = c.Axes.Get(axis); axis == results.EngineAxis {
				column.Cells[i] = c.Engine
			}
			if utf8.RuneCountInString(column.Cells[i]) > longValue {
				column.Yields = YieldLongAxis
			}
			if axis == results.EngineAxis || !standsApart(c) {
				values = append(values, column.Cells[i])
			}
		}
		if len(values) > 1 && len(slices.Compact(values)) == 1 {
			constants = append(constants, axis+"="+values[0])
		} else {
			columns = append(columns, column)
		}
	}
	switch {
	case len(constants) == 0:
		return columns, ""
	case len(apart) > 0 && len(apart) < len(cases):
		return columns, "All but " + strings.Join(results.Distinct(apart), " and ") + " have " + strings.Join(constants, " ") + "."
	}
	return columns, "All have " + strings.Join(constants, " ") + "."
}

func definitions(cases []*results.Case) []*receipts.Case {
	all := make([]*receipts.Case, len(cases))
	for i, c := range cases {
		all[i] = c.Case
	}
	return all
}

// standsApart reports whether a case has only a name and flags of its own, as the baseline usually does.
func standsApart(c *receipts.Case) bool {
	return c.Name != "" && !slices.ContainsFunc(c.Axes, func(axis receipts.Axis) bool {
		return axis.Name != results.EngineAxis && axis != receipts.Axis{Name: "args", Value: "custom"}
	})
}

// OutcomeTone is the colour of an outcome.
func OutcomeTone(outcome receipts.Outcome) plaintext.Tone {
	switch outcome {
	case receipts.OK:
		return plaintext.Good
	case receipts.OutOfMemory, receipts.Crashed:
		return plaintext.Bad
	case receipts.Guard, receipts.Timeout, receipts.Invalid:
		return plaintext.Warn
	}
	return plaintext.Idle
}
