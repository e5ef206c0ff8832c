package ranking

import (
	"fmt"
	"slices"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
)

// HasQuality reports whether any entry was compared with a reference. The reference alone, with its 0, tells nothing.
func HasQuality(r results.Ranking) bool {
	with := slices.DeleteFunc(slices.Clone(r.Entries), func(e results.Entry) bool { return e.KL == nil })
	return len(with) > 1 || len(with) == 1 && *with[0].KL > 0
}

// KL spells a divergence no finer than it can be measured.
func KL(nats float64) string { return fmt.Sprintf("%.3f", nats) }

// Loss says in words how much quality a divergence costs.
func Loss(kl float64) string {
	switch {
	case kl < results.SlightKL:
		return "negligible"
	case kl < results.ClearKL:
		return "slight"
	case kl < results.SevereKL:
		return "clear"
	}
	return "severe"
}

var klColumn = Column{"KL", "", KL, func(e results.Entry) *float64 { return e.KL }}

// SizeColumn is that of the models' files, in a unit that suits some cases.
func SizeColumn(cases []*results.Case) Column {
	unit, bytes := "MiB", float64(1<<20)
	if slices.ContainsFunc(cases, func(c *results.Case) bool { return c.Model().Bytes() >= 1<<30 }) {
		unit, bytes = "GiB", 1<<30
	}
	return Column{"file", unit, plaintext.Figure, func(e results.Entry) *float64 {
		size := e.Case.Model().Bytes()
		return receipts.Known(float64(size)/bytes, size > 0)
	}}
}

// qualityNotes explain the column of KL, and warn of a leader whose answers are far worse.
func qualityNotes(r results.Ranking) []string {
	if !HasQuality(r) {
		return nil
	}
	notes := []string{fmt.Sprintf("KL is how far a case's predictions at depth %d lie from the reference's, which has 0. As a rule of thumb, "+
		"the loss is slight from %g, clear from %g and severe from %g.", r.Objective.QualityAt, results.SlightKL, results.ClearKL, results.SevereKL)}
	if warning := QualityWarning(r); warning != "" {
		notes = append(notes, warning)
	}
	return notes
}

// QualityWarning says that the leader's answers are far worse than the reference's, or is "".
func QualityWarning(r results.Ranking) string {
	loses, sound := r.LeaderLoses()
	if !loses {
		return ""
	}
	leader := r.Leader()
	text := fmt.Sprintf("The leader has a %s loss of quality: its KL is %s, and its likeliest token is not the reference's %s of the time.",
		Loss(*leader.KL), KL(*leader.KL), plaintext.Percent(1-receipts.Or(r.Objective.Quality(leader.Case, results.Top1Agreement), 1)))
	if sound != nil {
		place := slices.IndexFunc(r.Entries, func(e results.Entry) bool { return e.Case == sound.Case }) + 1
		text += fmt.Sprintf(" The best case without such a loss is in place %d, with a KL of %s.", place, KL(*sound.KL))
	}
	return text + ` To weigh quality, set max_kl or the goal "maximize: quality".`
}
