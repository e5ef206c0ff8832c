package forecast

import (
	"math"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/settings"
)

// The weights of a memory fit, after those of the quantities.
const (
	constant = quantities + iota
	byDepth
	byQuantizedDepth
	// slack is what must stay free beyond the peak, as when several GPUs fill unevenly.
	slack
	firstMemoryAxis
)

// memory is an additive fit of a launch's peak use of one kind of memory.
type memory struct {
	*linear
	kind     results.Memory
	features *features
	noise    float64 // MiB
	room     float64 // MiB that a case may use now
}

func (f *Forecast) learnMemory() {
	var short results.Memory
	shortages := make([]*results.Shortage, len(f.known))
	for i, c := range f.known {
		if shortages[i] = c.Shortage(); shortages[i] != nil {
			short |= blamed(shortages[i])
		}
	}
	for _, kind := range []results.Memory{results.VRAM, results.RAM} {
		m := f.newMemory(kind)
		f.memories = append(f.memories, m)
		_, visible := freeMiB(f.results.Free(f.kind), kind)
		// Mapped weights may exceed RAM harmlessly, so only a failure shows that it is a limit.
		if short&kind == 0 && (kind == results.RAM || !visible) {
			m.room = math.Inf(1)
			if kind == results.RAM {
				continue
			}
		}
		f.teach(m, shortages)
	}
}

// blamed puts a shortage of unknown kind down to VRAM, if there is a GPU.
func blamed(s *results.Shortage) results.Memory {
	if s.Memory != results.VRAM|results.RAM {
		return s.Memory
	}
	if len(s.Launch.Run.Machine.GPUs) > 0 {
		return results.VRAM
	}
	return results.RAM
}

func (f *Forecast) newMemory(kind results.Memory) *memory {
	m := &memory{kind: kind, features: &f.features}
	free := f.results.Free(f.kind)
	m.room = m.limit(free, f.results.Plan.Guards)
	scale := max(min(m.room, f.features.modelMiB), 1024)
	m.noise = 8 + 0.002*scale
	priors := []Normal{
		allWeights: belief(0.9, 0.25), layersOffGPU: belief(-0.9, 0.25), expertsOffGPU: belief(-0.8, 0.25),
		kvCache: belief(0.2*scale, 0.3*scale), ubatch: belief(0.15*scale, 0.2*scale),
		contextByUbatch: belief(0.05*scale, 0.15*scale), context: belief(0, 0.05*scale),
		drafting: belief(0.05*scale, 0.1*scale), draftingByUbatch: belief(0.02*scale, 0.1*scale),
		constant: belief(400, 200+0.1*scale), byDepth: belief(0, 0.01*scale), byQuantizedDepth: belief(0, 0.01*scale),
		slack: belief(m.noise, m.noise),
	}
	if kind == results.RAM {
		priors[allWeights], priors[layersOffGPU], priors[expertsOffGPU] = belief(0.1, 0.5), belief(0.5, 0.5), belief(0.5, 0.5)
	}
	if _, visible := freeMiB(free, kind); !visible || kind == results.RAM || len(free.VRAMMiB) > 1 {
		priors[slack] = belief(0, 0.2*scale)
	}
	m.linear = newLinear(append(priors, f.features.axisPriors(func(name string) float64 {
		if s := settings.ByAxis(name); s != nil && s.Memory != settings.Unknown {
			return m.noise // the quantities explain these
		}
		return 0.04 * scale
	})...))
	return m
}

// teach learns the peaks first, and then on which side of the limit launches fell.
func (f *Forecast) teach(m *memory, shortages []*results.Shortage) {
	for i, l := range f.launches {
		peak := l.End.Usage.PeakVRAMMiB
		if m.kind == results.RAM {
			peak = l.End.Usage.PeakRAMMiB
		}
		if l.End.Outcome == receipts.OK && peak != nil {
			m.observe(m.terms(i, reached(l), false), *peak, m.noise)
		}
	}
	for i, l := range f.launches {
		if l.End.Outcome == receipts.OK {
			m.bound(m.terms(i, reached(l), true), m.limit(l.Free, receipts.Guards{}), -1, m.noise)
		}
	}
	for i, s := range shortages {
		if s != nil && blamed(s) == m.kind {
			var guards receipts.Guards
			if s.Guard != "" {
				guards = f.results.Plan.Guards
			}
			m.bound(m.terms(i, s.Depth, true), m.limit(s.Launch.Free, guards), +1, m.noise)
		}
	}
}

func reached(l *results.Launch) (depth int) {
	for _, m := range l.Measurements {
		depth = max(depth, m.Depth)
	}
	return depth
}

func (m *memory) terms(i, depth int, withSlack bool) []term {
	share := float64(depth) / m.features.deepest
	terms := append(make([]term, 0, firstMemoryAxis), term{constant, 1}, term{byDepth, share})
	if m.features.quantized[i] {
		terms = append(terms, term{byQuantizedDepth, share})
	}
	if withSlack {
		terms = append(terms, term{slack, 1})
	}
	for q, size := range m.features.sizes[i] {
		if size != 0 {
			terms = append(terms, term{q, size})
		}
	}
	return m.features.withAxes(i, firstMemoryAxis, terms...)
}

// limit is the most that a server may use. If the free memory is unknown, the
// model's size stands in for it and the slack learns the difference.
func (m *memory) limit(free receipts.Free, guards receipts.Guards) float64 {
	keep, most := float64(guards.MinFreeVRAM)*float64(len(free.VRAMMiB)), float64(guards.MaxVRAM)
	if m.kind == results.RAM {
		keep, most = float64(guards.MinFreeRAM), float64(guards.MaxRAM)
	}
	room := m.features.modelMiB
	if total, visible := freeMiB(free, m.kind); visible {
		room = total - keep
	}
	if most > 0 {
		return min(room, most)
	}
	return room
}

func freeMiB(free receipts.Free, kind results.Memory) (total float64, known bool) {
	devices := free.VRAMMiB
	if kind == results.RAM {
		devices = []*float64{free.RAMMiB}
	}
	for _, device := range devices {
		if device == nil {
			return 0, false
		}
		total += *device
	}
	return total, len(devices) > 0
}

// PeakVRAM returns the MiB that a case is expected to use at its deepest prompt.
// It is nil until the results give that to within about a fifth.
func (f *Forecast) PeakVRAM(c *results.Case) *float64 {
	m := f.memories[0]
	peak := m.predict(m.terms(f.index[c], c.Deepest(), false), 0)
	return receipts.Known(peak.Mean, m.seen > 0 && math.Sqrt(peak.Variance) < 0.1*peak.Mean)
}

// Fits returns the probability that a case stays within the free memory and the
// guards at its deepest prompt.
func (f *Forecast) Fits(c *results.Case) float64 {
	chance, _ := f.fit(c)
	return chance
}

// fit also returns the MiB by which the case is expected to exceed its tightest limit.
func (f *Forecast) fit(c *results.Case) (chance, excess float64) {
	chance, excess = 1, math.Inf(-1)
	for _, m := range f.memories {
		if !math.IsInf(m.room, 1) {
			need := m.predict(m.terms(f.index[c], c.Deepest(), true), m.noise)
			chance, excess = chance*need.Below(m.room), max(excess, need.Mean-m.room)
		}
	}
	return chance, excess
}
