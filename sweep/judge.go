package sweep

import (
	"errors"
	"fmt"
	"net/http"
	"syscall"

	"llamasweep/launcher"
	"llamasweep/probes/client"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

var (
	errExited   = errors.New("the server exited")
	errQuitting = errors.New("the server was told to exit from outside")
)

// evidence is all that is known of why a launch fell short.
type evidence struct {
	// cause is what ended the work; nil if it was finished.
	cause error
	// diagnosis is what the log and the exit status say; nil if they say nothing.
	diagnosis *launchFailure
}

// fatalError is a failure of our own, such as a row that could not be written. It
// ends the run, and says nothing about the case.
type fatalError struct{ error }

// launchFailure is how a launch failed. As an error, it is our own reason to end one.
type launchFailure struct {
	outcome receipts.Outcome
	failure receipts.Failure
}

func (f *launchFailure) Error() string { return f.failure.Detail }

func invalid(detail string) *launchFailure {
	return &launchFailure{receipts.Invalid, receipts.Failure{Detail: detail}}
}

func guardBroken(breach receipts.Breach) *launchFailure {
	return &launchFailure{receipts.Guard, receipts.Failure{Detail: results.Describe(breach), Breach: &breach}}
}

func timedOut(guard string, limit receipts.Seconds, what string) *launchFailure {
	return &launchFailure{receipts.Timeout, receipts.Failure{
		Detail: fmt.Sprintf("%s %s (%s)", what, limit.Duration(), guard),
		Breach: &receipts.Breach{Guard: guard, Limit: float64(limit), Value: float64(limit)},
	}}
}

func notStarted(err error) error {
	if diskFull(err) {
		return fatalError{err}
	}
	return &launchFailure{receipts.Crashed, receipts.Failure{Detail: "it could not be started: " + err.Error(), Again: true}}
}

func diskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// diagnose reads a stopped server's log and exit status.
func diagnose(server *launcher.Server) *launchFailure {
	if outcome, failure := server.Diagnose(); failure != nil {
		return &launchFailure{outcome, *failure}
	}
	return nil
}

// judge names a launch's failure, and decides whether the case is to blame. If it is
// not, the failure is marked Again.
func (r *runner) judge(l *launch, found evidence, lastAttempt bool) launchFailure {
	f := found.explain(r.plan.Record.Guards)
	failure := &f.failure
	switch {
	case r.blameSharing(l, found, f):
		failure.Again = true
	case failure.Cause == receipts.Killed && l.watch.OOMKilled():
		f.outcome, failure.Cause, failure.Device = receipts.OutOfMemory, "", "host"
		failure.Detail = "the kernel killed the server for lack of memory"
	case failure.Cause == receipts.PortInUse, r.monitor.Lost(l.task.c.Env) != nil:
		failure.Again = true
	case failure.Cause == receipts.Killed, failure.Cause == receipts.Connection, failure.Cause == receipts.Unexplained:
		failure.Again = !lastAttempt // what happens maxAttempts times in a row is the case's doing
	}
	if r.headroom.takenByOthers(f.lackedMemory(), l.freeBefore, r.monitor.Free()) {
		failure.Again = true
		failure.Detail += ", while another process was taking or freeing memory"
	}
	return f
}

// lackedMemory returns the kinds of memory of which the launch found too little free.
func (f *launchFailure) lackedMemory() results.Memory {
	switch {
	case f.failure.Breach != nil:
		return map[string]results.Memory{"min_free_vram": results.VRAM, "min_free_ram": results.RAM}[f.failure.Breach.Guard]
	case f.outcome == receipts.OutOfMemory:
		return results.DeviceMemory(f.failure.Device)
	}
	return 0
}

// explain picks the best account of a failure. The log outranks what a client saw,
// since an allocation that failed often shows as a stall or an error in the stream.
func (e evidence) explain(limits receipts.Guards) launchFailure {
	var own *launchFailure
	var refusal *client.ServerError
	errors.As(e.cause, &own)
	detail := e.cause.Error()
	switch {
	case own != nil && own.outcome != receipts.Timeout:
		return *own
	case errors.Is(e.cause, client.ErrNotOurs):
		return launchFailure{receipts.Crashed, receipts.Failure{Cause: receipts.PortInUse, Detail: detail}}
	case e.diagnosis != nil:
		return *e.diagnosis
	case own != nil:
		return *own
	case errors.Is(e.cause, errQuitting):
		return launchFailure{receipts.Crashed, receipts.Failure{Cause: receipts.Killed, Detail: errQuitting.Error()}}
	case errors.Is(e.cause, client.ErrStalled):
		return *timedOut("stall_timeout", limits.StallTimeout, "the server made no progress for")
	case errors.Is(e.cause, client.ErrBroken):
		return launchFailure{receipts.Crashed, receipts.Failure{Cause: receipts.Connection, Detail: detail}}
	case errors.As(e.cause, &refusal) && refusal.Status == http.StatusBadRequest:
		return *invalid(detail)
	}
	return launchFailure{receipts.Crashed, receipts.Failure{Detail: detail}}
}
