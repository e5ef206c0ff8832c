package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"llamasweep/internal/enginetest"
	"llamasweep/launcher/gguf/synth"
)

type comparedRow struct {
	Metric, Verdict string
	Goal            bool
	Rounds          int
}

// compareReal runs a real engine against itself with some more settings, and
// returns what compare prints and whether its check fails.
func compareReal(t *testing.T, candidate string) (rows []comparedRow, failed bool) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "sweep.yaml")
	text := fmt.Sprintf(`model: %q
engines:
  a: {command: %[2]q}
  b: {command: %[2]q, %s}
args: -t 1 -c 1024
rounds: 4
goal: {maximize: prefill}
probes:
  speed: {depths: [512], generate: 8, repeats: 1}
`, enginetest.Model(t, synth.Plain()), enginetest.Server(t, enginetest.Newest), candidate)
	if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.Command("llamasweep", "run", file).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	out, err := exec.Command("llamasweep", "compare", file, "--json", "--check").Output()
	var exit *exec.ExitError
	if failed = errors.As(err, &exit) && exit.ExitCode() == exitFailed; err != nil && !failed {
		t.Fatal(err)
	}
	t.Logf("%s", out)
	for line := range bytes.Lines(out) {
		var row comparedRow
		if err := json.Unmarshal(line, &row); err != nil {
			t.Fatal(err)
		}
		rows = append(rows, row)
	}
	if len(rows) == 0 || !rows[0].Goal || rows[0].Rounds != 4 {
		t.Fatal("the goal was not compared over four rounds")
	}
	return rows, failed
}

func TestRealEngineAgainstItselfHasNoWinner(t *testing.T) {
	// This looks for a bias between the sides; the simulations hold the rate. A sound
	// method names a winner in up to 5% of sweeps, so the majority of three decides.
	clean, named := 0, 0
	for clean < 2 && named < 2 {
		rows, _ := compareReal(t, "env: {SIDE: b}")
		if slices.ContainsFunc(rows, func(r comparedRow) bool { return r.Verdict != "same" && r.Verdict != "undecided" }) {
			named++
		} else {
			clean++
		}
	}
	if named > clean {
		t.Errorf("%d of %d sweeps named a winner", named, named+clean)
	}
}

func TestReallySlowedEngineIsCaught(t *testing.T) {
	if rows, failed := compareReal(t, "args: -ub 1"); rows[0].Verdict != "slower" || !failed {
		t.Errorf("prefill a token at a time is %s, and the check failed: %v", rows[0].Verdict, failed)
	}
}
