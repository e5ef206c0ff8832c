package results

import (
	"cmp"
	"fmt"
	"slices"

	"llamasweep/receipts"
	"llamasweep/receipts/goals"
)

// typicalAnswer is the length in tokens of a request's answer if the goal gives none.
const typicalAnswer = 512

// Objective is a goal, and the depth at which it is judged.
type Objective struct {
	receipts.Goal
	// At is the ranking depth. Figures are read there, unless the goal is context:
	// then they are read at each case's deepest. If the goal's own figure has no
	// depth, At serves only for the speeds beside it, and is 0 without any.
	At int
	// QualityAt is the depth at which fidelity is read, picked in the same way. It is 0
	// if no case runs that probe.
	QualityAt int
}

// NewObjective picks the ranking depth for cases: the deepest that they share,
// or the shallowest that holds the goal's depth or prompt. If they share none,
// it is one that most of them have. A goal that gives only the answer's length
// gets a depth that leaves room for that answer, if any does.
func NewObjective(goal receipts.Goal, cases []*Case) Objective {
	probe := goals.Of(goal).Probe
	if goals.Of(goal).NoDepth {
		probe = Speed
	}
	return Objective{goal, rankingDepth(goal, cases, probe), rankingDepth(goal, cases, Fidelity)}
}

func rankingDepth(goal receipts.Goal, cases []*Case, probe string) int {
	counts, withRoom, deepest := map[int]int{}, map[int]int{}, 0
	for _, c := range cases {
		context, known := slotContext(c)
		for _, depth := range c.Depths(probe) {
			counts[depth]++
			deepest = max(deepest, depth)
			if !known || depth+int(goal.Generate) <= context {
				withRoom[depth]++
			}
		}
	}
	want := min(int(goals.Depth(goal)), deepest)
	if want == 0 && len(withRoom) > 0 {
		counts = withRoom
	}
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
	return at
}

// Kind returns the goal's row in the table of goals.
func (o Objective) Kind() goals.Kind { return goals.Of(o.Goal) }

// Name is the goal in a word, such as "request" or "decode".
func (o Objective) Name() string { return o.Kind().Name }

// ByContext reports whether Value is a context, and no figure of a probe.
func (o Objective) ByContext() bool { return o.Kind().ByContext }

// IsSpeed reports whether Value is the prefill or the decode speed, which a
// ranking shows in any case.
func (o Objective) IsSpeed() bool {
	metric := o.Kind().Metric
	return metric == PrefillTPS || metric == DecodeTPS
}

// Unit is that of Value.
func (o Objective) Unit() string {
	if o.ByContext() {
		return "tokens"
	}
	return o.Metric().Unit
}

// Better is the way in which Value improves.
func (o Objective) Better() Direction {
	if o.ByContext() {
		return Higher
	}
	return o.Metric().Better
}

// Figure names what Values returns.
func (o Objective) Figure() Figure {
	kind := o.Kind()
	if kind.NoDepth {
		return Figure{Probe: kind.Probe, Metric: kind.Metric, Item: goals.Item(o.Goal)}
	}
	return Figure{Probe: kind.Probe, Metric: kind.Metric, Depth: o.At}
}

// Work returns the least of a case's work that gives its Values in a round. It is
// empty if the case's work cannot give them.
func (o Objective) Work(c *Case) []receipts.Work {
	f := o.For(c).Figure()
	for _, work := range c.Work {
		if work.Probe != f.Probe || !o.Kind().NoDepth && !slices.Contains(work.Depths, f.Depth) {
			continue
		}
		if f.Depth > 0 {
			work.Depths = []int{f.Depth}
		}
		if f.Item != "" {
			work.Items = []string{f.Item}
		}
		return []receipts.Work{work}
	}
	return nil
}

// measurements returns the valid ones that a case's Values rest on.
func (o Objective) measurements(c *Case) []*Measurement {
	f := o.For(c).Figure()
	return slices.DeleteFunc(validMeasurements(c, f.Probe), func(m *Measurement) bool {
		return m.Depth != f.Depth || f.Item != "" && m.Item != f.Item
	})
}

// Beside returns one of the Kind's Beside metrics, pooled over all launches.
func (o Objective) Beside(c *Case, metric Metric) (float64, bool) {
	if taken := o.measurements(c); len(taken) > 0 {
		return metric.Pool(taken)
	}
	return 0, false
}

// Metric defines Figure. For the goal of context it is the request's time, which
// orders equal contexts.
func (o Objective) Metric() Metric {
	if o.Kind().Metric == goals.RequestSeconds {
		return Metric{Name: goals.RequestSeconds, Unit: "s", Better: Lower, Timed: true, Pool: o.requestSeconds}
	}
	metric, _ := o.Figure().Definition()
	return metric
}

