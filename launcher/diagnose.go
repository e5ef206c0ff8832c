package launcher

import (
	"slices"

	"llamasweep/launcher/serverlog"
	"llamasweep/receipts"
)

// outsideSignals are sent to a process; none arises from its own faults.
var outsideSignals = []string{"SIGKILL", "SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT"}

// Diagnose says what went wrong, from the whole log and then from how the server
// ended. Call it after Stop. It returns "" and nil if it finds nothing wrong: we
// stopped the server, and its log shows no fault that it did not recover from.
// The log's end is not enough, since running out of memory often ends in a crash many lines later.
func (s *Server) Diagnose() (receipts.Outcome, *receipts.Failure) {
	var fault, last *serverlog.Fault
	s.Observed(func() { fault, last = s.facts.Fault(), s.facts.LastError() })
	exit := s.Ended()
	if signal := exit.FatalSignal(); fault == nil && !exit.Stopped && !exit.OK() && signal != "SIGILL" && !slices.Contains(outsideSignals, signal) {
		fault = last
	}
	if fault != nil {
		fault.Line = s.Quote(fault.Line)
		if fault.Outcome != receipts.OutOfMemory { // its class alone does not say what to mend
			fault.Detail += ": " + fault.Line
		} else if fault.Device != "" {
			fault.Detail += " on " + fault.Device
		}
		return fault.Outcome, &fault.Failure
	}
	if exit.Stopped {
		return "", nil
	}
	failure := &receipts.Failure{Detail: "the server ended with " + exit.String(), Line: s.LastLine()}
	loaded := s.answered || s.loaded()
	switch signal := exit.FatalSignal(); {
	case slices.Contains(outsideSignals, signal):
		failure.Cause, failure.Detail, failure.Line = receipts.Killed, "the server was ended by "+signal+" from outside", ""
	case exit.OK() && loaded:
		// A llama-server that has loaded exits cleanly only on TERM or INT.
		failure.Cause, failure.Detail = receipts.Killed, "the server was told to exit from outside"
	case s.API == LlamaAPI && !loaded && (signal == "SIGSEGV" || exit.Code != nil && *exit.Code == 1):
		// These are the two ways in which a failed load ends. A thread writes the log,
		// and neither waits for it, so the lines that give the cause may be missing.
		failure.Cause, failure.Detail = receipts.Unexplained, failure.Detail+" before it was ready"
	case signal == "SIGILL":
		failure.Detail = "the engine was built for another CPU (SIGILL)"
	}
	return receipts.Crashed, failure
}
