package estimate

import (
	"slices"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// tokensPerItem is the prompt that takes about as long as the answers at one depth or item.
// Only its ratio to the depths matters, and only between unlike work.
const tokensPerItem = 4096

// Seconds returns the expected time of one launch of a case that does the work, which is
// the case's own or a part of it. That is the time of the most alike launch that ended
// well, with all but its loading scaled to the work. It is nil until there is one.
func (e *Estimator) Seconds(c *results.Case, work []receipts.Work) *float64 {
	e.follow()
	var alike *results.Launch
	most := -1
	for _, launches := range [][]*results.Launch{c.Launches, e.ended} {
		for l := range latest(launches) {
			if l.End == nil || l.End.Outcome != receipts.OK || len(l.Measurements) == 0 {
				continue
			}
			if shared := likeness(c.Case, e.caseOf(l).Case); shared > most {
				alike, most = l, shared
			}
		}
	}
	if alike == nil {
		return nil
	}
	var loading, items float64
	if alike.Ready != nil {
		loading = alike.Ready.LoadSeconds
	}
	for _, w := range work {
		items += float64(w.UnitsPerRepeat())
	}
	size := float64(results.Deepest(work...)) + items*tokensPerItem
	return new(loading + max(alike.End.WallSeconds-loading, 0)*size/e.sizeOf(alike))
}

// likeness counts the axes that two cases share. Their model and engine count for more.
func likeness(a, b *receipts.Case) (shared int) {
	for _, axis := range a.Axes {
		if slices.Contains(b.Axes, axis) {
			shared++
		}
	}
	if modelKey(a) == modelKey(b) {
		shared += len(a.Axes) + 1
	}
	return shared
}

// sizeOf returns the work that a launch did, in tokens of prompt. Repeats do not count, since
// a case's work gives only the most that it may take.
func (e *Estimator) sizeOf(l *results.Launch) float64 {
	if e.sizes[l] == 0 {
		items, deepest := map[receipts.Unit]bool{}, 0
		for _, m := range l.Measurements {
			items[receipts.Unit{Probe: m.Probe, Depth: m.Depth, Item: m.Item}], deepest = true, max(deepest, m.Depth)
		}
		e.sizes[l] = float64(deepest + len(items)*tokensPerItem)
	}
	return e.sizes[l]
}

// SecondsLeft returns the expected time of what the cases lack in their rounds up to the
// last. Those that should not fit take none. It is nil as Seconds is.
func (e *Estimator) SecondsLeft(open []*results.Case, lastRound int) *float64 {
	total := 0.0
	for _, c := range open {
		seconds := e.Seconds(c, c.Work)
		if seconds == nil {
			return nil
		}
		if !c.Unfitted() && len(c.Launches) == 0 && !e.Memory(c).Fits() {
			continue
		}
		for round := 1; round <= min(c.Rounds(), lastRound); round++ {
			if !c.Finished(round) {
				total += *seconds
			}
		}
	}
	return &total
}
