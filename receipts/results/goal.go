package results

import (
	"cmp"
	"fmt"

	"llamasweep/receipts"
)

// typicalAnswer is the length in tokens of a request's answer if the goal gives none.
const typicalAnswer = 512

// Objective is a goal, and the depth of the speed probe at which it is judged.
type Objective struct {
	receipts.Goal
	// At is the ranking depth. Prefill and decode speeds are read there, unless
	// the goal is context: then they are read at each case's deepest.
	At int
}

// NewObjective picks the ranking depth for cases: the deepest that they share,
// or the shallowest that holds the goal's depth or prompt. If they share none,
// it is one that most of them have.
func NewObjective(goal receipts.Goal, cases []*Case) Objective {
	counts, deepest := map[int]int{}, 0
	for _, c := range cases {
		for _, depth := range c.Depths(Speed) {
			counts[depth]++
			deepest = max(deepest, depth)
		}
	}
	want := min(int(cmp.Or(goal.Depth, goal.Prompt)), deepest)
	at := 0
	for depth, count := range counts {
		better := depth > at
		if want > 0 {
			better = depth < at
		}
		if depth >= want && (count > counts[at] || count == counts[at] && better) {
			at = depth
		}
	}
	return Objective{goal, at}
}

// Metric returns the goal as a metric of the speed probe at depth At. For the
// goal of context it is the request's time, which orders equal contexts.
func (o Objective) Metric() Metric {
	switch o.Maximize {
	case "prefill":
		return prefillMetric
	case "decode":
		return decodeMetric
	}
	return Metric{Name: "request_s", Unit: "s", Better: Lower, Timed: true, Pool: o.RequestSeconds}
}

// RequestSeconds is the Pool for the time of the goal's request: its prompt at
// the measurements' prefill speed, and its answer at their decode speed.
func (o Objective) RequestSeconds(measurements []*Measurement) (float64, bool) {
	prefill, ok1 := prefillTPS(measurements)
	decode, ok2 := decodeTPS(measurements)
	if !ok1 || !ok2 {
		return 0, false
	}
	prompt, answer := o.Request()
	return float64(prompt)/prefill + float64(answer)/decode, true
}

// Seconds is the Pool for the time of what the goal cares about: all of its
// request, or just the prompt or the answer if it maximizes the speed of one.
func (o Objective) Seconds(measurements []*Measurement) (float64, bool) {
	metric := o.Metric()
	value, ok := metric.Pool(measurements)
	switch prompt, answer := o.Request(); metric.Name {
	case PrefillTPS:
		return float64(prompt) / value, ok
	case DecodeTPS:
		return float64(answer) / value, ok
	}
	return value, ok
}

// Request gives the goal's token counts. A prompt deeper than anything measured
// is cut to At, since speeds do not carry over to greater depths.
func (o Objective) Request() (prompt, answer int) {
	return min(cmp.Or(int(o.Prompt), o.At), o.At), cmp.Or(int(o.Generate), typicalAnswer)
}

// Values returns Metric for each launch of a case that measured it.
func (o Objective) Values(c *Case) []Value {
	return c.perLaunch(c.Measurements(), o.Metric().Pool, func(m *Measurement) bool { return m.Depth == o.At && m.Probe == Speed })
}

// Better is the way in which Value improves.
func (o Objective) Better() Direction {
	if o.Maximize == "context" {
		return Higher
	}
	return o.Metric().Better
}

// Value returns the goal's value for a case: the median over its launches, or
// the context of one of its slots.
func (o Objective) Value(c *Case) (float64, bool) {
	if o.Maximize != "context" {
		return Median(o.Values(c))
	}
	context := cmp.Or(c.Asked.SlotContext, c.Asked.Context)
	for _, l := range c.Launches {
		if l.Ready != nil && !l.Superseded {
			context = cmp.Or(l.Ready.Effective.SlotContext, context, l.Ready.Effective.Context)
		}
	}
	return float64(receipts.Or(context, 0)), context != nil
}

// For returns the objective as it judges one case: at its deepest depth, if the
// goal is context.
func (o Objective) For(c *Case) Objective {
	if depths := c.Depths(Speed); o.Maximize == "context" && len(depths) > 0 {
		o.At = depths[len(depths)-1]
	}
	return o
}

// Speed returns a case's median of a metric of the speed probe, at the depth
// where the goal reads it.
func (o Objective) Speed(c *Case, metric string) (float64, bool) {
	return c.Value(Figure{Probe: Speed, Metric: metric, Depth: o.For(c).At})
}

// Shortfall says which of the goal's minimum speeds a case misses, or is "".
func (o Objective) Shortfall(c *Case) string {
	floors := receipts.Guards{MinDecodeTPS: o.MinDecodeTPS, MinPrefillTPS: o.MinPrefillTPS}
	for _, metric := range []string{DecodeTPS, PrefillTPS} {
		if breach := check(floors, "min_"+metric, receipts.Known(o.Speed(c, metric))); breach != nil {
			return Describe(*breach)
		}
	}
	return ""
}

// String completes "ranked by".
func (o Objective) String() string {
	if o.Maximize == "context" {
		return "context, with speeds at each case's deepest depth"
	}
	text := fmt.Sprintf("%s speed at depth %d", o.Maximize, o.At)
	if o.Maximize == "" {
		prompt, answer := o.Request()
		text = fmt.Sprintf("the time of a request (%d tokens in, %d out) at depth %d", prompt, answer, o.At)
	}
	if want := int(cmp.Or(o.Depth, o.Prompt)); want > o.At {
		text += fmt.Sprintf(", as no case reached the goal's %d", want)
	}
	return text
}
