package report

import (
	"fmt"
	"slices"
	"strings"

	"llamasweep/receipts/results"
)

// remark qualifies one place of the ranking in a few words.
func (f *field) remark(place int) string {
	e := f.goal.Entries[place]
	remarks := []string{e.Barred}
	if e.Barred == "" && place == 0 {
		remarks = append(remarks, f.goal.Title())
	} else if e.Tied {
		remarks = append(remarks, "tied")
	}
	if e.Case.Baseline {
		remarks = append(remarks, "baseline")
	}
	if hasSpeed(e.Case, onClientClock) {
		remarks = append(remarks, "client's clock")
	}
	if unsteady(e.Case, f.goal.Objective) {
		remarks = append(remarks, "unsteady")
	}
	if hasSpeed(e.Case, disturbed) {
		remarks = append(remarks, "disturbed")
	}
	return join("; ", append(remarks, e.Case.DraftingNote(), e.Case.UncheckedNote())...)
}

func onClientClock(m *results.Measurement) bool { return m.Clock() == "client" }
func summed(m *results.Measurement) bool        { return m.Prefill != nil && m.Prefill.Summed }

func disturbed(m *results.Measurement) bool {
	return slices.ContainsFunc(m.Flags, func(flag string) bool { return strings.HasPrefix(flag, "disturbed") })
}

func hasSpeed(c *results.Case, is func(*results.Measurement) bool) bool {
	return slices.ContainsFunc(c.Measurements(), func(m *results.Measurement) bool { return m.Probe == results.Speed && is(m) })
}

// caveats say how the ranked figures came about.
func (f *field) caveats() []string {
	some := func(is func(*results.Measurement) bool) bool {
		return slices.ContainsFunc(f.goal.Entries, func(e results.Entry) bool { return hasSpeed(e.Case, is) })
	}
	var notes []string
	if f.goal.Leader() != nil {
		notes = append(notes, "A leader is the best figure seen; only compare and tune name a winner. Tied is within "+
			percent(results.Tolerance)+" of it, or with launches that overlap.")
	}
	if some(func(m *results.Measurement) bool { return summed(m) && m.Depth == f.goal.Objective.At }) {
		notes = append(notes, "Prefill is summed: the steps that extended one prompt to this depth, added up.")
	}
	if slices.ContainsFunc(f.goal.Entries, func(e results.Entry) bool { return unsteady(e.Case, f.goal.Objective) }) {
		notes = append(notes, fmt.Sprintf("Unsteady: its repeats or launches differ by over %g times. Measure it again with run --redo.", unsteadySpread))
	}
	if some(disturbed) {
		notes = append(notes, "Disturbed: other work or throttling slowed a measurement, and taking it again did not help.")
	}
	if some(onClientClock) {
		notes = append(notes, "Client's clock: the server gave no timings, so its speeds include the stream's delays.")
	}
	return notes
}

// unsteadySpread is the ratio of a case's fastest figure to its slowest from
// which the two cannot both describe it.
const unsteadySpread = 1.5

// unsteady reports whether a speed that an objective rests on varied that much.
func unsteady(c *results.Case, o results.Objective) bool {
	for _, speed := range speeds {
		if own := o.Metric().Name; own != speed.metric && (own == results.PrefillTPS || own == results.DecodeTPS) {
			continue
		}
		values, _ := spread(c, results.Figure{Probe: results.Speed, Metric: speed.metric, Depth: o.At})
		if len(values) > 1 && slices.Max(values) > unsteadySpread*slices.Min(values) {
			return true
		}
	}
	return false
}
