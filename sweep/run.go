// Package sweep is the run loop: it launches the cases that a plan's results lack,
// under the guards, and writes their receipts. From the outside in:
//
//   - runWith plans, locks the results, and sees to the deadline, the last hook and the report.
//   - A strategy, runMissing or tune, chooses a case and a round, and calls measure.
//   - measure launches the case until that round is done or has failed for good.
//   - launchOnce runs the case's hooks, waits for headroom, runs the launch and judges its end.
//   - A launch starts a server or an outside program, and a recorder stores its measurements.
//
// A log message is a constant in which {name} stands for the field of that name.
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

	"github.com/rs/zerolog"

	"llamasweep/guards"
	"llamasweep/matrices"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/report"
	"llamasweep/sweep/estimate"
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
	options Options
	log     zerolog.Logger
	run     receipts.Run
	// deadline is when the last launch must have ended, unless it is zero.
	deadline time.Time

	plan     *plan.Plan
	inputs   plan.Inputs
	journal  *journal
	monitor  *guards.Monitor
	hooks    *hooks
	headroom *headroom

	estimates *estimate.Estimator

	// planned are the cases that this run is responsible for, in the plan's order. cases are
	// the same, with each that fit has found in the place of its unfitted one.
	planned, cases []*results.Case
	// constants are those of the whole plan, so that every shard and selection gives a case the same label.
	constants results.Constants
	// searched are the unfitted cases whose search has ended in this run: true if nothing fitted.
	searched map[*results.Case]bool
	// settled are the cases that failed in this run, or that it gave up on.
	settled  map[*results.Case]bool
	streak   streak
	held     map[string]bool // engines, by name; see holdIfMistyped
	budget   retakeBudget
	states   sharedStates
	progress Progress
}

// A strategy chooses which of the runner's cases to measure, until it has no more to
// ask. It returns the first error of measure.
type strategy func(*runner, context.Context) error

// Run measures whatever the sweep's results lack. The summary is nil if the run
// could not begin; otherwise it is valid even with an error.
func Run(ctx context.Context, s *matrices.Sweep, options Options) (*Summary, error) {
	return runWith(ctx, s, options, "run", (*runner).runMissing)
}

// runWith plans a sweep, opens its results, and lets a strategy launch cases. command
// names the run in the ledger.
func runWith(ctx context.Context, s *matrices.Sweep, options Options, command string, strategy strategy) (_ *Summary, err error) {
	defer func() {
		if diskFull(err) { // every write that followed has failed too
			first, _, _ := strings.Cut(err.Error(), "\n")
			err = fmt.Errorf("%s; nothing that was measured is lost: free some space and run again", first)
		}
	}()
	r, err := newRunner(ctx, s, options, command)
	if err != nil {
		return nil, err
	}
	if err = r.begin(ctx); err == nil {
		err = r.withDeadline(ctx, func(r *runner, ctx context.Context) error {
			if err := strategy(r, ctx); err != nil {
				return err
			}
			if err := r.retryUnplanned(ctx); err != nil {
				return err
			}
			return r.proveLeader(ctx)
		})
	}
	err = errors.Join(err, r.states.close())
	r.cases = results.WithFitted(r.planned, nil)
	hookErr := r.hooks.afterRun(ctx)
	if hookErr != nil && !diskFull(hookErr) && (ctx.Err() != nil || diskFull(err)) { // the run's error will not show it
		r.log.Warn().Str("hook", runHooks.closing).Err(hookErr).Msg("{error}")
	}
	err = errors.Join(err, hookErr, r.journal.writer.Close())
	return &Summary{r.journal.Results, r.cases, r.saveReport()}, cmp.Or(err, r.shortfall())
}

