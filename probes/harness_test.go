package probes

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"
	"time"

	"llamasweep/internal/enginetest"
	"llamasweep/launcher/gguf/synth"
	"llamasweep/probes/client"
	"llamasweep/receipts"
)

var apis = []string{"llama", "openai"}

// memoryRecorder is a Recorder. Its functions may be nil.
type memoryRecorder struct {
	need  func(receipts.Unit) bool
	again func(receipts.Measurement) bool
	taken []receipts.Measurement
	// sharing is for runAll to pass on.
	sharing *Sharing
}

func (n *memoryRecorder) Need(unit receipts.Unit) bool { return n.need == nil || n.need(unit) }
func (*memoryRecorder) Begin(receipts.Unit)            {}
func (*memoryRecorder) Progress(string, int, int, int) {}

func (n *memoryRecorder) Record(m receipts.Measurement) (bool, error) {
	n.taken = append(n.taken, m)
	return n.again != nil && n.again(m), nil
}

func speedOnly(settings receipts.SpeedProbe) receipts.Workload {
	return receipts.Workload{Probes: receipts.Probes{Speed: &settings}}
}

// runAll runs every probe of a workload against a target.
func runAll(t *testing.T, target client.Target, workload receipts.Workload, recorder *memoryRecorder, depths ...int) error {
	t.Helper()
	suite, err := New(workload)
	if err != nil {
		t.Fatal(err)
	}
	server, err := client.Connect(t.Context(), target)
	if err != nil {
		return err
	}
	var works []receipts.Work
	for name := range suite.probes {
		works = append(works, suite.Work(name, depths, target.Settings))
	}
	return suite.Run(t.Context(), server, works, recorder, recorder.sharing)
}

// measureSpeed is runAll for a run that must succeed, with valid measurements.
func measureSpeed(t *testing.T, target client.Target, settings receipts.SpeedProbe, recorder *memoryRecorder, depths ...int) []receipts.Measurement {
	t.Helper()
	if err := runAll(t, target, speedOnly(settings), recorder, depths...); err != nil {
		t.Fatal(err)
	}
	for _, m := range recorder.taken {
		if len(m.Problems) > 0 || m.Request.GeneratedTokens != int(settings.Generate) {
			t.Fatalf("%+v: generated %+v, with problems %q", m.Unit, m.Request, m.Problems)
		}
	}
	return recorder.taken
}

// slim makes a model quick to prefill.
func slim(spec synth.Spec) synth.Spec {
	spec.Width, spec.HeadWidth, spec.FeedForward, spec.Heads, spec.KVHeads = 64, 32, 32, 1, 1
	spec.Experts, spec.ExpertsUsed = min(spec.Experts, 2), min(spec.ExpertsUsed, 1)
	if spec.Architecture == synth.PlainMoE {
		spec.Layers = 1
	}
	return spec
}

func realTarget(t *testing.T, build int, spec synth.Spec, args ...string) client.Target {
	t.Helper()
	args = append([]string{"-fa", "off", "-b", "512", "-ub", "256", "--alias", "ours"}, args...)
	if build > 6441 {
		args = append(args, "--cache-ram", "0")
	}
	return client.Target{
		URL: enginetest.Start(t, build, enginetest.Model(t, spec), args...), Alias: "ours", EndTokens: []int{2},
		StallTimeout: time.Minute, Settings: receipts.Settings{Batch: new(512), Ubatch: new(256), GPULayers: new(0)},
	}
}

// through puts a proxy before a target, which passes each completion's whole
// stream through edit.
func through(t *testing.T, target client.Target, edit func(stream []byte) []byte) client.Target {
	t.Helper()
	address, err := url.Parse(target.URL)
	if err != nil {
		t.Fatal(err)
	}
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.Transport = &http.Transport{DisableKeepAlives: true}
	proxy.ModifyResponse = func(response *http.Response) error {
		if response.Request.URL.Path != "/completion" {
			return nil
		}
		defer response.Body.Close()
		stream, err := io.ReadAll(response.Body)
		response.Body = io.NopCloser(bytes.NewReader(edit(stream)))
		return err
	}
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	target.URL = server.URL
	return target
}
