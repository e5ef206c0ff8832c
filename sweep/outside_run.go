package sweep

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/sourcegraph/conc"

	"llamasweep/guards"
	"llamasweep/launcher"
	"llamasweep/probes/outside"
	"llamasweep/receipts"
	"llamasweep/receipts/views/plaintext"
	"llamasweep/sweep/plan"
)

// benchSilence is the depth for which llama-bench gets one more stall_timeout. It
// prints nothing while it fills the context.
const benchSilence = 32 * 1024

var errFailed = errors.New("the program failed")

// execution is a program's part in a launch.
type execution struct {
	*launch
	program *plan.Program
	server  *launcher.Server // nil if the program runs in its place
	log     string

	// lastTake is set when a disturbed measurement must stand, and disturbed when
	// one did not.
	lastTake, disturbed bool
	awaited             []receipts.Unit // of llama-bench

	exit      launcher.Exit
	outcome   receipts.Outcome
	diagnosis *receipts.Failure // with errFailed
}

func (x *execution) untilUndisturbed(ctx context.Context) error {
	x.setStep(Step{Phase: x.program.Work.Probe})
	artifacts, err := x.watchArtifacts(x.program.Artifacts)
	if err != nil {
		return ledgerError{err}
	}
	for take := 0; ; take++ {
		x.lastTake, x.disturbed = take == maxRetakes, false
		if err = x.run(ctx); err != nil || !x.disturbed {
			break
		}
		x.awaitQuiet(ctx)
	}
	if keepErr := errors.Join(x.keepFile(x.outputLog()), artifacts.keep()); keepErr != nil {
		return ledgerError{keepErr}
	}
	return err
}

func (x *execution) outputLog() string { return receipts.LogPath(x.id + "-output") }

// run runs the program once, and records what it prints.
func (x *execution) run(parent context.Context) error {
	output, stdout := io.Pipe()
	window := x.watch.Begin()
	process, err := x.start(stdout)
	if err != nil {
		window.End()
		t := startTrouble(err)
		if t.ours != nil {
			return ledgerError{t.ours}
		}
		return t.cause
	}
	began := time.Now()
	x.watch.Follow(process.Supervisor)

	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	var stopErr error
	var keepers conc.WaitGroup
	keepers.Go(func() { x.watchForStall(ctx, cancel, process) })
	keepers.Go(func() {
		select {
		case <-process.Exited():
		case <-ctx.Done():
		}
		x.exit, stopErr = process.Stop()
		stdout.Close()
	})
	var rows []receipts.Measurement
	var readErr error
	if x.program.Flags != nil {
		window, readErr = x.readTests(output, window)
	} else {
		rows, readErr = x.readRows(output, process)
	}
	if readErr != nil {
		cancel(readErr)
	}
	_, _ = io.Copy(io.Discard, output) // until the program has ended
	elapsed, seen, stopped := time.Since(began), window.End(), context.Cause(ctx)
	cancel(nil)
	keepers.Wait()
	x.end.EngineSeconds += elapsed.Seconds()

	if err = x.judgeExit(process, stopped, stopErr); err == nil {
		rows, err = x.conclude(rows, elapsed)
	}
	return cmp.Or(x.record(rows, seen), err)
}

func (x *execution) start(stdout io.Writer) (*launcher.Execution, error) {
	job := x.shellJob("", x.c, x.roundVariable())
	job.Argv, job.Log, job.Stdout = x.testArgs(x.program), x.path(x.log), stdout
	values := map[string]string{"artifacts": x.path(x.artifactsDir())}
	if x.server != nil {
		values["url"], values["alias"] = x.server.URL, x.server.Alias
		job.Env = append(job.Env, "LLAMASWEEP_API_KEY="+x.server.APIKey)
	}
	var pairs []string
	for name, value := range values {
		pairs, job.Env = append(pairs, "{"+name+"}", value), append(job.Env, "LLAMASWEEP_"+strings.ToUpper(name)+"="+value)
	}
	return x.program.Start(job, strings.NewReplacer(pairs...), x.path(x.outputLog()))
}

func (x *execution) watchForStall(ctx context.Context, cancel context.CancelCauseFunc, process *launcher.Execution) {
	limit, patience := x.plan.Record.Guards.StallTimeout, 1
	if depths := x.program.Work.Depths; len(depths) > 0 {
		patience += slices.Max(depths) / benchSilence
	}
	if stalls(ctx, time.Duration(patience)*duration(limit), func() int64 {
		if x.server != nil {
			return process.Progress() + x.server.Progress()
		}
		return process.Progress() + x.watch.Activity()
	}) {
		cancel(timedOut("stall_timeout", limit, x.name()+" printed nothing for"))
	}
}

func (x *execution) name() string {
	if x.program.Flags != nil {
		return "llama-bench"
	}
	return "the command"
}

