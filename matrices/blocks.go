package matrices

import (
	"cmp"
	"slices"

	"llamasweep/receipts/settings"
)

// makeBlocks divides the sweep into blocks, and checks them and their total size.
func (r *reader) makeBlocks(s *Sweep) {
	total := 0.0
	add := func(b block) {
		total += b.axes.size()
		if total <= MaxCases {
			b.sweep, b.cpuMoE = s, b.axes.sortedNumbers(settings.CPUMoE.Axis)
			s.blocks = append(s.blocks, b)
		}
	}
	for _, engine := range s.Engines {
		if len(s.Include) == 0 || len(s.Matrix)+len(engine.Matrix) > 0 {
			line := cmp.Or(r.lines[engine.path+".matrix"], r.lines["matrix"], r.lines["args"], 1)
			add(block{engine: engine, axes: s.matrixOf(engine), line: line})
		}
	}
	r.checkBaseline(s)
	for i := range s.Include {
		e := &s.Include[i]
		engines := r.enginesOf(s, e)
		if total > MaxCases { // only the count is still of use
			total += float64(len(engines)) * e.axes.size()
			continue
		}
		for _, engine := range engines {
			add(block{engine: engine, axes: r.withBundle(s, engine, e.axes), entry: e, line: e.line})
		}
	}
	if total > MaxCases {
		r.fail(cmp.Or(r.lines["matrix"], r.lines["include"], r.lines["engines"]),
			"the sweep has %.15g cases before exclude, over the limit of %d; use fewer values or a larger step", total, MaxCases)
	}
	r.checkBlocks(s)
	r.checkFit(s)
}

// matrixOf applies an engine's own models and axes to the top-level matrix.
func (s *Sweep) matrixOf(engine *Engine) matrix {
	m := slices.DeleteFunc(slices.Clone(s.Matrix), func(a axis) bool {
		return a.name == "model" && engine.Model != "" || a.name == "draft_model" && engine.DraftModel != ""
	})
	for _, a := range engine.Matrix {
		if i := m.index(a.name); i >= 0 {
			m[i] = a
		} else {
			m = append(m, a)
		}
	}
	return slices.DeleteFunc(m, func(a axis) bool { return len(a.spans) == 0 })
}

func (r *reader) checkBaseline(s *Sweep) {
	first := 0
	for _, e := range s.Include {
		if !e.baseline {
			continue
		}
		if first > 0 {
			r.fail(e.line, "include: line %d already marks the baseline", first)
		}
		first = e.line
		if e.axes.size() > 1 || len(e.engines) > 1 {
			r.fail(e.line, "include: the baseline is one case; give each of its axes one value")
		}
	}
}

// enginesOf returns the engines of an include entry. The baseline has only one.
func (r *reader) enginesOf(s *Sweep, e *entry) (engines Engines) {
	if len(e.engines) == 0 {
		engines = s.Engines
	}
	for _, node := range e.engines {
		name, ok := r.scalar(node, "include.engine")
		named := s.Engines.named(name)
		if ok && len(named) == 0 {
			r.fail(node.Line, "include: unknown engine %q%s", name, r.suggest(name, s.Engines.names()))
		}
		engines = append(engines, named...)
	}
	if e.baseline && len(engines) > 1 {
		return engines[:1]
	}
	return engines
}

// withBundle looks up the label that an include entry gives for args.
func (r *reader) withBundle(s *Sweep, engine *Engine, axes matrix) matrix {
	i := axes.index("args")
	if i < 0 || len(axes[i].spans) != 1 || axes[i].spans[0].resolved == "" {
		return axes
	}
	label := axes[i].spans[0].text
	var labels []string
	for _, m := range []matrix{engine.Matrix, s.Matrix} {
		if j := m.index("args"); j >= 0 {
			for _, bundle := range m[j].spans {
				labels = append(labels, bundle.text)
				if bundle.text == label {
					axes = slices.Clone(axes)
					axes[i].spans = []span{bundle}
					return axes
				}
			}
		}
	}
	r.fail(axes[i].line, "include.args: the matrix has no args labelled %q%s", label, r.suggest(label, labels))
	return axes
}

// ownPlaceholders are filled in by llamasweep rather than by an axis.
var ownPlaceholders = []string{"port", "host", "alias", "model", "draft_model", "binary", "digest"}

// checkBlocks finds the engines that would start without a model, or with a
// placeholder that nothing fills. It reports each engine once.
func (r *reader) checkBlocks(s *Sweep) {
	placeholders := map[*Engine][]string{}
	hasModel, reported := map[*Engine]bool{}, map[*Engine]bool{}
	sweepHasModel := s.Model != "" || r.lines["model"] > 0 || namesModel(s.Args, s.Env) || s.Serverless()
	for _, e := range s.Engines {
		r.checkOneModel(s, e)
		placeholders[e] = slices.Compact(slices.Sorted(slices.Values(placeholdersIn(e.Command))))
		hasModel[e] = sweepHasModel || e.Model != "" || e.URL != "" || namesModel(slices.Concat(e.Command, e.Args), e.Env) ||
			e.API != "llama" && !slices.Contains(placeholders[e], "model")
	}
	for _, b := range s.blocks {
		e, before := b.engine, len(r.problems)
		if reported[e] {
			continue
		}
		if !hasModel[e] && !slices.ContainsFunc(b.axes, axis.namesModel) {
			r.fail(max(b.line, 1), "no model for engine %q: add \"model: FILE.gguf\", or -hf REPO to args", e.Name)
		}
		for _, name := range placeholders[e] {
			if !slices.Contains(ownPlaceholders, name) && b.axes.index(name) < 0 {
				valid := slices.Clone(ownPlaceholders)
				for _, a := range b.axes {
					valid = append(valid, a.name)
				}
				r.fail(e.Line, "engines.%s: the cases of line %d have no axis for {%s}%s", e.Name, b.line, name, r.suggest(name, valid))
			}
		}
		reported[e] = len(r.problems) > before
	}
}
