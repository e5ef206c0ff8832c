package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"llamasweep/internal/wait"
	"llamasweep/launcher"
	"llamasweep/launcher/process"
	"llamasweep/probes/client"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/sweep/plan"
)

// deathTimeout is how long a server whose connection broke gets to die of its own
// fault, so that the fault is recorded and not our signal.
const deathTimeout = time.Second

// runServer starts the case's server, measures it and stops it.
func (l *launch) runServer(ctx context.Context) (found evidence) {
	command := *l.plan.Command(l.task.c.ID)
	if l.states != nil {
		command = command.SavingStatesIn(l.states.folder.Path)
	}
	server, err := launcher.Start(command, l.files.path(receipts.LogPath(l.id)))
	if err != nil {
		return evidence{cause: notStarted(err)}
	}
	started := time.Now() // starting the supervisor is our time, not the engine's
	if server.PID != 0 {
		l.watch.Follow(server.Supervisor)
	}
	go l.abortOnExit(ctx, server)

	connection, err := l.connect(ctx, server)
	loaded := time.Since(started)
	l.end.EngineSeconds = loaded.Seconds()
	if err == nil {
		err = l.proveSettings(ctx, server, connection, loaded)
	}
	if err == nil {
		err = l.runProbes(ctx, server, connection)
	}
	if errors.Is(err, client.ErrBroken) {
		wait.Sleep(ctx, deathTimeout)
	}
	return l.stopServer(server, err)
}

// abortOnExit ends the launch's work when the server goes away.
func (l *launch) abortOnExit(ctx context.Context, server *launcher.Server) {
	select {
	case <-server.Exited():
		l.abort(errExited)
	case <-server.Quitting(): // it would leave a stream open, and wait for us to close it
		wait.Sleep(ctx, deathTimeout)
		l.abort(errQuitting)
	case <-ctx.Done():
	}
}

// connect waits for the server's first token for as long as its load advances.
func (l *launch) connect(ctx context.Context, server *launcher.Server) (*client.Client, error) {
	c, limits := l.task.c, l.plan.Record.Guards
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		if wait.Stalled(ctx, limits.LoadTimeout.Duration(), func() int64 { return server.Progress() + l.watch.Activity() }) {
			cancel(timedOut("load_timeout", limits.LoadTimeout, "the server was not ready, and made no progress for"))
		}
	}()
	target := client.Target{
		URL: server.URL, APIKey: server.APIKey, Alias: server.Alias, API: server.API, Model: l.plan.URLModel(c.ID),
		Shared: server.PID == 0, EndTokens: l.plan.Command(c.ID).Model.EndTokens, Settings: c.Asked,
		StallTimeout: limits.StallTimeout.Duration(), Alive: server.Progress,
	}
	if !target.Shared && c.ModelSHA256 != "" {
		target.Tokenizer = c.EngineSHA256 + c.ModelSHA256
	}
	return client.Connect(ctx, target)
}

// proveSettings records what the server really runs, and returns an error unless that
// is what the case asks for.
func (l *launch) proveSettings(ctx context.Context, server *launcher.Server, connection *client.Client, loaded time.Duration) error {
	if err := checkNotReplaced(ctx, server, l.plan.URLModels[l.task.c.Engine]); err != nil {
		return &launchFailure{receipts.Crashed, receipts.Failure{Detail: "the server at the url: " + err.Error(), Again: true}}
	}
	check := server.CheckSettings(ctx, launcher.Reported{SlotContext: connection.SlotContext, Slots: connection.Slots, ModelPath: connection.ModelPath})
	if ctx.Err() != nil { // the check may not have waited for the log
		return context.Cause(ctx)
	}
	check.Effective.SamplingSeed = l.plan.WrapperSampling(l.task.c.Case, check.Effective.Added)
	ready := receipts.Ready{
		Launch: l.id, LoadSeconds: loaded.Seconds(), Effective: check.Effective, Notes: check.Notes,
		StateMiB: check.StateMiB, CheckpointMiB: check.CheckpointMiB,
	}
	if err := l.journal.write(receipts.Row{Ready: &ready}); err != nil {
		return fatalError{err}
	}
	if check.Failure != nil {
		return &launchFailure{receipts.Invalid, *check.Failure}
	}
	connection.ReadBack(check.Effective)
	return l.fitTask(check.Effective.SlotContext)
}

