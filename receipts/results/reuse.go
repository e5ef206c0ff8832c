package results

import (
	"fmt"
	"slices"

	"llamasweep/receipts"
)

var reuseProbe = Probe{
	Item: "turn",
	Metrics: perItem(slices.Concat([]Metric{
		{Name: "reused_tokens", Unit: "tokens", Better: Higher, Pool: reusedTokens},
		{Name: "reused_share", Better: Higher, Pool: reusedShare},
		ttftMetric,
	}, draftMetrics)),
	fault:  func(_ *Case, turns []*Measurement, p receipts.Probes) string { return reuseFault(turns, minReused(p)) },
	limits: func(p receipts.Probes) []string { return keyIf(minReused(p) > 0, "min_reused") },
}

func minReused(p receipts.Probes) receipts.Share {
	return receipts.Or(p.Reuse, receipts.ReuseProbe{}).MinReused
}

var reusedTokens = ratio(func(m *Measurement) (float64, float64) {
	cached := receipts.Or(m.Request, receipts.Request{}).CachedTokens
	return float64(receipts.Or(cached, 0)), count(cached != nil)
})

// reusedShare is how much the server reused of what it could have.
var reusedShare = ratio(func(m *Measurement) (float64, float64) {
	if m.Reuse == nil || m.Request == nil || m.Request.CachedTokens == nil {
		return 0, 0
	}
	return float64(min(*m.Request.CachedTokens, m.Reuse.Reusable)), float64(m.Reuse.Reusable)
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
