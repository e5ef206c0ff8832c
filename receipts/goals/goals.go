// Package goals is the table of what a sweep can be ranked by. The sweep file's
// reader, the ranking, tune and compare all follow it, so a new kind of goal is a
// new row.
package goals

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"llamasweep/receipts"
)

// RequestSeconds names the time of the goal's request. It depends on the goal's
// token counts, so it is in no probe's table of metrics.
const RequestSeconds = "request_s"

// Kind is one kind of goal.
type Kind struct {
	// Maximize is how a sweep file asks for it. It is "" for the time of a request,
	// and for that of a conversation's turn.
	Maximize string
	// Name heads its column, and Label completes "ranked by".
	Name, Label string
	// Probe and Metric name the figure that orders cases. The metric's row in the
	// table of figures gives its unit and the direction in which it improves.
	Probe, Metric string
	// NoDepth is set if that probe has no depths, so that the figure has none.
	NoDepth bool
	// Beside names other metrics of that probe, which a ranking shows with the figure.
	Beside []string
	// Prompt and Answer say which halves of a request the figure rests on.
	Prompt, Answer bool
	// ByContext puts a larger context before any figure. The figure then orders
	// equal contexts, and is read at each case's own deepest depth.
	ByContext bool
	// ByQuality puts a lower KL divergence before any figure. The figure then orders
	// the cases whose quality is as good as the best.
	ByQuality bool
	// TakesRequest allows the sweep file to give prompt and generate, TakesFloors
	// the speeds that a case must keep to be eligible, and TakesStreams a number of
	// streams with their ceilings.
	TakesRequest, TakesFloors, TakesStreams bool
}

var kinds = []Kind{
	{Name: "request", Label: "the time of a request", Probe: "speed", Metric: RequestSeconds, Prompt: true, Answer: true, TakesRequest: true},
	{Maximize: "prefill", Name: "prefill", Label: "prefill speed", Probe: "speed", Metric: "prefill_tps", Prompt: true},
	{Maximize: "decode", Name: "decode", Label: "decode speed", Probe: "speed", Metric: "decode_tps", Answer: true},
	{Maximize: "context", Name: "context", Label: "context", Probe: "speed", Metric: RequestSeconds, Prompt: true, Answer: true, ByContext: true, TakesFloors: true},
	{Maximize: "quality", Name: "request", Label: "quality", Probe: "speed", Metric: RequestSeconds, Prompt: true, Answer: true, ByQuality: true, TakesFloors: true},
	{
		Maximize: "throughput", Name: "throughput", Label: "the output of all streams", Probe: "load", Metric: "total_tps",
		NoDepth: true, Beside: []string{"stream_tps", "ttft_p99_s", "gap_p99_ms"}, TakesStreams: true,
	},
	{
		Maximize: "task_speed", Name: "task speed", Label: "speed on the tasks, prefill included", Probe: "tasks", Metric: "task_tps",
		NoDepth: true, Beside: []string{"ttft_s", "accepted_per_token", "passed_share"},
	},
}

var conversation = Kind{
	Name: "turn", Label: "the time of a turn", Probe: "reuse", Metric: "turn_s", NoDepth: true, Beside: []string{"reused_share"},
}

// Of returns a goal's kind. One that this version does not know counts as the
// time of a request, so that a later version's results still open.
func Of(goal receipts.Goal) Kind {
	if goal.Conversation != nil {
		return conversation
	}
	return kinds[max(slices.IndexFunc(kinds, func(k Kind) bool { return k.Maximize == goal.Maximize }), 0)]
}

// Timed returns the goal by which speeds are compared. A context is no time, so that goal
// gives way to the time of a request.
func Timed(goal receipts.Goal) receipts.Goal {
	if Of(goal).ByContext {
		return receipts.Goal{Depth: goal.Depth}
	}
	return goal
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

// Item is the item of the goal's probe that its figure is read at, or "" for all.
func Item(goal receipts.Goal) string {
	if Of(goal).TakesStreams {
		return strconv.Itoa(goal.Streams)
	}
	return ""
}

// Check says what a goal holds that its kind does not take.
func Check(goal receipts.Goal) error {
	switch kind := Of(goal); {
	case goal.Conversation != nil && goal != receipts.Goal{Conversation: goal.Conversation}:
		return errors.New("a conversation is a goal by itself; put its sizes and streams inside it, and remove the other keys")
	case kind.NoDepth && goal.Depth > 0:
		return fmt.Errorf("%s has no depth; the size of its prompts is set under probes.%s", kind.Maximize, kind.Probe)
	case !kind.TakesStreams && (goal.Streams > 0 || goal.P99TTFT+goal.P99Gap > 0):
		return errors.New(`streams, p99_ttft and p99_gap go with "maximize: throughput"`)
	case !kind.TakesRequest && goal.Prompt+goal.Generate > 0:
		return errors.New("give either a request (prompt, generate) or maximize, not both")
	case !kind.TakesFloors && goal.MinDecodeTPS+goal.MinPrefillTPS > 0:
		return errors.New(`a minimum speed goes with "maximize: context" or "maximize: quality"; to end slow cases early, put it under guards`)
	}
	return nil
}
