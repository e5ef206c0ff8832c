package sweep

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"syscall"

	"llamasweep/probes/client"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/secrets"
)

var (
	errExited   = errors.New("the server exited")
	errQuitting = errors.New("the server was told to exit from outside")
)

// trouble is all that is known of why a launch fell short.
type trouble struct {
	// cause is what ended the work; nil if it was finished.
	cause error
	// outcome and diagnosis are what the log and the exit say, if anything.
	outcome   receipts.Outcome
	diagnosis *receipts.Failure
	// ours is a failure to keep the results, which ends the run.
	ours error
}

func diskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

func startTrouble(err error) trouble {
	if diskFull(err) {
		return trouble{cause: err, ours: err}
	}
	return trouble{cause: &verdict{receipts.Crashed, receipts.Failure{Detail: "it could not be started: " + err.Error(), Again: true}}}
}

// ledgerError is a row that could not be written.
type ledgerError struct{ error }

// verdict is our own reason to end a launch.
type verdict struct {
	outcome receipts.Outcome
	failure receipts.Failure
}

func (v *verdict) Error() string { return v.failure.Detail }

func broke(breach receipts.Breach) *verdict {
	return &verdict{receipts.Guard, receipts.Failure{Detail: results.Describe(breach), Breach: &breach}}
}

func timedOut(guard string, limit receipts.Seconds, what string) *verdict {
	return &verdict{receipts.Timeout, receipts.Failure{
		Detail: fmt.Sprintf("%s %s (%s)", what, duration(limit), guard),
		Breach: &receipts.Breach{Guard: guard, Limit: float64(limit), Value: float64(limit)},
	}}
}

// judge gives the launch its outcome.
func (l *launch) judge(ctx context.Context, t trouble) {
	if t.cause == nil {
		return
	}
	v := l.explain(t)
	failure := &v.failure
	failure.Depth = l.currentStep().Depth
	switch {
	case failure.Cause == receipts.Killed && l.watch.OOMKilled():
		v.outcome, failure.Cause, failure.Device = receipts.OutOfMemory, "", "host"
		failure.Detail = "the kernel killed the server for lack of memory"
	case failure.Cause == receipts.PortInUse, l.monitor.Lost(l.c.Env) != nil:
		failure.Again = true
	case failure.Cause == receipts.Killed, failure.Cause == receipts.Connection, failure.Cause == receipts.Unexplained:
		failure.Again = !l.lastAttempt // three times over, it is no accident
	}
	if l.robbed(lacked(v), l.monitor.Free()) {
		failure.Again, failure.Detail = true, failure.Detail+", while another process was taking or freeing memory"
	}
	l.fail(ctx, v.outcome, failure)
}

// lacked returns the kinds of memory of which a launch found too little free.
func lacked(v verdict) results.Memory {
	switch failure := v.failure; {
	case failure.Breach != nil:
		return map[string]results.Memory{"min_free_vram": results.VRAM, "min_free_ram": results.RAM}[failure.Breach.Guard]
	case v.outcome == receipts.OutOfMemory:
		return results.DeviceMemory(failure.Device)
	}
	return 0
}

// fail ends the launch with a failure, unless it only failed because the run was stopped.
func (l *launch) fail(ctx context.Context, outcome receipts.Outcome, failure *receipts.Failure) {
	if ctx.Err() != nil {
		outcome, failure = receipts.Interrupted, &receipts.Failure{Detail: "the run was stopped", Depth: failure.Depth, Again: true}
	}
	failure.Detail = secrets.Redact(failure.Detail)
	l.end.Outcome, l.end.Failure = outcome, failure
}

// explain picks the best account of a failure. The log outranks what a client
// saw: a stall or an error frame is often the echo of an allocation that failed.
func (l *launch) explain(t trouble) verdict {
	var own *verdict
	var refusal *client.ServerError
	errors.As(t.cause, &own)
	detail := t.cause.Error()
	switch {
	case own != nil && own.outcome != receipts.Timeout:
		return *own
	case errors.Is(t.cause, client.ErrNotOurs):
		return verdict{receipts.Crashed, receipts.Failure{Cause: receipts.PortInUse, Detail: detail}}
	case t.diagnosis != nil:
		return verdict{t.outcome, *t.diagnosis}
	case own != nil:
		return *own
	case errors.Is(t.cause, errQuitting):
		return verdict{receipts.Crashed, receipts.Failure{Cause: receipts.Killed, Detail: errQuitting.Error()}}
	case errors.Is(t.cause, client.ErrStalled):
		return *timedOut("stall_timeout", l.plan.Record.Guards.StallTimeout, "the server made no progress for")
	case errors.Is(t.cause, client.ErrBroken):
		return verdict{receipts.Crashed, receipts.Failure{Cause: receipts.Connection, Detail: detail}}
	case errors.As(t.cause, &refusal) && refusal.Status == http.StatusBadRequest:
		return verdict{receipts.Invalid, receipts.Failure{Detail: detail}}
	}
	return verdict{receipts.Crashed, receipts.Failure{Detail: detail}}
}
