// Package receipts holds the record types that every other package shares.
// Package ledger stores them, and their JSON names are its format.
//
// Records hold raw facts. Whatever can be computed from them, such as a rate or
// a case's outcome, is derived in the sub-packages. A figure that may be
// unknown is a pointer, and nil is never read as zero.
package receipts

import "time"

// Format is the version of the row layout that this release writes.
const Format = 1

// Row is one entry of the ledger. Exactly one of its records is set.
type Row struct {
	Format int       `json:"format"`
	Time   time.Time `json:"time"`

	Run         *Run         `json:"run,omitempty"`
	Case        *Case        `json:"case,omitempty"`
	Plan        *Plan        `json:"plan,omitempty"`
	Launch      *Launch      `json:"launch,omitempty"`
	Ready       *Ready       `json:"ready,omitempty"`
	Measurement *Measurement `json:"measurement,omitempty"`
	End         *End         `json:"end,omitempty"`
	Stage       *Stage       `json:"stage,omitempty"`
	Hook        *Hook        `json:"hook,omitempty"`
	Correction  *Correction  `json:"correction,omitempty"`
	Fit         *Fit         `json:"fit,omitempty"`
	Estimate    *Estimate    `json:"estimate,omitempty"`
}

// Run opens the rows that one invocation wrote. The rows after it in the same
// chain belong to its machine.
type Run struct {
	Command string  `json:"command"` // run, tune or import
	Version string  `json:"version"` // of llamasweep
	Machine Machine `json:"machine"`
	Shard   string  `json:"shard,omitempty"` // "I/N"
	Job     string  `json:"job,omitempty"`   // Slurm's id for the worker
	// Follows names the workers that had written to the folder when this run began.
	// It tells a sweep that goes on under a new host name from one merged in later.
	Follows []string `json:"follows,omitempty"`
	// NewDriver is set if the machine's run before this one had another GPU driver.
	// From here on, only its launches under this run's driver count.
	NewDriver bool `json:"new_driver,omitempty"`
}

// Hook records one of the user's hooks as it starts, and again as it ends.
type Hook struct {
	Name string `json:"name"`
	Case string `json:"case,omitempty"`
	// ExitCode is nil on the row that starts the hook.
	ExitCode *int `json:"exit_code,omitempty"`
}

// Correction supersedes launches: their rows stay in the chain, and count for
// nothing else.
type Correction struct {
	Selector string   `json:"selector"`
	Reason   string   `json:"reason"`
	Launches []string `json:"launches"`
}

// Estimate says that a run left a case out, since by an estimate it cannot fit the run's hardware.
// That proves nothing: the case stays pending, and every run estimates it afresh.
type Estimate struct {
	Case     string  `json:"case"`
	ShortMiB float64 `json:"short_mib"`
}

// Stage is one step in building an engine from source.
type Stage struct {
	Engine  string  `json:"engine"`
	Name    string  `json:"name"`
	OK      bool    `json:"ok"`
	Detail  string  `json:"detail,omitempty"`
	Seconds float64 `json:"seconds"`
	Files   []File  `json:"files,omitempty"`
}
