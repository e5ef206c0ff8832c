package ranking

import (
	"fmt"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
)

// Gain says how a ranking's leader stands to the baseline, or is "" if it has none.
func Gain(r results.Ranking) string {
	gain, leader := r.Gain(), r.Leader()
	switch {
	case gain == nil:
		return ""
	case gain.Failure == receipts.Guard:
		return "No gain to show: " + gain.Over + " broke a guard. `status` names it, and the sweep file's guards can relax it."
	case gain.Failure != "":
		return fmt.Sprintf("No gain to show: %s ended as %s.", gain.Over, gain.Failure)
	case gain.Baseline == nil:
		return "No gain to show: " + gain.Over + " has no figure here."
	case gain.Baseline == leader:
		return "This is " + gain.Over + "."
	case gain.Standing == results.Tied:
		return "Tied with " + gain.Over + "."
	}
	baseline, goal := gain.Baseline, Goal(r.Objective)
	text := fmt.Sprintf("%s %s (%s %s)", comparative(gain.Ratio, r.Objective.ByContext()), gain.Over, goal.Format(*baseline.Value), goal.Unit)
	if gain.Ratio < 1 && baseline.Barred != "" {
		return text + ", which cannot lead: " + baseline.Barred + "."
	}
	own, theirs := receipts.Or(leader.Case.Asked.Context, 0), receipts.Or(baseline.Case.Asked.Context, 0)
	if 0 < own && own < theirs {
		text += fmt.Sprintf(", but with %s of context, not %s", plaintext.Tokens(own), plaintext.Tokens(theirs))
	}
	text += "."
	if results.Unsteady(baseline.Case, r.Objective) {
		text += " That figure is unsteady."
	}
	if gain.Low != nil {
		text += " The 95% interval is " + plaintext.ChangeInterval(gain.Low, gain.High) + "."
	}
	if gain.Standing == results.Undecided {
		text += " The rounds so far do not prove it."
	}
	return text
}

func comparative(ratio float64, ofContext bool) string {
	more, less, times := "faster than", "slower than", "as fast as"
	if ofContext {
		more, less, times = "more context than", "less context than", "the context of"
	}
	switch {
	case ratio < 1:
		return plaintext.Percent(1-ratio) + " " + less
	case ratio < 2:
		return plaintext.Percent(ratio-1) + " " + more
	}
	return plaintext.Change(ratio) + " " + times
}
