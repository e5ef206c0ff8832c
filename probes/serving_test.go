package probes

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"llamasweep/internal/enginetest"
	"llamasweep/internal/scripted"
	"llamasweep/launcher/gguf/synth"
	"llamasweep/probes/client"
	"llamasweep/receipts"
)

func TestPanelIsGradedWithoutItsThinking(t *testing.T) {
	for answers, want := range map[scripted.Answers]string{
		"":               "stopped, thought, answered",
		scripted.Wrong:   "stopped, thought, answered",
		scripted.Endless: "out of budget, still thinking",
	} {
		target, _ := scriptedServer(t, scripted.Script{Answers: answers})
		for _, m := range measureAll(t, target, receipts.Probes{Tasks: &receipts.TasksProbe{Thinking: new(true), Generate: 200}}) {
			checked := !strings.HasPrefix(m.Item, "prose")
			if m.Task.Checked != checked || m.Task.Passed != (checked && answers == "") || sketch(m.Task.Answer) != want {
				t.Errorf("%q answers, %s: %s, %+v", answers, m.Item, sketch(m.Task.Answer), m.Task)
			}
		}
	}
}

func taskFile(t *testing.T, lines ...string) receipts.Probes {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tasks.jsonl")
	if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	return receipts.Probes{Tasks: &receipts.TasksProbe{File: receipts.Path(path), Generate: 32}}
}

func TestEditingATaskChangesOnlyItsItem(t *testing.T) {
	work := func(second string) receipts.Work {
		suite, err := New(receipts.Workload{Probes: taskFile(t, `{"prompt": "a"}`, second)})
		if err != nil {
			t.Fatal(err)
		}
		return suite.Work("tasks", nil, receipts.Settings{})
	}
	before, after := work(`{"prompt": "b", "expect_regex": "x"}`), work(`{"prompt": "b", "expect_regex": "y"}`)
	if before.Method != after.Method || before.Items[0] != after.Items[0] || before.Items[1] == after.Items[1] {
		t.Errorf("before %+v, after %+v", before, after)
	}
}

func TestRealServerStopsNaturallyAndSurvivesATaskTooLong(t *testing.T) {
	probes := taskFile(t, `{"prompt": "`+strings.Repeat("many words ", 1000)+`"}`, `{"prompt": "Say secret."}`)
	taken := measureAll(t, realTarget(t, enginetest.Newest, synth.EagerEOS(), "-c", "1024"), probes)
	if long := taken[0].Task; !long.Checked || long.Passed || !strings.Contains(long.Refusal, "context") {
		t.Errorf("the long task: %+v", long)
	}
	if taken[1].Task.OutOfBudget || taken[1].Request.GeneratedTokens >= 32 || strings.Contains(jsonOf(taken), "secret") {
		t.Errorf("the short task: %s", jsonOf(taken[1]))
	}
}

func TestReuseExposesAServerThatReprocesses(t *testing.T) {
	probes := receipts.Probes{Reuse: &receipts.ReuseProbe{Turns: 4, TurnTokens: 400, Generate: 4}}
	edit := func(spec synth.Spec, args ...string) receipts.Measurement {
		return measureAll(t, realTarget(t, enginetest.Newest, slim(spec), args...), probes)[4]
	}
	plain, hybrid := edit(synth.Plain()), edit(synth.Granite(), "--ctx-checkpoints", "0")
	if reused := *plain.Request.CachedTokens; !plain.Reuse.Edit || reused < plain.Reuse.Reusable || reused > plain.Request.PromptTokens*6/10 {
		t.Errorf("a plain model reused %d of %d tokens: %+v", reused, plain.Request.PromptTokens, plain.Reuse)
	}
	if *hybrid.Request.CachedTokens != 0 || hybrid.Reuse.Reusable < 800 {
		t.Errorf("a hybrid without checkpoints reused %d tokens: %+v", *hybrid.Request.CachedTokens, hybrid.Reuse)
	}
}

func TestRetakenTurnFindsOnlyTheTurnsBeforeIt(t *testing.T) {
	target, _ := scriptedServer(t, scripted.Script{Context: 2048})
	recorder := &memoryRecorder{}
	recorder.again = func(receipts.Measurement) bool { return len(recorder.taken) == 2 }
	retaken := measureWorkload(t, target, receipts.Workload{Probes: receipts.Probes{Reuse: &receipts.ReuseProbe{}}}, recorder)[2]
	if retaken.Item != "turn-2" || *retaken.Request.CachedTokens > retaken.Reuse.Reusable+64 || !slices.Contains(retaken.Flags, receipts.FlagShortened) {
		t.Errorf("%s", jsonOf(retaken))
	}
}

func TestLoadSeesStreamsWaitForASlot(t *testing.T) {
	target, _ := scriptedServer(t, scripted.Script{TokenTime: 5 * time.Millisecond})
	burst := measureAll(t, target, receipts.Probes{Load: &receipts.LoadProbe{Streams: []int{3}, Generate: 11, Repeats: 1}})[0].Load
	last := slices.MaxFunc(burst.Streams, func(a, b receipts.Request) int { return int(a.LastTokenMS - b.LastTokenMS) })
	if burst.WallMS < 150 || burst.WallMS < last.LastTokenMS || len(burst.GapsMS) != 30 {
		t.Errorf("three streams of 50 ms through one slot: %s", jsonOf(burst))
	}
}

