// Command llamasweep finds and proves the best llama-server configuration for a
// machine.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"llamasweep/matrices"
	"llamasweep/sweep/plan"
)

const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// usageError is a mistake in the command line or the sweep file.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func main() {
	// A closed terminal or pipe must not end a night's run. These signals are
	// caught rather than ignored because children inherit ignored signals.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)

	ctx, release := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, release) // a second signal ends the program at once

	os.Exit(exitCode(ctx, execute(ctx)))
}

// exitCode reports err and returns the status to exit with.
func exitCode(ctx context.Context, err error) int {
	if err == nil {
		return 0
	}
	if ctx.Err() != nil {
		fmt.Fprintln(os.Stderr, "llamasweep: interrupted")
		return exitInterrupted
	}
	writeError(err)
	if errors.As(err, new(usageError)) || errors.As(err, new(*matrices.Error)) || errors.As(err, new(plan.SelectorError)) {
		return exitUsage
	}
	return exitFailed
}
