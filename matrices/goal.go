package matrices

import (
	"cmp"
	"reflect"
	"slices"

	"llamasweep/receipts"
	"llamasweep/receipts/goals"
)

// defaultStreams is how many requests run at once if a goal of throughput does not say.
const defaultStreams = 8

// applyGoal checks the goal, turns on the probe that it needs, and hands that probe
// the goal's sizes. Its depth is added by gatherProbes.
func (r *reader) applyGoal(s *Sweep) {
	goal, kind := &s.Goal, goals.Of(s.Goal)
	if !r.check(r.lines["goal"], "goal", goals.Check(*goal)) || *goal == (receipts.Goal{}) {
		return
	}
	r.turnOn(s, kind.Probe)
	if kind.ByQuality {
		r.turnOn(s, "fidelity")
	}
	if load := s.Probes.Load; kind.TakesStreams {
		goal.Streams = cmp.Or(goal.Streams, defaultStreams)
		load.Streams = append(load.Streams, goal.Streams)
		load.P99TTFT, load.P99Gap = cmp.Or(goal.P99TTFT, load.P99TTFT), cmp.Or(goal.P99Gap, load.P99Gap)
	}
	if reuse, path := s.Probes.Reuse, "probes.reuse"; goal.Conversation != nil {
		if reuse.Turns > 0 || reuse.TurnTokens+reuse.Generate > 0 {
			r.fail(r.lines[path], "%s: the goal's conversation gives the turns and their sizes; remove them here", path)
		}
		reuse.Timed = goal.Conversation
	}
}

// turnOn switches on a probe that the goal is judged by.
func (r *reader) turnOn(s *Sweep, name string) {
	probes, path := reflect.ValueOf(&s.Probes).Elem(), "probes."+name
	fields, keys := fieldsOf(probes.Type())
	if probe := probes.FieldByIndex(fields[slices.Index(keys, name)].Index); probe.IsNil() {
		if r.lines[path] > 0 {
			r.fail(r.lines[path], "%s is off, but the goal is judged by it; remove one of the two", path)
		}
		r.decode(constant("on"), probe, path)
	}
}
