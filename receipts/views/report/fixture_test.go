package report_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// setting is one point of the made-up sweep, whose speeds and memory follow from it.
type setting struct {
	engine           string
	context, moe     int
	kv               string
	ubatch, drafting int
}

func (s setting) vram() float64 {
	perToken := map[string]float64{"f16": 0.05, "q8_0": 0.027}[s.kv]
	return max(23000-900*float64(s.moe-40), 2000) + perToken*float64(s.context) + 0.6*float64(s.ubatch) + 250*float64(s.drafting)
}

func (s setting) speeds(depth int) (prefill, decode float64) {
	deep := float64(depth) / 131072
	prefill = 14 * math.Sqrt(float64(s.ubatch)) * 40 / float64(s.moe) / (1 + 0.3*deep)
	decode = 34 * 40 / float64(s.moe) / (1 + map[string]float64{"f16": 0.15, "q8_0": 0.5}[s.kv]*deep)
	if s.engine == "fork" {
		prefill *= 1.15
	}
	return prefill, decode * (1 + []float64{0, 0.22, 0.3}[s.drafting]*(1-0.4*deep))
}

func (s setting) plan(id string) receipts.Case {
	depths := []int{8192, 16384, 28672}
	if s.context > 32768 {
		depths = append(depths, 65536, 114688)
	}
	c := resultstest.Case(id, s.engine, fmt.Sprintf("context=%d n_cpu_moe=%d kv=%s ubatch=%d mtp=%d", s.context, s.moe, s.kv, s.ubatch, s.drafting), depths...)
	c.Baseline = s == setting{"upstream", 32768, 44, "q8_0", 512, 0}
	c.Serve = []string{"/opt/" + s.engine + "/bin/llama-server", "-m", "/models/flash.gguf", "-ngl", "99", "-fa", "on", "-c", fmt.Sprint(s.context),
		"--n-cpu-moe", fmt.Sprint(s.moe), "-ctk", s.kv, "-ctv", s.kv, "-ub", fmt.Sprint(s.ubatch)}
	if s.drafting > 0 {
		c.Asked = receipts.Settings{Drafter: "mtp", DraftDepth: &s.drafting}
		c.Serve = append(c.Serve, "--spec-type", "draft-mtp", "--spec-draft-n-max", fmt.Sprint(s.drafting))
	}
	c.Argv = c.Serve
	return c
}

// night writes the results of a sweep of 48 cases for each value of n_cpu_moe, on
// a card that some of them do not fit.
func night(t testing.TB, moes, rounds int) string {
	var settings []setting
	var cases []receipts.Case
	for i := range 48 * moes {
		s := setting{[]string{"upstream", "fork"}[i%2], 32768 << (i / 2 % 2 * 2), 40 + i/48*2, []string{"f16", "q8_0"}[i/4%2], 512 << (i / 8 % 2 * 2), i / 16 % 3}
		settings, cases = append(settings, s), append(cases, s.plan(fmt.Sprintf("%012x", 0x3f9a00000000+i*7919)))
	}
	l := resultstest.New()
	l.Record(receipts.Row{Run: &receipts.Run{Command: "run", Version: "v1", Machine: receipts.Machine{Host: "box", Kind: "gpu", OS: "linux",
		CPU: "Ryzen 9", Cores: 16, RAMMiB: 98304, GPUs: []receipts.GPU{{Name: "GeForce RTX 3090", VRAMMiB: new(24576.0), Driver: "595"}}}}})
	l.Planned(receipts.Plan{Name: "flash", Dir: "/sweeps", Rounds: rounds, NoPrune: true, Guards: receipts.Guards{MinFreeVRAM: 4},
		Models: []receipts.Model{{SHA256: "sha-model", Files: []receipts.File{{Path: "/models/flash.gguf", Bytes: 80 << 30}}}}}, cases...)
	random, peaks := rand.New(rand.NewPCG(1, 2)), map[string]float64{}
	for round := 1; round <= rounds; round++ {
		for i, s := range settings {
			if s.vram() <= 24576 {
				peaks[measure(l, s, cases[i].ID, round, 1+0.01*random.NormFloat64())] = s.vram()
			} else if round == 1 {
				peaks[l.Launch(cases[i].ID, round, receipts.End{Outcome: receipts.OutOfMemory, Failure: &receipts.Failure{
					Detail: "out of memory on CUDA0", Device: "CUDA0", Line: fmt.Sprintf("cudaMalloc failed: allocating %.2f MiB on device 0", s.vram()-22000)}})] = 22000
			}
		}
	}
	dir := l.Write(t)
	for launch, peak := range peaks {
		writeSamples(t, dir, launch, peak, 300)
	}
	return dir
}

func measure(l *resultstest.Ledger, s setting, id string, round int, noise float64) (launch string) {
	usage := receipts.Usage{PeakVRAMMiB: new(s.vram()), MinFreeVRAMMiB: new(24576 - s.vram()), PeakRSSMiB: new(1500 * float64(s.moe))}
	var measurements []receipts.Measurement
	for unit := range l.Get(id).Work[0].Units {
		prefill, decode := s.speeds(unit.Depth)
		m := resultstest.Speed(unit, prefill*noise, decode*noise)
		if m.Usage = usage; s.drafting > 0 {
			m.Request.Draft = &receipts.Draft{Tokens: 50 * s.drafting, Accepted: 25 + 12*s.drafting, Steps: new(50), AcceptedAt: []int{37, 12}[:s.drafting]}
		}
		measurements = append(measurements, m)
	}
	return l.Launch(id, round, receipts.End{Outcome: receipts.OK, Usage: usage}, measurements...)
}

func writeSamples(t testing.TB, dir, launch string, peak float64, count int) {
	var lines bytes.Buffer
	for i := range count {
		loaded := min(1, 5*float64(i)/float64(count))
		_ = json.NewEncoder(&lines).Encode(receipts.Sample{Seconds: float64(i), VRAMMiB: new(peak * loaded), RSSMiB: new(60000 * loaded)})
	}
	path := filepath.Join(dir, receipts.SamplesPath(launch))
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, lines.Bytes(), 0o644))
}

func load(t testing.TB, dir string) *results.Results {
	r, err := results.Load(dir)
	must(t, err)
	return r
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
