package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"llamasweep/launcher/internal/fixture"
	"llamasweep/launcher/serverlog"
	"llamasweep/receipts"
)

func shell(dir, text string) Job { return Job{Argv: []string{"sh", "-c", text}, Dir: dir} }

// daemon leaves its parent, its process group and its session, and ignores TERM.
const daemon = `(setsid sh -c 'trap "" TERM; echo $$ >daemon; while :; do sleep 1; done' &); until [ -s daemon ]; do sleep 0.01; done; `

func needsSubreaper(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can follow a process out of its session")
	}
}

func TestExit(t *testing.T) {
	for text, want := range map[string]string{
		"echo why; exit 3":           "exit status 3: why",
		"ulimit -c 0; kill -SEGV $$": "signal SIGSEGV",
		"true":                       "<nil>",
	} {
		if exit, err := Run(t.Context(), shell("", text)); fmt.Sprint(err) != want || exit.Stopped {
			t.Errorf("%s: %+v, %v", text, exit, err)
		}
	}
	if _, err := Spawn(Job{Argv: []string{"./absent"}}); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing program: %v", err)
	}
	if _, err := Spawn(Job{Argv: []string{fixture.WriteFile(t, filepath.Join(t.TempDir(), "junk"), "junk")}}); err == nil || !strings.Contains(err.Error(), "format") {
		t.Errorf("a file that is no program: %v", err)
	}
}

func TestStdoutAndLog(t *testing.T) {
	var out strings.Builder
	job := shell(t.TempDir(), `echo "$A"; printf 'no newline' >&2`)
	job.Env, job.Stdout, job.Log = []string{"A=result"}, &out, filepath.Join(job.Dir, "logs", "job.log")
	fixture.Must(Run(t.Context(), job))(t)
	if out.String() != "result\n" || fixture.ReadFile(job.Log) != "no newline" {
		t.Errorf("stdout %q, log %q", out.String(), fixture.ReadFile(job.Log))
	}
}

func TestStopEndsWhatIgnoresTERM(t *testing.T) {
	needsSubreaper(t)
	job := shell(t.TempDir(), daemon+`trap "" TERM; echo $$ >leader; while :; do sleep 1; done`)
	job.Grace = 10 * time.Millisecond
	p := fixture.Must(Spawn(job))(t)
	leader := fixture.PidIn(t, filepath.Join(job.Dir, "leader"))
	if group := fixture.Must(syscall.Getpgid(leader))(t); leader != p.PID || group != leader {
		t.Errorf("process %d is in group %d, and was reported as %d", leader, group, p.PID)
	}
	exit := fixture.Must(p.Stop())(t)
	if !exit.Stopped || exit.Signal != "SIGKILL" || !fixture.Gone(leader) || !fixture.Gone(fixture.PidIn(t, filepath.Join(job.Dir, "daemon"))) {
		t.Errorf("%+v, or a process is left", exit)
	}
}

func TestChildren(t *testing.T) {
	needsSubreaper(t)
	for _, children := range []Children{StopChildren, LeaveChildren} {
		job := shell(t.TempDir(), `(sh -c 'echo $$ >daemon; until [ -e go ]; do sleep 0.01; done; echo more; echo $$ >printed' &); until [ -s daemon ]; do sleep 0.01; done`)
		job.Children = children
		fixture.Must(Run(t.Context(), job))(t)
		if left := !fixture.Gone(fixture.PidIn(t, filepath.Join(job.Dir, "daemon"))); left != (children == LeaveChildren) {
			t.Fatalf("mode %d: the daemon was left: %v", children, left)
		}
		if fixture.WriteFile(t, filepath.Join(job.Dir, "go"), ""); children == LeaveChildren {
			fixture.PidIn(t, filepath.Join(job.Dir, "printed")) // its output still has a reader
		}
	}
	job := shell("", `sh -c 'sleep 0.1; exit 7' &`)
	job.Children = FollowChildren
	if exit, _ := Run(t.Context(), job); exit.String() != "exit status 7" {
		t.Errorf("a followed child: %v", exit)
	}
}

func TestRunStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if exit, err := Run(ctx, shell("", "sleep 600")); !exit.Stopped || !errors.Is(err, context.Canceled) {
		t.Errorf("%+v, %v", exit, err)
	}
}

