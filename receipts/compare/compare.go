// Package compare sets cases against a baseline, and says which is faster only
// when the launches prove it.
package compare

import (
	"cmp"
	"slices"

	"llamasweep/receipts"
	"llamasweep/receipts/goals"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/public"
)

// What cases can be compared by, besides an axis.
const (
	ByEngine   = results.EngineAxis
	ByHost     = "host"
	BySolution = "solution"
	ByBuild    = "build"
	ByCase     = "case"
	byFolder   = "results"
)

// Options say what to compare.
type Options struct {
	// By is an axis or one of the constants. The default is ByEngine.
	By string
	// Tolerance is the share within which sides are the same, usually
	// results.Tolerance.
	Tolerance float64
	// Filter picks the cases that take part.
	Filter results.Filter
	// Public withholds what is private from titles, notes and reasons.
	Public public.Filter
}

// Comparison is a family of verdicts. All its intervals hold together with 95%
// confidence.
type Comparison struct {
	By        string
	Tolerance float64
	Pairs     []*Pair
	Scores    []*Score
	// Advice says how to settle what is still open, or is "" if nothing is.
	Advice string
	// LeftOut are the cases that nothing could be paired with.
	LeftOut []*results.Case

	filter        results.Filter
	public        public.Filter
	mixedHardware bool
	byAxis        bool // By is an axis of the sweep's own, which may be named like a constant
}

// Side is one half of a pair.
type Side struct {
	// Name is the engine, the axis's value, the host, the solution, the build, the case or the folder.
	Name string
	Case *results.Case

	plan  *receipts.Plan
	build *results.Build // set if the sides are builds
}

// Pair is two cases that are meant to differ in one thing.
type Pair struct {
	Baseline, Candidate Side
	// Axes are those that the sides have in common.
	Axes receipts.Axes
	Rows []*Row
	// Notes name whatever else differs between the sides, and what else to know.
	Notes []string
	// confounded is set if the sides or their requests differ in more than what they are compared by.
	confounded bool

	objective  results.Objective
	public     public.Filter
	failedRows []string // of an outside benchmark, where the baseline passed
	goal       *Row     // nil if the goal was not measured on both sides
}

// GoalRow returns the one of Rows that holds the goal, or nil if it was not measured on both sides.
func (p *Pair) GoalRow() *Row { return p.goal }

// Within compares the cases of one results folder. Pairs is empty if no two
// cases differ in just the way asked for. The error is for an axis that none has.
func Within(r *results.Results, options Options) (*Comparison, error) {
	c := newComparison(cmp.Or(options.By, ByEngine), options)
	cases := r.Where(options.Filter)
	if r.LastTuned() { // what a search has left out is no unfinished work
		cases = slices.DeleteFunc(cases, func(c *results.Case) bool { return c.Outcome() == receipts.Pending && !c.Sound() })
	}
	taken := slices.Clone(cases)
	c.byAxis = slices.Contains(results.AxisNames(cases), c.By)
	switch {
	case c.By == ByEngine:
		c.Pairs = byEngine(r, cases)
	case c.By == ByHost:
		c.Pairs = byHost(r, cases)
	case c.By == BySolution:
		c.Pairs = bySolution(r, cases)
	case c.OfBuilds():
		c.Pairs = byBuild(r, cases)
	case c.By == ByCase:
		c.Pairs = byCase(r, cases, c.public)
	default:
		var err error
		if c.Pairs, err = byAxis(r, cases, c.By); err != nil {
			return nil, err
		}
	}
	if c.By != BySolution && c.By != ByCase {
		c.LeftOut = unpaired(taken, c.Pairs)
	}
	c.judge(r)
	return c, nil
}

// OfBuilds reports whether the sides are builds.
func (c *Comparison) OfBuilds() bool { return c.By == ByBuild && !c.byAxis }

// Across compares the cases of two results folders that have the same engine
// name and axes, whatever their ids. The sides are named after the folders.
func Across(before, after *results.Results, options Options) *Comparison {
	c := newComparison(byFolder, options)
	c.Pairs = acrossFolders(before, after, before.Where(options.Filter), after.Where(options.Filter))
	c.LeftOut = unpaired(append(before.Where(options.Filter), after.Where(options.Filter)...), c.Pairs)
	c.judge(after)
	return c
}

func newComparison(by string, options Options) *Comparison {
	return &Comparison{By: by, Tolerance: options.Tolerance, filter: options.Filter, public: options.Public}
}

// judge fills in the pairs and scores, for the goal and the builds of r.
func (c *Comparison) judge(r *results.Results) {
	c.mixedHardware = len(r.Machines) > 1
	if c.By != BySolution {
		setObjectives(c.Pairs, goals.Timed(r.Plan.Goal))
		for _, p := range c.Pairs {
			p.public = c.public
			p.addRows()
			p.addOutcomes(c.sideName)
			p.addNotes(c.By)
		}
	}
	for _, p := range c.Pairs {
		p.Notes = append(p.Notes, p.failedRows...)
	}
	c.Scores = c.scores()
	if c.By == ByEngine || c.By == byFolder {
		c.addFailedBuilds(r)
	}
	c.decide()
	c.Advice = c.advice(r)
}

// setObjectives gives pairs their hardware's ranking depth, or if they lack it
// the deepest that they share.
func setObjectives(pairs []*Pair, goal receipts.Goal) {
	cases := map[string][]*results.Case{}
	for _, p := range pairs {
		if base, candidate := p.Baseline.Case, p.Candidate.Case; base.Sound() && candidate.Sound() {
			cases[base.Kind] = append(cases[base.Kind], base, candidate)
		}
	}
	objectives := map[string]results.Objective{}
	for kind, sound := range cases {
		objectives[kind] = results.NewObjective(goal, sound)
	}
	for _, p := range pairs {
		base, candidate := p.Baseline.Case, p.Candidate.Case
		p.objective = objectives[base.Kind]
		if len(p.objective.Values(base)) == 0 || len(p.objective.Values(candidate)) == 0 {
			p.objective = results.NewObjective(goal, []*results.Case{base, candidate})
		}
	}
}

// WhyEmpty says what a comparison without pairs was missing.
func (c *Comparison) WhyEmpty() string {
	switch c.By {
	case ByEngine:
		return "no two cases differ only in the engine. Engines with the same content, flags and environment are one case; " +
			"to compare settings, use --by AXIS, and after a rebuild, --by build"
	case ByHost:
		return "no case ran on two hosts; run the sweep on each, and merge the results"
	case BySolution:
		return "no workload of an outside benchmark has two solutions"
	case ByBuild:
		return "no case has run in an earlier build or under an earlier driver; run the sweep before a rebuild, and again after it"
	case ByCase:
		return "no case has run besides the baseline"
	case byFolder:
		return "the two have no measured case with the same engine name and axes"
	}
	return "no two cases differ only in " + c.By
}
