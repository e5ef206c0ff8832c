// Package probes measures a running server: it builds prompts, sends them, and
// checks that the server did as asked. It knows URLs, and no processes.
//
// New turns a workload into a Suite. Suite.Work says what a case must measure,
// client.Connect gives a Client for its server, and Suite.Run measures what is missing.
package probes

import (
	"context"
	"fmt"

	"llamasweep/probes/client"
	"llamasweep/receipts"
)

// Probe is one kind of measurement. It keeps no state of a launch.
type Probe interface {
	// Work says what to measure in a case, given the probe's resolved depths. Its
	// Method covers the probe's own settings, less depths and counts; the Suite
	// adds the name, the text, the sampling and the thinking.
	Work(depths []int, asked receipts.Settings) receipts.Work
	// Measure takes one unit; the caller fills in the Unit. An error ends the
	// launch, so whatever the server survives belongs in the measurement.
	Measure(ctx context.Context, s *Session, unit receipts.Unit) (receipts.Measurement, error)
}

// Climber is a probe that shares the ladder's prefill. Its units are measured
// while the server holds the text up to their depth; those of any other probe
// run after the ladder.
type Climber interface {
	Probe
	// Reach is how many tokens short of its depth a unit's prompts leave the
	// text: for a probe that calls Session.Ask, Session.EndingLength.
	Reach(ctx context.Context, s *Session, unit receipts.Unit) (int, error)
}

// Preparer is a probe with requests to make once a launch, before the ladder's
// prefill, which they would discard.
type Preparer interface {
	Prepare(ctx context.Context, s *Session) error
}

// Refuses says why a probe cannot run on a server with that API, or is "".
func Refuses(probe, api string) string {
	if kindOf(probe).needsTokens && !client.BackendOf(api).TakesTokens() {
		return fmt.Sprintf("%s needs token ids, which api: %s does not give", probe, api)
	}
	return ""
}

// Recorder is told what a run measures, and says what it need not.
type Recorder interface {
	// Need reports whether the unit is still to be measured. It is asked again
	// just before the unit's turn, which is how a precision ends the repeats.
	Need(receipts.Unit) bool
	// Begin comes before the requests of each take of a unit, including any
	// prefill that the unit is the first to need.
	Begin(receipts.Unit)
	// Record takes a measurement without its Launch and Usage. If it answers
	// again, all that was done since Begin is done once more.
	Record(receipts.Measurement) (again bool, err error)
	// Progress names the phase (PhaseWarmUp, PhasePrefill or a probe), the depth
	// in hand, and the tokens done of the request in hand.
	Progress(phase string, depth, done, total int)
}

// The phases that are not probes.
const (
	PhaseWarmUp  = "warm-up"
	PhasePrefill = "prefill"
)

// kind is a probe's name in the sweep file, and how to make it. Make gives a nil
// Probe if the workload leaves it off.
type kind struct {
	name string
	make func(receipts.Workload) (Probe, error)
	// needsTokens is set if the probe cannot work through chats alone.
	needsTokens bool
	// neverSamples is set if the way in which tokens are picked cannot affect it.
	neverSamples bool
}

// kinds lists the probes in the order in which they run.
var kinds = []kind{
	{name: "speed", make: newSpeed},
	{name: "retrieval", make: newRetrieval},
	{name: "fidelity", make: newFidelity, needsTokens: true, neverSamples: true},
	{name: "tasks", make: newTasks},
	{name: "load", make: newLoad},
	{name: "transport", make: newTransport},
	{name: "reuse", make: newReuse}, // last, since a goal's chats leave every slot and the host's cache full
}

// kindOf gives the zero kind for a probe that is not of this package.
func kindOf(name string) kind {
	for _, k := range kinds {
		if k.name == name {
			return k
		}
	}
	return kind{}
}
