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

	"llamasweep/guards"
	"llamasweep/launcher/identity"
	"llamasweep/launcher/source"
	"llamasweep/matrices"
	"llamasweep/receipts"
	"llamasweep/receipts/goals"
	"llamasweep/receipts/ledger"
	"llamasweep/receipts/results"
	"llamasweep/sweep/bisect"
	"llamasweep/sweep/plan"
)

// bisection builds and launches what a search asks for. Each step is a run of its own,
// of a sweep with one case at two commits, and all go into one results folder.
type bisection struct {
	sweep   *matrices.Sweep
	point   matrices.Point
	options Options
	commits []source.Commit
	machine receipts.Machine
	// subject is what every step measures, and is part of its plan's name.
	subject  string
	metric   results.Metric
	launches map[[2]int]int // by the commits of each step
}

// Bisect looks for the first commit after good, up to bad, at which one case of a sweep is
// worse. Options.Rounds is the most that a step may take. The verdict is nil unless the
// ends were compared; otherwise it is valid even with an error.
func Bisect(ctx context.Context, s *matrices.Sweep, options Options, good, bad string) (*bisect.Verdict, error) {
	b := &bisection{sweep: s, options: options, machine: guards.Open(os.Environ()).Machine(), launches: map[[2]int]int{}}
	var err error
	if b.point, err = pointToBisect(s, options.Where); err != nil {
		return nil, err
	}
	if f := s.Probes.Fidelity; goals.Of(s.Goal).ByQuality && f.MaxKL == 0 && f.MinTop1 == 0 {
		return nil, plan.Mistake(s.File, errors.New("bisect needs a limit to tell a loss of quality: add one such as "+
			"probes: {fidelity: {max_kl: 0.01}}, or take the goal out to look for a slowdown"))
	}
	if b.commits, err = plan.Commits(ctx, b.point.Engine, good, bad); err != nil {
		return nil, plan.SelectorError{Err: fmt.Errorf("the source of engine %s: %w", b.point.Engine.Name, err)}
	}
	dir := cmp.Or(options.Dir, strings.TrimSuffix(plan.ResultsDir(s.File), ".results")+".bisect.results")
	if b.options.Dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	label := (&results.Case{Case: new(b.point.Labels())}).Label()
	b.subject, b.options.Where, b.options.Rounds = label, "", 0
	if patch, err := os.ReadFile(string(b.point.Engine.Source.Patch)); err == nil {
		b.subject += fmt.Sprintf(" with patch %.12s", receipts.Hash(patch))
	}
	options.Log.Info().Str("settings", label).Int("commits", len(b.commits)-1).Msg("bisecting with the case {settings}; commits to search: {commits}")

	result, err := bisect.Search(len(b.commits), cmp.Or(options.Rounds, bisect.DefaultRounds), func(step bisect.Step) (bisect.Evidence, error) {
		return b.take(ctx, step)
	})
	if err != nil && result.Narrowest.Fault == "" {
		return nil, err
	}
	verdict := bisect.NewVerdict(result, b.commits, b.metric)
	verdict.Case, verdict.Results = label, dir
	for _, count := range b.launches {
		verdict.Launches += count
	}
	return verdict, cmp.Or(err, verdict.Err())
}

// take returns enough evidence for a step, from the ledger if it is there.
func (b *bisection) take(ctx context.Context, step bisect.Step) (e bisect.Evidence, err error) {
	good, tried := b.commits[step.Good], b.commits[step.Tried]
	s := b.sweep.AtCommits(b.point, [2]string{good.Hash, tried.Hash})
	s.Name = fmt.Sprintf("%s, %s, from %.10s to %.10s", s.Name, b.subject, good.Hash, tried.Hash)
	past, err := b.recorded(ctx, s)
	if err != nil {
		return e, err
	}
	if past != nil {
		if _, e, err = b.read(past, step); err == nil && step.Enough(e) && (e.Fault == "" || !b.options.Retry) {
			return e, nil
		}
	}
	b.options.Log.Info().Str("good", good.Hash[:10]).Str("commit", tried.Hash[:10]).Str("subject", tried.Subject).
		Msg("trying {commit} against {good}: {subject}")
	decided := false
	_, err = runWith(ctx, s, b.options, "bisect", func(r *runner, ctx context.Context) (err error) {
		// With no cases of its own, the run takes no commit's failure for its own, and
		// shares no state: every launch prefills in full.
		r.planned, r.cases = nil, nil
		e, err = b.addRounds(ctx, r, step)
		decided = err == nil
		return err
	})
	if err == nil && !decided {
		err = fmt.Errorf("%w; run again to go on", errOutOfTime)
	}
	return e, err
}

