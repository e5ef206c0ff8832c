package matrices

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"llamasweep/receipts"
)

// Point is one choice of an engine and of a value for each axis. It becomes a case once
// the engine has given its command line, and points with equal lines are one case.
type Point struct {
	Name   string // of its include entry
	Engine *Engine
	// Axes has every axis, with model, draft_model, args and env.NAME as labels
	// only: their effect is in Model, DraftModel, Bundle and Env.
	Axes     receipts.Axes
	Baseline bool
	// Model and DraftModel are absolute paths, or empty if there is none.
	Model, DraftModel string
	// Bundle holds the flags of the args axis. The layers of a command line are
	// Sweep.Args, Engine.Args, Bundle and then the other axes; later ones win.
	Bundle receipts.Words
	// Line is that of the include entry, or of the matrix.
	Line int

	block *block
	// variables are those that the env.NAME axes set.
	variables []variableValue
}

type variableValue struct{ name, value string }

// Env joins the variables of the file, the engine and the axes; later ones win.
func (p Point) Env() Env {
	env := Env{}
	maps.Copy(env, p.block.sweep.Env)
	maps.Copy(env, p.Engine.Env)
	for _, v := range p.variables {
		env[v.name] = v.value
	}
	return env
}

// Labels returns a case with the point's name, engine and axes, and no command line.
func (p Point) Labels() receipts.Case {
	return receipts.Case{Name: p.Name, Engine: p.Engine.Name, Axes: p.Axes, Baseline: p.Baseline}
}

// block is one engine's part of the matrix, or of an include entry.
type block struct {
	sweep  *Sweep
	engine *Engine
	axes   matrix
	entry  *entry // nil for the matrix
	line   int
	// cpuMoE holds the values of the n_cpu_moe axis, sorted.
	cpuMoE []int
}

func (m matrix) sortedNumbers(name string) (numbers []int) {
	if i := m.index(name); i >= 0 {
		for _, v := range m[i].values() {
			n, _ := strconv.Atoi(v.text) // a mistake is reported where it is read
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers
}

// size counts the combinations, in a float since a file may ask for any number.
func (m matrix) size() float64 {
	n := 1.0
	for _, a := range m {
		n *= max(a.size(), 1) // an empty axis is a mistake, reported elsewhere
	}
	return n
}

// Expand lists the points: each engine's matrix with its last axis changing
// fastest, then the include entries. It leaves out the points that exclude
// removes by their axes alone; Check finds the rest.
func (s *Sweep) Expand() []Point {
	if s.points != nil {
		return slices.Clone(s.points)
	}
	total := 0
	for _, b := range s.blocks {
		total += int(b.axes.size())
	}
	points := make([]Point, 0, total)
	for i := range s.blocks {
		b := &s.blocks[i]
		excludes := b.excludesByAxes()
		for values := range b.axes.combinations {
			p := b.point(values)
			if !slices.ContainsFunc(excludes, func(e *Selector) bool { return e.matchPoint(p, receipts.Settings{}) }) {
				points = append(points, p)
			}
		}
	}
	return points
}

// excludesByAxes returns the expressions of exclude that the block's axes decide.
func (b *block) excludesByAxes() []*Selector {
	if b.entry != nil { // a case that was picked by hand is never excluded
		return nil
	}
	return slices.DeleteFunc(slices.Clone(b.sweep.excludes), func(e *Selector) bool { return e.needsSettings(b.axes) })
}

// combinations yields every choice of one value for each axis, with the last axis
// changing fastest. It reuses the slice.
func (m matrix) combinations(yield func([]value) bool) {
	choices, count := make([][]value, len(m)), 1
	for i, a := range m {
		choices[i] = a.values()
		count *= len(choices[i])
	}
	values := make([]value, len(m))
	for number := range count {
		// Each axis is one digit of the combination's number.
		rest := number
		for i := len(m) - 1; i >= 0; i-- {
			values[i] = choices[i][rest%len(choices[i])]
			rest /= len(choices[i])
		}
		if !yield(values) {
			return
		}
	}
}

// point returns the block's point that has these values on its axes.
func (b *block) point(values []value) Point {
	p := Point{
		Engine:     b.engine,
		Axes:       make(receipts.Axes, len(values)),
		Model:      string(cmp.Or(b.engine.Model, b.sweep.Model)),
		DraftModel: string(cmp.Or(b.engine.DraftModel, b.sweep.DraftModel)),
		Line:       b.line,
		block:      b,
	}
	if b.entry != nil {
		p.Name, p.Baseline = b.entry.name, b.entry.baseline
	}
	for i, v := range values {
		axis := b.axes[i].name
		p.Axes[i] = receipts.Axis{Name: axis, Value: v.text}
		switch name, isVariable := strings.CutPrefix(axis, "env."); {
		case isVariable:
			p.variables = append(p.variables, variableValue{name, v.resolved})
		case axis == "model":
			p.Model = v.resolved
		case axis == "draft_model":
			p.DraftModel = v.resolved
		case axis == "args":
			p.Bundle = v.bundle
		}
	}
	return p
}

// LineOf returns the line that gives the point an axis, an argument, its "model" or
// the path of its draft model, or else Line.
func (p Point) LineOf(name string) int {
	s, engine := p.block.sweep, p.Engine.path
	if i := p.block.axes.index(name); i >= 0 {
		return p.block.axes[i].line
	}
	switch {
	case name == "model":
		return cmp.Or(s.lines[engine+".model"], s.lines["model"], p.Line)
	case name == p.DraftModel && name != "":
		return cmp.Or(s.lines[engine+".draft_model"], s.lines["draft_model"], p.LineOf("draft_model"))
	case slices.Contains(p.Engine.Command, name):
		return p.Engine.Line
	case slices.Contains(p.Bundle, name):
		return p.LineOf("args")
	case slices.Contains(p.Engine.Args, name):
		return s.lines[engine+".args"]
	case slices.Contains(p.Engine.DraftArgs, name):
		return s.lines[engine+".draft_args"]
	case slices.Contains(s.Args, name):
		return s.lines["args"]
	}
	return p.Line
}
