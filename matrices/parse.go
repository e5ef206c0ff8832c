package matrices

import (
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// defaultGuards keep a desktop responsive, and end a launch that hangs.
var defaultGuards = receipts.Guards{
	MinFreeVRAM:  256,
	MinFreeRAM:   512,
	StallTimeout: 10 * 60,
	LoadTimeout:  10 * 60,
	QuietTimeout: 2 * 60,
}

// Parse reads the content of the sweep file at path. The file's ~ and $NAME come
// from this process's environment. All mistakes are returned in one *Error.
func Parse(path string, data []byte) (*Sweep, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	s := &Sweep{
		File:   path,
		Dir:    filepath.Dir(absolute),
		Name:   strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)),
		SHA256: receipts.Hash(data),
	}
	r := &reader{dir: s.Dir, lines: map[string]int{}, placeholders: map[string]bool{}}
	s.lines = r.lines
	if len(data) > MaxFileBytes {
		r.fail(0, "the file is over the limit of 1 MiB (%d bytes) for a sweep file", MaxFileBytes)
	} else if root := r.document(data); root != nil {
		r.decode(root, reflect.ValueOf(s).Elem(), "")
		r.applyGoal(s)
		r.applyDefaults(s)
		if r.withinLimits(s) {
			r.expandModels(s)
			r.checkAxes(s)
			r.makeBlocks(s)
			r.compile(s)
		}
	}
	if len(r.problems) > 0 {
		return nil, &Error{path, r.problems}
	}
	return s, nil
}

func (r *reader) applyDefaults(s *Sweep) {
	if len(s.Engines) == 0 && s.Serverless() {
		s.Engines = Engines{{Name: "command"}}
	} else if len(s.Engines) == 0 {
		s.Engines.decode(r, constant(defaultEngine+": "+defaultEngine), "engines")
	}
	s.OwnGuards = s.Guards
	guards, defaults := reflect.ValueOf(&s.Guards).Elem(), reflect.ValueOf(defaultGuards)
	fields, _ := fieldsOf(guards.Type())
	for _, f := range fields {
		if r.lines["guards."+f.key] == 0 {
			guards.FieldByIndex(f.Index).Set(defaults.FieldByIndex(f.Index))
		}
	}
	r.gatherProbes(s)
}

// matrices returns every list of axes in the file.
func (s *Sweep) matrices() []matrix {
	all := []matrix{s.Matrix}
	for _, engine := range s.Engines {
		if engine.Source == nil || engine.Source.Ref == engine.Source.Refs[0] { // refs share one matrix
			all = append(all, engine.Matrix)
		}
	}
	for _, entry := range s.Include {
		all = append(all, entry.axes)
	}
	return all
}

// withinLimits refuses the sizes at which checking the rest would be slow.
func (r *reader) withinLimits(s *Sweep) bool {
	before := len(r.problems)
	limit := func(line, count, most int, what string) {
		if count > most {
			r.fail(line, "%d %s are over the limit of %d", count, what, most)
		}
	}
	limit(r.lines["exclude"], len(s.Exclude), maxExcludes, "expressions")
	limit(r.lines["env"], len(s.Env), MaxVariables, "variables")
	for _, m := range s.matrices() {
		if len(m) > 0 {
			limit(m[0].line, len(m), maxAxes, "axes")
		}
		if i := m.index("args"); i >= 0 {
			limit(m[i].line, len(m[i].spans), maxBundles, "bundles of args")
		}
	}
	return len(r.problems) == before
}

// checkAxes holds each axis to being a named one, a flag, a variable, or the
// user's own: one that an engine maps to flags or that fills a placeholder.
func (r *reader) checkAxes(s *Sweep) {
	own := maps.Clone(r.placeholders)
	for _, engine := range s.Engines {
		for name := range engine.Flags {
			own[name] = true
		}
	}
	valid := slices.AppendSeq(slices.Sorted(maps.Keys(namedAxes)), slices.Values(slices.Sorted(maps.Keys(own))))
	for _, m := range s.matrices() {
		for _, a := range m {
			name, isVariable := strings.CutPrefix(a.name, "env.")
			switch {
			case slices.Contains([]string{"engine", "name", "case", "outcome", "baseline", "port"}, a.name):
				r.fail(a.line, "%q cannot be an axis; every engine runs the matrix, and include names single cases", a.name)
			case isVariable && variableName.MatchString(name), settings.IsFlagName(a.name), namedAxes[a.name] != nil, own[a.name]:
			case settings.AxisNicknamed(a.name) != "":
				r.fail(a.line, "unknown axis %q; did you mean %q?", a.name, settings.AxisNicknamed(a.name))
			default:
				r.fail(a.line, "unknown axis %q%s (a flag starts with -, a variable with env., and an axis of your own needs an engine's flags)",
					a.name, r.suggest(a.name, valid))
			}
		}
	}
}

// compile compiles the file's expressions over the axes that it has.
func (r *reader) compile(s *Sweep) {
	names := newExpressionNames()
	names.engines = s.Engines.names()
	for _, m := range s.matrices() {
		for _, a := range m {
			for _, span := range a.spans {
				if span.count > 0 {
					span.text = "0"
				}
				names.add(a.name, span.text)
			}
		}
	}
	compile := func(path, text string) *Selector {
		selector, err := names.compile(text)
		if err == nil && (selector.uses("outcome") || selector.uses("case")) {
			err = fmt.Errorf("outcome and case are not known before a run; use them with --where")
		}
		if err != nil {
			label, _, _ := strings.Cut(path, "[")
			r.fail(r.lines[path], "%s: %v", label, err)
		}
		return selector
	}
	for i, text := range s.Exclude {
		if text != "" {
			s.excludes = append(s.excludes, compile(fmt.Sprintf("exclude[%d]", i), text))
		}
	}
	if fidelity := s.Probes.Fidelity; fidelity != nil && fidelity.Reference != "" {
		_, err := names.compile(fidelity.Reference)
		r.check(r.lines["probes.fidelity.reference"], "probes.fidelity.reference", err)
	}
	for i, p := range s.probes {
		if p.whereText != "" {
			s.probes[i].where = compile("probes."+p.name+".where", p.whereText)
		}
	}
}