// judgeExit returns why the program did not end well, or nil. stopped is why we
// ended it, if we did.
func (x *execution) judgeExit(process *launcher.Execution, stopped, stopErr error) error {
	switch {
	case stopErr != nil && !errors.Is(stopErr, launcher.ErrUnkillable):
		return ledgerError{stopErr}
	case x.exit.Stopped, errors.As(stopped, new(ledgerError)), x.exit.OK() && errors.As(stopped, new(*verdict)):
		return cmp.Or(stopped, stopErr)
	case x.exit.OK():
		return nil
	}
	x.outcome, x.diagnosis = process.Diagnose()
	x.diagnosis.Detail = strings.Replace(x.diagnosis.Detail, "the server", x.name(), 1)
	if line := x.diagnosis.Line; !strings.Contains(x.diagnosis.Detail, line) && x.outcome == receipts.Crashed {
		x.diagnosis.Detail += ": " + line
	}
	return errFailed
}

func (x *execution) invalid(format string, args ...any) error {
	return &verdict{receipts.Invalid, receipts.Failure{Detail: x.name() + fmt.Sprintf(format, args...)}}
}

// readRows keeps a command's rows for when it has ended, since a write to the ledger
// would compete with what it is still measuring.
func (x *execution) readRows(output io.Reader, process *launcher.Execution) (rows []receipts.Measurement, err error) {
	if rows, err = outside.ReadRows(output, x.plan.Sweep.Probes.Command); err != nil {
		err = x.invalid(": %v", err)
	}
	for i := range rows {
		for _, text := range []*string{&rows[i].Item, &rows[i].Outside.Workload, &rows[i].Outside.Solution, &rows[i].Outside.Error} {
			*text = process.Redact(*text)
		}
	}
	return rows, err
}

// conclude checks that a program which ended well has done its work.
func (x *execution) conclude(rows []receipts.Measurement, elapsed time.Duration) ([]receipts.Measurement, error) {
	if x.program.Flags != nil {
		if len(x.awaited) > 0 {
			return nil, x.invalid(" ended without the test %s at depth %d", x.awaited[0].Item, x.awaited[0].Depth)
		}
		return nil, nil
	}
	settings := x.plan.Sweep.Probes.Command
	if settings.Metric == "" {
		rows = append(rows, outside.RunTime(elapsed))
	}
	if len(rows) == 0 {
		return nil, x.invalid(" printed no line of JSON with the field %s; see %s", strings.Join(settings.Workload, " or "), x.outputLog())
	}
	failed := slices.DeleteFunc(slices.Clone(rows), func(m receipts.Measurement) bool { return m.Outside.Value != nil })
	if len(failed) == len(rows) {
		return rows, x.invalid(" printed only failed rows, the first with: %s", failed[0].Outside.Error)
	} else if len(failed) > 0 {
		x.Log.Warn().Msgf("%s: %d rows passed and %d failed, the first with: %s",
			x.c.Label(), len(rows)-len(failed), len(failed), plaintext.Printable(failed[0].Outside.Error))
	}
	rows[len(rows)-1].Outside.Last = true
	return rows, nil
}

// readTests records each of llama-bench's tests as it is printed, with the usage
// since the one before. It returns the window that is still open.
func (x *execution) readTests(output io.Reader, window *guards.Window) (*guards.Window, error) {
	x.awaited = x.c.MissingOf(x.work, x.round, x.Retry)
	var settings []byte
	var stop error
	err := outside.ReadTests(output, func(test outside.Test) error {
		seen := window.End()
		window = x.watch.Begin()
		if settings != nil && !bytes.Equal(settings, test.Settings()) {
			stop = x.invalid(" ran several configurations: move each flag that the case also sets out of the probe's args")
			return stop
		}
		settings = test.Settings()
		if ubatch := x.c.Asked.Ubatch; ubatch != nil && 0 < test.Prompt && test.Prompt < *ubatch {
			seen.Flags = append(seen.Flags, "the prompt is shorter than ubatch")
		}
		var rows []receipts.Measurement
		for _, m := range test.Measurements() { // each stands for a repeat that is still awaited
			if at := slices.IndexFunc(x.awaited, func(u receipts.Unit) bool { return u.Depth == m.Depth && u.Item == m.Item }); at >= 0 {
				m.Unit = x.awaited[at]
				x.awaited = slices.Delete(x.awaited, at, at+1)
				rows = append(rows, m)
			}
		}
		stop = x.record(rows, seen)
		return stop
	})
	if err != nil && stop == nil {
		stop = x.invalid(": %v", err)
	}
	return window, stop
}

// record writes those of the rows that the round lacks. A row that failed in an
// attempt which did not finish is replaced.
func (x *execution) record(measurements []receipts.Measurement, seen guards.Verdict) error {
	if len(measurements) == 0 {
		return nil
	}
	retaken := x.budget.spend(seen, seen.Retake && !x.lastTake && (measurements[0].Bench != nil || x.exit.OK()))
	var rows []receipts.Row
	for _, m := range measurements {
		m.Launch, m.Method, m.Usage, m.Problems, m.Flags = x.id, x.program.Work.Method, seen.Usage, seen.Problems, seen.Flags
		m.Retaken = retaken
		if x.c.Needs(x.round, m.Unit, x.Retry) || m.Outside != nil && (m.Outside.Last || x.c.Measurement(x.round, m.Unit).Outside.Value == nil) {
			rows = append(rows, receipts.Row{Measurement: &m})
			x.disturbed = x.disturbed || m.Retaken
		}
	}
	if len(rows) == 0 {
		return nil
	}
	if err := x.journal.write(rows...); err != nil {
		return ledgerError{err}
	}
	return nil
}
