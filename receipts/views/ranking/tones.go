package ranking

import (
	"llamasweep/receipts"
	"llamasweep/receipts/compare"
	"llamasweep/receipts/views/plaintext"
)

// OutcomeTone is the colour of an outcome in every view.
func OutcomeTone(outcome receipts.Outcome) plaintext.Tone {
	switch outcome {
	case receipts.OK:
		return plaintext.Good
	case receipts.OutOfMemory, receipts.Crashed:
		return plaintext.Bad
	case receipts.Guard, receipts.Timeout, receipts.Invalid:
		return plaintext.Warn
	}
	return plaintext.Idle
}

// VerdictTones are the colours of verdicts in every view. Same has none.
var VerdictTones = map[compare.Verdict]plaintext.Tone{
	compare.Faster: plaintext.Good, compare.Better: plaintext.Good,
	compare.Slower: plaintext.Bad, compare.Worse: plaintext.Bad, compare.Undecided: plaintext.Idle,
}