// A server left to choose makes four slots that share one cache, and each reports all of it.
func TestLoadFitsSlotsThatShareTheirContext(t *testing.T) {
	target := realTarget(t, enginetest.Newest, slim(synth.Plain()), "-c", "2048", "-np", "-1")
	target.Settings.Context = new(2048)
	m := measureAll(t, target, receipts.Probes{Load: &receipts.LoadProbe{Prompt: 1024, Generate: 8, Repeats: 1}})[0]
	held := 0
	for _, stream := range m.Load.Streams {
		held += stream.PromptTokens + stream.GeneratedTokens
	}
	if len(m.Load.Streams) != 4 || held > 2048 || !slices.Contains(m.Flags, receipts.FlagShortened) {
		t.Errorf("%d tokens: %s", held, jsonOf(m))
	}
}

func TestTransportTellsAnEndpointsFailureFromTheServers(t *testing.T) {
	probes := receipts.Probes{Transport: &receipts.TransportProbe{}}
	for fault, want := range map[scripted.Fault]string{scripted.Cut: "broke off", scripted.Reset: "broke off", scripted.ErrorFrame: "scripted failure"} {
		target, _ := scriptedServer(t, scripted.Script{Fault: fault, FaultPath: client.ResponsesPath, PrefillTime: 10 * time.Microsecond})
		taken := measureAll(t, target, probes, 1024, 4096)
		chat, responses := taken[0].Transport, taken[1].Transport
		if len(taken) != 2 || chat.Error != "" || chat.SilenceMS < 40 || !strings.Contains(responses.Error, want) {
			t.Errorf("%s: %s", fault, jsonOf(taken))
		}
	}
	target, _ := scriptedServer(t, scripted.Script{Fault: scripted.Wedge, FaultPath: client.ChatPath})
	target.StallTimeout = time.Second
	if err := runAll(t, target, receipts.Workload{Probes: probes}, &memoryRecorder{}, 1024); !errors.Is(err, client.ErrStalled) {
		t.Errorf("a wedged server: %v", err)
	}
}

func TestASecondTurnFollowsTheModelsOwnAnswerEvenWhenResumed(t *testing.T) {
	target := realTarget(t, enginetest.Newest, slim(synth.Plain()), "-c", "1024")
	workload := receipts.Workload{Probes: taskFile(t, `{"question_id": 1, "turns": ["Name a port.", "Why?"]}`)}
	whole := measureWorkload(t, target, workload, &memoryRecorder{})
	first, second := whole[0].Request, whole[1].Request
	if second.PromptTokens < first.PromptTokens+first.GeneratedTokens || *second.CachedTokens < first.PromptTokens {
		t.Errorf("the second turn lacks the first answer: %s", jsonOf(whole))
	}
	resumed := measureWorkload(t, target, workload, &memoryRecorder{need: func(u receipts.Unit) bool { return u.Item == whole[1].Item }})
	if len(resumed) != 1 || resumed[0].Request.PromptSHA256 != second.PromptSHA256 {
		t.Errorf("resumed: %s", jsonOf(resumed))
	}
}

func TestReuseKeepsTheMethodOfStoredResults(t *testing.T) {
	probe, err := newReuse(receipts.Workload{Probes: receipts.Probes{Reuse: &receipts.ReuseProbe{}}})
	if err != nil {
		t.Fatal(err)
	}
	if got := probe.Work(nil, receipts.Settings{}); got.Method != "{4 1024 32}" || len(got.Items) != 5 {
		t.Errorf("got %+v", got)
	}
}

func TestRetakenTurnOfAGoalFindsOnlyTheTurnsBeforeIt(t *testing.T) {
	target := realTarget(t, enginetest.Newest, slim(synth.Plain()), "-c", "4096", "-np", "2")
	recorder := &memoryRecorder{}
	recorder.again = func(receipts.Measurement) bool { return len(recorder.taken) == 2 }
	talk := &receipts.Conversation{Start: 300, Turn: 200, Generate: 4, Turns: 2, Streams: 2}
	taken := measureWorkload(t, target, receipts.Workload{Probes: receipts.Probes{Reuse: &receipts.ReuseProbe{Timed: talk}}}, recorder)
	if len(taken) != 4 || !taken[0].Reuse.Start || taken[2].Item != "turn-1" {
		t.Fatalf("%s", jsonOf(taken))
	}
	for _, m := range taken[1:] {
		for _, r := range m.Load.Streams {
			if fresh := r.PromptTokens - *r.CachedTokens; len(m.Load.Streams) != 2 || fresh < 170 || fresh > 280 || r.GeneratedTokens != 4 {
				t.Errorf("%s prefilled %d tokens: %s", m.Item, fresh, jsonOf(r))
			}
		}
	}
}
