package sweep

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sourcegraph/conc"

	"llamasweep/guards"
	"llamasweep/internal/wait"
	"llamasweep/launcher"
	"llamasweep/launcher/process"
	"llamasweep/probes/client"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/sweep/plan"
)

const (
	// releaseTimeout bounds the wait for a stopped server's VRAM.
	releaseTimeout = 30 * time.Second
	// deathTimeout is how long a server whose connection broke gets to die of
	// its own fault, so that the fault is recorded and not our signal.
	deathTimeout = time.Second
)

// launch is one start of a case's server, from the before_case hook to after_case.
type launch struct {
	*runner
	c           *results.Case
	round       int
	work        []receipts.Work
	lastAttempt bool

	id    string
	free  receipts.Free // just before
	watch *guards.Watch
	// abort ends the launch's requests, for a reason that judge understands.
	abort context.CancelCauseFunc
	end   receipts.End

	mutex sync.Mutex
	step  Step // guarded by mutex
}

// attempt runs the launch and records its end. An error ends the run.
func (l *launch) attempt(ctx context.Context) error {
	if err := l.promise(beforeCase, afterCase, l.c); err != nil {
		return err
	}
	hookErr := l.hook(ctx, beforeCase, l.c, l.roundVariable())
	if hookErr == nil && l.plan.Engine(l.c.Case).URL == "" {
		l.free = l.awaitRoom(ctx, l.c.Env)
	}
	start := time.Now()
	// The kind keeps apart machines of one name whose results are merged.
	l.id = fmt.Sprintf("%s-%.4s-%06d", l.journal.worker, l.c.Kind, len(l.journal.Launches)+1)
	l.end = receipts.End{Launch: l.id, Outcome: receipts.OK}
	err := l.journal.write(receipts.Row{Launch: &receipts.Launch{ID: l.id, Case: l.c.ID, Round: l.round, Free: l.free, Program: l.substituteArgv()}})
	if err == nil {
		if hookErr != nil {
			l.fail(ctx, receipts.Crashed, &receipts.Failure{Detail: hookErr.Error(), Again: true})
		} else if err = l.guarded(ctx); err != nil {
			l.end.Outcome, l.end.Failure = receipts.Interrupted, &receipts.Failure{Detail: err.Error(), Again: true}
		}
		l.end.WallSeconds = time.Since(start).Seconds()
		err = errors.Join(err, l.journal.write(receipts.Row{End: new(l.end)})) // a copy: the results would keep all of l alive
	}
	if err := l.closingHook(ctx, afterCase, l.c, l.roundVariable(), "LLAMASWEEP_OUTCOME="+string(l.end.Outcome)); err != nil {
		l.Log.Warn().Msg(err.Error())
	}
	l.noteFree()
	return err
}

// guarded does the launch's work under the guards, and fills in its End. An
// error is ours, such as a full disk, and not the case's.
func (l *launch) guarded(parent context.Context) error {
	path := l.path(receipts.SamplesPath(l.id))
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	series, err := os.Create(path)
	if err != nil {
		return err
	}
	ctx, abort := context.WithCancelCause(parent)
	l.abort, l.watch = abort, l.monitor.Watch(l.plan.Record.Guards, l.c.Env, series)
	l.setStep(Step{Phase: phaseLoad})
	var overseer conc.WaitGroup
	overseer.Go(func() { l.oversee(ctx) })
	trouble := l.serve(ctx)
	if ledger := (ledgerError{}); errors.As(trouble.cause, &ledger) {
		trouble.ours = ledger.error
	}
	abort(nil)
	overseer.Wait()

	var watchErr error
	l.end.Usage, watchErr = l.watch.Stop()
	if !l.watch.WaitReleased(parent, releaseTimeout) && parent.Err() == nil {
		l.Log.Warn().Msgf("VRAM had not come back %s after the server ended", releaseTimeout)
	}
	l.judge(parent, trouble)
	return errors.Join(trouble.ours, watchErr, series.Sync(), series.Close(),
		l.keepFile(receipts.SamplesPath(l.id)), l.keepFile(receipts.LogPath(l.id)))
}

// path locates a file of the results.
func (l *launch) path(relative string) string { return filepath.Join(l.Dir, relative) }

// keepFile adds a file of the results to the End row, if the launch made it.
func (l *launch) keepFile(relative string) error {
	file, err := receipts.HashFile(l.Dir, relative)
	if err == nil {
		l.end.Files = append(l.end.Files, file)
	} else if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return err
}

