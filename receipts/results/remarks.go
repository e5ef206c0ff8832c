package results

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// A Warning is something about a ranked case that a reader must know.
type Warning struct {
	// Label stands beside the case, and Meaning explains it once.
	Label, Meaning string
	applies        func(*Case, Objective) bool
}

// unsteadySpread is the ratio of a case's fastest figure to its slowest from
// which the two cannot both describe it.
const unsteadySpread = 1.5

// littleSpareMiB is a margin that a browser's tab, or a longer prompt, can use up.
const littleSpareMiB = 100

var warnings = []Warning{
	{"client's clock", "the server gave no timings, so its speeds include the stream's delays.",
		func(c *Case, _ Objective) bool {
			return anySpeed(c, func(m *Measurement) bool { return m.Clock() == "client" })
		}},
	{"unsteady", fmt.Sprintf("its repeats or launches differ by over %g times. Measure it again with run --redo.", unsteadySpread), Unsteady},
	{"disturbed", "other work or throttling slowed a measurement, and taking it again did not help.",
		func(c *Case, o Objective) bool {
			return anySpeed(c, disturbed) || slices.ContainsFunc(o.measurements(c), disturbed)
		}},
	{"proof differs", "a fresh prompt took another time than its prefill figure says. Set prefill: fresh to measure only such prompts.",
		func(c *Case, _ Objective) bool { _, agrees := c.ProofError(); return !agrees }},
	{"settings varied", "the server did not run the same settings in every launch, so only the launches that agree count. status names the difference.",
		func(c *Case, _ Objective) bool { return c.derive().unpooled != "" }},
	{"context shrunk", "the server chose a context too small for some depths, which are left out. Set context to measure them.",
		func(c *Case, _ Objective) bool { return c.fitted > 0 }},
	{"near its VRAM guard", fmt.Sprintf("it kept its guard by under %d MiB, so a little more use of the GPU would break it.", littleSpareMiB),
		func(c *Case, _ Objective) bool {
			spare, guard := SpareVRAM(c)
			return guard != "" && spare >= 0 && spare < littleSpareMiB
		}},
	{"drafted on generated text only", "the ranked figure comes from generated text, so the gain from drafting may not hold on real work. " +
		`Give the sweep a corpus, or rank by "maximize: task_speed".`,
		func(c *Case, o Objective) bool { return c.OnGeneratedText(o.Kind().Probe) && c.Drafts() }},
}

// AllWarnings lists every warning that Remarks can give. The list must not be changed.
var AllWarnings = sync.OnceValue(func() []Warning { return slices.Concat(warnings, uncheckedWarnings()) })

// Remarks qualify one place of a ranking, each in a few words. leader is what to
// call the first place, which is usually the ranking's Title.
func (r Ranking) Remarks(place int, leader string) []string {
	e := r.Entries[place]
	remarks := []string{cmp.Or(e.Barred, string(e.Standing), leader)}
	if place == 0 && e.Barred == "" && e.Case.AwaitsProof() {
		remarks = append(remarks, NotYetProved)
	}
	if e.Case.Baseline {
		remarks = append(remarks, "baseline")
	}
	for _, w := range AllWarnings() {
		if w.applies(e.Case, r.Objective) {
			remarks = append(remarks, w.Label)
		}
	}
	return slices.DeleteFunc(remarks, func(remark string) bool { return remark == "" })
}

// Warnings lists those that apply to any of some entries of the ranking.
func (r Ranking) Warnings(entries []Entry) []Warning {
	return slices.DeleteFunc(slices.Clone(AllWarnings()), func(w Warning) bool {
		return !slices.ContainsFunc(entries, func(e Entry) bool { return w.applies(e.Case, r.Objective) })
	})
}

func anySpeed(c *Case, is func(*Measurement) bool) bool {
	return slices.ContainsFunc(c.Measurements(), func(m *Measurement) bool { return m.Probe == Speed && is(m) })
}

func disturbed(m *Measurement) bool {
	return slices.ContainsFunc(m.Flags, func(flag string) bool { return strings.HasPrefix(flag, "disturbed") })
}

// Unsteady reports whether a speed that an objective rests on varied too much to
// describe the case.
func Unsteady(c *Case, o Objective) bool {
	varies := func(values []float64, _ string) bool {
		return len(values) > 1 && slices.Max(values) > unsteadySpread*slices.Min(values)
	}
	if o.Kind().NoDepth {
		return varies(valuesOf(ByRound(o.Values(c))), "")
	}
	speed := func(metric string) Figure { return Figure{Probe: Speed, Metric: metric, Depth: o.For(c).At} }
	return o.Kind().Prompt && varies(Spread(c, speed(PrefillTPS))) || o.Kind().Answer && varies(Spread(c, speed(DecodeTPS)))
}

// Spread returns a figure's value for each launch, or for each repeat of the only
// one. of is "launch" or "repeat".
func Spread(c *Case, f Figure) (values []float64, of string) {
	if launches := c.Values(f); len(launches) > 1 {
		for _, v := range launches {
			values = append(values, v.Value)
		}
		return values, "launch"
	}
	metric, _ := f.Definition()
	for _, m := range validMeasurements(c, f.Probe) {
		if value, ok := metric.Pool([]*Measurement{m}); ok && m.Depth == f.Depth {
			values = append(values, value)
		}
	}
	return values, "repeat"
}
