package probes

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"llamasweep/internal/enginetest"
	"llamasweep/internal/scripted"
	"llamasweep/launcher/gguf/synth"
	"llamasweep/probes/client"
	"llamasweep/probes/corpus"
	"llamasweep/receipts"
)

func scriptedTarget(t *testing.T, handler http.Handler) client.Target {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return client.Target{URL: server.URL, Alias: "scripted"}
}

func TestLengthIsExactAndDepthsAreCalibratedOnBothAPIs(t *testing.T) {
	for _, build := range enginetest.Builds {
		t.Run(fmt.Sprint(build), func(t *testing.T) {
			t.Parallel()
			target := realTarget(t, build, slim(synth.EagerEOS()))
			settings := receipts.SpeedProbe{Generate: 24, Repeats: 2}
			measureSpeed(t, client.Target{URL: target.URL}, settings, &memoryRecorder{}, 400) // the end token is learned from /props

			target.API, target.URL = "openai", target.URL+"/v1/"
			for _, m := range measureSpeed(t, target, settings, &memoryRecorder{}, 400, 2000) {
				r := m.Request
				if math.Abs(float64(r.PromptTokens-m.Depth)) > max(12, 0.02*float64(m.Depth)) || m.Prefill.Tokens < m.Depth*9/10 {
					t.Errorf("depth %d: a prompt of %d tokens, %d prefilled", m.Depth, r.PromptTokens, m.Prefill.Tokens)
				}
				if r.PromptMS != nil || m.Prefill.MS != nil || m.Prefill.Summed || r.FirstTokenMS <= 0 || r.LastTokenMS < r.FirstTokenMS {
					t.Errorf("depth %d: figures must be on our clock: %+v %+v", m.Depth, r, m.Prefill)
				}
				if m.Repeat == 2 && receipts.Or(r.CachedTokens, 0) < m.Depth/2 {
					t.Errorf("depth %d: the second repeat reused %v tokens", m.Depth, receipts.Or(r.CachedTokens, 0))
				}
			}
		})
	}
}

func TestEarlyStopIsAProblem(t *testing.T) {
	target := realTarget(t, 8646, synth.EagerEOS()) // its ignore_eos does nothing
	target.EndTokens = []int{1}
	recorder := &memoryRecorder{}
	if err := runAll(t, target, speedOnly(receipts.SpeedProbe{Generate: 200, Repeats: 3}), recorder, 200); err != nil {
		t.Fatal(err)
	}
	if !slices.ContainsFunc(recorder.taken, func(m receipts.Measurement) bool { return strings.Contains(fmt.Sprint(m.Problems), "not 200") }) {
		t.Errorf("no problem among %+v", recorder.taken)
	}
}

func TestDraftsAreCountedAndNeverReplayed(t *testing.T) {
	draft := []string{"-md", enginetest.Model(t, synth.Draft()), "--draft-p-min", "0", "--draft-max", "3"}
	for _, test := range []struct {
		build int
		spec  synth.Spec
		args  []string
	}{
		{6441, synth.Plain(), draft}, // it drafts only where reuse is allowed
		{enginetest.Newest, synth.MTP(), []string{"--spec-type", "draft-mtp", "--spec-draft-n-max", "2", "--spec-draft-p-min", "0", "--metrics"}},
	} {
		target := realTarget(t, test.build, test.spec, test.args...)
		target.Settings.Drafter = "other"
		recorder := &memoryRecorder{}
		recorder.again = func(receipts.Measurement) bool { return len(recorder.taken) == 1 }
		prompts := map[string]bool{}
		for _, m := range measureSpeed(t, target, receipts.SpeedProbe{Generate: 16, Repeats: 2, Prefill: "fresh"}, recorder, 200) {
			prompts[m.Request.PromptSHA256] = true
			if d := m.Request.Draft; d == nil || d.Accepted > d.Tokens || *m.Request.CachedTokens != 0 {
				t.Errorf("b%d: draft %+v of %+v", test.build, d, m.Request)
			}
		}
		if len(prompts) != 3 {
			t.Errorf("b%d: two repeats and a retake had %d prompts", test.build, len(prompts))
		}
	}
}

