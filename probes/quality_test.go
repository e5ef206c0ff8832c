package probes

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"llamasweep/internal/enginetest"
	"llamasweep/internal/scripted"
	"llamasweep/launcher/gguf/synth"
	"llamasweep/probes/client"
	"llamasweep/receipts"
)

func scriptedServer(t *testing.T, script scripted.Script) (client.Target, *scripted.Server) {
	t.Helper()
	server := scripted.New(script)
	listener := httptest.NewServer(server)
	t.Cleanup(listener.Close)
	return client.Target{URL: listener.URL, EndTokens: []int{2}}, server
}

// measureAll is runAll for a run that must succeed, with valid measurements.
func measureAll(t *testing.T, target client.Target, probes receipts.Probes, depths ...int) []receipts.Measurement {
	t.Helper()
	return measureWorkload(t, target, receipts.Workload{Probes: probes}, &memoryRecorder{}, depths...)
}

func measureWorkload(t *testing.T, target client.Target, workload receipts.Workload, recorder *memoryRecorder, depths ...int) []receipts.Measurement {
	t.Helper()
	if err := runAll(t, target, workload, recorder, depths...); err != nil || len(recorder.taken) == 0 {
		t.Fatalf("%d measurements: %v", len(recorder.taken), err)
	}
	for _, m := range recorder.taken {
		if len(m.Problems) > 0 {
			t.Fatalf("%+v: %q", m.Unit, m.Problems)
		}
	}
	return recorder.taken
}

// sketch is an answer in a few words, to compare with what a test expects.
func sketch(a receipts.Answer) string {
	words := map[bool]string{true: "out of budget", false: "stopped"}[a.OutOfBudget]
	if a.ReasoningClosed != nil {
		words += map[bool]string{true: ", thought", false: ", still thinking"}[*a.ReasoningClosed]
	}
	if a.AnswerMS != nil {
		words += ", answered"
	}
	return words
}

func smallProbes() receipts.Probes {
	return receipts.Probes{
		Speed:     &receipts.SpeedProbe{Generate: 8, Repeats: 1},
		Retrieval: &receipts.RetrievalProbe{Facts: 2, Generate: 8},
		Fidelity:  &receipts.FidelityProbe{Positions: 4, Top: 8},
		Tasks:     &receipts.TasksProbe{Generate: 8},
		Reuse:     &receipts.ReuseProbe{Turns: 2, TurnTokens: 300, Generate: 4},
		Load:      &receipts.LoadProbe{Streams: []int{2}, Prompt: 64, Generate: 8, Repeats: 1},
		Transport: &receipts.TransportProbe{Generate: 4},
	}
}

func TestEveryProbeOnEveryBuild(t *testing.T) {
	for _, build := range enginetest.Builds {
		for _, api := range apis {
			if api == "openai" && build != enginetest.Newest {
				continue
			}
			t.Run(fmt.Sprint(build, api), func(t *testing.T) {
				target, probes := realTarget(t, build, slim(synth.Plain()), "-np", "2", "-c", "4096"), smallProbes()
				if target.API = api; api == "openai" {
					probes.Fidelity = nil
				}
				for _, m := range measureAll(t, target, probes, 1536) {
					if !plausible(m, build) {
						t.Errorf("%+v: request %+v, findings %s", m.Unit, m.Request, jsonOf(m.Findings))
					}
				}
			})
		}
	}
}

// plausible says what a random model's measurement with smallProbes must be.
func plausible(m receipts.Measurement, build int) bool {
	switch m.Probe {
	case "retrieval":
		return m.Retrieval.OutOfBudget && len(m.Retrieval.Facts) == 2 && !m.Retrieval.Facts[0].Found && *m.Request.CachedTokens > 1200
	case "fidelity":
		return m.Fidelity.Whole() && len(m.Fidelity.Positions) == 4 && len(m.Fidelity.Positions[3].Tokens) == 8 && m.Fidelity.Positions[3].Actual != nil
	case "tasks":
		if build == 6441 && strings.HasPrefix(m.Item, "tool") {
			return strings.Contains(m.Task.Refusal, "--jinja")
		}
		return m.Task.OutOfBudget && !m.Task.Passed && m.Request.GeneratedTokens == 8
	case "reuse":
		return m.Item == "turn-1" || m.Reuse.Reusable > 300 && *m.Request.CachedTokens > m.Reuse.Reusable-8 && *m.Request.CachedTokens < m.Reuse.Reusable+64
	case "load":
		return len(m.Load.Streams) == 2 && len(m.Load.GapsMS) == 14 && m.Load.Streams[0].PromptSHA256 != m.Load.Streams[1].PromptSHA256
	case "transport":
		if m.Item == client.ResponsesPath && build < 8646 {
			return m.Transport.Unserved
		}
		return m.Transport.Error == "" && m.Transport.SilenceMS > 0 && *m.Transport.PromptTokens > 1450 && *m.Transport.PromptTokens < 1700
	}
	return m.Prefill != nil
}

func TestAForksQuirksChangeNoAnswer(t *testing.T) {
	probes := smallProbes()
	probes.Retrieval.Generate, probes.Tasks.Generate, probes.Fidelity = 100, 20, nil
	outcomes := func(script scripted.Script) (all string) {
		target, _ := scriptedServer(t, script)
		for _, m := range measureAll(t, target, probes, 4096) {
			if all += essence(m); m.Task != nil {
				all += sketch(m.Task.Answer)
			}
		}
		return all
	}
	if fork, upstream := outcomes(scripted.Script{Fork: true}), outcomes(scripted.Script{}); fork != upstream {
		t.Errorf("fork     %s\nupstream %s", fork, upstream)
	}
}

func TestEachUnitResumesAlone(t *testing.T) {
	workload := receipts.Workload{Probes: smallProbes()}
	target, _ := scriptedServer(t, scripted.Script{Slots: 2})
	for _, whole := range measureWorkload(t, target, workload, &memoryRecorder{}, 1024, 2048) {
		fresh, _ := scriptedServer(t, scripted.Script{Slots: 2})
		recorder := &memoryRecorder{need: func(unit receipts.Unit) bool { return unit == whole.Unit }}
		alone := measureWorkload(t, fresh, workload, recorder, 1024, 2048)
		if len(alone) != 1 || essence(alone[0]) != essence(whole) {
			t.Errorf("%+v:\nalone %s\nwhole %s", whole.Unit, essence(alone[0]), essence(whole))
		}
	}
}

// essence is what a measurement sent and found, without its times.
func essence(m receipts.Measurement) string {
	switch {
	case m.Load != nil:
		return m.Load.Streams[0].PromptSHA256 + m.Load.Streams[1].OutputSHA256
	case m.Transport != nil:
		return fmt.Sprint(*m.Transport.PromptTokens)
	case m.Fidelity != nil:
		return jsonOf(m.Fidelity)
	case m.Reuse != nil && m.Reuse.Reusable > 0:
		return fmt.Sprint(m.Request.PromptSHA256, *m.Request.CachedTokens, *m.Reuse)
	}
	return m.Request.PromptSHA256 + m.Request.OutputSHA256
}

func jsonOf(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}
