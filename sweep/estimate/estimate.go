// Package estimate says what a case will need before it is launched: its memory, whether
// that fits, and its time. Memory comes from the model's header, corrected by the engine's
// llama-fit-params and then by the nearest launch. Estimates order and skip cases, and
// lead the search for the value of fit. They are never recorded as results.
package estimate

import (
	"slices"

	"llamasweep/launcher"
	"llamasweep/launcher/gguf"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// Plan gives the commands of the cases.
type Plan interface {
	// Command returns nil for an unknown id.
	Command(id string) *launcher.Command
	// Candidates returns the commands that an unfitted case may become, by an index below
	// count. They go from the least on the GPU, or the shortest context, to the most.
	Candidates(id string) (count int, at func(index int) *launcher.Command)
}

// Estimator estimates for one kind of hardware, and follows its results as they grow.
// It is not safe for concurrent use.
type Estimator struct {
	results *results.Results
	kind    string
	plan    Plan

	headers map[string]*gguf.Header // by path; nil if unreadable
	models  map[[2]string]*modelSizes
	// answers are those of llama-fit-params, by engine and model. asked holds the key of each
	// question, answered or not.
	answers map[[2]string][]answer
	asked   map[shapeKey]bool
	// kin holds a key for each of the plan's families; see related.
	kin map[string]string

	// ended are the launches that ran to an end here, among the first seen of the results.
	// byModel holds them by engine and model.
	ended   []*results.Launch
	byModel map[[2]string][]*results.Launch
	seen    int
	shapes  map[*results.Launch]*shape
	sizes   map[*results.Launch]float64 // see sizeOf
}

// New returns an estimator. Without a plan it estimates only time.
func New(r *results.Results, kind string, plan Plan) *Estimator {
	return &Estimator{
		results: r, kind: kind, plan: plan, headers: map[string]*gguf.Header{}, models: map[[2]string]*modelSizes{},
		answers: map[[2]string][]answer{}, asked: map[shapeKey]bool{}, byModel: map[[2]string][]*results.Launch{},
		shapes: map[*results.Launch]*shape{}, sizes: map[*results.Launch]float64{}, kin: map[string]string{},
	}
}

// follow takes in the launches that have ended since the last call.
func (e *Estimator) follow() {
	for _, l := range e.results.Launches[e.seen:] {
		if l.End != nil && l.Run.Machine.Kind == e.kind && !l.Imported() {
			key := modelKey(e.caseOf(l).Case)
			e.ended, e.byModel[key] = append(e.ended, l), append(e.byModel[key], l)
		}
	}
	e.seen = len(e.results.Launches)
}

func (e *Estimator) caseOf(l *results.Launch) *results.Case { return e.results.Case(l.Case, e.kind) }

func modelKey(c *receipts.Case) [2]string { return [2]string{c.EngineSHA256, c.ModelSHA256} }

// latest yields the last few launches that still count, the newest first. The bound keeps
// a sweep of 100,000 cases quick.
func latest(launches []*results.Launch) func(yield func(*results.Launch) bool) {
	const most = 32
	return func(yield func(*results.Launch) bool) {
		for _, l := range slices.Backward(launches[max(len(launches)-most, 0):]) {
			if !l.Superseded && !yield(l) {
				return
			}
		}
	}
}

// command returns a case's command, or the one that an unfitted case is expected to get.
func (e *Estimator) command(c *results.Case) *launcher.Command {
	switch {
	case e.plan == nil:
		return nil
	case c.Unfitted():
		return e.ExpectedFit(c.Case)
	}
	return e.plan.Command(c.ID)
}
