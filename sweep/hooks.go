package sweep

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"llamasweep/launcher/process"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// The hooks, by their keys in the sweep file.
const (
	before     = "before"
	after      = "after"
	beforeCase = "before_case"
	afterCase  = "after_case"
)

func (r *runner) script(hook string) string {
	hooks := r.plan.Sweep.Hooks
	return map[string]string{before: hooks.Before, after: hooks.After, beforeCase: hooks.BeforeCase, afterCase: hooks.AfterCase}[hook]
}

// prepare runs the before hook, ahead of the run's first launch.
func (r *runner) prepare(ctx context.Context) error {
	if r.prepared {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(r.hookLog(r.journal.worker)), 0o755); err != nil {
		return err
	}
	if r.script(after)+r.script(afterCase) != "" {
		if err := r.alive.Lock(); err != nil {
			return err
		}
	}
	if err := r.promise(before, after, nil); err != nil {
		return err
	}
	r.prepared = true
	return r.hook(ctx, before, nil)
}

func (r *runner) hookLog(worker string) string {
	return filepath.Join(r.Dir, receipts.LogPath(worker+"-hooks"))
}

// hookLock is held by a worker for as long as it will run its closing hooks itself.
// Network file systems lock only files that are open for writing.
func (r *runner) hookLock(worker string) *flock.Flock {
	return flock.New(r.hookLog(worker), flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666))
}

func hookRow(name string, c *results.Case, exitCode *int) receipts.Row {
	hook := &receipts.Hook{Name: name, ExitCode: exitCode}
	if c != nil {
		hook.Case = c.ID
	}
	return receipts.Row{Hook: hook}
}

// promise records that an opening hook is about to run. From then on its closing
// hook is owed, even if the file has only that one.
func (r *runner) promise(opening, closing string, c *results.Case) error {
	if r.script(opening) == "" && r.script(closing) == "" {
		return nil
	}
	return r.journal.write(hookRow(opening, c, nil))
}

// hook runs a hook, if the file has it, for no longer than load_timeout. It is
// recorded only afterwards, so that a full disk cannot keep it from running.
func (r *runner) hook(ctx context.Context, name string, c *results.Case, env ...string) error {
	if r.script(name) == "" {
		return nil
	}
	if limit := duration(r.plan.Record.Guards.LoadTimeout); limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, fmt.Errorf("it was still running after load_timeout, %s", limit))
		defer cancel()
	}
	job := r.shellJob(r.script(name), c, env...)
	job.Log, job.Children = r.hookLog(r.journal.worker), process.LeaveChildren
	job.Env = append(os.Environ(), job.Env...) // the user's own server needs the settings and the key that ours is spared
	exit, err := process.Run(ctx, job)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		err = fmt.Errorf("the %s hook failed: %w", name, err)
	}
	if exit.Code == nil {
		exit.Code = new(-1)
	}
	return errors.Join(err, r.journal.write(hookRow(name, c, exit.Code)))
}

// closingHook runs a hook even if the run was interrupted.
func (r *runner) closingHook(ctx context.Context, name string, c *results.Case, env ...string) error {
	return r.hook(context.WithoutCancel(ctx), name, c, env...)
}

// runOwedHooks runs the closing hooks that killed runs on this machine never reached,
// whichever shards they had.
func (r *runner) runOwedHooks(ctx context.Context) {
	for _, pair := range [][2]string{{beforeCase, afterCase}, {before, after}} {
		for _, owed := range r.unclosed(pair[0], pair[1]) {
			if r.script(pair[1]) == "" || r.stillRuns(owed.Worker) {
				continue
			}
			r.Log.Warn().Msgf("the last run was cut off, and its %s hook is owed; running it now", pair[1])
			if err := r.closingHook(ctx, pair[1], r.journal.Case(owed.Case, r.run.Machine.Kind)); err != nil {
				r.Log.Warn().Msg(err.Error())
			}
		}
	}
}

func (r *runner) stillRuns(worker string) bool {
	lock := r.hookLock(worker)
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// unclosed returns this machine's opening hooks that no closing hook has followed. A
// worker that closes what it did not open has done so on behalf of the others.
func (r *runner) unclosed(opening, closing string) (open []results.Hook) {
	for _, hook := range r.journal.Hooks {
		here := slices.ContainsFunc(r.journal.Workers, func(w *results.Worker) bool {
			return w.Name == hook.Worker && w.Run.Machine.Host == r.run.Machine.Host
		})
		if !here || hook.Name != opening && hook.Name != closing {
			continue
		}
		own := func(other results.Hook) bool { return other.Worker == hook.Worker }
		onBehalf := hook.Name == closing && !slices.ContainsFunc(open, own)
		open = slices.DeleteFunc(open, func(other results.Hook) bool { return own(other) || onBehalf && other.Case == hook.Case })
		if hook.Name == opening {
			open = append(open, hook)
		}
	}
	return open
}

var notInVariable = regexp.MustCompile(`[^A-Z0-9]+`)

// shellJob runs the user's shell text. The values of the case, which may be nil,
// reach it as variables and are never spliced into it.
func (r *runner) shellJob(script string, c *results.Case, env ...string) process.Job {
	env = append(env, "LLAMASWEEP_RESULTS="+r.Dir)
	if c != nil {
		env = append(env, "LLAMASWEEP_CASE="+c.ID, "LLAMASWEEP_ENGINE="+c.Engine)
		for _, axis := range c.Axes {
			name := strings.Trim(notInVariable.ReplaceAllString(strings.ToUpper(axis.Name), "_"), "_")
			env = append(env, "LLAMASWEEP_"+name+"="+axis.Value)
		}
	}
	return process.Job{Argv: []string{"sh", "-c", script}, Dir: r.plan.Sweep.Dir, Env: env}
}

func (l *launch) roundVariable() string { return "LLAMASWEEP_ROUND=" + strconv.Itoa(l.round) }
