package compare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/settings"
)

// addOutcomes names each side that did not end well.
func (p *Pair) addOutcomes(name func(string) string) {
	for _, side := range []Side{p.Baseline, p.Candidate} {
		if outcome, detail := side.Case.Status(); outcome != receipts.OK {
			p.note("%s is %s%s", name(side.Name), outcome, prefixed(": ", p.public.Private(detail)))
		}
	}
}

// addNotes names what differs between the sides, other than what they are
// compared by, and what else qualifies their verdicts.
func (p *Pair) addNotes(by string) {
	base, candidate := p.Baseline.Case, p.Candidate.Case
	p.failedRows = p.failedOutside()
	if len(p.Rows) == 0 {
		return
	}
	if by != "model" {
		p.differ("model", shortHash(base.ModelSHA256), shortHash(candidate.ModelSHA256))
	}
	ofBuilds := p.Baseline.build != nil // their names say how they differ
	if by != ByEngine && !ofBuilds {
		p.differ("engine build", shortHash(base.EngineSHA256), shortHash(candidate.EngineSHA256))
	}
	if by != ByHost {
		p.differ("host", distinctValues(base, p.hostOf), distinctValues(candidate, p.hostOf))
		p.differ("hardware", base.Kind, candidate.Kind)
	}
	if !ofBuilds {
		p.differ("driver", distinctValues(base, driverOf), distinctValues(candidate, driverOf))
	}
	p.differ("clock", distinctValues(base, (*results.Measurement).Clock), distinctValues(candidate, (*results.Measurement).Clock))
	if _, isAxis := base.Axes.Get(by); !isAxis {
		p.noteCommands()
	}
	p.noteSettings(by)
	p.noteRequests()
	if slices.ContainsFunc(p.Rows, func(r *Row) bool { return !r.Interleaved }) {
		p.note("the sides did not take turns, so the intervals are widened for drift between them")
	} else if aside := p.Rows[0].SetAside; aside > 0 {
		p.note("the ratios leave out %d rounds in which the sides did not take turns", aside)
	}
}

func (p *Pair) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

func (p *Pair) differ(what, ours, theirs string) {
	if ours != theirs {
		p.noteDifference(what, ours, theirs)
	}
}

func (p *Pair) noteDifference(what, ours, theirs string) {
	p.confounded = true
	p.note("%s differs: %s against the baseline's %s", what, cmp.Or(theirs, "none"), cmp.Or(ours, "none"))
}

func shortHash(hash string) string { return hash[:min(len(hash), 12)] }

// distinctValues lists the values that a case's measurements have for something.
func distinctValues(c *results.Case, value func(*results.Measurement) string) string {
	values := map[string]bool{}
	for _, m := range c.Measurements() {
		values[value(m)] = true
	}
	delete(values, "")
	return strings.Join(slices.Sorted(maps.Keys(values)), " and ")
}

func (p *Pair) hostOf(m *results.Measurement) string { return p.public.Host(m.From.Run.Machine.Host) }

func driverOf(m *results.Measurement) string { return m.From.Run.Machine.Driver() }

// noteCommands names the axes, flags and variables that only one side has.
func (p *Pair) noteCommands() {
	for _, part := range []struct {
		what, prefix, separator string
		of                      func(*results.Case) receipts.Axes
	}{{"axes", "", "=", ownAxes}, {"command line", "", " ", (*results.Case).Flags}, {"environment", "env.", "=", variables}} {
		only := func(own, other *results.Case) string {
			var words []string
			others := part.of(other)
			for _, a := range part.of(own) {
				if !slices.Contains(others, a) {
					words = append(words, strings.TrimSpace(a.Name+part.separator+p.public.Axis(part.prefix+a.Name, a.Value)))
				}
			}
			return strings.Join(words, " ")
		}
		if ours, theirs := only(p.Baseline.Case, p.Candidate.Case), only(p.Candidate.Case, p.Baseline.Case); ours+theirs != "" {
			p.noteDifference(part.what, ours, theirs)
		}
	}
}

func ownAxes(c *results.Case) receipts.Axes {
	return slices.DeleteFunc(slices.Clone(c.Axes), func(axis receipts.Axis) bool { return axis.Name == ByEngine })
}

func variables(c *results.Case) (all receipts.Axes) {
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		all = append(all, receipts.Axis{Name: name, Value: c.Env[name]})
	}
	return all
}

