package probes

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"llamasweep/internal/enginetest"
	"llamasweep/launcher/gguf/synth"
	"llamasweep/probes/client"
	"llamasweep/receipts"
)

// meter replaces a real server's prefill times with the cost of the batches that
// it really ran, priced as with experts on the CPU: most of it is per batch.
// A request also costs a little for every token of its prompt, cached or not.
type meter struct{ tokens atomic.Int64 }

// priceMS is the unit of those costs. It is small, since no request can take the
// server longer than it took us.
const priceMS = 1.0 / 8192

var (
	tokenCounts = regexp.MustCompile(`"cache_n":(\d+),"prompt_n":(\d+),.*"predicted_n":(\d+)`)
	batchEnd    = regexp.MustCompile(`"processed":(\d+)`)
	promptMS    = regexp.MustCompile(`"prompt_ms":[^,]*`)
	decodeMS    = regexp.MustCompile(`"predicted_ms":[^,]*`)
)

func (m *meter) reprice(stream []byte) []byte {
	counts := tokenCounts.FindSubmatch(stream)
	if counts == nil {
		return stream
	}
	number := func(digits []byte) int { n, _ := strconv.Atoi(string(digits)); return n }
	at, processed, generated := number(counts[1]), number(counts[2]), number(counts[3])
	m.tokens.Add(int64(processed))
	cost := 0.2 * float64(at+processed)
	for _, batch := range batchEnd.FindAllSubmatch(stream, -1) {
		end := number(batch[1])
		for ; at < end; at = min(at+256, end) {
			tokens := float64(min(256, end-at))
			cost += 400 + tokens*(1+float64(at)/2000)
		}
	}
	stream = decodeMS.ReplaceAll(stream, fmt.Appendf(nil, `"predicted_ms":%g`, 402*float64(generated-1)*priceMS))
	return promptMS.ReplaceAll(stream, fmt.Appendf(nil, `"prompt_ms":%g`, cost*priceMS))
}

func TestSumsMatchFreshPromptsOnEveryBuildAndKindOfCache(t *testing.T) {
	depths := []int{300, 1650, 2048, 2400}
	for _, build := range enginetest.Builds {
		for _, spec := range []synth.Spec{synth.Plain(), synth.Granite(), synth.Sliding()} {
			t.Run(fmt.Sprint(build, spec.Architecture), func(t *testing.T) {
				t.Parallel()
				var meter meter
				target := through(t, realTarget(t, build, slim(spec)), meter.reprice)
				// b6441 keeps no checkpoints of a hybrid, so it reuses nothing.
				reuses := build > 6441 || spec.Architecture != synth.GraniteHybrid
				ladder := measureSpeed(t, target, receipts.SpeedProbe{Generate: 8, Repeats: 2}, &memoryRecorder{}, depths...)
				if tokens := meter.tokens.Load(); reuses && tokens > 2*2400+600 {
					t.Errorf("the ladder prefilled %d tokens", tokens)
				}
				fresh := measureSpeed(t, target, receipts.SpeedProbe{Generate: 8, Repeats: 1, Prefill: "fresh"}, &memoryRecorder{}, depths...)
				for i, want := range fresh {
					first, second := ladder[2*i], ladder[2*i+1]
					if first.Request.PromptSHA256 != want.Request.PromptSHA256 || first.Request.PromptSHA256 == second.Request.PromptSHA256 {
						t.Errorf("depth %d: a prompt must depend on the repeat, and not on the method", want.Depth)
					}
					if want.Prefill.Summed || *want.Request.CachedTokens != 0 || second.Request.PromptTokens != want.Depth {
						t.Errorf("depth %d: fresh %+v, ladder %+v", want.Depth, want.Request, second.Request)
					}
					got := second.Prefill
					if sums := reuses && want.Depth > 300; got.Summed != sums || got.Tokens != want.Depth || math.Abs(*got.MS / *want.Prefill.MS - 1) > receipts.MethodTolerance {
						t.Errorf("depth %d: %.3f ms, summed %v; fresh %.3f ms", want.Depth, *got.MS, got.Summed, *want.Prefill.MS)
					}
				}
			})
		}
	}
}

