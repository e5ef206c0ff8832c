package tune

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/settings"
)

// space arranges a sweep's cases as points on a grid.
type space struct {
	// placement is the axis that says how much is on the GPU, or "". More is nearly always
	// faster, so it is no dimension: each point takes the most that fits.
	placement  string
	dimensions []dimension
	points     []*point
	byLevels   map[string]*point
	pointOf    map[*results.Case]*point
}

// dimension is the engine, or an axis, in which cases differ.
type dimension struct {
	name    string
	setting *settings.Setting // never nil
	// values are the words in the sweep file's order, and then the numbers, rising.
	values      []string
	firstNumber int
}

// point is one choice of a value in every dimension.
type point struct {
	// levels are indexes into each dimension's values.
	levels []int
	// placement is the space's, unless its cases have fit on another axis.
	placement string
	// cases differ in placement alone, and have the most on the GPU first.
	cases []*results.Case
}

// newSpace leaves out the references, unless they are also what fit has come to.
func newSpace(cases []*results.Case) *space {
	s := &space{byLevels: map[string]*point{}, pointOf: map[*results.Case]*point{}}
	ordinary := slices.DeleteFunc(slices.Clone(cases), (*results.Case).IsReference)
	for _, name := range results.AxisNames(ordinary, results.EngineAxis) {
		if d := newDimension(name, ordinary); len(d.values) > 1 {
			s.dimensions = append(s.dimensions, d)
		}
	}
	placing := []*settings.Setting{settings.CPUMoE, settings.CPUFFN, settings.GPULayers, settings.Context}
	at := slices.IndexFunc(placing, func(setting *settings.Setting) bool {
		return slices.ContainsFunc(ordinary, func(c *results.Case) bool { return c.Fit == setting.Axis })
	})
	if at < 0 {
		at = slices.IndexFunc(placing, func(setting *settings.Setting) bool { return setting != settings.Context && s.index(setting) >= 0 })
	}
	if at >= 0 {
		s.placement = placing[at].Axis
		s.dimensions = slices.DeleteFunc(s.dimensions, func(d dimension) bool { return d.name == s.placement })
	}
	for _, c := range cases {
		if levels := s.levelsOf(c); !slices.Contains(levels, -1) && (!c.IsReference() || c.FittedFor() != nil) {
			s.add(levels, c)
		}
	}
	for _, p := range s.points {
		p.sortByPlacement()
	}
	return s
}

func (s *space) add(levels []int, c *results.Case) *point {
	p := s.at(levels)
	if p == nil {
		p = &point{levels: levels, placement: cmp.Or(c.Fit, s.placement)}
		s.points, s.byLevels[fmt.Sprint(levels)] = append(s.points, p), p
	}
	p.cases, s.pointOf[c] = append(p.cases, c), p
	return p
}

func (p *point) sortByPlacement() {
	slices.SortStableFunc(p.cases, func(a, b *results.Case) int { return cmp.Compare(p.onGPU(b), p.onGPU(a)) })
}

// addBaseline puts the baseline on the grid, at the levels where a search starts or beside them with
// fit on another axis.
func (s *space) addBaseline(baseline *results.Case, start []int) {
	s.addBaselineAt(baseline, start)
	for i, d := range s.dimensions {
		if fit := slices.Index(d.values, receipts.FitValue); fit >= 0 && s.pointOf[baseline] == nil {
			s.addBaselineAt(baseline, with(start, i, fit))
		}
	}
}

// addBaselineAt adds the baseline to a point if it runs its settings. It takes the place of a case that
// only spells out what it leaves to the server.
func (s *space) addBaselineAt(baseline *results.Case, start []int) {
	p := s.at(start)
	if p == nil && slices.Equal(s.levelsOf(baseline), start) { // it was the matrix's own case there
		p = s.add(start, baseline)
	}
	if p == nil || slices.Contains(p.cases, baseline) {
		return
	}
	for _, name := range results.AxisNames([]*results.Case{p.cases[0], baseline}, results.EngineAxis) {
		d := newDimension(name, nil)
		today, other := baseline.Runs(name), p.cases[0].Runs(name)
		spelledOut := today == "" && (d.setting.CoreShares != nil || d.setting == settings.FlashAttn && other == "on")
		if name == p.placement && today == "" || name != p.placement && !sameValue(today, other) && !spelledOut {
			return
		}
	}
	p.cases = slices.DeleteFunc(p.cases, func(c *results.Case) bool {
		return len(c.Launches) == 0 && results.AxisValue(c, p.placement) == results.AxisValue(baseline, p.placement)
	})
	s.add(start, baseline).sortByPlacement()
}

func newDimension(name string, cases []*results.Case) dimension {
	d := dimension{name: name, setting: cmp.Or(settings.ByAxis(name), settings.Spelled(name), &settings.Setting{})}
	var numbers []string
	seen := map[string]bool{}
	for _, c := range cases {
		switch value := written(c, name); {
		case seen[value]:
		case name == results.EngineAxis || math.IsNaN(number(value)) || value == "0" && d.setting.Type == settings.DraftDepth:
			d.values, seen[value] = append(d.values, value), true // drafting off is no small depth
		default:
			numbers, seen[value] = append(numbers, value), true
		}
	}
	slices.SortFunc(numbers, func(a, b string) int { return cmp.Compare(number(a), number(b)) })
	d.firstNumber, d.values = len(d.values), append(d.values, numbers...)
	return d
}