func TestNothingOutlivesKill9(t *testing.T) {
	needsSubreaper(t)
	if dir := os.Getenv("ORCHESTRATE_IN"); dir != "" {
		job := shell(dir, daemon+"echo $$ >leader")
		job.Children, job.Stop = FollowChildren, []string{"sh", "-c", "echo stopping; echo $$ >stopped"}
		<-fixture.Must(Spawn(job))(t).Exited()
		return
	}
	dir := t.TempDir()
	orchestrator := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	orchestrator.Env, orchestrator.SysProcAttr = append(os.Environ(), "ORCHESTRATE_IN="+dir), &syscall.SysProcAttr{Setpgid: true}
	if err := orchestrator.Start(); err != nil {
		t.Fatal(err)
	}
	fixture.PidIn(t, filepath.Join(dir, "leader"))
	if err := syscall.Kill(-orchestrator.Process.Pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	_ = orchestrator.Wait()
	fixture.PidIn(t, filepath.Join(dir, "stopped"))
	fixture.Eventually(t, "the daemon is gone", func() bool { return fixture.Gone(fixture.PidIn(t, filepath.Join(dir, "daemon"))) })
}

func TestKilledSupervisor(t *testing.T) {
	job := shell(t.TempDir(), "sleep 600 & echo $! >child; wait")
	p := fixture.Must(Spawn(job))(t)
	child := fixture.PidIn(t, filepath.Join(job.Dir, "child"))
	if err := syscall.Kill(p.Supervisor, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	<-p.Exited()
	if exit := fixture.Must(p.Stop())(t); exit.Stopped || exit.Signal != "SIGKILL" {
		t.Errorf("%+v", exit)
	}
	fixture.Eventually(t, "the child is gone", func() bool { return fixture.Gone(child) })
}

func TestFloodKeepsTheDecidingLine(t *testing.T) {
	const flood = `yes "a line of a flood, long enough to fill a disk in good time if nothing were done" | head -c 6000000; echo; `
	job := shell(t.TempDir(), flood+`echo "CUDA error: out of memory"; `+flood+"echo the end")
	facts := serverlog.New(nil)
	job.Log, job.Observer = filepath.Join(job.Dir, "log"), facts
	fixture.Must(Run(t.Context(), job))(t)
	log := fixture.ReadFile(job.Log)
	if len(log) > logHeadBytes+3*logTailBytes || !strings.Contains(log, "out of memory") || !strings.Contains(log, "is capped") || !strings.HasSuffix(log, "the end\n") {
		t.Errorf("a log of %d bytes that ends in %q", len(log), log[len(log)-100:])
	}
	if fault := facts.Fault(); fault == nil || fault.Outcome != receipts.OutOfMemory || facts.Progress() > 10 {
		t.Errorf("fault %v, progress %d", fault, facts.Progress())
	}
}

func TestSecretsAreRedactedAcrossChunks(t *testing.T) {
	const known, shaped = "split-secret", "shown-by-shape"
	var text, want strings.Builder
	for i := range 1500 { // one line, in which no secret repeats
		fmt.Fprintf(&text, "..%s. HF_TOKEN=%s%d ", known, shaped, 10000+i)
		fmt.Fprintf(&want, "..%s. HF_TOKEN=%[1]s ", receipts.Redacted)
	}
	for _, size := range []int{1, 7, 4096, maxLineBytes + 5} {
		path := filepath.Join(t.TempDir(), "log")
		log := fixture.Must(OpenLog(path, []string{known, "split"}, nil))(t)
		for chunk := range slices.Chunk([]byte(text.String()), size) {
			log.Take(chunk)
		}
		if err := log.Close(); err != nil || fixture.ReadFile(path) != want.String() {
			t.Errorf("in chunks of %d: %v, or the log differs", size, err)
		}
	}
}

func TestScriptsKeepTheirOwnSecrets(t *testing.T) {
	dir := t.TempDir()
	fixture.WriteFile(t, filepath.Join(dir, "env"), "export HF_TOKEN=CANARY-of-a-file")
	fixture.WriteFile(t, filepath.Join(dir, "hook"), `#!/bin/sh
PASSWORD=CANARY-of-the-script; echo "using $PASSWORD"
OTHER=$(echo CANARY-of-a-command); set -x; . ./env; : curl -H "Authorization: Bearer $OTHER"; set +x
echo "got $HF_TOKEN"; exit 1`)
	job := shell(dir, "./hook now")
	job.Log = filepath.Join(dir, "log")
	_, err := Run(t.Context(), job)
	if written := fixture.ReadFile(job.Log) + fmt.Sprint(err); strings.Contains(written, "CANARY") || !strings.HasSuffix(written, "got "+receipts.Redacted) {
		t.Errorf("got %s", written)
	}
}

func TestFullDiskSurfaces(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has /dev/full")
	}
	job := shell("", "seq 100000")
	job.Log = "/dev/full"
	if exit, err := Run(t.Context(), job); !errors.Is(err, syscall.ENOSPC) || !exit.OK() {
		t.Errorf("%+v, %v", exit, err)
	}
}

// BenchmarkSupervision reports what a supervised launch costs beyond a bare one.
func BenchmarkSupervision(b *testing.B) {
	var bare, supervised time.Duration
	job := Job{Argv: []string{"sleep", "600"}, Log: filepath.Join(b.TempDir(), "log")}
	for b.Loop() {
		began := time.Now()
		cmd := exec.Command(job.Argv[0], job.Argv[1:]...)
		if err := errors.Join(cmd.Start(), cmd.Process.Signal(syscall.SIGTERM)); err != nil {
			b.Fatal(err)
		}
		_ = cmd.Wait()
		between := time.Now()
		fixture.Must(fixture.Must(Spawn(job))(b).Stop())(b)
		bare, supervised = bare+between.Sub(began), supervised+time.Since(between)
	}
	b.ReportMetric((supervised-bare).Seconds()*1000/float64(b.N), "extra-ms/op")
	b.ReportMetric(float64(supervised)/float64(bare), "x-bare")
}
