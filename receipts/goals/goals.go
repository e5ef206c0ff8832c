// Package goals is the table of what a sweep can be ranked by. The sweep file's
// reader, the ranking, tune and compare all follow it, so a new kind of goal is a
// new row.
package goals

import (
	"cmp"
	"errors"
	"slices"

	"llamasweep/receipts"
)

// RequestSeconds names the time of the goal's request. It depends on the goal's
// token counts, so it is in no probe's table of metrics.
const RequestSeconds = "request_s"

// Kind is one kind of goal.
type Kind struct {
	// Maximize is how a sweep file asks for it. It is "" for the time of a request.
	Maximize string
	// Name heads its column, and Label completes "ranked by".
	Name, Label string
	// Probe and Metric name the figure that orders cases. The metric's row in the
	// table of figures gives its unit and the direction in which it improves.
	Probe, Metric string
	// Prompt and Answer say which halves of a request the figure rests on.
	Prompt, Answer bool
	// ByContext puts a larger context before any figure. The figure then orders
	// equal contexts, and is read at each case's own deepest depth.
	ByContext bool
	// TakesRequest allows the sweep file to give prompt and generate, and
	// TakesFloors to give the speeds that a case must keep to be eligible.
	TakesRequest, TakesFloors bool
}

var kinds = []Kind{
	{Name: "request", Label: "the time of a request", Probe: "speed", Metric: RequestSeconds, Prompt: true, Answer: true, TakesRequest: true},
	{Maximize: "prefill", Name: "prefill", Label: "prefill speed", Probe: "speed", Metric: "prefill_tps", Prompt: true},
	{Maximize: "decode", Name: "decode", Label: "decode speed", Probe: "speed", Metric: "decode_tps", Answer: true},
	{Maximize: "context", Name: "context", Label: "context", Probe: "speed", Metric: RequestSeconds, Prompt: true, Answer: true, ByContext: true, TakesFloors: true},
}

// Of returns a goal's kind. One that this version does not know counts as the
// time of a request, so that a later version's results still open.
func Of(goal receipts.Goal) Kind {
	return kinds[max(slices.IndexFunc(kinds, func(k Kind) bool { return k.Maximize == goal.Maximize }), 0)]
}

// Maximizable lists the values that a sweep file may give for maximize.
func Maximizable() []string {
	var names []string
	for _, kind := range kinds[1:] {
		names = append(names, kind.Maximize)
	}
	return names
}

// Depth is the depth at which the goal's probe must measure, or 0 if the goal
// leaves that open.
func Depth(goal receipts.Goal) receipts.Tokens { return cmp.Or(goal.Depth, goal.Prompt) }

// Check says what a goal holds that its kind does not take.
func Check(goal receipts.Goal) error {
	switch kind := Of(goal); {
	case !kind.TakesRequest && goal.Prompt+goal.Generate > 0:
		return errors.New("give either a request (prompt, generate) or maximize, not both")
	case !kind.TakesFloors && goal.MinDecodeTPS+goal.MinPrefillTPS > 0:
		return errors.New(`a minimum speed goes with "maximize: context"; to end slow cases early, put it under guards`)
	}
	return nil
}
