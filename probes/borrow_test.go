package probes

import (
	"fmt"
	"math"
	"testing"

	"llamasweep/internal/enginetest"
	"llamasweep/launcher/gguf/synth"
	"llamasweep/probes/client"
	"llamasweep/probes/states"
	"llamasweep/receipts"
)

func openStates(t *testing.T) *states.Folder {
	t.Helper()
	folder, err := states.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = folder.Close() })
	return folder
}

func TestBorrowedStatesGiveTheFiguresOfFreshPrompts(t *testing.T) {
	depths := []int{1792, 2900}
	for _, test := range []struct {
		build int
		spec  synth.Spec
	}{
		{6441, synth.Plain()}, {7700, synth.Granite()}, {8646, synth.Sliding()},
		{enginetest.Newest, synth.Plain()}, {enginetest.Newest, synth.Hybrid()}, {enginetest.Newest, synth.Sliding()},
	} {
		t.Run(fmt.Sprint(test.build, test.spec.Architecture), func(t *testing.T) {
			t.Parallel()
			folder := openStates(t)
			var meter meter
			launch := func(prefill string, lends bool, args ...string) []receipts.Measurement {
				target := realTarget(t, test.build, slim(test.spec), append(args, "--slot-save-path", folder.Path)...)
				sharing := &Sharing{Group: folder.Group("all"), StateMiB: 2}
				if test.spec.Architecture != synth.PlainMoE {
					sharing.CheckpointMiB = 1
				}
				if lends {
					sharing.Peers = []receipts.Settings{target.Settings}
				}
				meter.tokens.Store(0)
				settings := receipts.SpeedProbe{Generate: 8, Repeats: 2, Prefill: prefill}
				if prefill == "fresh" {
					settings.Repeats = 1
				}
				return measureSpeed(t, through(t, target, meter.reprice), settings, &memoryRecorder{sharing: sharing}, depths...)
			}
			first, second := launch("", true), launch("", false, "-c", "6144")
			if tokens, group := meter.tokens.Load(), folder.Group("all"); tokens > 2800 || group.ClimbTo > 0 {
				t.Errorf("the second launch prefilled %d tokens: %s", tokens, group.Reason)
			}
			for i, want := range launch("fresh", false) {
				summed, sampled := first[2*i].Prefill, second[2*i].Prefill
				if !summed.Summed || !sampled.Sampled || math.Abs(*sampled.MS / *want.Prefill.MS - 1) > receipts.MethodTolerance {
					t.Errorf("depth %d: %s, then %s at %.3f ms; fresh %.3f ms", want.Depth, summed.Method(), sampled.Method(), *sampled.MS, *want.Prefill.MS)
				}
				if got := second[2*i].Request; got.PromptSHA256 != want.Request.PromptSHA256 || got.OutputSHA256 != first[2*i].Request.OutputSHA256 {
					t.Errorf("depth %d: a borrowed state changed the prompt or the answer", want.Depth)
				}
			}
		})
	}
}

// A first launch with a large ubatch takes its shallow depths afresh, and so checks no sample there.
func TestNoLaunchBorrowsBelowTheDepthsThatWereChecked(t *testing.T) {
	folder := openStates(t)
	target := through(t, realTarget(t, enginetest.Newest, slim(synth.Plain()), "--slot-save-path", folder.Path), new(meter).reprice)
	methods := func(depths ...int) (methods []string) {
		sharing := &Sharing{Group: folder.Group("all"), StateMiB: 2, Peers: []receipts.Settings{target.Settings}}
		for _, m := range measureSpeed(t, target, receipts.SpeedProbe{Generate: 4, Repeats: 1}, &memoryRecorder{sharing: sharing}, depths...) {
			methods = append(methods, m.Prefill.Method())
		}
		return methods
	}
	if got := fmt.Sprint(methods(3072), methods(1536, 3072), methods(1536, 3072)); got != "[summed] [summed sampled] [sampled sampled]" {
		t.Error(got)
	}
}

