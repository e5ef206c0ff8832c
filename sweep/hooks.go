package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"github.com/rs/zerolog"

	"llamasweep/launcher/process"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/sweep/plan"
)

// hookPair is two hooks, by their keys in the sweep file. Once the opening one is due,
// the closing one is owed, even if this process is killed.
type hookPair struct{ opening, closing string }

var (
	runHooks  = hookPair{"before", "after"}
	caseHooks = hookPair{"before_case", "after_case"}
)

// hooks runs a sweep file's hooks, and records them in the ledger.
type hooks struct {
	plan    *plan.Plan
	journal *journal
	machine receipts.Machine
	log     zerolog.Logger
	// lock tells other workers that this one will run its closing hooks itself. It is
	// nil until the first launch is due.
	lock *flock.Flock
}

func (h *hooks) script(name string) string {
	all := h.plan.Sweep.Hooks
	return map[string]string{
		runHooks.opening: all.Before, runHooks.closing: all.After,
		caseHooks.opening: all.BeforeCase, caseHooks.closing: all.AfterCase,
	}[name]
}

// beforeRun runs the before hook, the first time that it is called.
func (h *hooks) beforeRun(ctx context.Context) error {
	if h.lock != nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(h.logPath(h.journal.worker)), 0o755); err != nil {
		return err
	}
	lock := h.lockOf(h.journal.worker)
	if h.script(runHooks.closing) != "" || h.script(caseHooks.closing) != "" {
		if err := lock.Lock(); err != nil {
			return err
		}
	}
	if err := h.promise(runHooks, nil); err != nil {
		return errors.Join(err, lock.Close())
	}
	h.lock = lock
	return h.run(ctx, runHooks.opening, nil, nil)
}

// afterRun runs the after hook if it is owed, even if the run was interrupted.
func (h *hooks) afterRun(ctx context.Context) error {
	if h.lock == nil {
		return nil
	}
	defer h.lock.Close()
	return h.run(context.WithoutCancel(ctx), runHooks.closing, nil, nil)
}

// runClosing runs a closing hook, even if the run was interrupted. It only warns of a failure.
func (h *hooks) runClosing(ctx context.Context, name string, c *results.Case, env []string) {
	if err := h.run(context.WithoutCancel(ctx), name, c, env); err != nil {
		h.log.Warn().Str("hook", name).Err(err).Msg("{error}")
	}
}

// promise records that a pair's opening hook is due, for a case or for none. From then
// on the closing hook is owed, even if the file has only that one.
func (h *hooks) promise(pair hookPair, c *results.Case) error {
	if h.script(pair.opening) == "" && h.script(pair.closing) == "" {
		return nil
	}
	return h.record(pair.opening, c, nil)
}

func (h *hooks) record(name string, c *results.Case, exitCode *int) error {
	hook := receipts.Hook{Name: name, ExitCode: exitCode}
	if c != nil {
		hook.Case = c.ID
	}
	return h.journal.write(receipts.Row{Hook: &hook})
}

// run runs a hook, if the file has it, for no longer than load_timeout. It is
// recorded only afterwards, so that a full disk cannot keep it from running.
func (h *hooks) run(ctx context.Context, name string, c *results.Case, env []string) error {
	if h.script(name) == "" {
		return nil
	}
	if limit := h.plan.Record.Guards.LoadTimeout.Duration(); limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, fmt.Errorf("it was still running after load_timeout, %s", limit))
		defer cancel()
	}
	// The user's own server needs the settings and the key that are hidden from ours.
	job := userJob(h.plan, append(os.Environ(), env...), "sh", "-c", h.script(name))
	job.Log, job.Children = h.logPath(h.journal.worker), process.LeaveChildren
	exit, err := process.Run(ctx, job)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		err = fmt.Errorf("the %s hook failed: %w", name, err)
	}
	return errors.Join(err, h.record(name, c, cmp.Or(exit.Code, new(-1))))
}

// runOwed runs the closing hooks that killed runs on this machine never reached,
// whichever shards they had.
func (h *hooks) runOwed(ctx context.Context) {
	for _, pair := range []hookPair{caseHooks, runHooks} {
		for _, owed := range h.unclosed(pair) {
			if h.script(pair.closing) == "" || h.stillRuns(owed.Worker) {
				continue
			}
			h.log.Warn().Str("hook", pair.closing).Msg("the last run was cut off, and its {hook} hook is owed; running it now")
			c := h.journal.Case(owed.Case, h.machine.Kind)
			h.runClosing(ctx, pair.closing, c, caseVariables(c))
		}
	}
}

// unclosed returns this machine's opening hooks that no closing hook has followed. A
// worker that closes what it did not open has done so on behalf of the others.
func (h *hooks) unclosed(pair hookPair) (open []results.Hook) {
	for _, hook := range h.journal.Hooks {
		ranHere := slices.ContainsFunc(h.journal.Workers, func(w *results.Worker) bool {
			return w.Name == hook.Worker && w.Run.Machine.Host == h.machine.Host
		})
		if !ranHere || hook.Name != pair.opening && hook.Name != pair.closing {
			continue
		}
		sameWorker := func(other results.Hook) bool { return other.Worker == hook.Worker }
		onBehalf := hook.Name == pair.closing && !slices.ContainsFunc(open, sameWorker)
		open = slices.DeleteFunc(open, func(other results.Hook) bool {
			return sameWorker(other) || onBehalf && other.Case == hook.Case
		})
		if hook.Name == pair.opening {
			open = append(open, hook)
		}
	}
	return open
}

func (h *hooks) stillRuns(worker string) bool {
	lock := h.lockOf(worker)
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

func (h *hooks) logPath(worker string) string {
	return filepath.Join(h.plan.Dir, receipts.LogPath(worker+"-hooks"))
}

// lockOf returns a worker's lock, which is on its hooks' log. Network file systems lock
// only files that are open for writing.
func (h *hooks) lockOf(worker string) *flock.Flock {
	return flock.New(h.logPath(worker), flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666))
}

// userJob runs one of the user's commands in the sweep file's folder.
func userJob(p *plan.Plan, env []string, argv ...string) process.Job {
	return process.Job{Argv: argv, Dir: p.Sweep.Dir, Env: append(env, "LLAMASWEEP_RESULTS="+p.Dir)}
}

var notInVariable = regexp.MustCompile(`[^A-Z0-9]+`)

// caseVariables describe a case, which may be nil, to the user's commands. Values are
// never spliced into shell text, where they could run as code.
func caseVariables(c *results.Case) []string {
	if c == nil {
		return nil
	}
	env := []string{"LLAMASWEEP_CASE=" + c.ID, "LLAMASWEEP_ENGINE=" + c.Engine}
	for _, axis := range c.Axes {
		name := strings.Trim(notInVariable.ReplaceAllString(strings.ToUpper(axis.Name), "_"), "_")
		env = append(env, "LLAMASWEEP_"+name+"="+axis.Value)
	}
	return env
}
