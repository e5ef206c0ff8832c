package guards

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	statistics "gonum.org/v1/gonum/stat"

	"llamasweep/internal/enginetest"
	"llamasweep/launcher/gguf/synth"
	"llamasweep/receipts"
)

func TestARealServer(t *testing.T) {
	m := Open(os.Environ())
	if machine := m.Machine(); machine.BootID == "" || machine.Cores == 0 || machine.RAMMiB == 0 || machine.Kernel == "" {
		t.Errorf("got %+v", machine)
	}
	var series bytes.Buffer
	w := m.Watch(receipts.Guards{MaxRAM: 100}, nil, &series)
	w.Follow(os.Getpid())
	enginetest.Start(t, enginetest.Newest, enginetest.Model(t, synth.Plain()), "-c", "65536") // 128 MiB of KV cache
	usage := w.Begin().End().Usage
	if *usage.PeakRAMMiB < 128 || *usage.PeakRAMMiB > 1000 || *usage.PeakRSSMiB <= *usage.PeakRAMMiB {
		want(t, "the KV cache, and mapped files beside it", usage.PeakRAMMiB, usage.PeakRSSMiB)
	}
	if b := breach(w); b.Guard != "max_ram" || b.Value <= 100 {
		t.Errorf("got %+v", b)
	}
	launch, err := w.Stop()
	if err != nil {
		t.Fatal(err)
	}
	var peak *float64
	for line := range strings.Lines(series.String()) {
		var sample receipts.Sample
		if err := json.Unmarshal([]byte(line), &sample); err != nil {
			t.Fatal(err)
		}
		peak = highest(peak, sample.RSSMiB)
	}
	want(t, "0", minus(launch.PeakRSSMiB, peak))
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestAFullDiskIsReported(t *testing.T) {
	w := newFixture(t).open(nil).Watch(receipts.Guards{}, nil, fullDisk{})
	w.Begin().End()
	if _, err := w.Stop(); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v", err)
	}
}

// watchServer watches a real server, which is on the GPU if there is one and the
// engine can use it.
func watchServer(b *testing.B, m *Monitor) *Watch {
	w := m.Watch(receipts.Guards{}, nil, io.Discard)
	w.Follow(os.Getpid())
	enginetest.Start(b, enginetest.Newest, enginetest.Model(b, synth.Plain()))
	b.Cleanup(func() { _, _ = w.Stop() })
	return w
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkSampling reports the share of one core that a watch takes, with a
// measurement every second.
func BenchmarkSampling(b *testing.B) {
	w := watchServer(b, Open(os.Environ()))
	began, used := time.Now(), cpuTime()
	for b.Loop() {
		window := w.Begin()
		time.Sleep(time.Second)
		window.End()
	}
	percent := 100 * float64(cpuTime()-used) / float64(time.Since(began))
	if b.ReportMetric(percent, "%core"); percent >= 1 {
		b.Errorf("sampling took %.2f%% of a core", percent)
	}
}

// BenchmarkDecodeWhileSampling generates in pairs, with a watch and without, in
// alternating order. It reports how much longer decoding takes when watched, and
// the 95% interval of that figure.
func BenchmarkDecodeWhileSampling(b *testing.B) {
	m := Open(os.Environ())
	url := enginetest.Start(b, enginetest.Newest, enginetest.Model(b, synth.Plain()))
	decodeMS := func(watched bool) float64 {
		if watched {
			w := m.Watch(receipts.Guards{}, nil, io.Discard)
			w.Follow(os.Getpid())
			defer func() { _, _ = w.Stop() }()
			defer w.Begin().End()
		}
		response, err := http.Post(url+"/completion", "application/json", strings.NewReader(`{"prompt":"a b","n_predict":800,"temperature":0}`))
		if err != nil {
			b.Fatal(err)
		}
		defer response.Body.Close()
		var reply struct{ Timings map[string]float64 }
		if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || reply.Timings["predicted_n"] != 800 {
			b.Fatal(err, reply)
		}
		return reply.Timings["predicted_ms"]
	}
	decodeMS(false)
	var slower []float64
	for b.Loop() {
		watchedFirst := len(slower)%2 == 0
		ms := map[bool]float64{watchedFirst: decodeMS(watchedFirst), !watchedFirst: decodeMS(!watchedFirst)}
		slower = append(slower, 100*math.Log(ms[true]/ms[false]))
	}
	mean, deviation := statistics.MeanStdDev(slower, nil)
	b.ReportMetric(mean, "%slower")
	b.ReportMetric(1.96*statistics.StdErr(deviation, float64(len(slower))), "±%")
}

func BenchmarkWindow(b *testing.B) {
	w := watchServer(b, Open(os.Environ()))
	for b.Loop() {
		w.Begin().End()
	}
}

func BenchmarkStartAndStop(b *testing.B) {
	m := Open(os.Environ())
	for b.Loop() {
		w := m.Watch(receipts.Guards{}, nil, io.Discard)
		w.Follow(os.Getpid())
		_, _ = w.Stop()
	}
}