func TestResumeClimbsOnlyAsFarAsNeeded(t *testing.T) {
	var meter meter
	target := through(t, realTarget(t, enginetest.Newest, slim(synth.Hybrid())), meter.reprice)
	settings, depths := receipts.SpeedProbe{Generate: 4, Repeats: 2}, []int{1600, 2100, 3900}
	whole := measureSpeed(t, target, settings, &memoryRecorder{}, depths...)
	want := whole[3]

	meter.tokens.Store(0)
	rest := measureSpeed(t, target, settings, &memoryRecorder{need: func(u receipts.Unit) bool { return u == want.Unit }}, depths...)
	if len(rest) != 1 || rest[0].Request.PromptSHA256 != want.Request.PromptSHA256 || *rest[0].Prefill.MS != *want.Prefill.MS {
		t.Errorf("resumed %+v, want only %+v", rest, want)
	}
	if tokens := meter.tokens.Load(); tokens > 3100 {
		t.Errorf("prefilled %d tokens for a depth of 2100", tokens)
	}

	meter.tokens.Store(0)
	if none := measureSpeed(t, target, settings, &memoryRecorder{need: func(receipts.Unit) bool { return false }}, depths...); len(none) > 0 || meter.tokens.Load() > 20 {
		t.Errorf("with nothing to do: %d measurements, %d tokens", len(none), meter.tokens.Load())
	}
}

func TestRetakeRepeatsTheDisturbedPrefill(t *testing.T) {
	var meter meter
	var disturbed atomic.Bool
	target := through(t, realTarget(t, enginetest.Newest, slim(synth.Hybrid())), func(stream []byte) []byte {
		if stream = meter.reprice(stream); disturbed.Load() {
			return promptMS.ReplaceAll(stream, []byte(`"prompt_ms":10`))
		}
		return stream
	})
	settings, depths := receipts.SpeedProbe{Generate: 4, Repeats: 1}, []int{1600, 2400, 2816}
	calm := measureSpeed(t, target, settings, &memoryRecorder{}, depths...)

	retaken := map[int]bool{}
	taken := measureSpeed(t, target, settings, &memoryRecorder{again: func(m receipts.Measurement) bool {
		again := !retaken[m.Depth]
		retaken[m.Depth] = true
		disturbed.Store(!again) // every depth's first take but the shallowest's
		return again
	}}, depths...)
	for i, want := range calm {
		first, second := taken[2*i], taken[2*i+1]
		if i > 0 && *first.Prefill.MS == *want.Prefill.MS {
			t.Fatalf("depth %d was not disturbed", want.Depth)
		}
		if *second.Prefill.MS != *want.Prefill.MS || second.Request.PromptSHA256 != want.Request.PromptSHA256 {
			t.Errorf("depth %d: retaken at %.3f ms, want %.3f and the same prompt", want.Depth, *second.Prefill.MS, *want.Prefill.MS)
		}
	}
}

func TestSamePromptTwiceDoesNotAbortAHybrid(t *testing.T) {
	server, err := client.Connect(t.Context(), realTarget(t, enginetest.Newest, slim(synth.Hybrid())))
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if _, err := server.Complete(t.Context(), client.Completion{Prompt: slices.Repeat([]int{300, 301}, 100), Options: client.Options{Generate: 1}}); err != nil {
			t.Fatal(err)
		}
	}
	if server.EngineTime() <= 0 || *server.SlotContext != 4096 || *server.Slots != 1 {
		t.Errorf("engine time %v, context %d, slots %d", server.EngineTime(), *server.SlotContext, *server.Slots)
	}
}

func TestWarmUpEndsWhenTwoAgreeOrItsBudgetIsSpent(t *testing.T) {
	for _, test := range []struct {
		times           []float64
		deepest, passes int
	}{
		{[]float64{120, 100, 101, 100}, 100_000, 3},
		{[]float64{100, 120, 100, 120, 100, 120}, 100_000, warmUpPasses},
		{[]float64{120, 100, 101}, 8000, 2},
		{[]float64{400, 150, 100, 90, 90}, 8000, 4}, // weights are being paged in
		{[]float64{120, 100}, 2000, 1},
	} {
		passes := 0
		err := (&Session{recorder: &memoryRecorder{}}).warm(1000, test.deepest, func(i int) (*client.Reply, error) {
			passes++
			return &client.Reply{Request: receipts.Request{PromptTokens: 1000, PromptMS: &test.times[i]}}, nil
		})
		if err != nil || passes != test.passes {
			t.Errorf("%v to depth %d: %d passes, want %d (%v)", test.times, test.deepest, passes, test.passes, err)
		}
	}
}
