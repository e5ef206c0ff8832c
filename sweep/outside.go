package sweep

import (
	"context"
	"errors"
	"slices"

	"llamasweep/internal/wait"
	"llamasweep/launcher"
	"llamasweep/probes/outside"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/sweep/plan"
)

// measure takes whatever one round of a case lacks of work, which is the case's own
// or a part of it. The server has one launch, and each program that runs in its place
// another, so that their memory and their failures stay apart. The case's failure is
// no error: an error ends the run.
func (r *runner) measure(ctx context.Context, c *results.Case, round int, work []receipts.Work) error {
	parts := [][]receipts.Work{slices.DeleteFunc(slices.Clone(work), r.plan.InPlace)}
	for _, w := range work {
		if r.plan.InPlace(w) {
			parts = append(parts, []receipts.Work{w})
		}
	}
	for i, part := range parts {
		if len(parts) > 1 && len(c.MissingOf(part, round, r.Retry)) == 0 {
			continue
		}
		if i > 0 && r.settled[c] {
			break
		}
		if err := r.attempts(ctx, c, round, part); err != nil {
			return err
		}
	}
	return nil
}

// substitute returns the program that the launch runs in place of a server, or nil.
func (l *launch) substitute() *plan.Program {
	if len(l.work) == 1 && l.plan.InPlace(l.work[0]) {
		return l.plan.Program(l.c.ID, l.work[0])
	}
	return nil
}

// substituteArgv is the command line of substitute, or nil.
func (l *launch) substituteArgv() []string {
	if p := l.substitute(); p != nil {
		return slices.Concat(p.Argv, l.testArgs(p))
	}
	return nil
}

func (l *launch) testArgs(p *plan.Program) []string {
	if p.Flags == nil {
		return nil
	}
	return p.Flags.TestArgs(l.c.MissingOf([]receipts.Work{p.Work}, l.round, l.Retry))
}

// runSubstitute is serve for a launch without a server.
func (l *launch) runSubstitute(ctx context.Context, p *plan.Program) (t trouble) {
	defer l.keepAlongside(ctx)()
	run := &execution{launch: l, program: p, log: receipts.LogPath(l.id)}
	t.cause = run.untilUndisturbed(ctx)
	l.end.ExitCode, l.end.Signal = run.exit.Code, run.exit.Signal
	if errors.Is(t.cause, errFailed) {
		t.outcome, t.diagnosis = run.outcome, run.diagnosis
	}
	return t
}

// runAgainst runs the launch's command probe, if it has one to run, against its server.
func (l *launch) runAgainst(ctx context.Context, server *launcher.Server) error {
	at := slices.IndexFunc(l.work, func(w receipts.Work) bool { return w.Probe == outside.Command })
	if at < 0 || len(l.c.MissingOf(l.work[at:at+1], l.round, l.Retry)) == 0 {
		return nil
	}
	run := &execution{launch: l, program: l.plan.Program(l.c.ID, l.work[at]), server: server, log: receipts.LogPath(l.id + "-command")}
	err := run.untilUndisturbed(ctx)
	if keepErr := l.keepFile(run.log); keepErr != nil {
		return ledgerError{keepErr}
	}
	if !errors.Is(err, errFailed) {
		return err
	}
	// If the server has died, its log will say more than this.
	wait.Sleep(ctx, deathTimeout)
	return errors.New(run.diagnosis.Detail)
}