// number returns NaN for a word.
func number(value string) float64 {
	if n, err := strconv.ParseFloat(value, 64); err == nil {
		return n
	}
	return math.NaN()
}

// index returns the place of a setting's dimension, or -1.
func (s *space) index(setting *settings.Setting) int {
	return slices.IndexFunc(s.dimensions, func(d dimension) bool { return d.setting == setting })
}

// levelsOf gives -1 for a value that is not on the grid.
func (s *space) levelsOf(c *results.Case) []int {
	levels := make([]int, len(s.dimensions))
	for i, d := range s.dimensions {
		levels[i] = slices.Index(d.values, written(c, d.name))
	}
	return levels
}

// at returns the point with some levels, or nil.
func (s *space) at(levels []int) *point { return s.byLevels[fmt.Sprint(levels)] }

// with returns a copy of some levels with one of them changed.
func with(levels []int, dimension, level int) []int {
	levels = slices.Clone(levels)
	levels[dimension] = level
	return levels
}

// onGPU orders the cases of a point. A word, such as all or fit, counts as the most.
func (p *point) onGPU(c *results.Case) float64 {
	return placedBy(p.placement, written(c, p.placement))
}

// whole is what placedBy gives when all of a point's model is on the GPU.
func (p *point) whole() float64 {
	switch p.placement {
	case settings.GPULayers.Axis:
		return float64(p.cases[0].Model().Layers + 1)
	case settings.Context.Axis:
		return math.Inf(1)
	}
	return 0
}

// written returns a case's value on an axis as the sweep file has it, which may be fit.
func written(c *results.Case, axis string) string {
	if c = cmp.Or(c.FittedFor(), c); c.Fit == axis {
		return receipts.FitValue
	}
	return results.AxisValue(c, axis)
}

// placedBy rises with what a value of an axis of placement puts on the GPU.
func placedBy(axis, value string) float64 {
	n := number(value)
	switch {
	case math.IsNaN(n) || n < 0:
		return math.Inf(1)
	case slices.Contains(settings.LayersOnCPU, settings.ByAxis(axis)):
		return -n
	}
	return n
}

// distance counts the steps between two choices of levels.
func (s *space) distance(a, b []int) (steps int) {
	for i, d := range s.dimensions {
		apart := max(a[i]-b[i], b[i]-a[i])
		if min(a[i], b[i]) < d.firstNumber {
			apart = min(apart, 1)
		}
		steps += apart
	}
	return steps
}

// nearest returns the level of the number that is closest to n, or -1 if there are none.
func (d dimension) nearest(n float64) int {
	level := -1
	for i := d.firstNumber; i < len(d.values); i++ {
		if level < 0 || math.Abs(number(d.values[i])-n) < math.Abs(number(d.values[level])-n) {
			level = i
		}
	}
	return level
}

// usual returns the level nearest to the value that is most often the best, or -1.
func (d dimension) usual() int {
	if d.setting.Usual == 0 {
		return -1
	}
	return d.nearest(float64(d.setting.Usual))
}

// steps lists the levels to try from one: the usual best, the numbers on either side,
// and every word. From a word, the middle number stands for them all.
func (d dimension) steps(from int) (levels []int) {
	numbers := []int{d.usual(), from + 1, from - 1}
	if from < d.firstNumber && d.usual() < 0 {
		numbers = []int{(d.firstNumber + len(d.values)) / 2}
	} else if from < d.firstNumber {
		numbers = numbers[:1]
	}
	for _, level := range numbers {
		if level >= d.firstNumber && level < len(d.values) && !slices.Contains(levels, level) {
			levels = append(levels, level)
		}
	}
	for level := range d.firstNumber {
		levels = append(levels, level)
	}
	return slices.DeleteFunc(levels, func(level int) bool { return level == from })
}

// start returns the levels at which a search begins. They are the baseline's, which may be
// nil, or what the server does without the flag; failing that, a guess.
func (s *space) start(baseline *results.Case, cores int) []int {
	levels := make([]int, len(s.dimensions))
	for i, d := range s.dimensions {
		today := ""
		if baseline != nil {
			today = baseline.Runs(d.name)
		}
		level := slices.Index(d.values, today)
		switch {
		case level >= 0:
		case !math.IsNaN(number(today)):
			level = d.nearest(number(today))
		case d.setting == settings.GPULayers: // all that it offers, and the placement does the rest
			level = len(d.values) - 1
		case d.setting == settings.BatchThreads && baseline != nil && receipts.Or(baseline.Asked.Threads, 0) > 0:
			level = d.nearest(float64(*baseline.Asked.Threads))
		case d.setting.CoreShares != nil && cores > 0:
			level = d.nearest(float64(cores))
		case d.usual() >= 0:
			level = d.usual()
		case d.firstNumber == 0 && d.setting != settings.Context:
			level = len(d.values) / 2
		}
		levels[i] = max(level, 0)
	}
	return levels
}
