package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// groups splits items by key, keeping their order and that of the keys.
func groups[T any, K comparable](items []T, key func(T) K) [][]T {
	var all [][]T
	places := map[K]int{}
	for _, item := range items {
		k := key(item)
		place, ok := places[k]
		if !ok {
			place, places[k], all = len(all), len(all), append(all, nil)
		}
		all[place] = append(all[place], item)
	}
	return all
}

// axesKey is equal for axes that agree, in any order, on those that count.
func axesKey(axes receipts.Axes, counts func(name string) bool) string {
	var parts []string
	for _, axis := range axes {
		if axis.Name != ByEngine && counts(axis.Name) {
			parts = append(parts, axis.Name+"\x00"+axis.Value)
		}
	}
	slices.Sort(parts)
	return strings.Join(parts, "\x00")
}

func allAxes(c *results.Case) string { return axesKey(c.Axes, func(string) bool { return true }) }

func newPair(baseline, candidate Side) *Pair {
	shared := slices.DeleteFunc(slices.Clone(candidate.Case.Axes), func(axis receipts.Axis) bool {
		return !slices.Contains(baseline.Case.Axes, axis)
	})
	return &Pair{Baseline: baseline, Candidate: candidate, Axes: shared}
}

// againstFirst pairs each case of a group with the first that can run.
func againstFirst(r *results.Results, group []*results.Case, name func(*results.Case) string) []*Pair {
	first := slices.IndexFunc(group, func(c *results.Case) bool { return c.Skip == "" })
	if first < 0 {
		return nil
	}
	var pairs []*Pair
	baseline := Side{name(group[first]), group[first], &r.Plan}
	for _, c := range group[first+1:] {
		if name(c) != baseline.Name {
			pairs = append(pairs, newPair(baseline, Side{name(c), c, &r.Plan}))
		}
	}
	return pairs
}

func engineOf(c *results.Case) string { return c.Engine }

func byEngine(r *results.Results, cases []*results.Case) []*Pair {
	place := func(c *results.Case) int {
		return slices.IndexFunc(r.Plan.Engines, func(e receipts.Engine) bool { return e.Name == c.Engine })
	}
	slices.SortStableFunc(cases, func(a, b *results.Case) int { return cmp.Compare(uint(place(a)), uint(place(b))) })
	var pairs []*Pair
	for _, ofKind := range groups(cases, func(c *results.Case) string { return c.Kind }) {
		engines := groups(ofKind, engineOf)
		paired := map[string]bool{} // with the first engine
		for _, group := range groups(ofKind, allAxes) {
			for _, c := range group {
				paired[c.Engine] = paired[c.Engine] || group[0].Engine == ofKind[0].Engine
			}
			pairs = append(pairs, againstFirst(r, group, engineOf)...)
		}
		for _, candidates := range engines[1:] {
			if !paired[candidates[0].Engine] {
				pairs = append(pairs, asPackages(r, engines[0], candidates)...)
			}
		}
	}
	return pairs
}

// asPackages pairs engines that each have a matrix of their own. An axis that
// either holds fixed is part of its package, and only the others must agree.
func asPackages(r *results.Results, baselines, candidates []*results.Case) []*Pair {
	ours, theirs := varying(baselines), varying(candidates)
	key := func(c *results.Case) string {
		return axesKey(c.Axes, func(name string) bool { return ours[name] && theirs[name] })
	}
	var pairs []*Pair
	for _, group := range groups(slices.Concat(baselines, candidates), key) {
		if group[0].Engine == baselines[0].Engine {
			pairs = append(pairs, againstFirst(r, group, engineOf)...)
		}
	}
	return pairs
}

// varying returns the axes on which cases differ.
func varying(cases []*results.Case) map[string]bool {
	varies := map[string]bool{}
	for _, c := range cases {
		for _, axis := range c.Axes {
			varies[axis.Name] = varies[axis.Name] || !slices.Contains(cases[0].Axes, axis)
		}
	}
	return varies
}

