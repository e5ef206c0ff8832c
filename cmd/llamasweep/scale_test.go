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

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/results/resultstest"
)

// BenchmarkLargeLedger runs the commands that read a whole ledger, each as a
// process of its own. Time and memory for each measurement should stay level
// from the smaller ledger to the larger.
func BenchmarkLargeLedger(b *testing.B) {
	for _, size := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			dir := largeLedger(b, size)
			for _, command := range []string{"status", "verify", "compare"} {
				b.Run(command, func(b *testing.B) { benchmarkCommand(b, command, dir) })
			}
		})
	}
}

func benchmarkCommand(b *testing.B, args ...string) {
	var state *os.ProcessState
	for b.Loop() {
		cmd := exec.Command("llamasweep", args...)
		if _, err := cmd.Output(); err != nil {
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

// largeLedger writes four rounds of cases with fifteen measurements a launch,
// with every figure that a GPU gives.
func largeLedger(b *testing.B, measurements int) string {
	dir := b.TempDir()
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	w, _, err := receipts.OpenWriter(dir, receipts.Worker{Name: "box"})
	check(err)
	plan := receipts.Plan{Rounds: 4}
	rows := []receipts.Row{{Run: &receipts.Run{Command: "run", Machine: receipts.Machine{Host: "box", Kind: "kind"}}}}
	work := receipts.Work{Probe: results.Speed, Method: "0123456789abcdef", Depths: []int{2048, 8192, 16384, 32768, 57344}, Repeats: 3}
	for i := range (measurements + 59) / 60 {
		c := resultstest.Case(fmt.Sprintf("%012x", i), fmt.Sprint("engine", i%2), fmt.Sprint("context=65536 kv=f16 seed=", i/2))
		c.Work, plan.Cases = []receipts.Work{work}, append(plan.Cases, c.ID)
		rows = append(rows, receipts.Row{Case: &c})
	}
	check(w.Append(append(rows, receipts.Row{Plan: &plan})...))
	random := rand.New(rand.NewPCG(1, 1))
	for round := 1; round <= plan.Rounds; round++ {
		for _, id := range plan.Cases {
			launch := fmt.Sprintf("%s-r%d", id, round)
			rows = []receipts.Row{{Launch: &receipts.Launch{ID: launch, Case: id, Round: round}}, {Ready: &receipts.Ready{Launch: launch}}}
			for unit := range work.Units {
				m := resultstest.Speed(unit, 1000+random.Float64(), 30+random.Float64())
				m.Launch, m.Usage = launch, gpuUsage(random)
				rows = append(rows, receipts.Row{Measurement: &m})
			}
			end := receipts.End{Launch: launch, Outcome: receipts.OK, Usage: gpuUsage(random)}
			for _, path := range []string{receipts.LogPath(launch), receipts.SamplesPath(launch)} {
				check(os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o755))
				check(os.WriteFile(filepath.Join(dir, path), make([]byte, 4096), 0o644))
				file, err := receipts.HashFile(dir, path)
				check(err)
				end.Files = append(end.Files, file)
			}
			check(w.Append(append(rows, receipts.Row{End: &end})...))
		}
	}
	check(w.Close())
	return dir
}

func gpuUsage(random *rand.Rand) receipts.Usage {
	figure := func() *float64 { return new(20000 + float64(random.IntN(1<<20))/256) }
	return receipts.Usage{
		PeakVRAMMiB: figure(), PeakBoardMiB: figure(), PeakRSSMiB: figure(), PeakRAMMiB: figure(), MinFreeVRAMMiB: figure(),
		MinFreeRAMMiB: figure(), PeakSwapMiB: new(0.0), MajorFaults: new(0.0), DiskReadMiB: new(0.0),
		EnergyJoules: figure(), MeanWatts: figure(), MaxCelsius: new(70.0), MinClockMHz: new(1800.0),
	}
}
