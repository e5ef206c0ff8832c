package identity

import (
	"context"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"llamasweep/internal/wait"
	"llamasweep/launcher/process"
)

var errIgnoresArguments = errors.New(`ignores its arguments. A wrapper must pass them on to llama-server, as "$@" does; ` +
	"to turn a start script into a sweep file, use llamasweep init --from")

var (
	shellScript = regexp.MustCompile(`^#!.*\b(ba|da|z|k)?sh\b`)
	// usesArguments matches each way in which a shell script can reach its arguments.
	usesArguments = regexp.MustCompile(`\$\{?[@*1-9!]|(?i:argv)|\b(getopts|source|eval)\b|(?m:(^|[\s;&(])\.\s|\bfor\s+\w+\s*(;|$|do\b))`)
)

// ignoresArguments reports whether a script's text shows that it does. Such a script is
// not run at all, since a server that it hands to a daemon is beyond our reach.
func ignoresArguments(script string) bool {
	return shellScript.MatchString(script) && !usesArguments.MatchString(script)
}

const (
	// servingLimit is how long a llama-server that was asked no question may run. A wrapper
	// may start one to serve beside ours, just before it passes the question on.
	servingLimit = 2 * time.Second
	lookEvery    = 250 * time.Millisecond
)

var (
	llamaServer = regexp.MustCompile(`llama[-_]server|^server$`)
	// questions are the flags on which a llama-server prints something and exits.
	questions = []string{"--help", "-h", "--version", "--list-devices", "--cache-list"}
)

// startsServing returns true once a job that was asked a question runs a llama-server
// that was not, and false when ctx is done.
func startsServing(ctx context.Context, job *process.Process) bool {
	serves := func(argv []string) bool {
		return llamaServer.MatchString(filepath.Base(argv[0])) &&
			!slices.ContainsFunc(argv, func(word string) bool { return slices.Contains(questions, word) })
	}
	for served := time.Duration(0); served < servingLimit; {
		if wait.Sleep(ctx, lookEvery); ctx.Err() != nil {
			return false
		}
		if served += lookEvery; !slices.ContainsFunc(job.Commands(), serves) {
			served = 0
		}
	}
	return true
}
