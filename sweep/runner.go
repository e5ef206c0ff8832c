// Package sweep is the run loop: it launches the cases that a plan's results lack,
// under the guards, and writes their receipts.
package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/rs/zerolog"

	"llamasweep/guards"
	"llamasweep/matrices"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/report"
	"llamasweep/sweep/plan"
	"llamasweep/sweep/slurm"
)

// Options say how to run a sweep.
type Options struct {
	// Dir is the results folder; empty means plan.ResultsDir.
	Dir     string
	Version string
	// Where is an expression that picks the cases to run.
	Where string
	// Redo is an expression that picks cases to measure again, for Reason.
	Redo, Reason string
	// Rounds replaces the sweep file's, unless it is zero.
	Rounds  int
	Retry   bool
	NoPrune bool
	Shard   Shard
	// Deadline is when to stop, unless it is zero.
	Deadline time.Time

	Log zerolog.Logger
	// Progress may be nil. It is called a few times a second during a launch,
	// and must not block.
	Progress func(Progress)
}

// Summary is where a run left things.
type Summary struct {
	Results *results.Results
	// Cases are those that the run was responsible for.
	Cases []*results.Case
	// Report is the path of the report, if it could be written.
	Report string
}

// runner is one invocation's hold on a results folder.
type runner struct {
	Options
	plan    *plan.Plan
	journal *journal
	monitor *guards.Monitor
	run     receipts.Run
	inputs  plan.Inputs
	// cases are those that this run may launch, in the plan's order.
	cases []*results.Case
	// settled are the cases that failed in this run, or that it gave up on.
	settled map[*results.Case]bool
	// streak holds the latest cases in a row to fail in the same way.
	streak streak
	// room is the free memory that this run has come to expect.
	room     receipts.Free
	budget   retakeBudget
	prepared bool         // the before hook has been started
	alive    *flock.Flock // its own hookLock
	progress Progress
}

// Run measures whatever the sweep's results lack. The summary is nil if the run
// could not begin; otherwise it is valid even with an error.
func Run(ctx context.Context, s *matrices.Sweep, options Options) (*Summary, error) {
	return conduct(ctx, s, options, "run", (*runner).runMissing)
}

// conduct plans a sweep, opens its results, and lets strategy launch cases. It
// sees to the hooks, the deadline and the report.
func conduct(ctx context.Context, s *matrices.Sweep, options Options, command string, strategy func(*runner, context.Context) error) (_ *Summary, err error) {
	r := &runner{Options: options, monitor: guards.Open(os.Environ()), settled: map[*results.Case]bool{}}
	defer func() {
		if diskFull(err) { // every write that followed has failed too
			first, _, _ := strings.Cut(err.Error(), "\n")
			err = fmt.Errorf("%s; nothing that was measured is lost: free some space and run again", first)
		}
	}()
	r.monitor.SharesCPU = r.Shard.Count > 1
	r.run = receipts.Run{Command: command, Version: r.Version, Machine: r.monitor.Machine(), Shard: r.Shard.String(), Job: slurm.OwnJob()}
	if err := r.open(ctx, s); err != nil {
		return nil, err
	}
	r.alive = r.hookLock(r.journal.worker)
	defer r.alive.Close()
	err = r.begin(ctx)
	if err == nil {
		err = r.withDeadline(ctx, strategy)
	}
	if r.prepared {
		hookErr := r.closingHook(ctx, after, nil)
		if hookErr != nil && !diskFull(hookErr) && (ctx.Err() != nil || diskFull(err)) { // the run's error will not show it
			r.Log.Warn().Msg(hookErr.Error())
		}
		err = errors.Join(err, hookErr)
	}
	err = errors.Join(err, r.journal.writer.Close())
	return &Summary{r.journal.Results, r.cases, r.saveReport()}, cmp.Or(err, r.shortfall())
}