func TestAcceptanceByPositionComesFromMetrics(t *testing.T) {
	target := scriptedTarget(t, scripted.New(scripted.Script{DraftDepth: 3}))
	target.Settings.Drafter = "mtp"
	for _, m := range measureSpeed(t, target, receipts.SpeedProbe{Generate: 40, Repeats: 2}, &memoryRecorder{}, 600) {
		d, accepted := m.Request.Draft, 0
		for _, count := range d.AcceptedAt {
			accepted += count
		}
		if d.Steps == nil || *d.Steps*3 != d.Tokens || accepted != d.Accepted || accepted == 0 {
			t.Errorf("draft %+v", d)
		}
		if len(m.Flags) > 0 {
			t.Errorf("output that does not repeat has flags %q", m.Flags)
		}
	}
}

// pausing holds up the twentieth frame of a response.
type pausing struct {
	http.ResponseWriter
	frames int
	pauses *atomic.Int64 // left to make
}

func (p *pausing) Flush() {
	p.ResponseWriter.(http.Flusher).Flush()
	if p.frames++; p.frames == 20 && p.pauses.Add(-1) >= 0 {
		time.Sleep(time.Second)
	}
}

func TestPausedAnswerIsAskedAgainWithoutItsPrefill(t *testing.T) {
	for count, want := range map[int64][]string{1: {receipts.FlagAskedAgain}, 2: {receipts.FlagAskedAgain, receipts.FlagPaused}} {
		var pauses atomic.Int64
		pauses.Store(count)
		server := scripted.New(scripted.Script{})
		target := scriptedTarget(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			server.ServeHTTP(&pausing{ResponseWriter: w, pauses: &pauses}, r)
		}))
		taken := measureSpeed(t, target, receipts.SpeedProbe{Generate: 64, Repeats: 1}, &memoryRecorder{}, 4096)
		if !slices.Equal(taken[0].Flags, want) || server.Processed() > 2*4096 {
			t.Errorf("%d pauses: flags %q, %d tokens prefilled", count, taken[0].Flags, server.Processed())
		}
	}
	var bursts []client.Piece
	for i := range 32 {
		bursts = append(bursts, client.Piece{At: time.Duration(i/8) * time.Second})
	}
	if paused((&client.Reply{Pieces: bursts}).Gaps()) {
		t.Error("slow drafts are no pause")
	}
}

func TestGarbledOutputCostsNothing(t *testing.T) {
	real := realTarget(t, enginetest.Newest, slim(synth.Plain()))
	for garbles, ascii := range map[int64]bool{1: false, 3: true} {
		var seen atomic.Int64
		target := through(t, real, func(stream []byte) []byte {
			if bytes.Contains(stream, []byte(`"predicted_n":12`)) && seen.Add(1) <= garbles {
				return []byte(`data: {"error":{"code":500,"message":"Failed to parse input at pos 0","type":"server_error"}}` + "\n\n")
			}
			return new(meter).reprice(stream) // on a busy machine, real times may give no sum
		})
		taken := measureSpeed(t, target, receipts.SpeedProbe{Generate: 12, Repeats: 1}, &memoryRecorder{}, 1792)
		if slices.Contains(taken[0].Flags, receipts.FlagASCII) != ascii || !taken[0].Prefill.Summed {
			t.Errorf("after %d garbled answers: %+v", garbles, taken[0])
		}
	}
}

func TestImpossibleDepthsSpoilOnlyThemselves(t *testing.T) {
	file := filepath.Join(t.TempDir(), "notes.txt")
	if err := os.WriteFile(file, []byte("</s>"+corpus.Generate(5).Prefix(1500)), 0o600); err != nil {
		t.Fatal(err)
	}
	workload := speedOnly(receipts.SpeedProbe{Generate: 4, Repeats: 1})
	workload.Corpus = []receipts.Path{receipts.Path(file)}
	target := realTarget(t, enginetest.Newest, slim(synth.Plain()))
	for _, target.API = range apis {
		recorder := &memoryRecorder{}
		if err := runAll(t, target, workload, recorder, 16, 600, 4000); err != nil {
			t.Fatal(err)
		}
		for i, want := range []string{"too shallow", "[]", "add files to corpus"} {
			if got := fmt.Sprint(recorder.taken[i].Problems); !strings.Contains(got, want) {
				t.Errorf("%s, depth %d: problems %s, want %s", target.API, recorder.taken[i].Depth, got, want)
			}
		}
	}
}

