package serverlog

import "regexp"

// maxBetweenErrors is how many ordinary lines may stand among the errors of one failure.
const maxBetweenErrors = 3

var (
	// abortLine is how ggml begins its last words. A backtrace or a debugger's output follows.
	abortLine = regexp.MustCompile(`^\S+\.(c|cc|cpp|cu|cuh|h|hpp|m|mm):\d+: `)
	errorLine = regexp.MustCompile(`^([\d.]+ )?E |(?i:\b(error|failed|fatal|unsupported|cannot|unable to|not implemented)\b)|\w(Error|Exception): `)
	// noCause is a warning, the refusal of one request, a line of source in a traceback, or
	// a goodbye, which alone means that the lines before it were lost.
	noCause = regexp.MustCompile(`^([\d.]+ )?[IWD] |(?i:\bwarn(ing)?\b)|got exception|send_error|^raise |^File "|exiting due to`)
	// ordinaryLine begins with a level, or with the name of the function that wrote it.
	ordinaryLine = regexp.MustCompile(`^(([\d.]+ )?[IWD] |srv |slot |[a-z_0-9]+: )|\bINFO\b`)
)

// burst follows the errors at the end of a log. The first of them is the cause, and the
// others are its callers giving up.
type burst struct {
	first    string
	ordinary int // lines since the last error
	aborted  bool
}

// read reports whether the line begins a burst.
func (b *burst) read(line string) (begins bool) {
	if b.aborted {
		return false
	}
	switch b.aborted = abortLine.MatchString(line); {
	case b.aborted, !noCause.MatchString(line) && errorLine.MatchString(line):
		if b.ordinary, begins = 0, b.first == ""; begins {
			b.first = line
		}
	case b.first != "" && ordinaryLine.MatchString(line):
		if b.ordinary++; b.ordinary > maxBetweenErrors {
			*b = burst{}
		}
	}
	return begins
}
