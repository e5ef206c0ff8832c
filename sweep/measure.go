package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/rs/zerolog"

	"llamasweep/internal/wait"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// maxAttempts is how many launches in a row may fail through the environment's
// fault, and measure nothing, before the run moves on to another case.
const maxAttempts = 3

// task is what a launch is asked to do: take whatever one round of a case lacks of
// some work, which is the case's own or a part of it.
type task struct {
	c     *results.Case
	round int
	work  []receipts.Work
	retry bool // as Options.Retry
	// inFull takes only what was sampled, and borrows no state. With proof, it takes a fresh prompt
	// that proves the samples, after any of a round's work.
	inFull, proof bool
}

func (t task) missing() (units []receipts.Unit) {
	for _, work := range t.work {
		for unit := range work.Units {
			if t.needs(unit) {
				units = append(units, unit)
			}
		}
	}
	return units
}

func (t task) needs(unit receipts.Unit) bool {
	if !t.inFull || t.proof {
		return t.c.Needs(t.round, unit, t.retry)
	}
	// New repeats may fail to agree where the sampled ones did, and then need more.
	first := unit
	first.Repeat = 1
	return t.c.Measurement(t.round, unit).IsSampled() || t.c.Measurement(t.round, first) != nil && !t.c.Has(t.round, unit)
}

// only narrows the task to some of its work.
func (t task) only(work ...receipts.Work) task {
	t.work = work
	return t
}

// variables describe the task to the user's commands.
func (t task) variables() []string {
	return append(caseVariables(t.c), "LLAMASWEEP_ROUND="+strconv.Itoa(t.round))
}

