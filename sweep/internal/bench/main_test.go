package main

import (
	"os/exec"
	"path/filepath"
	"testing"

	"llamasweep/internal/enginetest"
	"llamasweep/launcher/gguf/synth"
)

// Each contender fails the run if it leaves out any of its work.
func TestEveryContenderFillsItsTable(t *testing.T) {
	program := filepath.Join(t.TempDir(), "llamasweep")
	if output, err := exec.Command("go", "build", "-o", program, "llamasweep/cmd/llamasweep").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	spec := synth.Plain()
	spec.Layers, spec.Width, spec.Heads, spec.KVHeads = 1, 64, 1, 1
	b := &bench{
		engine: enginetest.Server(t, enginetest.Newest), model: enginetest.Model(t, spec), llamasweep: program,
		context: 2048, generate: 2, depths: []int{1792}, cpuMoE: []int{1}, ubatches: []int{128, 256}, peerCases: 1, freshCases: 1, trials: 1,
	}
	if err := b.run(t.Context(), "-t 1"); err != nil {
		t.Fatal(err)
	}
}

func TestVerdictNeedsTheWholeInterval(t *testing.T) {
	for g, want := range map[gap]string{{-0.01, 0.015}: "yes", {0.01, 0.03}: "too few trials", {-0.06, 0.02}: "no"} {
		if got := g.verdict(); got != want {
			t.Errorf("%v: %s, want %s", g, got, want)
		}
	}
}