// open does all that can be refused before anything is written, then locks
// the results and builds the engines from source.
func (r *runner) open(ctx context.Context, s *matrices.Sweep) (err error) {
	if err := r.monitor.Enforceable(s.OwnGuards); err != nil {
		return plan.Mistake(s.File, err)
	}
	if r.plan, err = plan.New(ctx, s, r.Dir, r.Log); err != nil {
		return err
	}
	for _, text := range []string{r.Where, r.Redo} {
		if _, err := r.plan.Selector(text); err != nil {
			return err
		}
	}
	if r.Dir, err = filepath.Abs(r.plan.Dir); err != nil {
		return err
	}
	r.plan.Dir = r.Dir
	if r.journal, err = openJournal(r.Dir, r.run); err != nil {
		return err
	}
	ctx, release := until(ctx, r.Deadline, time.Now)
	defer release()
	record := func(stage receipts.Stage) error { return r.journal.write(receipts.Row{Stage: &stage}) }
	if r.plan, err = r.plan.Build(ctx, r.journal.Stages, record, r.Log); err != nil {
		return errors.Join(err, r.journal.writer.Close())
	}
	r.plan.Record.Rounds, r.plan.Record.NoPrune = cmp.Or(r.Rounds, s.Rounds), r.NoPrune
	return nil
}

// begin brings the ledger up to date, and picks this run's cases.
func (r *runner) begin(ctx context.Context) (err error) {
	r.inputs = r.plan.WatchInputs()
	r.runOwedHooks(ctx)
	if err := r.journal.adopt(r.plan, r.run); err != nil {
		return err
	}
	if reason := r.monitor.Unmeasured(); reason != "" {
		r.Log.Info().Msg("VRAM is unmeasured: " + reason)
	}
	r.noteFree()
	for _, id := range r.Shard.pick(r.plan) {
		r.cases = append(r.cases, r.journal.Case(id, r.run.Machine.Kind))
	}
	if r.cases, err = r.matching("--where", r.Where); err != nil || r.Redo == "" {
		return err
	}
	return r.supersede()
}

// matching returns those of the run's cases that an expression picks.
func (r *runner) matching(flag, text string) ([]*results.Case, error) {
	if text == "" {
		return r.cases, nil
	}
	selector, err := r.plan.Selector(text)
	if err != nil {
		return nil, err
	}
	picked := keep(r.cases, func(c *results.Case) bool { return selector.Match(*c.Case, c.Outcome()) })
	if len(picked) == 0 && r.Shard.Count == 0 {
		return nil, plan.SelectorError{Err: fmt.Errorf("%s %q matches no case; 'llamasweep status' lists them", flag, text)}
	}
	return picked, nil
}

// supersede records the correction that --redo asks for.
func (r *runner) supersede() error {
	cases, err := r.matching("--redo", r.Redo)
	if err != nil {
		return err
	}
	correction := receipts.Correction{Selector: r.Redo, Reason: r.Reason}
	for _, c := range cases {
		for _, l := range c.Launches {
			if !l.Superseded {
				correction.Launches = append(correction.Launches, l.ID)
			}
		}
	}
	if len(correction.Launches) == 0 {
		return nil
	}
	return r.journal.write(receipts.Row{Correction: &correction})
}

// saveReport writes the report, unless there is one already and nothing is new.
func (r *runner) saveReport() string {
	path := filepath.Join(r.Dir, report.FileName)
	if _, err := os.Stat(path); err == nil && r.journal.opening != nil {
		return path
	}
	path, err := report.Save(r.Dir)
	if err != nil {
		r.Log.Warn().Msgf("no report was written: %v", err)
		return ""
	}
	return path
}

// shortfall is the error of a run that ended without doing its job.
func (r *runner) shortfall() error {
	givenUp := 0
	for c, settled := range r.settled {
		if settled && c.Outcome() == receipts.Pending {
			givenUp++
		}
	}
	if givenUp > 0 {
		return fmt.Errorf("%d of the cases could not be measured, through no fault of their own; run again to go on", givenUp)
	}
	if len(r.cases) > 0 && !slices.ContainsFunc(r.cases, (*results.Case).Sound) {
		return errors.New("no case succeeded")
	}
	return nil
}
