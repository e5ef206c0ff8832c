package sweep

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sourcegraph/conc"

	"llamasweep/guards"
	"llamasweep/internal/wait"
	"llamasweep/launcher"
	"llamasweep/launcher/process"
	"llamasweep/probes/outside"
	"llamasweep/receipts"
	"llamasweep/sweep/plan"
)

// benchSilence is the depth for which llama-bench gets one more stall_timeout. It
// prints nothing while it fills the context.
const benchSilence = 32 * 1024

// program returns the outside benchmark that the launch runs in place of a server, or nil.
func (l *launch) program() *plan.Program {
	if work := l.task.work; len(work) == 1 && l.plan.InPlace(work[0]) {
		return l.plan.Program(l.task.c.ID, work[0])
	}
	return nil
}

// programArgv is the whole command line of program, or nil.
func (l *launch) programArgv() []string {
	if program := l.program(); program != nil {
		return slices.Concat(program.Argv, testArgs(program, l.task))
	}
	return nil
}

// testArgs asks llama-bench for the tests that a task lacks. A command takes none.
func testArgs(program *plan.Program, t task) []string {
	if program.Flags == nil {
		return nil
	}
	return program.Flags.TestArgs(t.missing())
}

// runInPlace is runServer for a launch without a server.
func (l *launch) runInPlace(ctx context.Context, program *plan.Program) evidence {
	stopCoTenant := l.startCoTenant(ctx)
	defer stopCoTenant()
	exit, found := l.runProgram(ctx, program, nil, receipts.LogPath(l.id))
	l.end.ExitCode, l.end.Signal = exit.Code, exit.Signal
	return found
}

// runCommandAgainst runs the task's command probe, if it lacks that, against its server.
func (l *launch) runCommandAgainst(ctx context.Context, server *launcher.Server) error {
	at := slices.IndexFunc(l.task.work, func(w receipts.Work) bool { return w.Probe == outside.Command })
	if at < 0 || len(l.task.only(l.task.work[at]).missing()) == 0 {
		return nil
	}
	log := receipts.LogPath(l.id + "-command")
	_, found := l.runProgram(ctx, l.plan.Program(l.task.c.ID, l.task.work[at]), server, log)
	if err := l.files.keep(log); err != nil {
		return fatalError{err}
	}
	if found.diagnosis == nil {
		return found.cause
	}
	// If the server has died, its log will say more than the command's.
	wait.Sleep(ctx, deathTimeout)
	return errors.New(found.diagnosis.failure.Detail)
}

// runProgram runs an outside benchmark, again if it was disturbed, and keeps the files
// that it wrote. server is nil if the program runs in its place. log is for its stderr.
func (l *launch) runProgram(ctx context.Context, program *plan.Program, server *launcher.Server, log string) (process.Exit, evidence) {
	l.progress.set(Step{Phase: program.Work.Probe})
	outputLog, artifactsDir := receipts.LogPath(l.id+"-output"), filepath.Join("artifacts", l.id)
	artifacts, err := watchArtifacts(program.Artifacts, l.plan.Sweep.Dir, l.files, artifactsDir)
	if err != nil {
		return process.Exit{}, evidence{cause: fatalError{err}}
	}
	x := &execution{
		program: program, job: userJob(l.plan, l.task.variables()), outputPath: l.files.path(outputLog),
		values:       map[string]string{"artifacts": l.files.path(artifactsDir)},
		stallTimeout: l.plan.Record.Guards.StallTimeout, otherProgress: l.watch.Activity,
		watch: l.watch, recorder: l.newRecorder(l.task.only(program.Work)),
	}
	x.job.Log = l.files.path(log)
	if server != nil {
		x.values["url"], x.values["alias"], x.otherProgress = server.URL, server.Alias, server.Progress
		x.job.Env = append(x.job.Env, "LLAMASWEEP_API_KEY="+server.APIKey)
	}
	if program.Flags != nil {
		x.output = &benchOutput{recorder: x.recorder, method: program.Work.Method}
	} else {
		x.output = &commandOutput{recorder: x.recorder, method: program.Work.Method, settings: l.plan.Sweep.Probes.Command, path: outputLog, log: l.log}
	}
	found := x.run(ctx)
	for found.cause == nil && x.recorder.takeAgain(ctx) {
		found = x.run(ctx)
	}
	l.end.EngineSeconds += x.elapsed.Seconds()
	if err := errors.Join(l.files.keep(outputLog), artifacts.keep(l.log)); err != nil {
		found = evidence{cause: fatalError{err}}
	}
	return x.exit, found
}

