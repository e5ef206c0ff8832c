package forecast

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"llamasweep/receipts/results"
)

// Dimension is the engine, or an axis, in which a sweep's cases differ.
type Dimension struct {
	Name string
	// Ranks places each level between 0 and 1 by its order among the numbers. It
	// is NaN for a level that is no number. Users space values as they matter,
	// ubatch by doubling and threads evenly, so order serves better than size.
	Ranks []float64
	// Levels holds each case's index into Ranks.
	Levels []int
}

// Rank returns where the i-th case lies in the dimension, or NaN.
func (d *Dimension) Rank(i int) float64 { return d.Ranks[d.Levels[i]] }

// Gap is 0 if two cases agree in the dimension, and at most 1. Ordered is set
// if it is a difference of ranks.
func (d *Dimension) Gap(i, j int) (gap float64, ordered bool) {
	if d.Levels[i] == d.Levels[j] {
		return 0, false
	}
	if gap := math.Abs(d.Rank(i) - d.Rank(j)); !math.IsNaN(gap) {
		return gap, true
	}
	return 1, false
}

// dimensions finds what the cases differ in. To lack an axis is one of its levels.
func dimensions(cases []*results.Case) []Dimension {
	names := []string{"engine"}
	for _, c := range cases {
		for _, axis := range c.Axes {
			if !slices.Contains(names, axis.Name) {
				names = append(names, axis.Name)
			}
		}
	}
	var all []Dimension
	for _, name := range names {
		if d := newDimension(name, cases); len(d.Ranks) > 1 {
			all = append(all, d)
		}
	}
	return all
}

func newDimension(name string, cases []*results.Case) Dimension {
	d := Dimension{Name: name, Levels: make([]int, len(cases))}
	levels := map[string]int{}
	var numeric []int
	for i, c := range cases {
		value := c.Engine
		if name != "engine" {
			value, _ = c.Axes.Get(name)
		}
		level, known := levels[value]
		if !known {
			level = len(levels)
			levels[value] = level
			number, err := strconv.ParseFloat(value, 64)
			if err != nil || name == "engine" {
				number = math.NaN()
			} else {
				numeric = append(numeric, level)
			}
			d.Ranks = append(d.Ranks, number)
		}
		d.Levels[i] = level
	}
	slices.SortFunc(numeric, func(a, b int) int { return cmp.Compare(d.Ranks[a], d.Ranks[b]) })
	for order, level := range numeric {
		d.Ranks[level] = float64(order) / float64(max(len(numeric)-1, 1))
	}
	return d
}
