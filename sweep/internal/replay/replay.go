// Package replay stands in for a GPU in tests and benchmarks of pruning,
// forecasts and tuning. A Landscape says what every case of a sweep would do,
// and a Machine turns launches on it into ledger rows, with noise and a clock.
package replay

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"llamasweep/internal/resultstest"
	"llamasweep/matrices"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// Kind is the kind of hardware of every Machine.
const Kind = "replay"

// Noise holds standard deviations of a time's logarithm: of prefill and decode between launches,
// of decode between a launch's requests, and of the machine's drift.
type Noise struct{ Prefill, Decode, Request, Drift float64 }

// quiet is about that of the RTX 3090 study.
var quiet = Noise{Prefill: 0.01, Decode: 0.02, Request: 0.015, Drift: 0.01}

const (
	// driftMemory is the share of the drift that lasts from one launch to the next.
	driftMemory = 0.9
	// sampledShare is the part of a prompt's time that a launch takes if it borrows a state.
	sampledShare = 0.5
)

// estimateErrorMiB is the standard deviation of an estimate of memory.
const estimateErrorMiB = 20

// Point is a case's axes by name, its engine among them.
type Point map[string]string

// Number returns a numeric axis, or 0.
func (p Point) Number(name string) float64 {
	value, _ := strconv.ParseFloat(p[name], 64)
	return value
}

// Truth is what a case does at a depth, without noise.
type Truth struct {
	// Overhead is the seconds of a launch that are not its requests.
	Overhead        float64
	Prefill, Decode float64 // tokens a second
	VRAM            float64 // MiB; at depth 0, what loading takes
	Crashes         bool
}

// Landscape is a sweep, and the truth about its cases.
type Landscape struct {
	Name string
	// Matrix is written as "kv=f16,q8_0 ubatch=512,1024". With fit as its placement, a case has the true edge.
	// Include, if set, adds the cases of a second one.
	Matrix, Include string
	// Today and Automatic, if set, are the axes of the baseline and of the server's own fitting. The
	// sweep is then one that tune --from wrote: it keeps the KV type, and launches borrow states.
	Today, Automatic string
	// Noise is that of a quiet machine unless it is set.
	Noise    Noise
	Depths   func(context int) []int
	Repeats  int
	Generate int
	Goal     receipts.Goal
	Guards   receipts.Guards
	Cores    int
	Layers   int
	ModelMiB int64
	FreeMiB  float64
	// Quirk is the standard deviation of a lasting effect on each case's speeds,
	// drawn anew for each seed.
	Quirk float64
	Truth func(p Point, depth int) Truth
}

// Axes returns the matrix's names, and the values of each.
func (l *Landscape) Axes() (names []string, values [][]string) { return axesOf(l.Matrix) }

func axesOf(matrix string) (names []string, values [][]string) {
	for axis := range strings.FieldsSeq(matrix) {
		name, list, _ := strings.Cut(axis, "=")
		names, values = append(names, name), append(values, strings.Split(list, ","))
	}
	return names, values
}

// Machine is a ledger that launches on a landscape fill.
type Machine struct {
	*resultstest.Ledger
	*Landscape
	// All are the cases, with the last axis changing fastest.
	All []*results.Case
	// Seconds is the time that the launches took.
	Seconds float64

	points map[string]Point
	quirks map[string][2]float64
	// misjudged is the error of each case's estimate of memory, in MiB.
	misjudged map[string]float64
	random    *rand.Rand
	drift     float64
	// saved holds the KV types whose state a launch has saved.
	saved map[string]bool
}

// Start plans the landscape's sweep on a new machine.
func (l *Landscape) Start(seed uint64) *Machine {
	m := &Machine{Ledger: resultstest.New(), Landscape: l, points: map[string]Point{}, quirks: map[string][2]float64{}, misjudged: map[string]float64{}, random: rand.New(rand.NewPCG(seed, 1)), saved: map[string]bool{}}
	m.Record(receipts.Row{Run: &receipts.Run{Command: "tune", Machine: receipts.Machine{Host: "box", Kind: Kind, Cores: l.Cores, GPUs: []receipts.GPU{{Name: "GPU"}}}}})
	var cases []receipts.Case
	for _, axes := range slices.Concat(combinations(l.Matrix), combinations(l.Include)) {
		cases = append(cases, m.newCase(strconv.Itoa(len(cases)), axes))
	}
	model := receipts.Model{SHA256: cases[0].ModelSHA256, Layers: l.Layers, Files: []receipts.File{{Bytes: l.ModelMiB << 20}}}
	plan := receipts.Plan{Goal: l.Goal, Guards: l.Guards, Models: []receipts.Model{model}}
	if l.Today != "" {
		today, automatic := m.newCase("today", resultstest.Case("", "", l.Today).Axes), m.newCase("automatic", resultstest.Case("", "", l.Automatic).Axes)
		today.Baseline, automatic.Name = true, results.AutomaticName
		cases, plan.From.File = append(cases, today, automatic), "serve.sh"
		plan.Workload.Probes.Fidelity = &receipts.FidelityProbe{KeepKV: true}
	}
	m.Planned(plan, cases...)
	m.SetFree(Kind, m.free())
	m.All = m.On(Kind)
	return m
}

