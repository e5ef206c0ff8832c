package matrices

import (
	"strings"
	"testing"

	"llamasweep/receipts"
)

func TestAGoalTurnsOnItsProbeAndNoOther(t *testing.T) {
	for text, want := range map[string]string{
		"goal: {conversation: on}":                                                 "reuse",
		"goal: {maximize: throughput}":                                             "load",
		"goal: {maximize: task_speed}":                                             "tasks",
		"goal: {maximize: task_speed}\nprobes: {speed: on}":                        "speed tasks",
		"goal: {maximize: task_speed}\nprobes: {speed: off}":                       "tasks",
		"goal: {maximize: decode}\nprobes: {tasks: on}":                            "speed tasks",
		"goal: {conversation: on}\nmatrix: {n_cpu_moe: fit}":                       "speed reuse",
		"goal: {conversation: on}\nmatrix: {n_cpu_moe: fit}\nprobes: {speed: off}": "reuse",
		"probes: {tasks: on}":                                                      "tasks",
	} {
		var names []string
		for _, p := range parse(t, "model: m.gguf\n"+text).probes {
			names = append(names, p.name)
		}
		equal(t, strings.Join(names, " "), want)
	}
}

func TestAGoalHandsItsStreamsAndCeilingsToLoad(t *testing.T) {
	s := parse(t, "model: m.gguf\ngoal: {maximize: throughput, streams: 6, p99_ttft: 2s}\nprobes: {load: {streams: [1], p99_gap: 1s}}")
	equal(t, *s.Probes.Load, receipts.LoadProbe{Streams: []int{1, 6}, P99TTFT: 2, P99Gap: 1})
}

func TestGoalsThatContradictThemselvesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"goal: {conversation: on, streams: 2}":                  "inside it",
		"goal: {conversation: {turns: 0}}":                      "at least 1",
		"goal: {maximize: decode, streams: 2}":                  "go with",
		"goal: {maximize: throughput, depth: 8k}":               "probes.load",
		"goal: {maximize: throughput}\nprobes: {load: off}":     "probes.load is off",
		"goal: {conversation: on}\nprobes: {reuse: {turns: 3}}": "remove them here",
	} {
		if _, err := Parse("s.yaml", []byte("model: m.gguf\n"+text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestABisectionLiftsLimitsOnSpeed(t *testing.T) {
	s := parse(t, "model: m.gguf\ngoal: {maximize: throughput, p99_ttft: 2s}\nguards: {min_decode_tps: 20}\n"+
		"engines: {mine: {source: {repo: ., build: make, binary: server}}}")
	step := s.AtCommits(s.Expand()[0], [2]string{"a", "b"})
	equal(t, step.Guards.MinDecodeTPS+float64(step.Probes.Load.P99TTFT), 0.0)
	equal(t, s.Probes.Load.P99TTFT, receipts.Seconds(2))
}
