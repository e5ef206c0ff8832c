package report

import (
	"cmp"
	"slices"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/compare"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/public"
)

// A sweep is the cases that a report is about.
type sweep struct {
	*results.Results
	// asked are all that the report is about, and cases those of them that it shows.
	asked      []*results.Case
	cases      []*results.Case
	where      string
	axes       []axis // those on which the cases differ
	groups     []*hardwareGroup
	filter     public.Filter
	post       bool                // it is written as Markdown, which has no table of all cases
	comparison *compare.Comparison // see compared
}

// A hardwareGroup is the cases of one kind of hardware. Nothing is ranked across groups.
type hardwareGroup struct {
	*sweep
	machine receipts.Machine
	cases   []*results.Case
	memory  memory
	// The rankings by the sweep's goal, and by each speed at the same depth.
	goal, prefill, decode results.Ranking
}

func newSweep(r *results.Results, asked []*results.Case, where string, filter public.Filter) *sweep {
	// The many cases that a search had no need for would bury the few that it measured.
	cases := slices.DeleteFunc(slices.Clone(asked), func(c *results.Case) bool {
		return where == "" && r.LastTuned() && len(c.Launches) == 0 && c.Outcome() == receipts.Pending
	})
	s := &sweep{Results: r, asked: asked, cases: cases, where: where, axes: varying(cases, filter), filter: filter}
	for _, machine := range r.Machines {
		g := &hardwareGroup{sweep: s, machine: machine}
		for _, c := range cases {
			if c.Kind == machine.Kind {
				g.cases = append(g.cases, c)
			}
		}
		if len(g.cases) > 0 {
			g.memory, g.goal = memoryOf(g.cases), g.rank(r.Plan.Goal)
			at := receipts.Tokens(g.goal.Objective.At)
			g.prefill = g.rank(receipts.Goal{Maximize: "prefill", Depth: at})
			g.decode = g.rank(receipts.Goal{Maximize: "decode", Depth: at})
			s.groups = append(s.groups, g)
		}
	}
	return s
}

func (g *hardwareGroup) rank(goal receipts.Goal) results.Ranking {
	if rankings := g.Rank(g.cases, goal); len(rankings) > 0 {
		return rankings[0]
	}
	return results.Ranking{}
}

// onlyImported reports whether the cases' figures all came from other tools' files, which say
// nothing of memory.
func onlyImported(cases []*results.Case) bool {
	return !slices.ContainsFunc(cases, func(c *results.Case) bool { return !imported(c) })
}

func imported(c *results.Case) bool {
	return slices.ContainsFunc(c.Launches, (*results.Launch).Imported)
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
	if len(s.groups) > 1 {
		return c.ID + "-" + c.Kind
	}
	return c.ID
}

// hostNames lists the hosts of this kind of hardware.
func (g *hardwareGroup) hostNames() []string {
	names := []string{g.filter.Host(g.machine.Host)}
	for _, w := range g.Workers {
		if m := w.Run.Machine; m.Kind == g.machine.Kind {
			names = append(names, g.filter.Host(m.Host))
		}
	}
	return results.Distinct(names)
}

func (g *hardwareGroup) name() string {
	name := strings.Join(g.hostNames(), ", ")
	if kind := cmp.Or(gpus(g.machine), g.machine.CPU); kind != "" {
		name += " (" + kind + ")"
	}
	return name
}

// speed is a case's figure for a metric of the speed probe at the ranking depth.
func (g *hardwareGroup) speed(c *results.Case, metric string) *float64 {
	return speedAt(c, metric, g.goal.Objective.At)
}

func speedAt(c *results.Case, metric string, depth int) *float64 {
	return receipts.Known(c.Value(results.Figure{Probe: results.Speed, Metric: metric, Depth: depth}))
}

// A memory is the one that some cases compete for.
type memory struct {
	results.UsageFigure
	// unit is what charts and tiles count in, and perUnit its size in MiB.
	unit    string
	perUnit float64
}

func memoryOf(cases []*results.Case) memory {
	scarce := results.ScarceMemory(cases)
	if slices.ContainsFunc(cases, func(c *results.Case) bool { return receipts.Or(scarce.Of(c), 0) >= 2048 }) {
		return memory{scarce, "GiB", 1024}
	}
	return memory{scarce, "MiB", 1}
}
