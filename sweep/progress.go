package sweep

import (
	"sync"
	"time"

	"llamasweep/receipts"
)

const (
	phaseLoad        = "loading"
	progressInterval = 250 * time.Millisecond
)

// Progress is where a run stands at one moment.
type Progress struct {
	Case          string
	Round, Rounds int
	// Waiting counts the cases still to come in this round.
	Waiting int
	Step
	Sample receipts.Sample
	// Finish is when the run is expected to end; zero if that is unknown.
	Finish time.Time
}

// Step is what a launch is doing. Done and Total count the tokens of the request in hand.
type Step struct {
	Phase              string
	Depth, Done, Total int
}

// launchProgress passes a launch's steps on to the user. It is safe for concurrent use.
type launchProgress struct {
	show    func(Progress) // may be nil
	mutex   sync.Mutex
	current Progress
}

func (p *launchProgress) set(step Step) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.current.Step = step
}

func (p *launchProgress) step() Step {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.current.Step
}

func (p *launchProgress) report(sample receipts.Sample) {
	p.mutex.Lock()
	now := p.current
	p.mutex.Unlock()
	if p.show != nil {
		now.Sample = sample
		p.show(now)
	}
}
