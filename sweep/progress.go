package sweep

import (
	"context"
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

func (l *launch) setStep(step Step) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.step = step
}

func (l *launch) currentStep() Step {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.step
}

// oversee reports progress until ctx is done, and aborts the launch if it breaks
// a guard on memory.
func (l *launch) oversee(ctx context.Context) {
	now := l.progress
	now.Case, now.Round, now.Rounds = l.c.Label(), l.round, l.plan.Record.Rounds
	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	for {
		if l.Progress != nil {
			now.Step, now.Sample = l.currentStep(), l.watch.Latest()
			l.Progress(now)
		}
		select {
		case <-ctx.Done():
			return
		case breach := <-l.watch.Breaches():
			l.abort(broke(breach))
		case <-ticker.C:
		}
	}
}
