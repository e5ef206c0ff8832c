package client

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"llamasweep/receipts"
)

// mistimedPrefix begins every Reply.Mistimed.
const mistimedPrefix = "timing: "

// IsMistimed reports whether a measurement's problem is a Reply's Mistimed. A busy
// machine can cause one, rarely, but not in one request after another.
func IsMistimed(problem string) bool { return strings.HasPrefix(problem, mistimedPrefix) }

// mistiming checks the reply's rates against our own clock. took is how long the
// request was open.
func (r *Reply) mistiming(options Options, took time.Duration) string {
	if r.DecodeMS == nil {
		if options.Exact {
			return r.Buffered()
		}
		return ""
	}
	prefill, decode := duration(*r.PromptMS), duration(*r.DecodeMS)
	const slack = 20 * time.Millisecond // with 5%, for clocks that are coarse or run apart
	if prefill < 0 || decode < 0 || prefill+decode > took+took/20+slack {
		return fmt.Sprintf("%sthe server reports %.0f ms of prefill and %.0f of decoding, in a request of %.0f ms",
			mistimedPrefix, *r.PromptMS, *r.DecodeMS, Milliseconds(took))
	}
	batches := gapsBetween(r.batchTimes)
	if seen, ok := outlasts(batches, len(batches), prefill); ok {
		return contradicted("prefill", prefill, seen)
	}
	steps := r.GeneratedTokens - receipts.Or(r.Draft, receipts.Draft{}).Accepted // accepted tokens come at once
	if seen, ok := outlasts(r.Gaps(), steps, decode); ok {
		return contradicted("decoding", decode, seen)
	}
	return ""
}

func contradicted(phase string, claimed, seen time.Duration) string {
	return fmt.Sprintf("%sthe server reports %.0f ms of %s, but its stream shows at least %.0f",
		mistimedPrefix, Milliseconds(claimed), phase, Milliseconds(seen))
}

// outlasts reports whether frames with these gaps took clearly longer than the
// server claims for the work between them, which it did in so many steps.
//
// When we or the server's sender are kept waiting, a few gaps grow long and those
// after them shrink. So the longest gaps are left out, and the time is estimated
// from the mean of the rest, which for honest timings cannot exceed the claim.
// Where that leaves too few, only a difference of seconds counts.
func outlasts(gaps []time.Duration, steps int, claimed time.Duration) (seen time.Duration, ok bool) {
	const fewestKept, leastLeftOut = 4, 3
	kept := len(gaps) - max(steps/4, leastLeftOut)
	if kept < fewestKept {
		seen = sum(gaps)
		return seen, seen > 2*claimed+3*time.Second
	}
	count := time.Duration(len(gaps))
	seen = sum(slices.Sorted(slices.Values(gaps))[:kept]) * count / time.Duration(kept)
	// Sending and reading a frame takes time outside the server's clock. It grows
	// with the answer, which the server parses anew for each frame.
	perFrame := 500*time.Microsecond + count*time.Microsecond
	return seen, seen > claimed+claimed/5+count*perFrame+10*time.Millisecond
}

// Buffered says why the times on our clock are made up, or is "". They are when
// the first tenth of the answer was held back and came at once, as through a proxy
// that buffers. Drafts come in bursts too, but never before the first token.
func (r *Reply) Buffered() string {
	const (
		fewestGaps = 5
		atOnce     = 100 * time.Microsecond // no model decodes this fast
		// An answer that came sooner than this may just have outrun our reader.
		shortestWait = 100 * time.Millisecond
	)
	gaps := r.Gaps()
	if len(gaps) < fewestGaps || r.Pieces[0].At < shortestWait {
		return ""
	}
	opening := gaps[:max(len(gaps)/10, fewestGaps)]
	first := opening[0]
	slices.Sort(opening)
	if first > 10*atOnce || opening[len(opening)*3/4] > atOnce {
		return ""
	}
	return mistimedPrefix + "the tokens arrived all at once, so their rate is unknown; turn off buffering in the server or its proxy"
}

// Gaps are the waits between one piece and the next.
func (r *Reply) Gaps() []time.Duration {
	times := make([]time.Duration, len(r.Pieces))
	for i, piece := range r.Pieces {
		times[i] = piece.At
	}
	return gapsBetween(times)
}

func gapsBetween(times []time.Duration) (gaps []time.Duration) {
	for i := 1; i < len(times); i++ {
		gaps = append(gaps, times[i]-times[i-1])
	}
	return gaps
}

func sum(gaps []time.Duration) (total time.Duration) {
	for _, gap := range gaps {
		total += gap
	}
	return total
}
