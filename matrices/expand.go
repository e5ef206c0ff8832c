package matrices

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"llamasweep/receipts"
)

// Point is a case before any engine has been asked about it. Several points may
// come to the same command line.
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
	// Env joins the file's, the engine's and the axes' variables. Points share
	// maps, so it must not be changed.
	Env Env
	// Line is that of the include entry, or of the matrix.
	Line int

	block *block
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

func (b block) size() float64 {
	n := 1.0
	for _, a := range b.axes {
		n *= max(a.size(), 1) // an empty axis is a mistake, reported elsewhere
	}
	return n
}

// Expand lists the points: each engine's matrix with its last axis changing
// fastest, then the include entries. It leaves out the points that exclude
// removes by their axes alone; Check finds the rest.
func (s *Sweep) Expand() []Point {
	total := 0
	for _, b := range s.blocks {
		total += int(b.size())
	}
	points := make([]Point, 0, total)
	for i := range s.blocks {
		points = s.expand(&s.blocks[i], points)
	}
	return points
}

func (s *Sweep) expand(b *block, points []Point) []Point {
	values := make([][]value, len(b.axes))
	for i, a := range b.axes {
		values[i] = a.values()
	}
	base := s.basePoint(b)
	excludes := slices.DeleteFunc(slices.Clone(s.excludes), func(e *Selector) bool { return b.entry != nil || e.needsSettings(b.axes) })
	envs := map[string]Env{}
	at := make([]int, len(values))
	for range int(b.size()) {
		p, variables := base, ""
		p.Axes = make(receipts.Axes, len(values))
		for i, a := range b.axes {
			variables += p.set(i, a.name, values[i][at[i]])
		}
		if variables != "" {
			if envs[variables] == nil {
				envs[variables] = withVariables(base.Env, variables)
			}
			p.Env = envs[variables]
		}
		if !matchAny(excludes, p, receipts.Settings{}) {
			points = append(points, p)
		}
		for i := len(at) - 1; i >= 0; i-- {
			if at[i] = (at[i] + 1) % len(values[i]); at[i] > 0 {
				break
			}
		}
	}
	return points
}

func (s *Sweep) basePoint(b *block) Point {
	p := Point{
		Engine:     b.engine,
		Model:      string(cmp.Or(b.engine.Model, s.Model)),
		DraftModel: string(cmp.Or(b.engine.DraftModel, s.DraftModel)),
		Env:        b.engine.fullEnv,
		Line:       b.line,
		block:      b,
	}
	if b.entry != nil {
		p.Name, p.Baseline = b.entry.name, b.entry.baseline
	}
	return p
}

// set gives the point its i-th axis. For a variable it returns NAME=value and a NUL.
func (p *Point) set(i int, name string, v value) (variable string) {
	p.Axes[i] = receipts.Axis{Name: name, Value: v.text}
	switch name {
	case "model":
		p.Model = v.resolved
	case "draft_model":
		p.DraftModel = v.resolved
	case "args":
		p.Bundle = v.bundle
	}
	if name, ok := strings.CutPrefix(name, "env."); ok {
		return name + "=" + v.resolved + "\x00"
	}
	return ""
}

func withVariables(base Env, variables string) Env {
	env := maps.Clone(base)
	for pair := range strings.SplitSeq(strings.TrimSuffix(variables, "\x00"), "\x00") {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	return env
}

func matchAny(selectors []*Selector, p Point, asked receipts.Settings) bool {
	return slices.ContainsFunc(selectors, func(s *Selector) bool { return s.matchPoint(p, asked) })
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
