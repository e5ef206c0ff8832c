package terminal

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/settings"
	"llamasweep/receipts/views/plaintext"
)

// The order in which columns give way on a narrow screen, from the last to the first.
const (
	YieldSpeed = iota + 1
	YieldAxis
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
// varies. It says in sentences what they have in common, which is "" if nothing is.
func CaseColumns(s plaintext.Screen, cases []*receipts.Case, withEngine bool) (columns []*plaintext.Column, common string) {
	ids, names := &plaintext.Column{Heading: "case"}, &plaintext.Column{Heading: "name"}
	var axes []string
	if withEngine {
		axes = append(axes, results.EngineAxis)
	}
	for _, c := range cases {
		if s.Width > 0 {
			ids.Cells = append(ids.Cells, cmp.Or(c.Name, c.ID[:min(len(c.ID), shortID)]))
		} else {
			ids.Cells, names.Cells = append(ids.Cells, c.ID), append(names.Cells, c.Name)
		}
		for _, axis := range c.Axes {
			if axis.Name != results.EngineAxis && !slices.Contains(axes, axis.Name) && valueOn(c, axis.Name) != "" {
				axes = append(axes, axis.Name)
			}
		}
	}
	columns = []*plaintext.Column{ids, names}
	constants := map[string]string{} // by the cases that have them
	for _, axis := range axes {
		if value, who := constantOn(cases, axis); who != "" {
			constants[who] += " " + axis + "=" + value
			continue
		}
		column := &plaintext.Column{Heading: axis, Yields: YieldAxis, Moves: true, Cells: make([]string, len(cases))}
		if known := settings.Spelled(axis); s.Width > 0 && known != nil && len(known.Flags) == 2 && !strings.HasPrefix(known.Flags[1], "--") {
			column.Heading = known.Flags[1] // its short spelling
		}
		if !slices.ContainsFunc(cases, func(c *receipts.Case) bool { return c.Name == "" && valueOn(c, axis) != "" }) {
			column.Yields = YieldLongAxis // the names tell these cases apart
		}
		for i, c := range cases {
			if column.Cells[i] = valueOn(c, axis); utf8.RuneCountInString(column.Cells[i]) > longValue {
				column.Yields = YieldLongAxis
			}
		}
		columns = append(columns, column)
	}
	for _, who := range slices.Sorted(maps.Keys(constants)) {
		common += " " + who + " has" + constants[who] + "."
	}
	return columns, strings.TrimSpace(common)
}

// valueOn is a case's value on an axis, or "". A name says more than that a case's flags are its own.
func valueOn(c *receipts.Case, axis string) string {
	value, _ := c.Axes.Get(axis)
	switch {
	case axis == results.EngineAxis:
		return c.Engine
	case c.Name != "" && axis == "args" && value == "custom":
		return ""
	}
	return value
}

// constantOn returns the one value that most cases have on an axis, and which those are: every row, or
// all but named cases that do not set it, as the baseline often does not. Both are "" if it varies.
func constantOn(cases []*receipts.Case, axis string) (value, who string) {
	var without []string
	for _, c := range cases {
		switch own := valueOn(c, axis); {
		case own == "" && c.Name != "":
			without = append(without, c.Name)
		case own == "" || value != "" && own != value:
			return "", ""
		default:
			value = own
		}
	}
	switch with := len(cases) - len(without); {
	case with < max(2, len(without)):
		return "", ""
	case len(without) > 0:
		return value, "Every row but " + strings.Join(results.Distinct(without), " and ")
	}
	return value, "Every row"
}

func definitions(cases []*results.Case) []*receipts.Case {
	all := make([]*receipts.Case, len(cases))
	for i, c := range cases {
		all[i] = c.Case
	}
	return all
}