// measure takes whatever one round of a case lacks of work. It is the one step that
// a strategy calls. The server has one launch, and each program that runs in its place
// another, so that their memory and their failures stay apart. The case's failure is
// no error: an error ends the run.
func (r *runner) measure(ctx context.Context, c *results.Case, round int, work []receipts.Work) error {
	if c.Unfitted() {
		_, err := r.fit(ctx, c, func(candidate *results.Case) []receipts.Work { return candidate.Work })
		return err
	}
	defer r.refreshCases()
	whole := task{c: c, round: round, work: work, retry: r.options.Retry}
	tasks := []task{whole.only(slices.DeleteFunc(slices.Clone(work), r.plan.InPlace)...)}
	for _, w := range work {
		if r.plan.InPlace(w) {
			tasks = append(tasks, whole.only(w))
		}
	}
	for i, t := range tasks {
		if len(tasks) > 1 && len(t.missing()) == 0 {
			continue
		}
		if i > 0 && r.settled[c] {
			break
		}
		if err := r.launchUntilSettled(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

// launchUntilSettled launches a task until it is done, the case has failed through its
// own fault, or maxAttempts launches in a row have measured nothing.
func (r *runner) launchUntilSettled(ctx context.Context, t task) error {
	c := t.c
	if r.held[c.Engine] {
		r.settled[c] = true
		return nil
	}
	if path := r.inputs.Changed(r.plan.Command(c.ID)); path != "" {
		r.logFor(t).Warn().Str("path", path).Msg("not launched, since {path} has changed during this run")
		r.settled[c] = true
		return nil
	}
	// With --retry a launch may record again what stays invalid, so only a fall in
	// what is missing counts as progress.
	leastMissing := len(t.missing())
	for attempt := 1; ; attempt++ {
		if err := r.reasonToStop(ctx); err != nil {
			return err
		}
		if err := r.hooks.beforeRun(ctx); err != nil {
			return err
		}
		l, err := r.launchOnce(ctx, t, attempt == maxAttempts)
		if err != nil {
			return err
		}
		l.logEnd(r.cases)
		l.logSharing()
		failure := l.end.Failure
		switch {
		case l.end.Outcome == receipts.Interrupted:
			return context.Cause(ctx)
		case failure == nil:
			r.streak = streak{}
			r.settled[c] = c.Outcome().Failed()
			r.holdIfMistyped(l)
			return nil
		case failure.Cause == receipts.Escaped:
			return errors.New("stopped early: " + failure.Detail)
		}
		if err := r.monitor.Lost(c.Env); err != nil {
			return fmt.Errorf("stopped early: %w; once the GPU is back, run again to go on", err)
		}
		if missing := len(t.missing()); missing < leastMissing {
			leastMissing, attempt = missing, 0
		}
		if !failure.Again || attempt == maxAttempts {
			r.settled[c] = true
			return r.checkStreak(l)
		}
		// Whatever got in the way may need a moment to pass.
		wait.Sleep(ctx, time.Duration(attempt*attempt)*250*time.Millisecond)
	}
}

// reasonToStop returns why no further launch may begin, or nil.
func (r *runner) reasonToStop(ctx context.Context) error {
	if !r.deadline.IsZero() && time.Now().After(r.deadline) {
		return errOutOfTime
	}
	return context.Cause(ctx)
}

// launchOnce makes one launch, between the case's hooks, and records its start and
// its end. An error ends the run.
func (r *runner) launchOnce(ctx context.Context, t task, lastAttempt bool) (*launch, error) {
	if err := r.hooks.promise(caseHooks, t.c); err != nil {
		return nil, err
	}
	hookErr := r.hooks.run(ctx, caseHooks.opening, t.c, t.variables())
	l := r.newLaunch(t)
	defer func() {
		r.hooks.runClosing(ctx, caseHooks.closing, t.c, append(t.variables(), "LLAMASWEEP_OUTCOME="+string(l.end.Outcome)))
		r.noteFreeMemory()
	}()
	if hookErr == nil && r.plan.Engine(t.c.Case).URL == "" {
		l.freeBefore = r.headroom.await(ctx, t.c.Env)
	}
	start := time.Now()
	row := receipts.Launch{ID: l.id, Case: t.c.ID, Round: t.round, Free: l.freeBefore, Program: l.programArgv(), InFull: t.inFull}
	if err := r.journal.write(receipts.Row{Launch: &row}); err != nil {
		return nil, err
	}
	var err error
	if hookErr != nil {
		l.fail(ctx, launchFailure{receipts.Crashed, receipts.Failure{Detail: hookErr.Error(), Again: true}})
	} else {
		var found evidence
		if found, err = l.run(ctx); err != nil {
			l.end.Outcome, l.end.Failure = receipts.Interrupted, &receipts.Failure{Detail: err.Error(), Again: true}
		} else if found.cause != nil {
			l.fail(ctx, r.judge(l, found, lastAttempt))
		}
	}
	l.end.WallSeconds, l.end.Files = time.Since(start).Seconds(), l.files.kept
	end := l.end // the results would keep all of l alive through a pointer into it
	return l, errors.Join(err, r.journal.write(receipts.Row{End: &end}))
}

func (r *runner) newLaunch(t task) *launch {
	// The kind keeps apart machines of one name whose results are merged.
	id := fmt.Sprintf("%s-%.4s-%06d", r.journal.worker, t.c.Kind, len(r.journal.Launches)+1)
	progress := r.progress
	progress.Case, progress.Round, progress.Rounds = r.constants.Label(t.c), t.round, r.plan.Record.Rounds
	return &launch{
		id: id, task: t, plan: r.plan, journal: r.journal, monitor: r.monitor, budget: &r.budget,
		log:      r.logFor(t).With().Str("launch", id).Logger(),
		files:    &launchFiles{dir: r.plan.Dir},
		states:   r.statesFor(t),
		progress: &launchProgress{current: progress, show: r.options.Progress},
		end:      receipts.End{Launch: id, Outcome: receipts.OK},
	}
}

// logFor returns a logger whose lines say which case and round they are about.
func (r *runner) logFor(t task) *zerolog.Logger {
	return new(r.log.With().Str("case", t.c.ID).Str("label", r.constants.Label(t.c)).
		Int("round", t.round).Int("rounds", max(r.plan.Record.Rounds, t.round)).Logger())
}
