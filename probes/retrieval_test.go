package probes

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"llamasweep/internal/enginetest"
	"llamasweep/internal/scripted"
	"llamasweep/launcher/gguf/synth"
	"llamasweep/probes/client"
	"llamasweep/probes/corpus"
	"llamasweep/receipts"
)

func marks(r *receipts.Retrieval) string {
	var text strings.Builder
	for _, fact := range r.Facts {
		text.WriteString(map[bool]string{true: "+", false: "-"}[fact.Found])
	}
	return fmt.Sprint(text.String(), " json=", r.ValidJSON)
}

func TestRetrievalGradesWhatTheModelAnswers(t *testing.T) {
	for _, test := range []struct {
		script   scripted.Script
		thinking bool
		want     string
	}{
		{scripted.Script{}, false, "++++ json=true stopped, answered"},
		{scripted.Script{}, true, "++++ json=true stopped, thought, answered"},
		{scripted.Script{Answers: scripted.Wrong, Think: true}, false, "---- json=true stopped, thought, answered"},
		{scripted.Script{Answers: scripted.Forgetful}, false, "--++ json=true stopped, answered"},
		{scripted.Script{Answers: scripted.Prose}, false, "++++ json=false stopped, answered"},
		{scripted.Script{Answers: scripted.Unclosed}, true, "---- json=false stopped, still thinking"},
		{scripted.Script{Answers: scripted.Endless}, false, "---- json=false out of budget, still thinking"},
	} {
		for _, api := range apis {
			target, _ := scriptedServer(t, test.script)
			target.API = api
			workload := receipts.Workload{Thinking: test.thinking, Probes: receipts.Probes{Retrieval: &receipts.RetrievalProbe{Facts: 4, Generate: 400}}}
			r := measureWorkload(t, target, workload, &memoryRecorder{}, 6144)[0].Retrieval
			if got := marks(r) + " " + sketch(r.Answer); got != test.want {
				t.Errorf("%+v, %s: got %q, want %q", test.script, api, got, test.want)
			}
		}
	}
}

// Whatever the depth, a question must not ask for a fact that it has displaced.
func TestEveryFactAskedForIsInThePrompt(t *testing.T) {
	var depths []int
	for depth := 1024; depth < 3000; depth += 37 {
		depths = append(depths, depth)
	}
	for _, api := range apis {
		target, _ := scriptedServer(t, scripted.Script{TokenTime: time.Microsecond})
		target.API = api
		for _, m := range measureAll(t, target, receipts.Probes{Retrieval: &receipts.RetrievalProbe{}}, depths...) {
			if strings.Contains(marks(m.Retrieval), "-") {
				t.Errorf("depth %d, %s: %s", m.Depth, api, marks(m.Retrieval))
			}
		}
	}
}

func TestAnswerTimeBeginsAfterTheThinking(t *testing.T) {
	target, _ := scriptedServer(t, scripted.Script{Think: true, TokenTime: time.Millisecond})
	m := measureAll(t, target, receipts.Probes{Retrieval: &receipts.RetrievalProbe{Facts: 2}}, 2048)[0]
	if half := float64(m.Request.GeneratedTokens) / 2; *m.Retrieval.AnswerMS < half { // it thinks longer than it answers
		t.Errorf("the answer began at %v ms, of %d tokens at 1 ms each", *m.Retrieval.AnswerMS, m.Request.GeneratedTokens)
	}
}

func TestRetrievalBudgetShrinksToTheContext(t *testing.T) {
	target, _ := scriptedServer(t, scripted.Script{Context: 2048, Answers: scripted.Endless})
	m := measureAll(t, target, receipts.Probes{Retrieval: &receipts.RetrievalProbe{}}, 2000)[0]
	if !m.Retrieval.OutOfBudget || m.Request.GeneratedTokens >= 48 {
		t.Errorf("generated %d tokens: %+v", m.Request.GeneratedTokens, m.Retrieval)
	}
}