func combinations(matrix string) (all []receipts.Axes) {
	names, values := axesOf(matrix)
	for i, name := range names {
		if i == 0 {
			all = []receipts.Axes{nil}
		}
		var longer []receipts.Axes
		for _, axes := range all {
			for _, value := range values[i] {
				longer = append(longer, append(slices.Clip(axes), receipts.Axis{Name: name, Value: value}))
			}
		}
		all = longer
	}
	return all
}

func (m *Machine) newCase(id string, axes receipts.Axes) receipts.Case {
	p := Point{}
	for _, axis := range axes {
		p[axis.Name] = axis.Value
	}
	m.points[id] = p
	m.quirks[id] = [2]float64{m.vary(m.Quirk), m.vary(m.Quirk)}
	m.misjudged[id] = estimateErrorMiB * m.random.NormFloat64()
	count := func(name string) *int { return new(int(p.Number(name))) }
	c := resultstest.Case(id, cmp.Or(p["engine"], "default"), "", m.Depths(*count("context"))...)
	c.Axes = slices.DeleteFunc(axes, func(a receipts.Axis) bool { return a.Name == "engine" })
	if i := slices.IndexFunc(c.Axes, func(a receipts.Axis) bool { return a.Value == receipts.FitValue }); i >= 0 {
		c.Fit = c.Axes[i].Name
		for _, n := range slices.Backward(matrices.FitValues(c.Fit, receipts.Model{Layers: m.Layers, Experts: 1}, 1)) {
			if p[c.Fit] = strconv.Itoa(n); m.Truth(p, results.Deepest(c.Work...)).VRAM <= m.FreeMiB-float64(m.Guards.MinFreeVRAM) {
				break
			}
		}
		c.Axes[i].Value, m.misjudged[id] = p[c.Fit], 0
	}
	c.Work[0].Repeats = m.Repeats
	c.Asked = receipts.Settings{Context: count("context"), Ubatch: count("ubatch"), CPUMoE: count("n_cpu_moe"), KType: p["kv"], VType: p["kv"]}
	if p.Number("mtp") > 0 {
		c.Asked.Drafter, c.Asked.DraftDepth = "mtp", count("mtp")
	}
	c.Family = strings.Join([]string{c.Engine, p["mtp"], p["threads"]}, "/")
	return c
}

func (m *Machine) vary(deviation float64) float64 {
	return math.Exp(deviation * m.random.NormFloat64())
}

func (m *Machine) free() receipts.Free { return receipts.Free{VRAMMiB: []*float64{new(m.FreeMiB)}} }

// At returns the truth about a case at a depth.
func (m *Machine) At(c *results.Case, depth int) Truth {
	t, quirk := m.Truth(m.points[c.ID], depth), m.quirks[c.ID]
	t.Prefill, t.Decode = t.Prefill*quirk[0], t.Decode*quirk[1]
	return t
}

// failure returns how a launch ends that tries to reach a depth, or nil if it gets there.
func (m *Machine) failure(c *results.Case, depth int) *receipts.End {
	switch t, keep := m.At(c, depth), float64(m.Guards.MinFreeVRAM); {
	case t.Crashes:
		return &receipts.End{Outcome: receipts.Crashed, Failure: &receipts.Failure{Depth: depth}}
	case t.VRAM > m.FreeMiB:
		return &receipts.End{Outcome: receipts.OutOfMemory, Failure: &receipts.Failure{Device: "CUDA0", Depth: depth}}
	case t.VRAM > m.FreeMiB-keep:
		breach := &receipts.Breach{Guard: "min_free_vram", Limit: keep, Value: m.FreeMiB - t.VRAM}
		return &receipts.End{Outcome: receipts.Guard, Failure: &receipts.Failure{Depth: depth, Breach: breach}}
	}
	return nil
}

// Works reports whether a case would survive its deepest prompt.
func (m *Machine) Works(c *results.Case) bool { return m.failure(c, c.Deepest()) == nil }

