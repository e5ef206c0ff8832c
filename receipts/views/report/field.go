package report

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// A sweep is the cases that a report is about.
type sweep struct {
	*results.Results
	cases  []*results.Case
	where  string
	axes   []axis // those on which the cases differ
	fields []*field
}

// An axis lists its values in rising order if they are numbers, else as first seen.
type axis struct {
	name   string
	values []string
	place  map[string]int            // of each of values
	mask   func(value string) string // if set, it hides what is private in a value
}

// engineAxis lets the engine be treated as one more axis.
const engineAxis = "engine"

// A field is the cases of one kind of hardware. Nothing is ranked across fields.
type field struct {
	*sweep
	machine receipts.Machine
	cases   []*results.Case
	memory  memory
	// The rankings by the sweep's goal, and by each speed at the same depth.
	goal, prefill, decode results.Ranking
}

func newSweep(r *results.Results, cases []*results.Case, where string) *sweep {
	s := &sweep{Results: r, cases: cases, where: where, axes: varying(cases)}
	for _, machine := range r.Machines {
		f := &field{sweep: s, machine: machine}
		for _, c := range cases {
			if c.Kind == machine.Kind {
				f.cases = append(f.cases, c)
			}
		}
		if len(f.cases) > 0 {
			f.memory, f.goal = contested(f.cases), f.rank(r.Plan.Goal)
			at := receipts.Tokens(f.goal.Objective.At)
			f.prefill = f.rank(receipts.Goal{Maximize: "prefill", Depth: at})
			f.decode = f.rank(receipts.Goal{Maximize: "decode", Depth: at})
			s.fields = append(s.fields, f)
		}
	}
	return s
}

func (f *field) rank(goal receipts.Goal) results.Ranking {
	if rankings := f.Rank(f.cases, goal); len(rankings) > 0 {
		return rankings[0]
	}
	return results.Ranking{}
}

func varying(cases []*results.Case) []axis {
	axes := []axis{{name: engineAxis}}
	for _, c := range cases {
		for _, own := range c.Axes {
			if !slices.ContainsFunc(axes, func(a axis) bool { return a.name == own.Name }) {
				axes = append(axes, axis{name: own.Name})
			}
		}
	}
	for i := range axes {
		a := &axes[i]
		for _, c := range cases {
			a.values = append(a.values, a.of(c))
		}
		a.values, a.place = distinct(a.values), map[string]int{}
		slices.SortStableFunc(a.values, func(x, y string) int { return cmp.Compare(magnitude(x), magnitude(y)) })
		for place, value := range a.values {
			a.place[value] = place
		}
	}
	return slices.DeleteFunc(axes, func(a axis) bool { return len(a.values) < 2 })
}

// magnitude is a value as a number, or 0 if it is none.
func magnitude(value string) float64 {
	n, _ := strconv.ParseFloat(value, 64)
	return n
}

// of returns a case's value on the axis; "" if it sets none.
func (a axis) of(c *results.Case) string {
	if a.name == engineAxis {
		return c.Engine
	}
	value, _ := c.Axes.Get(a.name)
	return value
}

// show spells a value as people write it.
func (a axis) show(value string) string {
	if n, err := strconv.Atoi(value); err == nil && a.name == "context" {
		return tokens(n)
	}
	if a.mask != nil {
		return a.mask(value)
	}
	return value
}

// setting spells a value with its axis.
func (a axis) setting(value string) string {
	if a.name == engineAxis || value == "" {
		return value
	}
	return a.name + "=" + a.show(value)
}

// settings spells where a case stands on some axes.
func settings(axes []axis, c *results.Case) string {
	words := make([]string, len(axes))
	for i, a := range axes {
		words[i] = a.setting(a.of(c))
	}
	return join(" ", words...)
}

// without returns the sweep's axes but those named.
func (s *sweep) without(names ...string) []axis {
	return slices.DeleteFunc(slices.Clone(s.axes), func(a axis) bool { return slices.Contains(names, a.name) })
}

// label names a case by what sets it apart.
func (s *sweep) label(c *results.Case) string {
	return cmp.Or(join(": ", c.Name, settings(s.axes, c)), c.Engine)
}

// link is a case's label, leading to its row in the table of all cases.
func (s *sweep) link(c *results.Case) cell {
	return cell{Text: s.label(c), Link: s.anchor(c), Class: "label"}
}

func (s *sweep) anchor(c *results.Case) string {
	if len(s.fields) > 1 {
		return c.ID + "-" + c.Kind
	}
	return c.ID
}

// hostNames lists the hosts of this kind of hardware.
func (f *field) hostNames() []string {
	names := []string{f.machine.Host}
	for _, w := range f.Workers {
		if m := w.Run.Machine; m.Kind == f.machine.Kind && !slices.Contains(names, m.Host) {
			names = append(names, m.Host)
		}
	}
	return names
}

func (f *field) name() string {
	return strings.Join(f.hostNames(), ", ") + " (" + cmp.Or(gpus(f.machine), f.machine.CPU) + ")"
}

// speed is a case's median of a metric of the speed probe at the ranking depth.
func (f *field) speed(c *results.Case, metric string) *float64 {
	return receipts.Known(c.Value(results.Figure{Probe: results.Speed, Metric: metric, Depth: f.goal.Objective.At}))
}

// A memory is the one that a field's cases compete for.
type memory struct {
	name string
	read func(receipts.Usage) *float64 // the peak, in MiB
	// unit is what charts and tiles count in, and perUnit its size in MiB.
	unit    string
	perUnit float64
}

func (m memory) peak(c *results.Case) *float64 { return m.read(c.Usage()) }

// contested picks the server's VRAM, or the board's where only that is known, or
// else resident memory.
func contested(cases []*results.Case) memory {
	var ownVRAM, boardOnly bool
	for _, c := range cases {
		u := c.Usage()
		ownVRAM = ownVRAM || u.PeakVRAMMiB != nil && *u.PeakVRAMMiB > 0
		boardOnly = boardOnly || u.PeakVRAMMiB == nil && u.PeakBoardMiB != nil
	}
	m := memory{"RSS", func(u receipts.Usage) *float64 { return u.PeakRSSMiB }, "MiB", 1}
	if ownVRAM {
		m.name, m.read = "VRAM", func(u receipts.Usage) *float64 { return u.PeakVRAMMiB }
	} else if boardOnly {
		m.name, m.read = "board VRAM", func(u receipts.Usage) *float64 { return u.PeakBoardMiB }
	}
	if slices.ContainsFunc(cases, func(c *results.Case) bool { return *cmp.Or(m.peak(c), new(0.0)) >= 2048 }) {
		m.unit, m.perUnit = "GiB", 1024
	}
	return m
}