func TestTextIsTokenizedOnceForATokenizer(t *testing.T) {
	var calls atomic.Int64
	server := scripted.New(scripted.Script{})
	target := scriptedTarget(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/tokenize" {
			calls.Add(1)
		}
		server.ServeHTTP(w, r)
	}))
	suite, err := New(speedOnly(receipts.SpeedProbe{}))
	if err != nil {
		t.Fatal(err)
	}
	target.EndTokens = []int{2}
	var counts []int64
	for _, target.Tokenizer = range []string{"a", "a", "b"} {
		connected, err := client.Connect(t.Context(), target)
		if err == nil {
			err = suite.Run(t.Context(), connected, []receipts.Work{suite.Work("speed", []int{2000}, target.Settings)}, &memoryRecorder{}, nil)
		}
		if err != nil {
			t.Fatal(err)
		}
		counts = append(counts, calls.Swap(0))
	}
	if counts[0] > 8 || counts[1] != 1 || counts[2] != counts[0] {
		t.Errorf("calls to /tokenize by launch: %v", counts)
	}
}

func TestTextsAreTokenizedTogetherAsTheyAreAlone(t *testing.T) {
	for _, build := range enginetest.Builds {
		server, err := client.Connect(t.Context(), realTarget(t, build, slim(synth.Plain())))
		if err != nil {
			t.Fatal(err)
		}
		p, texts := &prompts{server: server, vocabulary: &vocabulary{}}, []string{"the end", "ing </s> é\n", "#\n\nWhy?"}
		if err := p.learn(t.Context(), slices.Clone(texts)); err != nil {
			t.Fatal(err)
		}
		for _, text := range texts {
			known, _ := p.vocabulary.tokens.Load(client.Text{Content: text})
			together, _ := known.([]int)
			if alone, err := server.Tokenize(t.Context(), client.Text{Content: text}); err != nil || !slices.Equal(together, alone) {
				t.Errorf("b%d, %q: %v together, %v alone, %v", build, text, together, alone, err)
			}
		}
	}
}

func TestMethodIgnoresDepthsAndCounts(t *testing.T) {
	method := func(edit func(*receipts.Workload), depths ...int) string {
		workload := speedOnly(receipts.SpeedProbe{})
		edit(&workload)
		suite, err := New(workload)
		if err != nil {
			t.Fatal(err)
		}
		return suite.Work("speed", depths, receipts.Settings{}).Method
	}
	base := method(func(*receipts.Workload) {}, 1024)
	if method(func(w *receipts.Workload) { w.Probes.Speed.Repeats, w.Probes.Speed.Precision = 9, 0.02 }, 512, 2048) != base {
		t.Error("depths and counts changed the method")
	}
	for i, edit := range []func(*receipts.Workload){
		func(w *receipts.Workload) { w.Probes.Speed.Generate = 64 },
		func(w *receipts.Workload) { w.Probes.Speed.Prefill = "fresh" },
		func(w *receipts.Workload) { w.Sampling.Temperature = 1 },
		func(w *receipts.Workload) { w.Thinking = true },
		func(w *receipts.Workload) { w.Corpus = []receipts.Path{"speed.go"} },
	} {
		if method(edit, 1024) == base {
			t.Errorf("edit %d left the method as it was", i)
		}
	}
}

func TestFaultsHaveTheirOwnErrors(t *testing.T) {
	is := func(want error) func(error) bool { return func(err error) bool { return errors.Is(err, want) } }
	for fault, right := range map[scripted.Fault]func(error) bool{
		scripted.Wedge: is(client.ErrStalled), scripted.Cut: is(client.ErrBroken), scripted.Reset: is(client.ErrBroken),
		scripted.ErrorFrame: func(err error) bool { return errors.As(err, new(*client.ServerError)) },
	} {
		for _, api := range apis {
			t.Run(fmt.Sprint(fault, api), func(t *testing.T) {
				t.Parallel()
				target := scriptedTarget(t, scripted.New(scripted.Script{Fault: fault, FaultDepth: 3000}))
				target.API, target.StallTimeout = api, time.Second
				recorder := &memoryRecorder{}
				err := runAll(t, target, speedOnly(receipts.SpeedProbe{Generate: 8, Repeats: 1}), recorder, 1000, 4000)
				if !right(err) || len(recorder.taken) != 1 {
					t.Errorf("%d measurements, then %v", len(recorder.taken), err)
				}
			})
		}
	}
}