// serve starts the server, probes it and stops it.
func (l *launch) serve(ctx context.Context) (t trouble) {
	if program := l.substitute(); program != nil {
		return l.runSubstitute(ctx, program)
	}
	server, err := launcher.Start(*l.plan.Command(l.c.ID), l.path(receipts.LogPath(l.id)))
	if err != nil {
		return startTrouble(err)
	}
	started := time.Now() // starting the supervisor is our time, not the engine's
	if server.PID != 0 {
		l.watch.Follow(server.Supervisor)
	}
	go func() {
		select {
		case <-server.Exited():
			l.abort(errExited)
		case <-server.Quitting(): // it would leave a stream open, and wait for us to close it
			wait.Sleep(ctx, deathTimeout)
			l.abort(errQuitting)
		case <-ctx.Done():
		}
	}()
	t.cause = l.probe(ctx, server, started)
	if errors.Is(t.cause, client.ErrBroken) {
		wait.Sleep(ctx, deathTimeout)
	}
	stopping := time.Now()
	exit, err := server.Stop()
	l.end.EngineSeconds += time.Since(stopping).Seconds()
	l.end.ExitCode, l.end.Signal = exit.Code, exit.Signal
	if errors.Is(err, process.ErrUnkillable) {
		l.Log.Warn().Msgf("the server, process %d, is stuck: %v", server.PID, err)
	} else {
		t.ours = err
	}
	if t.cause != nil {
		t.outcome, t.diagnosis = server.Diagnose()
	} else if reason := server.Unproved(); reason != "" {
		t.cause = &verdict{receipts.Invalid, receipts.Failure{Detail: reason}}
	}
	return t
}

// probe waits for the server, proves that it runs as asked, and measures it.
func (l *launch) probe(ctx context.Context, server *launcher.Server, started time.Time) error {
	connection, err := l.connect(ctx, server)
	loaded := time.Since(started)
	l.end.EngineSeconds = loaded.Seconds()
	if err != nil {
		return err
	}
	if err := l.replaced(ctx, server); err != nil {
		return &verdict{receipts.Crashed, receipts.Failure{Detail: "the server at the url: " + err.Error(), Again: true}}
	}
	engagement := server.Engagement(receipts.Settings{SlotContext: connection.SlotContext, Slots: connection.Slots})
	ready := receipts.Ready{Launch: l.id, LoadSeconds: loaded.Seconds(), Effective: engagement.Effective, Notes: engagement.Notes}
	if err := l.journal.write(receipts.Row{Ready: &ready}); err != nil {
		return ledgerError{err}
	}
	if engagement.Failure != nil {
		return &verdict{receipts.Invalid, *engagement.Failure}
	}
	connection.ReadBack(engagement.Effective)
	defer l.keepAlongside(ctx)()
	firstToken, firstRequests := connection.EngineTime(), connection.RequestTime()
	recorder := &recorder{launch: l, ctx: ctx, unproved: server.Unproved}
	err = l.plan.Suite.Run(ctx, connection, slices.DeleteFunc(slices.Clone(l.work), func(w receipts.Work) bool { return plan.IsOutside(w.Probe) }), recorder)
	recorder.closeWindow()
	computed := connection.EngineTime() - firstToken
	l.end.EngineSeconds += computed.Seconds()
	l.end.HandlingSeconds = max(connection.RequestTime()-firstRequests-computed, 0).Seconds()
	if err != nil {
		return err
	}
	return l.runAgainst(ctx, server)
}

// connect waits for the server's first token for as long as its load advances.
func (l *launch) connect(ctx context.Context, server *launcher.Server) (*client.Client, error) {
	limits := l.plan.Record.Guards
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	activity := func() int64 { return server.Progress() + l.watch.Activity() }
	go func() {
		if stalls(ctx, duration(limits.LoadTimeout), activity) {
			cancel(timedOut("load_timeout", limits.LoadTimeout, "the server was not ready, and made no progress for"))
		}
	}()
	target := client.Target{
		URL: server.URL, APIKey: server.APIKey, Alias: server.Alias, API: server.API, Model: l.plan.URLModel(l.c.ID),
		Shared: server.PID == 0, EndTokens: l.plan.Command(l.c.ID).Model.EndTokens, Settings: l.c.Asked,
		StallTimeout: duration(limits.StallTimeout), Alive: server.Progress,
	}
	if !target.Shared && l.c.ModelSHA256 != "" {
		target.Tokenizer = l.c.EngineSHA256 + l.c.ModelSHA256
	}
	return client.Connect(ctx, target)
}

// stalls returns true once a counter has stood still for the limit, and false
// when ctx is done. A limit of zero is none.
func stalls(ctx context.Context, limit time.Duration, counter func() int64) bool {
	last, moved := counter(), time.Now()
	for limit > 0 && ctx.Err() == nil {
		if now := counter(); now != last {
			last, moved = now, time.Now()
		} else if time.Since(moved) > limit {
			return true
		}
		wait.Sleep(ctx, min(limit/10, time.Second))
	}
	return false
}

// replaced returns an error if a server at a URL is no longer what it was when the
// case was planned.
func (l *launch) replaced(ctx context.Context, server *launcher.Server) error {
	if server.Serving == "" {
		return nil
	}
	now, err := client.Serving(ctx, server.URL, server.APIKey, l.plan.URLModels[l.c.Engine])
	if err == nil && now != server.Serving {
		err = fmt.Errorf("it was %s when the run began, and is now %s", server.Serving, now)
	}
	return err
}
