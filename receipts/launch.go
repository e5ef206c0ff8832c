package receipts

import (
	"regexp"
	"strings"
)

// Outcome is how a launch ended, or where a case stands.
type Outcome string

// Pending and Pruned describe cases; Interrupted describes launches.
const (
	Pending     Outcome = "pending"
	OK          Outcome = "ok"
	OutOfMemory Outcome = "out_of_memory"
	Guard       Outcome = "guard"
	Crashed     Outcome = "crashed"
	Timeout     Outcome = "timeout"
	Invalid     Outcome = "invalid" // it ran, but not as asked
	Unsupported Outcome = "unsupported"
	Pruned      Outcome = "pruned"
	Interrupted Outcome = "interrupted"
)

// Failed reports whether a case with this outcome has failed.
func (o Outcome) Failed() bool { return o != OK && o != Pending }

// Cause refines a failed launch's outcome where the run loop acts on it.
type Cause string

// The causes.
const (
	PortInUse   Cause = "port_in_use"
	Killed      Cause = "killed"      // by a signal that neither we nor the kernel sent
	Connection  Cause = "connection"  // it broke while the server lived on
	Unexplained Cause = "unexplained" // its load failed, and its log, which may be cut short, gives no known cause
	DeviceLost  Cause = "device_lost"
	BadModel    Cause = "bad_model"
	// UnreadableModel is a file that the engine cannot load, whatever its other flags.
	UnreadableModel Cause = "unreadable_model"
	BadArgument     Cause = "bad_argument"
	MachineDown     Cause = "machine_down" // the machine restarted during the launch
	Escaped         Cause = "escaped"      // the server ran outside our process tree
)

// Launch is written before a case's server starts. Rounds count from 1.
type Launch struct {
	ID    string `json:"id"` // unique over all workers
	Case  string `json:"case"`
	Round int    `json:"round"`
	// Free is the memory that was free just before.
	Free Free `json:"free"`
	// Program is the outside benchmark that ran in place of the server, if one did,
	// with its secrets replaced.
	Program []string `json:"program,omitempty"`
	// InFull marks a launch that prefilled what earlier ones had only sampled. Its failure
	// counts although the case has all its measurements.
	InFull bool `json:"in_full,omitempty"`
}

// Ready is written once the server has produced a token.
type Ready struct {
	Launch      string   `json:"launch"`
	LoadSeconds float64  `json:"load_s"`
	Effective   Settings `json:"effective"`
	// StateMiB is the size of the KV cache and of the recurrent state, by the log.
	StateMiB *float64 `json:"state_mib,omitempty"`
	// CheckpointMiB is the part of that, over all slots, which the server copies to host RAM
	// for each checkpoint: the recurrent state and the cache of sliding-window layers.
	CheckpointMiB *float64 `json:"checkpoint_mib,omitempty"`
	// Notes say how the server departed from the plan without invalidating it,
	// such as a failure that it recovered from.
	Notes []string `json:"notes,omitempty"`
}

// Failure is why a launch did not finish its work.
type Failure struct {
	Cause  Cause  `json:"cause,omitempty"`
	Detail string `json:"detail"`
	Line   string `json:"line,omitempty"` // the deciding line of the log
	// Device is the memory that ran out: "host", a backend's name for a GPU such
	// as "CUDA0", or "" if the log does not say.
	Device string `json:"device,omitempty"`
	// Depth is that of the prompt in progress; 0 while loading.
	Depth  int     `json:"depth,omitempty"`
	Breach *Breach `json:"breach,omitempty"`
	// Again is set when the environment was at fault and the case stays open.
	Again bool `json:"again,omitempty"`
}

// End closes a launch.
type End struct {
	Launch   string   `json:"launch"`
	Outcome  Outcome  `json:"outcome"`
	Failure  *Failure `json:"failure,omitempty"`
	ExitCode *int     `json:"exit_code,omitempty"`
	Signal   string   `json:"signal,omitempty"`
	// WallSeconds runs from before the Launch row to this one. EngineSeconds is
	// the part that the engine spent loading, computing, saving or restoring states, and exiting.
	WallSeconds   float64 `json:"wall_s,omitempty"`
	EngineSeconds float64 `json:"engine_s,omitempty"`
	// HandlingSeconds is the part of the rest in which a request was open: the
	// server's reading, templating, tokenizing and answering, and the connection.
	HandlingSeconds float64 `json:"handling_s,omitempty"`
	Usage           Usage   `json:"usage,omitzero"`
	// ExpectLog says of each entry that Case.ExpectLog then had whether the log showed it.
	ExpectLog map[string]bool `json:"expect_log,omitempty"`
	// Files are the log, the samples and any artifacts.
	Files []File `json:"files,omitempty"`
}

// LogMatcher returns the test for a line of a log that holds an entry of Case.ExpectLog,
// as text or as a regular expression.
func LogMatcher(entry string) func(line string) bool {
	pattern, _ := regexp.Compile(entry) // what is no expression is still text
	return func(line string) bool {
		return strings.Contains(line, entry) || pattern != nil && pattern.MatchString(line)
	}
}

// FlagBeforeLog marks a measurement that came before a line which Case.ExpectLog asks for.
const FlagBeforeLog = "taken before the log had shown what expect_log asked for at the time"
