package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"llamasweep/internal/enginetest"
	"llamasweep/internal/resultstest"
	"llamasweep/launcher/gguf/synth"
	"llamasweep/receipts"
	"llamasweep/receipts/ledger"
	"llamasweep/receipts/results"
	"llamasweep/sweep/plan"
)

// BenchmarkLargeLedger runs the commands that read a whole ledger, each as a
// process of its own; run has nothing to do. Time and memory for each measurement
// should stay level from the smaller ledger to the larger.
func BenchmarkLargeLedger(b *testing.B) {
	for _, size := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			file := largeLedger(b, size)
			for _, command := range []string{"status", "verify", "run", "compare"} {
				b.Run(command, func(b *testing.B) { benchmarkCommand(b, command, file) })
			}
		})
	}
}

// BenchmarkLargestPlan plans 100,000 cases, which should take under 2 s and 300 MB.
func BenchmarkLargestPlan(b *testing.B) {
	file := filepath.Join(b.TempDir(), "largest.yaml")
	text := fmt.Appendf(nil, largestSweep, enginetest.Model(b, synth.Plain()), enginetest.Server(b, enginetest.Newest))
	if err := os.WriteFile(file, text, 0o644); err != nil {
		b.Fatal(err)
	}
	b.Run("text", func(b *testing.B) { benchmarkCommand(b, "plan", file) })
	b.Run("json", func(b *testing.B) { benchmarkCommand(b, "plan", file, "--json") })
}

const largestSweep = `model: %q
engines: {real: %q}
args: -ngl 99 -fa on -b 8192
matrix:
  context: [10k, 12k, 14k, 16k, 20k]
  kv: [f16, q8_0]
  ubatch: [128, 256, 512, 1024]
  threads: 1..50
  --seed: 1..50
`

func benchmarkCommand(b *testing.B, args ...string) {
	var state *os.ProcessState
	for b.Loop() {
		cmd := exec.Command("llamasweep", args...)
		if err := cmd.Run(); err != nil {
			b.Fatal(err)
		}
		state = cmd.ProcessState
	}
	peak := float64(state.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS != "darwin" {
		peak *= 1024
	}
	b.ReportMetric(peak/1e6, "peak-MB")
	b.ReportMetric((state.UserTime() + state.SystemTime()).Seconds(), "cpu-s")
}

const largeSweep = `model: %q
engines:
  a: {command: %[2]q}
  b: {command: %[2]q, env: {SIDE: b}}
args: -c 2048
matrix:
  --seed: 1..%d
rounds: 4
probes:
  speed: {depths: [128, 256, 512, 1024, 1536], repeats: 3}
`

// largeLedger plans a real sweep, makes up all its measurements with every figure
// that a GPU gives, and returns the sweep file.
func largeLedger(b *testing.B, measurements int) string {
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	file := filepath.Join(b.TempDir(), "large.yaml")
	dir := plan.ResultsDir(file)
	text := fmt.Sprintf(largeSweep, enginetest.Model(b, synth.Plain()), enginetest.Server(b, enginetest.Newest), (measurements+119)/120)
	check(os.WriteFile(file, []byte(text), 0o644))
	_ = exec.Command("llamasweep", "run", file, "--budget", "1ns").Run() // it records the plan, and fails for want of time
	planned, err := results.Load(dir)
	check(err)
	w, _, err := ledger.OpenWriter(dir, ledger.Worker{Name: planned.Workers[0].Name})
	check(err)
	random := rand.New(rand.NewPCG(1, 1))
	for round := 1; round <= planned.Plan.Rounds; round++ {
		for _, c := range planned.Cases() {
			launch := fmt.Sprintf("%s-r%d", c.ID, round)
			rows := []receipts.Row{
				{Launch: &receipts.Launch{ID: launch, Case: c.ID, Round: round}}, {Ready: &receipts.Ready{Launch: launch, Effective: c.Asked}},
			}
			for unit := range c.Work[0].Units {
				m := resultstest.Speed(unit, 1000+random.Float64(), 30+random.Float64())
				m.Launch, m.Usage = launch, gpuUsage(random)
				rows = append(rows, receipts.Row{Measurement: &m})
			}
			end := receipts.End{Launch: launch, Outcome: receipts.OK, Usage: gpuUsage(random)}
			for _, path := range []string{receipts.LogPath(launch), receipts.SamplesPath(launch)} {
				check(os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o755))
				check(os.WriteFile(filepath.Join(dir, path), make([]byte, 4096), 0o644))
				hashed, err := receipts.HashFile(dir, path)
				check(err)
				end.Files = append(end.Files, hashed)
			}
			check(w.Append(append(rows, receipts.Row{End: &end})...))
		}
	}
	check(w.Close())
	return file
}

func gpuUsage(random *rand.Rand) receipts.Usage {
	figure := func() *float64 { return new(20000 + float64(random.IntN(1<<20))/256) }
	return receipts.Usage{
		PeakVRAMMiB: figure(), PeakBoardMiB: figure(), PeakRSSMiB: figure(), PeakRAMMiB: figure(), MinFreeVRAMMiB: figure(),
		MinFreeRAMMiB: figure(), PeakSwapMiB: new(0.0), MajorFaults: new(0.0), DiskReadMiB: new(0.0),
		EnergyJoules: figure(), MeanWatts: figure(), MaxCelsius: new(70.0), MinClockMHz: new(1800.0),
	}
}
