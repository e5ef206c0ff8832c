package plan

import (
	"context"
	"errors"
	"os"

	"llamasweep/guards"
	"llamasweep/launcher"
	"llamasweep/receipts"
	"llamasweep/receipts/ledger"
	"llamasweep/receipts/results"
	"llamasweep/sweep/estimate"
)

// questions is how often a preview runs llama-fit-params, at up to a second each. The other
// cases are estimated from the nearest answer.
const questions = 6

// Preview is what a run of a plan would do on this machine.
type Preview struct {
	Cases []Expectation
	// SecondsLeft is nil until there are results to learn from.
	SecondsLeft *float64
}

// Expectation is where a case stands, and what one launch of it should take.
type Expectation struct {
	*receipts.Case
	// Expected is the case that an unfitted one should become.
	Expected *receipts.Case
	Outcome  receipts.Outcome
	Detail   string
	estimate.Memory
	// Skipped is set if run would leave the case out on that estimate.
	Skipped bool
	Seconds *float64
	// Unbuilt is set if the case has no command yet, as its engine is still to be built.
	Unbuilt bool
}

// Preview sets the cases that match an expression against the results so far, and
// estimates what they need. It writes nothing.
func (p *Plan) Preview(ctx context.Context, where string) (preview Preview, err error) {
	selector, err := p.Selector(where)
	if err != nil {
		return preview, err
	}
	monitor := guards.Open(os.Environ())
	machine := monitor.Machine()
	view, err := p.view(machine, monitor.Free())
	if err != nil {
		return preview, err
	}
	estimates, measured := estimate.New(view, machine.Kind, p), len(view.Launches) > 0
	var open []*results.Case
	var commands []*launcher.Command
	preview.Cases = make([]Expectation, 0, len(p.Commands))
	for _, command := range p.Commands {
		e := Expectation{Case: &command.Case, Outcome: receipts.Pending}
		var c *results.Case
		if e.Skip != "" {
			e.Outcome, command = receipts.Unsupported, nil
		} else if len(e.Argv) == 0 && e.Fit == "" && p.Engine(e.Case).Source != nil {
			e.Unbuilt, e.Detail, command = true, notBuilt, nil
		} else if measured {
			if c = view.Case(e.ID, machine.Kind); c.FitHolds() {
				command, c = p.Candidate(c.ID, c.Fitted().ID), c.Fitted()
			}
			e.Case = c.Case
			e.Outcome, e.Detail = c.Status()
			e.Seconds = estimates.Seconds(c, c.Work)
		}
		if selector.Match(*e.Case, e.Outcome) {
			preview.Cases, commands = append(preview.Cases, e), append(commands, command)
			if c != nil && e.Outcome == receipts.Pending {
				open = append(open, c)
			}
		}
	}
	preview.estimateMemory(ctx, estimates, commands)
	if measured {
		for i := range preview.Cases {
			e := &preview.Cases[i]
			e.Skipped = e.CannotFit() && estimates.Skips(view.Case(e.ID, machine.Kind))
		}
		preview.SecondsLeft = estimates.SecondsLeft(open, p.Record.Rounds)
	}
	return preview, ctx.Err()
}

// estimateMemory takes the command of each case, or nil for one that has none.
func (preview Preview) estimateMemory(ctx context.Context, estimates *estimate.Estimator, commands []*launcher.Command) {
	expected := func(i int) *launcher.Command {
		if command := commands[i]; command != nil && command.Case.Unfitted() {
			return estimates.ExpectedFit(&command.Case)
		}
		return commands[i]
	}
	// A prime stride spreads the questions over the whole matrix.
	const stride, lookedAt = 104_729, 1000
	for i, left := 0, questions; i < min(len(commands), lookedAt) && left > 0; i++ {
		if estimates.AskOf(ctx, expected(i*stride%len(commands))) {
			left--
		}
	}
	for i := range preview.Cases {
		e, command := &preview.Cases[i], expected(i)
		if e.Memory = estimates.MemoryOf(command); command != commands[i] && command != nil {
			e.Expected = &command.Case
		}
	}
}

// view returns the results as a run of the plan would find them on a machine.
// While there are none, they lack the plan's cases, which a large plan would pay for.
func (p *Plan) view(machine receipts.Machine, free receipts.Free) (*results.Results, error) {
	view, err := results.Load(p.Dir)
	if errors.Is(err, ledger.ErrNoLedger) {
		view = results.New()
	} else if err != nil {
		return nil, err
	}
	view.Add("", view.RunRow(receipts.Run{Machine: machine}))
	record := p.Record
	if len(view.Launches) == 0 {
		record.Cases = nil
	}
	for _, id := range record.Cases {
		view.Add("", receipts.Row{Case: &p.byID[id].Case})
	}
	view.Add("", receipts.Row{Plan: &record})
	view.SetFree(machine.Kind, free)
	return view, nil
}
