package sweep

import (
	"context"
	"fmt"
	"time"

	"github.com/sourcegraph/conc"

	"llamasweep/internal/wait"
	"llamasweep/launcher/process"
	"llamasweep/receipts"
)

// restartPause keeps a co-tenant that exits at once from spinning.
const restartPause = 100 * time.Millisecond

// startCoTenant starts the alongside command, if there is one, and starts it again
// whenever it finishes. If it fails, so does the launch: the figures would be
// those of a server that had the machine to itself. The result stops it.
func (l *launch) startCoTenant(ctx context.Context) (stop func()) {
	if l.plan.Sweep.Alongside == "" {
		return func() {}
	}
	log := receipts.LogPath(l.id + "-alongside")
	job := userJob(l.plan, l.task.variables(), "sh", "-c", l.plan.Sweep.Alongside)
	job.Log, job.Children = l.files.path(log), process.FollowChildren
	ctx, cancel := context.WithCancel(ctx)
	started := make(chan struct{}, 1)
	var restarter conc.WaitGroup
	restarter.Go(func() {
		defer close(started)
		for ; ctx.Err() == nil; wait.Sleep(ctx, restartPause) {
			if err := l.runCoTenant(ctx, job, started); err != nil {
				l.abort(invalid("the alongside command failed: " + err.Error()))
			}
		}
	})
	<-started
	return func() {
		cancel()
		restarter.Wait()
		if err := l.files.keep(log); err != nil {
			l.log.Warn().Err(err).Msg("the co-tenant's log was not recorded: {error}")
		}
	}
}

// runCoTenant runs the co-tenant once, until it exits or ctx is done. It signals
// started without blocking.
func (l *launch) runCoTenant(ctx context.Context, job process.Job, started chan<- struct{}) error {
	tenant, err := process.Spawn(job)
	if err != nil {
		return err
	}
	l.watch.Follow(tenant.Supervisor)
	select {
	case started <- struct{}{}:
	default:
	}
	select {
	case <-tenant.Exited():
	case <-ctx.Done():
	}
	exit, err := tenant.Stop()
	if err == nil && !exit.OK() && !exit.Stopped {
		return fmt.Errorf("%s: %s", exit, tenant.LastLine())
	}
	return err
}