// Fits stands in for the estimate of memory, which is off by a fixed amount for each case.
// It reports whether a case is expected to fit, and whether it possibly may.
func (m *Machine) Fits(c *results.Case) (expected, possible bool) {
	spare := m.FreeMiB - float64(m.Guards.MinFreeVRAM) - m.At(c, c.Deepest()).VRAM + m.misjudged[c.ID]
	return spare > 0, spare > -3*estimateErrorMiB
}

// Cost returns the seconds of a launch that does the work and borrows no state, up to where it fails.
func (m *Machine) Cost(c *results.Case, work receipts.Work) float64 {
	seconds, prefill := m.At(c, 0).Overhead, 0.0
	for i, depth := range work.Depths {
		if i == 0 && m.failure(c, 0) != nil || m.failure(c, depth) != nil {
			break
		}
		t := m.At(c, depth)
		seconds, prefill = seconds+float64(work.Repeats*m.Generate)/t.Decode, float64(depth)/t.Prefill
	}
	return seconds + prefill
}

// Run launches a case for those units of the speed probe's work that the round lacks. A proof may follow it.
func (m *Machine) Run(c *results.Case, round int, work ...receipts.Work) {
	borrows := m.saved[c.Asked.KType]
	m.saved[c.Asked.KType] = m.Today != ""
	m.launch(c, round, work, borrows, func(unit receipts.Unit) bool { return !c.Has(round, unit) })
}

// RunInFull launches a case to replace what a round has sampled, if there is any.
func (m *Machine) RunInFull(c *results.Case, round int) {
	sampled := func(unit receipts.Unit) bool { return c.Measurement(round, unit).IsSampled() }
	if slices.ContainsFunc(slices.Collect(c.Work[0].Units), sampled) {
		m.launch(c, round, c.Work, false, sampled)
	}
}

func (m *Machine) launch(c *results.Case, round int, work []receipts.Work, borrows bool, due func(receipts.Unit) bool) {
	id := fmt.Sprint("launch-", len(m.Launches))
	m.Record(receipts.Row{Launch: &receipts.Launch{ID: id, Case: c.ID, Round: round, Free: m.free()}})
	end := m.failure(c, 0)
	if end == nil {
		m.Record(receipts.Row{Ready: &receipts.Ready{Launch: id, LoadSeconds: m.At(c, 0).Overhead}})
		end = m.climb(id, c, work, borrows, due)
	}
	end.Launch, end.WallSeconds = id, m.Cost(c, work[0])
	if deepest := results.Deepest(work...); end.Outcome == receipts.OK {
		prompt := float64(deepest) / m.At(c, deepest).Prefill
		if borrows && work[0].Items == nil {
			end.WallSeconds -= (1 - sampledShare) * prompt
		}
		end.WallSeconds += float64(len(work)-1) * prompt
	}
	m.Seconds += end.WallSeconds
	m.Record(receipts.Row{End: end})
}

func (m *Machine) climb(launch string, c *results.Case, work []receipts.Work, borrows bool, due func(receipts.Unit) bool) *receipts.End {
	noise := cmp.Or(m.Noise, quiet)
	m.drift = driftMemory*m.drift + math.Sqrt(1-driftMemory*driftMemory)*noise.Drift*m.random.NormFloat64()
	prefill, decode := math.Exp(m.drift)*m.vary(noise.Prefill), math.Exp(m.drift)*m.vary(noise.Decode)
	var usage receipts.Usage
	var units []receipts.Unit
	for _, w := range work {
		units = slices.AppendSeq(units, w.Units)
	}
	for _, unit := range units {
		if end := m.failure(c, unit.Depth); end != nil {
			return end
		}
		t := m.At(c, unit.Depth)
		usage = receipts.Usage{PeakVRAMMiB: &t.VRAM, MinFreeVRAMMiB: new(m.FreeMiB - t.VRAM)}
		if !due(unit) {
			continue
		}
		proof := unit.Item == receipts.ProofItem
		if proof { // it is timed apart from the samples
			prefill = math.Exp(m.drift) * m.vary(noise.Prefill)
		}
		row := resultstest.Speed(unit, t.Prefill*prefill, t.Decode*decode*m.vary(noise.Request))
		row.Prefill.Sampled, row.Prefill.Summed = !proof && borrows, !proof && !borrows
		request := row.Request
		*request.DecodeMS *= float64(m.Generate-1) / float64(request.GeneratedTokens-1)
		request.GeneratedTokens, request.LastTokenMS = m.Generate, request.FirstTokenMS+*request.DecodeMS
		if c.Asked.Drafter != "" {
			request.Draft = &receipts.Draft{Tokens: m.Generate}
		}
		row.Launch, row.Usage = launch, usage
		m.Record(receipts.Row{Measurement: &row})
	}
	return &receipts.End{Outcome: receipts.OK, Usage: usage}
}
