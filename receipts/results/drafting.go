package results

import (
	"fmt"
	"slices"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

var draftMetrics = []Metric{
	{Name: "accepted_per_token", Better: Higher, Pool: drafted(func(d draftSum) (int, int) { return d.Accepted, d.generated })},
	{Name: "draft_acceptance", Better: Higher, Pool: drafted(func(d draftSum) (int, int) { return d.Accepted, d.Tokens })},
	// The tokens that one step of the model yields. Steps that had no draft count
	// too, which makes it the same figure on every engine.
	{Name: "accepted_span", Unit: "tokens", Better: Higher, Pool: drafted(func(d draftSum) (int, int) {
		return d.decoded, d.modelSteps
	})},
	{Name: "draft_speedup", Better: Higher, Pool: draftSpeedup},
}

// draftSum adds up requests, those that drafted nothing included.
type draftSum struct {
	receipts.Draft
	generated, decoded, modelSteps int
	// steps and AcceptedAt cover only the requests that gave both.
	steps int
}

func sumDrafts(measurements []*Measurement) draftSum {
	var sum draftSum
	for _, m := range measurements {
		for _, r := range m.requests() {
			d := receipts.Or(r.Draft, receipts.Draft{})
			sum.generated, sum.decoded = sum.generated+r.GeneratedTokens, sum.decoded+max(r.GeneratedTokens-1, 0)
			sum.Tokens, sum.Accepted = sum.Tokens+d.Tokens, sum.Accepted+d.Accepted
			// A server also counts the tokens that it accepted past the end of an answer.
			sum.modelSteps += max(r.GeneratedTokens-1-d.Accepted, receipts.Or(d.Steps, 0))
			if d.Steps == nil || d.AcceptedAt == nil && d.Accepted > 0 {
				continue
			}
			sum.steps += *d.Steps
			for position, accepted := range d.AcceptedAt {
				if position == len(sum.AcceptedAt) {
					sum.AcceptedAt = append(sum.AcceptedAt, 0)
				}
				sum.AcceptedAt[position] += accepted
			}
		}
	}
	return sum
}

func drafted(parts func(draftSum) (numerator, denominator int)) Pool {
	return func(measurements []*Measurement) (float64, bool) {
		sum := sumDrafts(measurements)
		numerator, denominator := parts(sum)
		if sum.Tokens == 0 || denominator <= 0 {
			return 0, false
		}
		return float64(numerator) / float64(denominator), true
	}
}

// AcceptanceByPosition gives, for each position in a draft, the share of drafts
// whose token there was accepted. It is empty if the engine does not say.
func AcceptanceByPosition(measurements []*Measurement) []float64 {
	sum := sumDrafts(measurements)
	var shares []float64
	for _, accepted := range sum.AcceptedAt {
		shares = append(shares, float64(accepted)/float64(max(sum.steps, 1)))
	}
	return shares
}

// draftSpeedup is decode speed over that of the same case with drafting off, on
// the same prompts.
func draftSpeedup(measurements []*Measurement) (float64, bool) {
	twin := measurements[0].From.of.Undrafted()
	if twin == nil {
		return 0, false
	}
	rounds := 0
	for _, l := range twin.Launches {
		rounds = max(rounds, l.Round)
	}
	var with, without []*Measurement
	for _, m := range measurements {
		for round := 1; round <= rounds; round++ {
			if other := twin.Measurement(round, m.Unit); other != nil && len(twin.Problems(other)) == 0 {
				with, without = append(with, m), append(without, other)
			}
		}
	}
	speed := decodeTPS
	if measurements[0].Load != nil {
		speed = streamTPS
	}
	fast, ok1 := speed(with)
	slow, ok2 := speed(without)
	if !ok1 || !ok2 || slow == 0 {
		return 0, false
	}
	return fast / slow, true
}

// Drafts reports whether the case's server drafted any token. Flags do not tell:
// a bundle of defaults, a wrapper or a file can turn drafting on.
func (c *Case) Drafts() bool { return sumDrafts(c.Measurements()).Tokens > 0 }

// meantToDraft reports whether a case drafted or was asked to. If not, it shows what
// speed is without drafting.
func meantToDraft(c *Case) bool {
	return c.Drafts() || c.Asked.Drafter != "" && receipts.Or(c.Asked.DraftDepth, 1) != 0
}

// Undrafted returns the measured case that is this one with drafting off, or nil.
func (c *Case) Undrafted() *Case {
	if !meantToDraft(c) {
		return nil
	}
	for _, key := range undraftedKeys(c) {
		if twin := c.results.peers().undrafted[key]; twin != nil {
			return twin
		}
	}
	return nil
}

// undraftedKeys describe the case without its drafting: by its command, which sees
// into bundles of flags, and by its axes, which see past an engine's draft_args.
func undraftedKeys(c *Case) []string {
	var words, axes []string
	dropping := false
	for _, word := range c.Argv {
		if settings.IsFlag(word) {
			dropping = settings.IsDrafting(word)
		}
		if !dropping {
			words = append(words, word)
		}
	}
	for _, axis := range c.Axes {
		if !settings.IsDrafting(axis.Name) {
			axes = append(axes, axis.Name+"="+axis.Value)
		}
	}
	slices.Sort(axes)
	same := fmt.Sprintf("%q %q %q %q", c.Kind, c.EngineSHA256, c.ModelSHA256, c.Env)
	keys := []string{fmt.Sprintf("%s %q %q", same, c.Engine, axes)}
	if len(words) > 0 {
		keys = append(keys, fmt.Sprintf("%s %q", same, words))
	}
	return keys
}

// OnGeneratedText reports whether a probe's prompts are llamasweep's own filler.
// Drafting gains there say little about gains on real work.
func (c *Case) OnGeneratedText(probe string) bool {
	return probe != Tasks && len(c.results.Plan.Workload.Corpus) == 0
}

// loopFault judges a drafting case's speed at one depth. Output that loops is
// easy to draft, so a speed that rests on it does not carry over.
func loopFault(measurements []*Measurement) string {
	looped := 0
	for _, m := range measurements {
		if slices.Contains(m.Flags, receipts.FlagLooping) && sumDrafts([]*Measurement{m}).Accepted > 0 {
			looped++
		}
	}
	if 2*looped <= len(measurements) {
		return ""
	}
	return fmt.Sprintf("%d of %d outputs looped, which inflates drafting", looped, len(measurements))
}