// requestSeconds is the Pool for the time of the goal's request: its prompt at
// the measurements' prefill speed, and its answer at their decode speed.
func (o Objective) requestSeconds(measurements []*Measurement) (float64, bool) {
	prefill, hasPrefill := prefillTPS(measurements)
	decode, hasDecode := decodeTPS(measurements)
	if !hasPrefill || !hasDecode {
		return 0, false
	}
	prompt, answer := o.Request()
	return float64(prompt)/prefill + float64(answer)/decode, true
}

// Request gives the goal's token counts. A prompt deeper than anything measured
// is cut to At, since speeds do not carry over to greater depths.
func (o Objective) Request() (prompt, answer int) {
	return min(cmp.Or(int(o.Prompt), o.At), o.At), cmp.Or(int(o.Generate), typicalAnswer)
}

// Counted is Request, with zero for a half that the goal's figure does not rest on.
func (o Objective) Counted() (prompt, answer int) {
	prompt, answer = o.Request()
	if !o.Kind().Prompt {
		prompt = 0
	}
	if !o.Kind().Answer {
		answer = 0
	}
	return prompt, answer
}

// Seconds turns a value of Metric into the time that the Counted tokens take, or
// that one token takes if the goal counts none.
func (o Objective) Seconds(value float64) float64 {
	if o.Metric().Better == Lower {
		return value
	}
	prompt, answer := o.Counted()
	return float64(max(prompt+answer, 1)) / value
}

// Values returns Metric for each launch of a case that measured it.
func (o Objective) Values(c *Case) []Value {
	f := o.Figure()
	if f.Metric != goals.RequestSeconds {
		return c.Values(f)
	}
	return perLaunch(c, c.Measurements(), o.requestSeconds, func(m *Measurement) bool { return m.Depth == f.Depth && m.Probe == f.Probe })
}

// Value returns the goal's value for a case: the Estimate of its Values, or the
// context of one of its slots.
func (o Objective) Value(c *Case) (float64, bool) {
	if o.ByContext() {
		context, known := slotContext(c)
		return float64(context), known
	}
	return Estimate(o.Values(c))
}

// slotContext is the tokens that one request may take: what the server last
// reported, or else what the case asks for.
func slotContext(c *Case) (tokens int, known bool) {
	context := cmp.Or(c.Asked.SlotContext, c.Asked.Context)
	for _, l := range c.Launches {
		if l.Ready != nil && !l.Superseded {
			context = cmp.Or(l.Ready.Effective.SlotContext, context, l.Ready.Effective.Context)
		}
	}
	tokens = receipts.Or(context, 0) // zero leaves it to the model
	return tokens, tokens > 0
}

// For returns the objective as it judges one case: at its deepest depth, if the
// goal is context.
func (o Objective) For(c *Case) Objective {
	if depths := c.Depths(o.Kind().Probe); o.ByContext() && len(depths) > 0 {
		o.At = depths[len(depths)-1]
	}
	return o
}

// Speed returns a case's figure for a metric of the speed probe, at the depth
// where the goal reads it.
func (o Objective) Speed(c *Case, metric string) (float64, bool) {
	return c.Value(Figure{Probe: Speed, Metric: metric, Depth: o.For(c).At})
}

// String completes "ranked by".
func (o Objective) String() string {
	kind := o.Kind()
	text := kind.Label
	switch talk := o.Conversation; {
	case kind.ByContext:
		return text + ", with speeds at each case's deepest depth"
	case kind.ByQuality:
		text += fmt.Sprintf(" (KL at depth %d), and then by the time of a request", o.QualityAt)
	case talk != nil:
		text += fmt.Sprintf(" (%d tokens in, %d out) over %d turns from %d tokens, %d at a time", talk.Turn, talk.Generate, talk.Turns, talk.Start, talk.Streams)
	case kind.TakesStreams:
		text += fmt.Sprintf(", %d at a time", o.Streams)
	}
	if kind.NoDepth {
		if o.At > 0 {
			text += fmt.Sprintf(", with speeds at depth %d", o.At)
		}
		return text
	}
	if kind.TakesRequest {
		prompt, answer := o.Request()
		text += fmt.Sprintf(" (%d tokens in, %d out)", prompt, answer)
	}
	text += fmt.Sprintf(" at depth %d", o.At)
	if want := int(goals.Depth(o.Goal)); want > o.At {
		text += fmt.Sprintf(", as no case reached the goal's %d", want)
	}
	return text
}
