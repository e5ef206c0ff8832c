package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/public"
)

func allAxes(c *results.Case) string { return results.AxesKey(c.AxesAsWritten()) }

func newPair(baseline, candidate Side) *Pair {
	shared := results.Shared([]*results.Case{candidate.Case, baseline.Case}, (*results.Case).AxesAsWritten)
	return &Pair{Baseline: baseline, Candidate: candidate, Axes: shared}
}

// named makes pairs of one results folder, with a name for each side.
func named(r *results.Results, cases []results.Pair, name func(*results.Case) string) []*Pair {
	var pairs []*Pair
	for _, p := range cases {
		pairs = append(pairs, newPair(Side{Name: name(p.From), Case: p.From, plan: &r.Plan}, Side{Name: name(p.To), Case: p.To, plan: &r.Plan}))
	}
	return pairs
}

func engineOf(c *results.Case) string { return c.Engine }

func byEngine(r *results.Results, cases []*results.Case) []*Pair {
	place := func(c *results.Case) int {
		return slices.IndexFunc(r.Plan.Engines, func(e receipts.Engine) bool { return e.Name == c.Engine })
	}
	slices.SortStableFunc(cases, func(a, b *results.Case) int { return cmp.Compare(uint(place(a)), uint(place(b))) })
	var pairs []results.Pair
	for _, ofKind := range results.Groups(cases, func(c *results.Case) string { return c.Kind }) {
		engines := results.Groups(ofKind, engineOf)
		pairs = append(pairs, results.PairsByAxis(ofKind, ByEngine)...)
		ofFirst := map[string]bool{}
		for _, c := range engines[0] {
			ofFirst[allAxes(c)] = true
		}
		for _, candidates := range engines[1:] {
			if !slices.ContainsFunc(candidates, func(c *results.Case) bool { return ofFirst[allAxes(c)] }) {
				pairs = append(pairs, asPackages(engines[0], candidates)...)
			}
			// Each package may run its tasks with drafting of its own, which no other shares.
			pairs = append(pairs, asPackages(withoutSpeed(engines[0]), withoutSpeed(unpaired(candidates, named(r, pairs, engineOf))))...)
		}
	}
	return named(r, pairs, engineOf)
}

// withoutSpeed returns the cases that run some probes, but not speed.
func withoutSpeed(cases []*results.Case) []*results.Case {
	return slices.DeleteFunc(slices.Clone(cases), func(c *results.Case) bool { return len(c.Work) == 0 || len(c.Depths(results.Speed)) > 0 })
}

// unpaired returns the cases that are in no pair, whole or in part.
func unpaired(cases []*results.Case, pairs []*Pair) []*results.Case {
	type key struct {
		definition *receipts.Case
		kind       string
	}
	paired := map[key]bool{}
	for _, p := range pairs {
		for _, c := range []*results.Case{p.Baseline.Case, p.Candidate.Case} {
			paired[key{c.Case, c.Kind}] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(cases), func(c *results.Case) bool { return paired[key{c.Case, c.Kind}] })
}

// asPackages pairs engines that each have a matrix of their own. An axis that
// either holds fixed is part of its package, and only the others must agree.
func asPackages(baselines, candidates []*results.Case) []results.Pair {
	if len(baselines) == 0 {
		return nil
	}
	ours, theirs := varying(baselines), varying(candidates)
	key := func(c *results.Case) string {
		fixed := func(axis receipts.Axis) bool { return !ours[axis.Name] || !theirs[axis.Name] }
		return results.AxesKey(slices.DeleteFunc(slices.Clone(c.Axes), fixed))
	}
	var pairs []results.Pair
	for _, group := range results.Groups(slices.Concat(baselines, candidates), key) {
		if group[0].Engine == baselines[0].Engine {
			pairs = append(pairs, results.AgainstFirst(group, engineOf)...)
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

// byAxis pairs the cases that set an axis.
func byAxis(r *results.Results, cases []*results.Case, axis string) ([]*Pair, error) {
	names := results.AxisNames(cases, ByEngine, ByBuild, ByCase, ByHost, BySolution)
	if len(cases) > 0 && !slices.Contains(names, axis) {
		return nil, fmt.Errorf("no axis %q; compare by one of: %s", axis, strings.Join(names, ", "))
	}
	cases = slices.DeleteFunc(cases, func(c *results.Case) bool { _, ok := c.Axes.Get(axis); return !ok })
	return named(r, results.PairsByAxis(cases, axis), func(c *results.Case) string { return results.AxisValue(c, axis) }), nil
}

// byCase sets the cases that have run against what the user runs today, whether or not that
// is among them, or else against the first.
func byCase(r *results.Results, cases []*results.Case, filter public.Filter) []*Pair {
	var pairs []results.Pair
	launched := slices.DeleteFunc(cases, func(c *results.Case) bool { return len(c.Launches) == 0 })
	for _, ofKind := range results.Groups(launched, func(c *results.Case) string { return c.Kind }) {
		today := r.Where(func(c *results.Case) bool { return c.Baseline && c.Kind == ofKind[0].Kind })
		pairs = append(pairs, results.AgainstFirst(append(today[:min(len(today), 1)], ofKind...), func(c *results.Case) string { return c.ID })...)
	}
	constants := results.ConstantsOf(r.Where(func(c *results.Case) bool { return len(c.Launches) > 0 || c.Baseline }))
	return named(r, pairs, func(c *results.Case) string { return constants.LabelShowing(c, filter.Axes) })
}

// byHost takes the host that ran first as the baseline. Hosts may have their own
// builds of an engine, so cases are matched by name and axes.
func byHost(r *results.Results, cases []*results.Case) []*Pair {
	var parts []*results.Case
	for _, c := range cases {
		parts = append(parts, results.ByHost(c)...)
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
	for _, group := range results.Groups(parts, func(c *results.Case) [2]string { return [2]string{c.Engine, allAxes(c)} }) {
		slices.SortStableFunc(group, func(a, b *results.Case) int { return cmp.Compare(places[a.Host()+a.Kind], places[b.Host()+b.Kind]) })
		pairs = append(pairs, named(r, results.AgainstFirst(group, name), name)...)
	}
	return pairs
}

// acrossFolders prefers a baseline on the candidate's own hardware. If each
// folder has one engine, their names need not agree.
func acrossFolders(before, after *results.Results, baselines, candidates []*results.Case) []*Pair {
	anyName := len(results.Groups(baselines, engineOf)) == 1 && len(results.Groups(candidates, engineOf)) == 1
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
			pairs = append(pairs, newPair(Side{Name: before.Dir, Case: baseline, plan: &before.Plan}, Side{Name: after.Dir, Case: c, plan: &after.Plan}))
		}
	}
	return pairs
}
