package plan

import (
	"errors"
	"os"

	"llamasweep/guards"
	"llamasweep/receipts"
	"llamasweep/receipts/ledger"
	"llamasweep/receipts/results"
	"llamasweep/sweep/forecast"
)

// Preview is what a run of a plan would do on this machine.
type Preview struct {
	Cases []Expectation
	// SecondsLeft is nil until there are results to learn from.
	SecondsLeft *float64
}

// Expectation is where a case stands, and what one launch of it should take.
type Expectation struct {
	*receipts.Case
	Outcome          receipts.Outcome
	Detail           string
	VRAMMiB, Seconds *float64
	// Unbuilt is set if the case has no command yet, as its engine is still to be built.
	Unbuilt bool
}

// Preview sets the cases that match an expression against the results so far.
// It writes nothing.
func (p *Plan) Preview(where string) (preview Preview, err error) {
	selector, err := p.Selector(where)
	if err != nil {
		return preview, err
	}
	view, kind, err := p.view()
	if err != nil {
		return preview, err
	}
	var f *forecast.Forecast
	if view != nil {
		f = forecast.New(view, kind)
	}
	var open []*results.Case
	preview.Cases = make([]Expectation, 0, len(p.Commands))
	for _, command := range p.Commands {
		e := Expectation{Case: &command.Case, Outcome: receipts.Pending}
		var c *results.Case
		if e.Skip != "" {
			e.Outcome = receipts.Unsupported
		} else if len(e.Argv) == 0 && p.Engine(e.Case).Source != nil {
			e.Unbuilt, e.Detail = true, notBuilt
		} else if view != nil {
			c = view.Case(e.ID, kind)
			e.Outcome, e.Detail = c.Status()
			e.VRAMMiB, e.Seconds = f.PeakVRAM(c), f.Seconds(c, c.Work)
		}
		if selector.Match(command.Case, e.Outcome) {
			preview.Cases = append(preview.Cases, e)
			if c != nil && e.Outcome == receipts.Pending {
				open = append(open, c)
			}
		}
	}
	if f != nil {
		preview.SecondsLeft = f.SecondsLeft(open)
	}
	return preview, nil
}

// view returns the results as a run of the plan would find them, and this
// machine's kind. They are nil if there are none.
func (p *Plan) view() (view *results.Results, kind string, err error) {
	view, err = results.Load(p.Dir)
	if errors.Is(err, ledger.ErrNoLedger) {
		return nil, "", nil
	} else if err != nil {
		return nil, "", err
	}
	machine := guards.Open(os.Environ()).Machine()
	view.Add("", receipts.Row{Run: &receipts.Run{Machine: machine}})
	for _, command := range p.Commands {
		view.Add("", receipts.Row{Case: &command.Case})
	}
	view.Add("", receipts.Row{Plan: &p.Record})
	return view, machine.Kind, nil
}
