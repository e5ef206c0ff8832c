// Package forecast estimates from the results so far what a case will need:
// memory, time, and whether it fits. Estimates choose what to try next and are
// shown as expectations. They never prove anything.
package forecast

import (
	"math"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/settings"
)

// Forecast holds what was learned on one kind of hardware. Make a new one after
// each launch. Its methods take the cases in Cases only, and it is not safe for
// concurrent use.
type Forecast struct {
	// Cases are the plan's, in its order. Dimensions index them.
	Cases      []*results.Case
	Dimensions []Dimension

	results *results.Results
	kind    string
	// known is Cases, then the launched cases of their families that the plan has dropped.
	known    []*results.Case
	index    map[*results.Case]int
	features features
	memories []*memory // VRAM first
	clock    clock
}

// New learns from every launch on a kind of hardware.
func New(r *results.Results, kind string) *Forecast {
	f := &Forecast{Cases: r.On(kind), results: r, kind: kind}
	f.gather()
	f.Dimensions = dimensions(f.known)
	f.features = newFeatures(f.known, f.Dimensions, r.Plan.Models)
	f.learnMemory()
	f.learnTime()
	return f
}

func (f *Forecast) gather() {
	f.known, f.index = f.Cases, make(map[*results.Case]int, len(f.Cases))
	families := map[string]bool{}
	for i, c := range f.Cases {
		f.index[c], families[c.Family] = i, c.Family != ""
	}
	for _, l := range f.results.Launches {
		c := f.results.Case(l.Case, l.Run.Machine.Kind)
		if _, have := f.index[c]; !have && c.Kind == f.kind && families[c.Family] {
			f.index[c], f.known = len(f.known), append(f.known, c)
		}
	}
}

// Index returns a case's place in Cases.
func (f *Forecast) Index(c *results.Case) int { return f.index[c] }

// launches yields the launches that can teach, each with its case's index.
func (f *Forecast) launches(yield func(int, *results.Launch) bool) {
	for i, c := range f.known {
		for _, l := range c.Launches {
			if !l.Superseded && !l.Imported() && l.End != nil && l.End.Outcome != receipts.Invalid && !yield(i, l) {
				return
			}
		}
	}
}

// Cost is a rough time in seconds for one launch of a case, on a machine that
// keeps its experts in RAM. It needs no results, so every worker computes the
// same; only its ratios between cases mean much.
func Cost(c *receipts.Case, model receipts.Model) float64 {
	const loadMiBPerSecond, decodeTPS, answer = 1000, 30, 128
	seconds := 2 + sizeMiB(model)/loadMiBPerSecond
	prefillTPS := 15 * math.Sqrt(float64(max(setting(c.Asked.Ubatch, settings.DefaultUbatch), 1)))
	for _, work := range c.Work {
		seconds += float64(max(len(work.Depths), 1)*max(len(work.Items), 1)*work.Repeats) * answer / decodeTPS
	}
	return seconds + float64(results.Deepest(c.Work...))/prefillTPS
}

func sizeMiB(model receipts.Model) (size float64) {
	for _, file := range model.Files {
		size += float64(file.Bytes) / (1 << 20)
	}
	return size
}