func TestStatesOfYesterdaysTemplateAreReplaced(t *testing.T) {
	folder := openStates(t)
	var meter meter
	for i, day := range []string{"Monday", "Tuesday", "Tuesday"} {
		target := realTarget(t, enginetest.Newest, slim(synth.Plain()), "--slot-save-path", folder.Path,
			"--jinja", "--chat-template", "Today is "+day+". {{ messages[-1].content }}")
		sharing := &Sharing{Group: folder.Group("all"), StateMiB: 2, Peers: []receipts.Settings{target.Settings}}
		meter.tokens.Store(0)
		measureSpeed(t, through(t, target, meter.reprice), receipts.SpeedProbe{Generate: 4, Repeats: 1}, &memoryRecorder{sharing: sharing}, 2900)
		if tokens := meter.tokens.Load(); (tokens < 2900) != (i == 2) {
			t.Errorf("launch %d prefilled %d tokens", i+1, tokens)
		}
	}
}

// On a GPU each request first builds a mask of ubatch × height cells, which a long prompt
// hides behind the batch before. The costs are those that made an H100's samples 20% too slow.
func TestSamplesCancelWhatOnlyARequestPays(t *testing.T) {
	for _, ubatch := range []int{512, 4096} {
		request := func(from, tokens int) receipts.Span {
			span := receipts.Span{From: from, Tokens: tokens, MS: 10 + 2e-6*float64(ubatch*from)}
			for at := from; at < from+tokens; at++ {
				span.MS += 0.04 + 5e-6*float64(at) + 2e-12*float64(at)*float64(at) // it bends a little
			}
			return span
		}
		l := &tokenLadder{Session: &Session{Client: &client.Client{}}, stride: ubatch, reach: 69}
		short, long := l.sampleSizes(ubatch, 0)
		l.samples, l.borrowed = []sample{{request(0, short), request(0, long)}}, true
		for _, depth := range []int{32768, 65536, 114688} {
			start, _ := l.sampleStart(ubatch, depth)
			short, long = l.sampleSizes(ubatch, depth)
			l.samples = append(l.samples, sample{request(start, short), request(start+short, long)})
			if got, want := *l.estimate(depth).MS, request(0, depth).MS; math.Abs(got/want-1) > 0.01 {
				t.Errorf("ubatch %d, depth %d: %.0f ms, want %.0f", ubatch, depth, got, want)
			}
		}
	}
}

func TestALoneDeepDepthIsSampledAtItsHalfAndItsQuarterToo(t *testing.T) {
	for _, spec := range []synth.Spec{synth.Plain(), synth.Hybrid()} {
		t.Run(fmt.Sprint(spec.Architecture), func(t *testing.T) {
			t.Parallel()
			const depth = 13000
			var meter meter
			folder := openStates(t)
			target := through(t, realTarget(t, enginetest.Newest, slim(spec), "--slot-save-path", folder.Path, "-c", "13312"), meter.reprice)
			sharing := &Sharing{Group: folder.Group("all"), StateMiB: 2, Peers: []receipts.Settings{target.Settings}}
			if spec.Architecture != synth.PlainMoE {
				sharing.CheckpointMiB = 1
			}
			prefill := func() *receipts.Prefill {
				meter.tokens.Store(0)
				return measureSpeed(t, target, receipts.SpeedProbe{Generate: 4, Repeats: 1}, &memoryRecorder{sharing: sharing}, depth)[0].Prefill
			}
			summed, sampled := prefill(), prefill()
			if tokens := meter.tokens.Load(); !sampled.Sampled || len(sampled.Samples) != 8 || tokens > depth/3 || math.Abs(*sampled.MS / *summed.MS - 1) > 0.01 {
				t.Errorf("%s from %d requests and %d tokens: %.0f ms, against %.0f", sampled.Method(), len(sampled.Samples), tokens, *sampled.MS, *summed.MS)
			}
		})
	}
}