// newRunner does all that can be refused before anything is written, then locks the
// results and builds the engines from source. The caller must close its journal.
func newRunner(ctx context.Context, s *matrices.Sweep, options Options, command string) (*runner, error) {
	log, monitor := options.Log, guards.Open(os.Environ())
	monitor.SharesCPU = options.Shard.Count > 1
	if err := monitor.Enforceable(s.OwnGuards); err != nil {
		return nil, plan.Mistake(s.File, err)
	}
	p, err := plan.New(ctx, s, options.Dir, log)
	if err != nil {
		return nil, err
	}
	for _, text := range []string{options.Where, options.Redo} {
		if _, err := p.Selector(text); err != nil {
			return nil, err
		}
	}
	if p.Dir, err = filepath.Abs(p.Dir); err != nil {
		return nil, err
	}
	run := receipts.Run{Command: command, Version: options.Version, Machine: monitor.Machine(), Shard: options.Shard.String(), Job: slurm.OwnJob()}
	journal, err := openJournal(p.Dir, run)
	if err != nil {
		return nil, err
	}
	if journal.DriverChanged(run.Machine) {
		log.Info().Str("driver", run.Machine.Driver()).Msg("the GPU driver is now {driver}, so what ran under another is measured again")
	}
	ctx, release := withWallDeadline(ctx, options.Deadline, time.Now)
	defer release()
	record := func(stage receipts.Stage) error { return journal.write(receipts.Row{Stage: &stage}) }
	if p, err = p.Build(ctx, journal.Stages, record, log); err != nil {
		return nil, errors.Join(err, journal.writer.Close())
	}
	p.Record.Rounds, p.Record.NoPrune = cmp.Or(options.Rounds, s.Rounds), options.NoPrune
	if err := p.CheckSize(); err != nil {
		return nil, errors.Join(err, journal.writer.Close())
	}
	return &runner{
		options: options, log: log, run: run, deadline: options.Deadline,
		plan: p, inputs: p.WatchInputs(), journal: journal, monitor: monitor,
		hooks:    &hooks{plan: p, journal: journal, machine: run.Machine, log: log},
		headroom: &headroom{monitor: monitor, limits: p.Record.Guards, log: log},
		settled:  map[*results.Case]bool{}, searched: map[*results.Case]bool{},
		held:      map[string]bool{},
		estimates: estimate.New(journal.Results, run.Machine.Kind, p),
		states:    sharedStates{climbing: map[string]bool{}, groups: map[string]string{}},
	}, nil
}

// begin brings the ledger up to date, and picks this run's cases.
func (r *runner) begin(ctx context.Context) (err error) {
	r.hooks.runOwed(ctx)
	removeAbandonedStates()
	if err := r.journal.adopt(r.plan, r.run); err != nil {
		return err
	}
	if reason := r.monitor.Unmeasured(); reason != "" {
		r.log.Info().Str("detail", reason).Msg("VRAM is unmeasured: {detail}")
	}
	r.noteFreeMemory()
	r.constants = results.ConstantsOf(r.journal.Cases())
	for _, id := range r.options.Shard.pick(r.plan) {
		r.planned = append(r.planned, r.journal.Case(id, r.run.Machine.Kind))
	}
	if r.planned, err = r.matching("--where", r.options.Where); err != nil {
		return err
	}
	if r.options.Redo != "" {
		if err := r.supersede(); err != nil {
			return err
		}
	}
	return r.resumeFits()
}

// noteFreeMemory tells the results what is free now, which decides what stays pruned.
func (r *runner) noteFreeMemory() { r.journal.SetFree(r.run.Machine.Kind, r.monitor.Free()) }

// matching returns those of the run's cases that an expression picks.
func (r *runner) matching(flag, text string) ([]*results.Case, error) {
	if text == "" {
		return r.planned, nil
	}
	selector, err := r.plan.Selector(text)
	if err != nil {
		return nil, err
	}
	picked := keep(r.planned, func(c *results.Case) bool {
		c = cmp.Or(c.Fitted(), c)
		return selector.Match(*c.Case, c.Outcome())
	})
	if len(picked) == 0 && r.options.Shard.Count == 0 {
		return nil, plan.SelectorError{Err: fmt.Errorf("%s %q matches no case; 'llamasweep status' lists them", flag, text)}
	}
	return picked, nil
}

// supersede records the correction that --redo asks for.
func (r *runner) supersede() error {
	cases, err := r.matching("--redo", r.options.Redo)
	if err != nil {
		return err
	}
	correction := receipts.Correction{Selector: r.options.Redo, Reason: r.options.Reason}
	for _, c := range cases {
		for _, l := range r.launchesOf(c) {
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
	path := filepath.Join(r.plan.Dir, report.FileName)
	if _, err := os.Stat(path); err == nil && r.journal.opening != nil {
		return path
	}
	path, err := report.Save(r.plan.Dir)
	if err != nil {
		r.log.Warn().Err(err).Msg("no report was written: {error}")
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