// noteSettings names the settings that both servers reported, and differently,
// unless the axis under comparison asked for that.
func (p *Pair) noteSettings(by string) {
	base, candidate := p.Baseline.Case, p.Candidate.Case
	_, isAxis := base.Axes.Get(by)
	ours, theirs := effective(base), effective(candidate)
	askedOurs, askedTheirs := results.SettingsByName(base.Asked), results.SettingsByName(candidate.Asked)
	if base.ModelSHA256 != candidate.ModelSHA256 || isAxis && settings.ByAxis(by).Places() {
		delete(ours, "gpu_weights_mib") // these move weights by design
	}
	if added := "wrapper_added"; p.public.Public() && theirs[added] != "" && ours[added] != "" && ours[added] != theirs[added] {
		p.confounded = true
		p.note("what the wrappers added differs")
		delete(ours, added)
	}
	for _, name := range slices.Sorted(maps.Keys(ours)) {
		if theirs[name] != "" && (!isAxis && by != ByCase || askedOurs[name] == askedTheirs[name]) {
			p.differ("effective "+name, ours[name], theirs[name])
		}
	}
}

func effective(c *results.Case) map[string]string {
	for _, m := range slices.Backward(c.Measurements()) {
		if ready := m.From.Ready; ready != nil {
			return results.SettingsByName(ready.Effective)
		}
	}
	return nil
}

// request is the same unit of the same round on both sides.
type request struct{ base, candidate *results.Measurement }

// requests pairs the sides' valid measurements, whatever their probes' settings.
func (p *Pair) requests() []request {
	type key struct {
		round int
		receipts.Unit
	}
	keyOf := func(m *results.Measurement) key {
		k := key{m.From.Round, m.Unit}
		k.Method = ""
		return k
	}
	base, candidate := p.Baseline.Case, p.Candidate.Case
	ours := map[key]*results.Measurement{}
	for _, m := range base.Measurements() {
		if len(base.Problems(m)) == 0 {
			ours[keyOf(m)] = m
		}
	}
	var requests []request
	for _, m := range candidate.Measurements() {
		if partner := ours[keyOf(m)]; partner != nil && len(candidate.Problems(m)) == 0 {
			requests = append(requests, request{partner, m})
		}
	}
	return requests
}

// greedy reports whether a side always picked the likeliest token.
func (s Side) greedy() bool {
	byWrapper := func(m *results.Measurement) bool {
		return m.From.Ready != nil && m.From.Ready.Effective.SamplingSeed != nil
	}
	return s.plan.Workload.Sampling.Temperature == 0 && s.Case.Asked.SamplingSeed == nil &&
		!slices.ContainsFunc(s.Case.Measurements(), byWrapper)
}

func (p *Pair) noteRequests() {
	var total, methods, prompts, lengths, prefills, outputs int
	count := func(n *int, differs bool) {
		if differs {
			*n++
		}
	}
	greedy := p.Baseline.greedy() && p.Candidate.greedy()
	for _, r := range p.requests() {
		a, b := r.base.Request, r.candidate.Request
		if a == nil || b == nil {
			continue
		}
		total++
		count(&methods, r.base.Method != r.candidate.Method)
		count(&prompts, a.PromptSHA256 != b.PromptSHA256)
		count(&lengths, a.GeneratedTokens != b.GeneratedTokens)
		count(&prefills, r.base.Prefill != nil && r.candidate.Prefill != nil && r.base.Prefill.Method() != r.candidate.Prefill.Method())
		count(&outputs, greedy && a.PromptSHA256 == b.PromptSHA256 && a.GeneratedTokens == b.GeneratedTokens &&
			a.OutputSHA256 != b.OutputSHA256 && a.OutputSHA256 != "" && b.OutputSHA256 != "")
	}
	p.confounded = p.confounded || methods+prompts+lengths > 0
	for _, found := range []struct {
		count int
		what  string
	}{
		{methods, "the probes' settings or text differ"}, {prompts, "the prompt hashes differ"},
		{lengths, "the answers' lengths differ"}, {prefills, "intervals are wider, since the prefill methods differ"},
		{outputs, "warning: greedy outputs diverge"},
	} {
		if found.count > 0 {
			p.note("%s in %d of %d paired requests", found.what, found.count, total)
		}
	}
}

// failedOutside lists an outside benchmark's rows that only the candidate failed.
func (p *Pair) failedOutside() (failed []string) {
	base, candidate := p.Baseline.Case, p.Candidate.Case
	passed := map[[2]string]bool{}
	for _, m := range base.Measurements() {
		if o := m.Outside; o != nil && o.Value != nil {
			passed[[2]string{o.Workload, o.Solution}] = true
		}
	}
	for _, m := range base.Measurements() {
		if o := m.Outside; o != nil && o.Value == nil {
			delete(passed, [2]string{o.Workload, o.Solution})
		}
	}
	for _, m := range candidate.Measurements() {
		if o := m.Outside; o != nil && o.Value == nil && passed[[2]string{o.Workload, o.Solution}] {
			failed = append(failed, "failed on "+o.Workload+prefixed(": ", p.public.Private(o.Error)))
		}
	}
	return failed
}