// byAxis takes as the baseline the value that the user runs today, or else the
// first in the sweep file.
func byAxis(r *results.Results, cases []*results.Case, axis string) ([]*Pair, error) {
	value := func(c *results.Case) string {
		value, _ := c.Axes.Get(axis)
		return value
	}
	names := []string{ByEngine, ByHost, BySolution}
	places := map[string]int{}
	for i, c := range cases {
		for _, axis := range c.Axes {
			if !slices.Contains(names, axis.Name) {
				names = append(names, axis.Name)
			}
		}
		if _, ok := places[value(c)]; c.Baseline {
			places[value(c)] = -1
		} else if !ok {
			places[value(c)] = i
		}
	}
	if len(cases) > 0 && !slices.Contains(names, axis) {
		return nil, fmt.Errorf("no axis %q; compare by one of: %s", axis, strings.Join(names, ", "))
	}
	cases = slices.DeleteFunc(cases, func(c *results.Case) bool { _, ok := c.Axes.Get(axis); return !ok })
	var pairs []*Pair
	for _, group := range groups(cases, func(c *results.Case) [3]string {
		return [3]string{c.Kind, c.Engine, axesKey(c.Axes, func(name string) bool { return name != axis })}
	}) {
		slices.SortStableFunc(group, func(a, b *results.Case) int { return cmp.Compare(places[value(a)], places[value(b)]) })
		pairs = append(pairs, againstFirst(r, group, value)...)
	}
	return pairs, nil
}

// byHost takes the host that ran first as the baseline. Hosts may have their own
// builds of an engine, so cases are matched by name and axes.
func byHost(r *results.Results, cases []*results.Case) []*Pair {
	var parts []*results.Case
	for _, c := range cases {
		parts = append(parts, c.ByHost()...)
	}
	places, kinds := map[string]int{}, map[string]string{}
	mixed := map[string]bool{} // hosts with several kinds of hardware, such as two GPUs
	for i, l := range slices.Backward(r.Launches) {
		machine := l.Run.Machine
		mixed[machine.Host] = mixed[machine.Host] || cmp.Or(kinds[machine.Host], machine.Kind) != machine.Kind
		places[machine.Host+machine.Kind], kinds[machine.Host] = i, machine.Kind
	}
	name := func(c *results.Case) string {
		if mixed[c.Host()] {
			return c.Host() + "/" + c.Kind
		}
		return c.Host()
	}
	var pairs []*Pair
	for _, group := range groups(parts, func(c *results.Case) [2]string { return [2]string{c.Engine, allAxes(c)} }) {
		slices.SortStableFunc(group, func(a, b *results.Case) int { return cmp.Compare(places[a.Host()+a.Kind], places[b.Host()+b.Kind]) })
		pairs = append(pairs, againstFirst(r, group, name)...)
	}
	return pairs
}

// acrossFolders prefers a baseline on the candidate's own hardware. If each
// folder has one engine, their names need not agree.
func acrossFolders(before, after *results.Results, baselines, candidates []*results.Case) []*Pair {
	anyName := len(groups(baselines, engineOf)) == 1 && len(groups(candidates, engineOf)) == 1
	key := func(c *results.Case, kind string) [3]string {
		if anyName {
			return [3]string{kind, "", allAxes(c)}
		}
		return [3]string{kind, c.Engine, allAxes(c)}
	}
	known := map[[3]string]*results.Case{}
	for _, c := range slices.Backward(baselines) {
		if len(c.Launches) > 0 {
			known[key(c, c.Kind)], known[key(c, "")] = c, c
		}
	}
	var pairs []*Pair
	for _, c := range candidates {
		if baseline := cmp.Or(known[key(c, c.Kind)], known[key(c, "")]); baseline != nil {
			pairs = append(pairs, newPair(Side{before.Dir, baseline, &before.Plan}, Side{after.Dir, c, &after.Plan}))
		}
	}
	return pairs
}