// fitTask narrows the launch's work to the context that the server chose, if the case left
// that to it. It returns an error if that context is too small for what the case must do.
func (l *launch) fitTask(context *int) error {
	c := l.task.c
	if c.Asked.Context != nil || context == nil || c.Deepest() == 0 {
		return nil
	}
	part, enough := results.Within(c.Work, *context)
	switch {
	case enough && !results.SameDepths(part, c.Work), !enough && len(c.Measurements()) > 0:
		return &launchFailure{receipts.Crashed, receipts.Failure{Again: true, Detail: fmt.Sprintf(
			"the server chose a context of %d, which is less than before and too small for depth %d; free some memory, or set context", *context, c.Deepest())}}
	case !enough:
		return invalid(fmt.Sprintf("the server chose a context of %d, which is too small for any depth; set context, or give shallower depths", *context))
	case c.FittedContext() > 0:
		l.task.work, _ = results.Within(l.task.work, c.FittedContext())
	}
	return nil
}

// checkNotReplaced returns an error if a server at a URL is no longer what it was when
// the case was planned.
func checkNotReplaced(ctx context.Context, server *launcher.Server, models []string) error {
	if server.Serving == "" {
		return nil
	}
	now, err := client.Serving(ctx, server.URL, server.APIKey, models)
	if err == nil && now != server.Serving {
		err = fmt.Errorf("it was %s when the run began, and is now %s", server.Serving, now)
	}
	return err
}

// runProbes runs our own probes and then the command probe, beside any co-tenant.
func (l *launch) runProbes(ctx context.Context, server *launcher.Server, connection *client.Client) error {
	stopCoTenant := l.startCoTenant(ctx)
	defer stopCoTenant()
	own := slices.DeleteFunc(slices.Clone(l.task.work), func(w receipts.Work) bool { return plan.IsOutside(w.Probe) })
	recorder := &probeRecorder{
		ctx: ctx, recorder: l.newRecorder(l.task), limits: l.plan.Record.Guards,
		shown: server.Shown, progress: l.progress, log: l.log,
	}
	computedBefore, requestedBefore := connection.EngineTime(), connection.RequestTime()
	err := l.plan.Suite.Run(ctx, connection, own, recorder, l.sharing())
	recorder.recorder.endWindow()
	computed, requested := connection.EngineTime()-computedBefore, connection.RequestTime()-requestedBefore
	l.end.EngineSeconds += computed.Seconds()
	l.end.HandlingSeconds = max(requested-computed, 0).Seconds()
	if err != nil {
		return err
	}
	return l.runCommandAgainst(ctx, server)
}

// stopServer stops the server, and adds what its log and its exit say to the cause of
// the work's end, which is nil if the work was finished.
func (l *launch) stopServer(server *launcher.Server, cause error) evidence {
	stopping := time.Now()
	exit, err := server.Stop()
	l.end.EngineSeconds += time.Since(stopping).Seconds()
	l.end.ExitCode, l.end.Signal = exit.Code, exit.Signal
	endsRun := errors.As(cause, new(fatalError))
	if errors.Is(err, process.ErrUnkillable) {
		l.log.Warn().Int("pid", server.PID).Err(err).Msg("the server, process {pid}, is stuck: {error}")
	} else if err != nil && !endsRun {
		return evidence{cause: fatalError{err}}
	}
	if escape := server.Escaped(); escape != nil { // no other verdict can be trusted then
		return evidence{cause: &launchFailure{receipts.Invalid, *escape}}
	}
	if failure := server.RecheckSettings(); failure != nil && !endsRun {
		return evidence{cause: &launchFailure{receipts.Invalid, *failure}}
	}
	if cause != nil {
		return evidence{cause: cause, diagnosis: diagnose(server)}
	}
	l.end.ExpectLog = server.Shown()
	return evidence{}
}
