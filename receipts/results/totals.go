package results

import (
	"gonum.org/v1/gonum/floats"

	"llamasweep/receipts"
)

// TaskTotals are sums over one round of the tasks probe. They describe the work that
// was done, so they are no figures to compare or to export for each request.
var TaskTotals = []Metric{
	{Name: "requests", Pool: total(func(*receipts.Request) float64 { return 1 })},
	{Name: "prompt", Unit: "tokens", Pool: total(func(r *receipts.Request) float64 { return float64(r.PromptTokens) })},
	{Name: "generated", Unit: "tokens", Pool: total(func(r *receipts.Request) float64 { return float64(r.GeneratedTokens) })},
	{Name: "wall time", Unit: "s", Pool: total(func(r *receipts.Request) float64 { return r.LastTokenMS / 1000 })},
	{Name: "drafted", Unit: "tokens", Pool: draftTotal(func(d *receipts.Draft) int { return d.Tokens })},
	{Name: "accepted", Unit: "tokens", Pool: draftTotal(func(d *receipts.Draft) int { return d.Accepted })},
}

func draftTotal(of func(*receipts.Draft) int) Pool {
	return over(func(m *Measurement) []float64 {
		if m.Request == nil || m.Request.Draft == nil {
			return nil
		}
		return []float64{float64(of(m.Request.Draft))}
	}, floats.Sum)
}

func total(of func(*receipts.Request) float64) Pool {
	return over(func(m *Measurement) []float64 {
		if m.Request == nil {
			return nil
		}
		return []float64{of(m.Request)}
	}, floats.Sum)
}

// TaskTotal returns the Estimate of one of TaskTotals over the case's rounds.
func (c *Case) TaskTotal(m Metric) (float64, bool) { return Estimate(perRound(c, m.Pool, Tasks)) }
