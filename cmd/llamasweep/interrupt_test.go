package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const hookedSweep = `matrix: {context: 2k, ubatch: [64, 128, 256]}
probes: {speed: {depths: [256, 1k], generate: 16, repeats: 2}}
hooks: {before: echo before >> hooks.txt, after: echo after >> hooks.txt}
`

func TestASignalledRunResumes(t *testing.T) {
	w := newWorkspace(t, hookedSweep)
	w.run("run", "s.yaml", "--out", "undisturbed")
	for _, test := range []struct {
		signal syscall.Signal
		status int
		hooks  string // once it has ended
	}{
		{syscall.SIGINT, 130, "before\nafter\n"},
		{syscall.SIGTERM, 130, "before\nafter\n"},
		{syscall.SIGKILL, -1, "before\n"},
	} {
		folder := fmt.Sprint("signal", int(test.signal))
		w.write("hooks.txt", "")
		run := w.start("run", "s.yaml", "--out", folder)
		w.await("a measurement", func() bool { return len(w.measured(folder)) > 0 })
		w.must(run.Process.Signal(test.signal))
		_ = run.Wait() // the status is checked next
		w.awaitNoProcess()
		if status, hooks := run.ProcessState.ExitCode(), w.read("hooks.txt"); status != test.status || hooks != test.hooks {
			t.Fatalf("%v: status %d and hooks %q, want %d and %q", test.signal, status, hooks, test.status, test.hooks)
		}

		resumed := w.command("run", "s.yaml", "--out", folder)
		w.must(resumed.Run())
		w.checkSame(folder, "undisturbed")
		if hooks := w.read("hooks.txt"); hooks != "before\nafter\nbefore\nafter\n" {
			t.Errorf("%v: hooks ran as %q", test.signal, hooks)
		}
		if told := strings.Contains(fmt.Sprint(resumed.Stderr), "after hook is owed"); told != (test.signal == syscall.SIGKILL) {
			t.Errorf("%v: told of an owed hook: %v", test.signal, told)
		}
	}
}

func TestAnyShardRunsAHookThatAKilledOneOwes(t *testing.T) {
	w := newWorkspace(t, `matrix: {context: 1k}
probes: {speed: {depths: [256], generate: 4, repeats: 1}}
hooks: {before: echo before >> hooks.txt; sleep 600, after: echo after >> hooks.txt}`)
	owing := w.start("run", "s.yaml", "--shard", "1/3") // the other shards have no case
	w.await("the before hook", func() bool { return w.read("hooks.txt") != "" })
	w.run("run", "s.yaml", "--shard", "2/3")
	if hooks := w.read("hooks.txt"); hooks != "before\n" {
		t.Errorf("beside a live shard, hooks ran as %q", hooks)
	}
	w.must(owing.Process.Kill())
	_ = owing.Wait()
	w.awaitNoProcess()
	w.run("run", "s.yaml", "--shard", "2/3")
	w.run("run", "s.yaml", "--shard", "3/3")
	if hooks := w.read("hooks.txt"); hooks != "before\nafter\n" {
		t.Errorf("after a killed shard, hooks ran as %q", hooks)
	}
}

func TestAnInterruptedRunTellsOfAFailedAfterHook(t *testing.T) {
	w := newWorkspace(t, "hooks: {before: echo up > hooks.txt; sleep 600, after: echo not restored; exit 1}")
	run := w.start("run", "s.yaml")
	w.await("the before hook", func() bool { return w.read("hooks.txt") != "" })
	w.must(run.Process.Signal(syscall.SIGINT))
	if _ = run.Wait(); !strings.Contains(fmt.Sprint(run.Stderr), "not restored") {
		t.Error(run.Stderr)
	}
}

// After TERM in mid-answer, llama-server neither goes on nor exits.
func TestAServerThatIsToldToExitIsLaunchedAgain(t *testing.T) {
	w := newWorkspace(t, "probes: {speed: {depths: [256], generate: 256, repeats: 4}}\nmatrix: {context: 1k}\nguards: {stall_timeout: 1m}")
	run := w.start("run", "s.yaml")
	w.await("a measurement", func() bool { return len(w.measured("s.results")) > 0 })
	w.signalServers(syscall.SIGTERM)
	if err := run.Wait(); err != nil || !strings.Contains(fmt.Sprint(run.Stderr), "the case stays open") {
		t.Errorf("%v: %s", err, run.Stderr)
	}
}

func TestASecondRunIsRefusedAndReadersAreNot(t *testing.T) {
	w := newWorkspace(t, hookedSweep)
	run := w.start("run", "s.yaml")
	w.await("a measurement", func() bool { return len(w.measured("s.results")) > 0 })
	w.must(run.Process.Signal(syscall.SIGSTOP))
	second := w.command("run", "s.yaml")
	if err := second.Run(); second.ProcessState.ExitCode() != 1 || !strings.Contains(fmt.Sprint(second.Stderr), "is locked") {
		t.Errorf("the second run: %v: %s", err, second.Stderr)
	}
	for _, reader := range []string{"status", "verify", "export", "report"} {
		w.run(reader, "s.yaml")
	}
	w.must(run.Process.Signal(syscall.SIGCONT))
	w.must(run.Wait())
}

func TestAClosedTerminalLosesNothing(t *testing.T) {
	w := newWorkspace(t, hookedSweep)
	reader, writer, err := os.Pipe()
	w.must(err)
	run := w.command("run", "s.yaml")
	run.Stdout, run.Stderr = writer, writer
	w.must(run.Start())
	w.await("a measurement", func() bool { return len(w.measured("s.results")) > 0 })
	reader.Close()
	writer.Close()
	w.must(run.Process.Signal(syscall.SIGHUP))
	w.must(run.Wait())
	if got := len(w.measured("s.results")); got != 12 {
		t.Errorf("%d measurements, want 12", got)
	}
}

// A limit on the size of files fails a write part way, as a full disk does.
func TestAFailedWriteStopsCleanlyAndResumes(t *testing.T) {
	w := newWorkspace(t, strings.Replace(hookedSweep, "[256, 1k], generate: 16, repeats: 2", "[256], generate: 4, repeats: 24", 1))
	w.run("run", "s.yaml", "--out", "undisturbed")
	ledgers, err := filepath.Glob(w.path("undisturbed/receipts/*.jsonl"))
	w.must(err)
	whole, err := os.Stat(ledgers[0])
	w.must(err)

	w.write("hooks.txt", "")
	limited := exec.Command("sh", "-c", fmt.Sprintf("ulimit -f %d; exec llamasweep run s.yaml", whole.Size()*2/3/512))
	limited.Dir = w.dir
	out, _ := limited.CombinedOutput()
	if limited.ProcessState.ExitCode() != 1 || !strings.Contains(string(out), "file too large") || w.read("hooks.txt") != "before\nafter\n" {
		t.Fatalf("status %d, hooks %q:\n%s", limited.ProcessState.ExitCode(), w.read("hooks.txt"), out)
	}
	w.awaitNoProcess()
	w.run("run", "s.yaml")
	w.checkSame("s.results", "undisturbed")
}
