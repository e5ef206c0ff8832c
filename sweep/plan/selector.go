package plan

import (
	"llamasweep/matrices"
	"llamasweep/receipts"
)

// A SelectorError is a mistake in an expression that picks cases.
type SelectorError struct{ Err error }

func (e SelectorError) Error() string { return e.Err.Error() }

// Selector compiles an expression over the plan's cases.
func (p *Plan) Selector(text string) (*matrices.Selector, error) {
	var cases []receipts.Case
	for i := 0; text != "" && i < len(p.Commands); i++ {
		cases = append(cases, p.Commands[i].Case)
	}
	selector, err := matrices.NewSelector(text, cases)
	if err != nil {
		return nil, SelectorError{err}
	}
	return selector, nil
}
