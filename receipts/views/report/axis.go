package report

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
	"llamasweep/receipts/views/public"
)

// An axis lists its values in rising order if they are numbers, else as first seen.
type axis struct {
	name   string
	values []string
	place  map[string]int // of each of values
	filter public.Filter
	stem   string // what the names of all its models start with
}

// varying lists the axes, the engine first, on which some cases differ.
func varying(cases []*results.Case, filter public.Filter) []axis {
	var axes []axis
	for _, name := range results.AxisNames(cases, results.EngineAxis) {
		a := axis{name: name, place: map[string]int{}, filter: filter}
		for _, c := range cases {
			a.values = append(a.values, a.of(c))
		}
		a.values = results.Distinct(a.values)
		slices.SortStableFunc(a.values, func(x, y string) int { return cmp.Compare(magnitude(x), magnitude(y)) })
		for place, value := range a.values {
			a.place[value] = place
		}
		if name == "model" {
			a.stem = a.sharedStem()
		}
		axes = append(axes, a)
	}
	return slices.DeleteFunc(axes, func(a axis) bool { return len(a.values) < 2 })
}

// magnitude is a value as a number, or 0 if it is none.
func magnitude(value string) float64 {
	n, _ := strconv.ParseFloat(value, 64)
	return n
}

// of returns a case's value on the axis; "" if it sets none.
func (a axis) of(c *results.Case) string {
	return results.AxisValue(c, a.name)
}

// show spells a value as people write it.
func (a axis) show(value string) string {
	if n, err := strconv.Atoi(value); err == nil && a.name == "context" {
		return plaintext.Tokens(n)
	}
	if value == "" {
		return ""
	}
	if value = a.filter.Axis(a.name, value); a.stem != "" {
		return receipts.ModelStem(strings.TrimPrefix(value, a.stem))
	}
	return value
}

// sharedStem is what to cut from the values, so that quantizations of one model go by their last word.
func (a axis) sharedStem() string {
	var shown []string
	for _, value := range a.values {
		if value != "" {
			shown = append(shown, receipts.ModelStem(a.show(value)))
		}
	}
	return plaintext.SharedStem(shown)
}

// setting spells a value with its axis.
func (a axis) setting(value string) string {
	if a.name == results.EngineAxis || value == "" {
		return value
	}
	return a.name + "=" + a.show(value)
}

// settings spells where a case stands on some axes.
func settings(axes []axis, c *results.Case) string {
	words := make([]string, len(axes))
	for i, a := range axes {
		words[i] = a.setting(a.of(c))
	}
	return join(" ", words...)
}
