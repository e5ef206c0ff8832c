package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v3/process"

	"llamasweep/internal/enginetest"
	"llamasweep/launcher/gguf/synth"
	"llamasweep/receipts"
	"llamasweep/receipts/ledger"
)

// workspace is a folder with a model and s.yaml, for tests that must time their
// signals, which scripts cannot.
type workspace struct {
	*testing.T
	dir string
}

// newWorkspace writes a sweep of a real server on a small model. The text is the
// rest of the sweep file.
func newWorkspace(t *testing.T, text string) workspace {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	w := workspace{t, dir}
	w.must(err)
	_, err = synth.Plain().Write(w.path("m.gguf"))
	w.must(err)
	w.write("s.yaml", fmt.Sprintf("model: m.gguf\nengines: {real: %q}\nargs: -t 1\n%s", enginetest.Server(t, enginetest.Newest), text))
	return w
}

func (w workspace) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w workspace) path(name string) string { return filepath.Join(w.dir, name) }

func (w workspace) write(name, text string) { w.must(os.WriteFile(w.path(name), []byte(text), 0o644)) }

// read returns a file's text, or "" if it is not there.
func (w workspace) read(name string) string {
	data, _ := os.ReadFile(w.path(name))
	return string(data)
}

func (w workspace) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(w.Context(), "llamasweep", args...)
	cmd.Dir, cmd.Stderr = w.dir, new(bytes.Buffer)
	return cmd
}

// start starts llamasweep in the background.
func (w workspace) start(args ...string) *exec.Cmd {
	cmd := w.command(args...)
	w.must(cmd.Start())
	return cmd
}

// run runs llamasweep, which must succeed, and returns what it printed.
func (w workspace) run(args ...string) string {
	w.Helper()
	cmd := w.command(args...)
	out, err := cmd.Output()
	if err != nil {
		w.Fatalf("llamasweep %q: %v\n%s%s", args, err, out, cmd.Stderr)
	}
	return string(out)
}

func (w workspace) await(what string, happened func() bool) {
	w.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !happened(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatal("timed out waiting for", what)
		}
	}
}

// processes lists those that run in the workspace: the sweep and all that it started.
func (w workspace) processes() []*process.Process {
	all, err := process.Processes()
	w.must(err)
	return slices.DeleteFunc(all, func(p *process.Process) bool {
		cwd, _ := p.Cwd()
		return cwd != w.dir
	})
}

// signalServers returns how many of the workspace's servers got the signal.
func (w workspace) signalServers(signal syscall.Signal) (count int) {
	for _, p := range w.processes() {
		if name, _ := p.Name(); name == "llama-server" && p.SendSignal(signal) == nil {
			count++
		}
	}
	return count
}

func (w workspace) awaitNoProcess() {
	w.Helper()
	w.await("every process to end", func() bool { return len(w.processes()) == 0 })
}

// measured counts how often each measurement stands in a results folder's raw
// ledger, by case, round and unit.
// It leaves out the leader's proof and what follows from it, since those depend on timings.
func (w workspace) measured(folder string) map[string]int {
	counts := map[string]int{}
	chains, _ := ledger.Read(w.path(folder)) // there may be no ledger yet
	for _, chain := range chains {
		launches := map[string]*receipts.Launch{}
		for _, row := range chain.Rows {
			if row.Launch != nil {
				launches[row.Launch.ID] = row.Launch
			} else if m := row.Measurement; m != nil && !m.Retaken && !launches[m.Launch].InFull {
				counts[fmt.Sprint(launches[m.Launch].Case, launches[m.Launch].Round, m.Unit)]++
			}
		}
	}
	return counts
}

// outcomes maps each case of a results folder to its outcome.
func (w workspace) outcomes(folder string) map[string]string {
	outcomes := map[string]string{}
	for line := range strings.Lines(w.run("status", folder, "--json")) {
		var status struct{ Case, Outcome string }
		w.must(json.Unmarshal([]byte(line), &status))
		outcomes[status.Case] = status.Outcome
	}
	return outcomes
}

// checkSame fails unless a folder verifies, and holds the same cases and
// measurements as one that was filled without disturbance.
func (w workspace) checkSame(folder, undisturbed string) {
	w.Helper()
	w.run("verify", folder)
	if got, want := w.outcomes(folder), w.outcomes(undisturbed); !maps.Equal(got, want) {
		w.Fatalf("outcomes are %v, want %v\n%s", got, want, w.run("status", folder))
	}
	if got, want := w.measured(folder), w.measured(undisturbed); len(want) == 0 || !maps.Equal(got, want) {
		w.Fatalf("measurements are %v, want %v", got, want)
	}
}