// recorded returns the results as they stood under a step's plan, or nil if the step was
// never planned with the files as they are now. Nothing has to be built to tell.
func (b *bisection) recorded(ctx context.Context, s *matrices.Sweep) (*results.Results, error) {
	r, err := results.Load(b.options.Dir)
	if errors.Is(err, ledger.ErrNoLedger) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	hasher := identity.NewHasher(ctx, nil)
	changed := func(then receipts.File) bool {
		now, err := hasher.File(then.Path)
		return err != nil || now.SHA256 != then.SHA256
	}
	for _, p := range slices.Backward(r.PlanHistory) {
		if p.Name != s.Name || p.FileSHA256 != s.SHA256 {
			continue
		}
		var files []receipts.File
		for _, model := range p.Models {
			files = append(files, model.Files...)
		}
		r.Add(b.machine.Host, r.RunRow(receipts.Run{Machine: b.machine}))
		r.Add(b.machine.Host, receipts.Row{Plan: p})
		for _, c := range r.On(b.machine.Kind) {
			files = append(files, c.Files...)
		}
		if slices.ContainsFunc(files, changed) {
			break
		}
		return r, nil
	}
	return nil, nil
}

// read returns the sides of the step that is the results' plan, and what they show.
func (b *bisection) read(r *results.Results, step bisect.Step) (bisect.Sides, bisect.Evidence, error) {
	cases := r.On(b.machine.Kind)
	if len(cases) < 2 {
		return bisect.Sides{}, bisect.Evidence{}, errors.New("exclude removes the case; pick another with --where")
	}
	sides := bisect.Sides{Good: cases[0], Tried: cases[1], Goal: r.Plan.Goal}
	b.launches[[2]int{step.Good, step.Tried}] = len(sides.Good.Launches) + len(sides.Tried.Launches)
	b.metric = sides.Objective().Metric()
	e, err := sides.Evidence(step)
	if err != nil {
		err = fmt.Errorf("%w; mend that and run again with --retry, or start from another commit", err)
	} else if step.Seeks == "" && e.Fault == bisect.Unbuilt {
		err = fmt.Errorf("the bad commit %s cannot be built or run: %s", sides.Tried.Engine, e.Detail)
	}
	return sides, e, err
}

// addRounds launches a step's commits in turns until the search has enough. Even rounds
// go in reverse, so that a steady drift falls equally on both.
func (b *bisection) addRounds(ctx context.Context, r *runner, step bisect.Step) (bisect.Evidence, error) {
	for _, c := range r.journal.On(b.machine.Kind) {
		if !r.options.Retry || len(c.Launches) == 0 || c.Failure() == nil && !c.Outcome().Failed() {
			continue
		}
		if err := r.measure(ctx, c, c.Launches[len(c.Launches)-1].Round, c.Work); err != nil {
			return bisect.Evidence{}, err
		}
	}
	for round := 0; ; {
		sides, e, err := b.read(r.journal.Results, step)
		if err != nil || step.Enough(e) {
			return e, err
		} else if e.Rounds < round {
			return e, errors.New("a commit could not be measured, through no fault of its own; run again to go on")
		}
		turns := []*results.Case{sides.Good, sides.Tried}
		if round = e.Rounds + 1; round%2 == 0 {
			slices.Reverse(turns)
		}
		for _, c := range turns {
			if sides.Lacks(c, step, round) && !r.settled[turns[0]] {
				if err := r.measure(ctx, c, round, sides.Work(c, step, round)); err != nil {
					return e, err
				}
			}
		}
	}
}
