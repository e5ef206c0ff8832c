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
	if value == "" && setting.Default != nil {
		return strconv.Itoa(*setting.Default)
	}
	return value
}

// changesFrom counts the axes on which a case departs from the baseline. A placement that fit
// chose is no departure, and nor is a value that spells out what the server would choose.
func (c *Case) changesFrom(baseline *Case) (changes int) {
	for _, axis := range AxisNames([]*Case{c}, EngineAxis) {
		today, own := cmp.Or(baseline.Runs(axis), "auto"), cmp.Or(c.Runs(axis), "auto")
		if setting := settingOf(axis); today == "auto" && own != "auto" && setting == settings.FlashAttn {
			today = "on"
		} else if today == "auto" && own != "auto" && setting.CoreShares != nil {
			today = cmp.Or(baseline.Runs(settings.Threads.Axis), strconv.Itoa(receipts.Or(c.results.Machine(c.Kind), receipts.Machine{}).Cores))
		}
		if own != today && axis != c.Fit {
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
	ordinary := func(item T) bool { return !caseOf(item).Baseline && caseOf(item).Name != AutomaticName }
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
