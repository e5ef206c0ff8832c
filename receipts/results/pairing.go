package results

import (
	"slices"
	"strings"

	"llamasweep/receipts"
)

// EngineAxis lets the engine be treated as one more axis.
const EngineAxis = "engine"

// Groups splits items by key, keeping their order and that of the keys.
func Groups[T any, K comparable](items []T, key func(T) K) [][]T {
	var all [][]T
	places := map[K]int{}
	for _, item := range items {
		k := key(item)
		place, ok := places[k]
		if !ok {
			place = len(all)
			places[k] = place
			all = append(all, nil)
		}
		all[place] = append(all[place], item)
	}
	return all
}

// Distinct keeps the first of equal items, in place.
func Distinct(items []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(items, func(item string) bool {
		again := seen[item]
		seen[item] = true
		return again
	})
}

// Shared returns those parts of the first item that every item has. There must be an item.
func Shared[T any, Parts ~[]Part, Part comparable](items []T, partsOf func(T) Parts) Parts {
	shared := slices.Clone(partsOf(items[0]))
	for _, item := range items[1:] {
		own := partsOf(item)
		shared = slices.DeleteFunc(shared, func(part Part) bool { return !slices.Contains(own, part) })
	}
	return shared
}

// AxisNames lists first some given names, and then the other axes that any of the cases sets.
func AxisNames(cases []*Case, names ...string) []string {
	for _, c := range cases {
		for _, axis := range c.Axes {
			if !slices.Contains(names, axis.Name) {
				names = append(names, axis.Name)
			}
		}
	}
	return names
}

// AxesKey is equal for axes that agree, in any order, but for the engine and
// those named.
func AxesKey(axes receipts.Axes, except ...string) string {
	var parts []string
	for _, axis := range axes {
		if axis.Name != EngineAxis && !slices.Contains(except, axis.Name) {
			parts = append(parts, axis.Name+"\x00"+axis.Value)
		}
	}
	slices.Sort(parts)
	return strings.Join(parts, "\x00")
}

// AxisValue returns a case's value on an axis, which may be EngineAxis. It is ""
// if the case sets none.
func AxisValue(c *Case, axis string) string {
	if axis == EngineAxis {
		return c.Engine
	}
	value, _ := c.Axes.Get(axis)
	return value
}

// A Pair is two cases that differ on one axis alone. From has the reference value.
type Pair struct{ From, To *Case }

// PairsByAxis pairs the cases of equal hardware that agree on all other axes.
// Within each such group, the reference is the case that can run and has the
// value that the user runs today, or else the value that comes first in cases.
func PairsByAxis(cases []*Case, axis string) []Pair {
	places := map[string]int{}
	for i, c := range cases {
		if _, seen := places[AxisValue(c, axis)]; c.Baseline && axis != EngineAxis {
			places[AxisValue(c, axis)] = -1
		} else if !seen {
			places[AxisValue(c, axis)] = i
		}
	}
	others := func(c *Case) [3]string {
		if axis == EngineAxis {
			return [3]string{c.Kind, "", AxesKey(c.AxesAsWritten())}
		}
		return [3]string{c.Kind, c.Engine, AxesKey(c.AxesAsWritten(), axis)}
	}
	value := func(c *Case) string { return AxisValue(c, axis) }
	var pairs []Pair
	for _, group := range Groups(cases, others) {
		slices.SortStableFunc(group, func(a, b *Case) int { return places[value(a)] - places[value(b)] })
		pairs = append(pairs, AgainstFirst(group, value)...)
	}
	return pairs
}

// AgainstFirst pairs the first case of a group that can run with each later one
// of another name.
func AgainstFirst(group []*Case, name func(*Case) string) []Pair {
	first := slices.IndexFunc(group, func(c *Case) bool { return c.Skip == "" })
	if first < 0 {
		return nil
	}
	var pairs []Pair
	for _, c := range group[first+1:] {
		if name(c) != name(group[first]) {
			pairs = append(pairs, Pair{group[first], c})
		}
	}
	return pairs
}

// ByHost splits a case into what each machine of its kind measured, as if the
// others had not run. The parts are not kept current.
func ByHost(c *Case) []*Case {
	var parts []*Case
	for _, launches := range Groups(c.Launches, func(l *Launch) string { return l.Run.Machine.Host }) {
		parts = append(parts, &Case{Case: c.Case, Kind: c.Kind, Launches: launches, results: c.results, latest: latestOf(launches), fittedFor: c.fittedFor})
	}
	return parts
}