// execution runs an outside benchmark, and stops it if it stalls.
type execution struct {
	program    *plan.Program
	job        process.Job
	outputPath string // where its stdout is kept
	// values fill the {placeholders} of its command line, and reach it as variables too.
	values       map[string]string
	stallTimeout receipts.Seconds
	// otherProgress rises while the program works without printing.
	otherProgress func() int64
	watch         *guards.Watch
	recorder      *recorder
	output        programOutput

	exit    process.Exit  // of the latest run
	elapsed time.Duration // of all runs
}

// run runs the program once, and records what it prints.
func (x *execution) run(parent context.Context) evidence {
	stdout, stdoutWriter := io.Pipe()
	x.recorder.beginWindow()
	running, err := x.start(stdoutWriter)
	if err != nil {
		x.recorder.endWindow()
		return evidence{cause: notStarted(err)}
	}
	began := time.Now()
	x.watch.Follow(running.Supervisor)

	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	var stopErr error
	var watchers conc.WaitGroup
	watchers.Go(func() {
		if wait.Stalled(ctx, x.allowedSilence(), func() int64 { return running.Progress() + x.otherProgress() }) {
			cancel(timedOut("stall_timeout", x.stallTimeout, x.output.name()+" printed nothing for"))
		}
	})
	watchers.Go(func() {
		select {
		case <-running.Exited():
		case <-ctx.Done():
		}
		x.exit, stopErr = running.Stop()
		stdoutWriter.Close()
	})
	if err := x.output.read(stdout, running.Redact); err != nil {
		cancel(err)
	}
	_, _ = io.Copy(io.Discard, stdout) // until the program has ended
	elapsed := time.Since(began)
	seen := x.recorder.endWindow()
	ourReason := context.Cause(ctx)
	cancel(nil)
	watchers.Wait()
	x.elapsed += elapsed

	found := x.explainExit(running, ourReason, stopErr)
	seen.Retake = seen.Retake && x.exit.OK()
	if err := x.output.finish(seen, elapsed, found.cause == nil); err != nil {
		return evidence{cause: err}
	}
	return found
}

func (x *execution) start(stdout io.Writer) (*launcher.Execution, error) {
	job := x.job
	job.Argv, job.Stdout, job.Env = testArgs(x.program, x.recorder.task), stdout, slices.Clone(job.Env)
	var replacements []string
	for name, value := range x.values {
		replacements = append(replacements, "{"+name+"}", value)
		job.Env = append(job.Env, "LLAMASWEEP_"+strings.ToUpper(name)+"="+value)
	}
	return x.program.Start(job, strings.NewReplacer(replacements...), x.outputPath)
}

func (x *execution) allowedSilence() time.Duration {
	timeouts := 1
	if depths := x.program.Work.Depths; len(depths) > 0 {
		timeouts += slices.Max(depths) / benchSilence
	}
	return time.Duration(timeouts) * x.stallTimeout.Duration()
}

// explainExit says why the program did not end well, if it did not. ourReason is why
// we wanted it ended, if we did.
func (x *execution) explainExit(running *launcher.Execution, ourReason, stopErr error) evidence {
	switch {
	case stopErr != nil && !errors.Is(stopErr, process.ErrUnkillable):
		return evidence{cause: fatalError{stopErr}}
	case x.exit.Stopped, errors.As(ourReason, new(fatalError)), x.exit.OK() && errors.As(ourReason, new(*launchFailure)):
		return evidence{cause: cmp.Or(ourReason, stopErr)}
	case x.exit.OK():
		return evidence{}
	}
	diagnosis := diagnose(running.Server)
	failure := &diagnosis.failure
	failure.Detail = strings.Replace(failure.Detail, "the server", x.output.name(), 1)
	if diagnosis.outcome == receipts.Crashed && !strings.Contains(failure.Detail, failure.Line) {
		failure.Detail += ": " + failure.Line
	}
	return evidence{cause: errors.New("the program failed"), diagnosis: diagnosis}
}