// The answers are shaped as SmolLM2 wrote them, at 135M and at 360M.
func TestGradeReadsAnswersAsModelsWriteThem(t *testing.T) {
	facts := []PlacedFact{{Fact: corpus.Fact{Name: "the old mill", Value: "123456"}}, {Fact: corpus.Fact{Name: "the dry pier", Value: "654321"}}}
	for text, want := range map[string]string{
		`{"the old mill": 123456, "the dry pier": "654321"}`:                              "++ json=true",
		`{"the old mill": "654321", "the dry pier": "123456"}`:                            "-- json=true",
		`{"the old mill": "...", "the red farm": "123456", "the dry pier": number}`:       "-- json=false",
		`{"the old mill": "123456 or 111111", "the dry pier": "The code is 654321."}`:     "-+ json=true",
		`{"access_code_for_the_old_mill": 123456, "dryPier": 654321}`:                     "++ json=true",
		"{\"place\": \"The Old Mill\",\n\"code\": 123456}":                                "+- json=true",
		`Sure! {"the old mill": "123456", "the dry pier": "6543210"}`:                     "+- json=false",
		"1. **The old mill**: 123456\n2. **The dry pier**: 123456\n654321":                "+- json=false",
		"For the old mill it is 123456, and for the dry pier, 654321.":                    "++ json=false",
		"The code for the old mill is 111111.\nThe code for the red farm is 123456.":      "-- json=false",
		"The code for the old mill is 111111.\nThe code for the old mill is 123456.":      "-- json=false",
		"I looked for the old mill and the dry pier.\nOld mill: 123456\nDry pier: 654321": "++ json=false",
		`{"the old mill": 123456, "the golden key": 111111}`:                              "+- json=true",
		"123456": "-- json=false",
		"null":   "-- json=false",
	} {
		if got := marks(gradeFacts(text, facts, 1000)); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	for text, want := range map[string]bool{"123456": true, `{"code": 123456}`: true, "The red farm has 123456.": false} {
		if got := gradeFacts(text, facts[:1], 1000).Facts[0].Found; got != want {
			t.Errorf("%s: found is %v for a single question", text, got)
		}
	}
}

func TestProbesOnTheLadderAddNoSecondPrefill(t *testing.T) {
	depths := []int{8192, 16384}
	processed := func(probes receipts.Probes) int {
		target, server := scriptedServer(t, scripted.Script{Context: 32768})
		measureAll(t, target, probes, depths...)
		return server.Processed()
	}
	all := smallProbes()
	alone := processed(receipts.Probes{Speed: all.Speed})
	together := processed(receipts.Probes{Speed: all.Speed, Retrieval: &receipts.RetrievalProbe{}, Fidelity: &receipts.FidelityProbe{}})
	if together > alone+1000 {
		t.Errorf("speed alone processed %d tokens, and with retrieval and fidelity %d", alone, together)
	}
}

// A hybrid can only go back to a checkpoint, which the other probes must not cost
// the ladder.
func TestHybridKeepsItsPrefixThroughRetrievalAndFidelity(t *testing.T) {
	for _, build := range []int{7700, enginetest.Newest} { // they keep 8 and 32 checkpoints
		all := smallProbes()
		probes := receipts.Probes{Speed: all.Speed, Retrieval: all.Retrieval, Fidelity: &receipts.FidelityProbe{}}
		var meter meter
		for _, m := range measureAll(t, through(t, realTarget(t, build, slim(synth.Granite()), "-c", "6144"), meter.reprice), probes, 4096, 4608) {
			if m.Request != nil && *m.Request.CachedTokens < m.Depth-300 || m.Probe == "speed" && !m.Prefill.Summed {
				t.Errorf("b%d %+v: reused %d tokens, prefill %+v", build, m.Unit, *m.Request.CachedTokens, m.Prefill)
			}
		}
		if tokens := meter.tokens.Load(); tokens > 8000 {
			t.Errorf("b%d prefilled %d tokens, so the text twice", build, tokens)
		}
	}
}

func TestThinkingIsSetApartInEveryFamily(t *testing.T) {
	for _, thought := range []string{
		"<think>hm</think>", "[THINK]hm[/THINK]", "<seed:think>hm</seed:think>", "<mm:think>hm</mm:think>",
		"<|START_THINKING|>hm<|END_THINKING|>", "<|inner_prefix|>hm<|inner_suffix|>", "<|channel>thought\nhm<channel|>",
		"<|channel|>analysis<|message|>hmassistant<|channel|>final<|message|>",
		"<|channel|>analysis<|message|>hmassistant<|channel|>final json<|message|>",
	} {
		reply := &client.Reply{Pieces: []client.Piece{{Text: thought}, {Text: "\n{}"}}}
		if text, answer := splitAnswer(reply, false); text != "{}" || !receipts.Or(answer.ReasoningClosed, false) {
			t.Errorf("%s: the answer is %q", thought, text)
		}
	}
}

func TestAModelThatAlwaysThinksGetsTheBudgetForIt(t *testing.T) {
	for _, template := range []string{"{{ messages[-1].content }}<think>", "{{ messages[-1].content }}<|start|>assistant"} {
		target := realTarget(t, enginetest.Newest, slim(synth.Plain()), "-c", "2048", "--jinja", "--chat-template", template)
		m := measureAll(t, target, receipts.Probes{Retrieval: &receipts.RetrievalProbe{Facts: 1}}, 1536)[0]
		if plain := 256 + 32; m.Request.GeneratedTokens <= plain {
			t.Errorf("%s: it got %d tokens", template, m.Request.GeneratedTokens)
		}
	}
}
