package results

import (
	"cmp"
	"slices"
	"strconv"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

func settingOf(axis string) *settings.Setting {
	return cmp.Or(settings.ByAxis(axis), settings.Spelled(axis), &settings.Setting{})
}

// Runs returns a case's value for an axis that it need not have: from its axes, its
// command line or the server's default. It is "" if the server chooses.
func (c *Case) Runs(axis string) string {
	setting := settingOf(axis)
	value := cmp.Or(AxisValue(c, axis), setting.TextIn(&c.Asked))
	if value == "" && setting.Default != nil && (setting.Memory != settings.MovesToCPU || !settings.ServerPlaces(c.Case)) {
		return strconv.Itoa(*setting.Default)
	}
	return value
}

// Alters reports whether it is a change that the case has one value for an axis or a flag, where the
// baseline has another. "" is unset. It is no change to spell out what the server does by itself.
func (c *Case) Alters(baseline *Case, name, from, to string) bool {
	setting := settingOf(name)
	unset := func(value string) bool { return value == "" || value == "auto" && setting.Recorded() }
	switch {
	case !unset(from) || !unset(setting.TextIn(&baseline.Asked)):
		return from != to
	case unset(to):
		return false
	case setting == settings.BatchThreads: // they follow the threads
		return to != cmp.Or(c.Runs(settings.Threads.Axis), baseline.chosen(settings.Threads))
	case setting == settings.Threads || setting == settings.FlashAttn:
		return to != baseline.chosen(setting)
	case setting.Memory == settings.GrowsByBits:
		return to != "f16"
	case setting == settings.SplitMode:
		return to != "layer"
	}
	return setting.Default == nil || to != baseline.Runs(name)
}

// chosen returns the value that the case's server last said it had for a setting, or "".
func (c *Case) chosen(setting *settings.Setting) string {
	for _, l := range slices.Backward(c.Launches) {
		if l.Ready != nil {
			return setting.TextIn(&l.Ready.Effective)
		}
	}
	return ""
}

// changesFrom counts the axes on which a case departs from the baseline. A placement that fit
// chose is no departure.
func (c *Case) changesFrom(baseline *Case) (changes int) {
	for _, axis := range AxisNames([]*Case{c}, EngineAxis) {
		if axis != c.Fit && c.Alters(baseline, axis, baseline.Runs(axis), c.Runs(axis)) {
			changes++
		}
	}
	return changes
}

// FewestChangesFirst takes items with the best first. Of those that tie with the first, it moves to the
// front the one whose case changes the least of what the user runs today, since a change that gains no
// more than the tolerance may owe its place to noise. The baseline, if the cases have one, and the
// server's own fitting neither gain a place by this nor lose one. It applies only to a sweep that was
// written from the user's own command, into which the leader's changes will go.
func FewestChangesFirst[T any](items []T, cases []*Case, caseOf func(T) *Case, ties func(T) bool) []T {
	ordinary := func(item T) bool { return !caseOf(item).IsReference() }
	today := slices.IndexFunc(cases, func(c *Case) bool { return c.Baseline })
	if today < 0 || cases[today].results.Plan.From == (receipts.Origin{}) || len(items) == 0 || !ordinary(items[0]) {
		return items
	}
	baseline, at := cases[today], 0
	for i, item := range items {
		if ordinary(item) && ties(item) && caseOf(item).changesFrom(baseline) < caseOf(items[at]).changesFrom(baseline) {
			at = i
		}
	}
	return moveToFront(items, at)
}

func moveToFront[T any](items []T, at int) []T {
	first := items[at]
	return slices.Insert(slices.Delete(items, at, at+1), 0, first)
}
