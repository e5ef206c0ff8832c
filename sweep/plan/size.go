package plan

import (
	"fmt"

	"llamasweep/matrices"
	"llamasweep/receipts/results"
)

// The most measurements that one launch, and all of a sweep, may ask for.
const (
	maxPerLaunch = 100_000
	maxPerSweep  = 100_000_000
)

// CheckSize refuses a plan whose counts, each within its own limit, multiply to more
// than a run could hold or finish.
func (p *Plan) CheckSize() error {
	total := 0
	for _, command := range p.Commands {
		units := 0
		for _, work := range command.Case.Work {
			units += work.UnitsPerRepeat() * work.Repeats
		}
		if depth := results.Deepest(command.Case.Work...); depth > matrices.MaxTokens {
			return fmt.Errorf("a depth of %d tokens is over the limit of %d", depth, matrices.MaxTokens)
		}
		if units > maxPerLaunch {
			return fmt.Errorf("a case has %d measurements in each round, over the limit of %d; give fewer depths, tasks or repeats", units, maxPerLaunch)
		}
		total += units * p.Record.Rounds
	}
	if total > maxPerSweep {
		return fmt.Errorf("the sweep has %d measurements, over the limit of %d; give fewer cases, rounds or repeats", total, maxPerSweep)
	}
	return nil
}
