package results

import (
	"fmt"
	"slices"

	"llamasweep/receipts"
)

var reuseProbe = Probe{
	Item: "turn",
	Metrics: append([]Metric{{Name: "turn_s", Unit: "s", Better: Lower, Timed: true, AllItems: true, Pool: turnSeconds}}, perItem(slices.Concat([]Metric{
		{Name: "reused_tokens", Unit: "tokens", Better: Higher, Pool: reusedTokens},
		{Name: "reused_share", Better: Higher, Pool: reusedShare},
		{Name: TTFT, Unit: "s", Better: Lower, Timed: true, Pool: over(firstTokenSeconds, mean)},
	}, draftMetrics))...),
	fault:  func(_ *Case, turns []*Measurement, p receipts.Probes) string { return reuseFault(turns, minReused(p)) },
	limits: func(p receipts.Probes) []string { return keyIf(minReused(p) > 0, "min_reused") },
}

func minReused(p receipts.Probes) receipts.Share {
	return receipts.Or(p.Reuse, receipts.ReuseProbe{}).MinReused
}

// turnSeconds is the mean time of a goal's turns. A turn lasts until every chat has
// its answer, which is the pace of chats that ask again as soon as they are answered.
var turnSeconds = ratio(func(m *Measurement) (seconds, turns float64) {
	if m.Load == nil || m.Reuse == nil || m.Reuse.Start {
		return 0, 0
	}
	return m.Load.WallMS / 1000, 1
})

// cached sums the tokens that a turn's requests reused, if the server told.
func (m *Measurement) cached() (tokens int, known bool) {
	for _, r := range m.requests() {
		if r.CachedTokens != nil {
			tokens, known = tokens+*r.CachedTokens, true
		}
	}
	return tokens, known
}

var reusedTokens = ratio(func(m *Measurement) (float64, float64) {
	cached, known := m.cached()
	return float64(cached), count(known)
})

// reusedShare is how much the server reused of what it could have.
var reusedShare = ratio(func(m *Measurement) (float64, float64) {
	cached, known := m.cached()
	if m.Reuse == nil || !known {
		return 0, 0
	}
	return float64(min(cached, m.Reuse.Reusable)), float64(m.Reuse.Reusable)
})

// reuseFault judges the turns in which the conversation only grew.
func reuseFault(turns []*Measurement, floor receipts.Share) string {
	growing := slices.DeleteFunc(slices.Clone(turns), func(m *Measurement) bool { return m.Reuse == nil || m.Reuse.Edit })
	switch reused, known := reusedShare(growing); {
	case floor > 0 && !known:
		return "the server does not say what it reused, so min_reused is not proved"
	case reused < float64(floor):
		return fmt.Sprintf("%.1f%% of the reusable tokens were reused, under min_reused (%.4g%%)", 100*reused, 100*floor)
	}
	return ""
}
