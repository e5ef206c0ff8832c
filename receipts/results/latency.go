package results

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/stat"

	"llamasweep/receipts"
)

var (
	reuseMetrics = perItem(slices.Concat([]Metric{
		{Name: "reused_tokens", Unit: "tokens", Better: Higher, Pool: ratio(func(m *Measurement) (float64, float64) {
			cached := receipts.Or(m.Request, receipts.Request{}).CachedTokens
			return float64(receipts.Or(cached, 0)), count(cached != nil)
		})},
		{Name: "reused_share", Better: Higher, Pool: reusedShare},
		ttftMetric,
	}, draftMetrics))

	loadMetrics = perItem(slices.Concat([]Metric{
		{Name: "total_tps", Unit: "tokens/s", Better: Higher, Timed: true, Pool: totalTPS},
		{Name: "stream_tps", Unit: "tokens/s", Better: Higher, Timed: true, Pool: streamTPS},
	}, latencyMetrics("ttft", "s", firstTokenSeconds), latencyMetrics("gap", "ms", gapsMS), []Metric{passedMetric}, draftMetrics))

	transportMetrics = perItem([]Metric{
		passedMetric,
		{Name: "silence_s", Unit: "s", Better: Lower, Pool: percentile(1, silenceSeconds)},
	})
)

func perItem(metrics []Metric) []Metric {
	for i := range metrics {
		metrics[i].PerItem = true
	}
	return metrics
}

// reusedShare is how much the server reused of what it could have.
var reusedShare = ratio(func(m *Measurement) (float64, float64) {
	if m.Reuse == nil || m.Request == nil || m.Request.CachedTokens == nil {
		return 0, 0
	}
	return float64(min(*m.Request.CachedTokens, m.Reuse.Reusable)), float64(m.Reuse.Reusable)
})

// requests lists the measurement's one request, or the streams of its burst.
func (m *Measurement) requests() []receipts.Request {
	if m.Request != nil {
		return []receipts.Request{*m.Request}
	}
	return receipts.Or(m.Load, receipts.Load{}).Streams
}

// totalTPS is the output of all streams over the whole burst, prefill included.
var totalTPS = ratio(func(m *Measurement) (tokens, seconds float64) {
	for _, r := range m.requests() {
		tokens += float64(r.GeneratedTokens)
	}
	return tokens, receipts.Or(m.Load, receipts.Load{}).WallMS / 1000
})

// streamTPS is the decode speed that one client sees.
var streamTPS = ratio(func(m *Measurement) (tokens, seconds float64) {
	for _, r := range m.requests() {
		tokens, seconds = tokens+float64(r.GeneratedTokens-1), seconds+(r.LastTokenMS-r.FirstTokenMS)/1000
	}
	return tokens, seconds
})

// A sampler gives the observations that a measurement holds.
type sampler func(*Measurement) []float64

func firstTokenSeconds(m *Measurement) (samples []float64) {
	for _, r := range m.requests() {
		samples = append(samples, r.FirstTokenMS/1000)
	}
	return samples
}

func gapsMS(m *Measurement) (samples []float64) {
	for _, gap := range receipts.Or(m.Load, receipts.Load{}).GapsMS {
		samples = append(samples, float64(gap))
	}
	return samples
}

func silenceSeconds(m *Measurement) []float64 {
	if m.Transport == nil || m.Transport.SilenceMS == 0 { // no stream began
		return nil
	}
	return []float64{m.Transport.SilenceMS / 1000}
}

// over pools by summing up all the samples, sorted.
func over(samples sampler, sum func(sorted []float64) float64) Pool {
	return func(measurements []*Measurement) (float64, bool) {
		var all []float64
		for _, m := range measurements {
			all = append(all, samples(m)...)
		}
		if len(all) == 0 {
			return 0, false
		}
		slices.Sort(all)
		return sum(all), true
	}
}

// percentile is by nearest rank, so it is always a value that was observed.
func percentile(p float64, samples sampler) Pool {
	return over(samples, func(sorted []float64) float64 { return stat.Quantile(p, stat.Empirical, sorted, nil) })
}

func latencyMetrics(name, unit string, samples sampler) []Metric {
	var metrics []Metric
	for _, p := range []float64{50, 95, 99} {
		metrics = append(metrics, Metric{
			Name: fmt.Sprintf("%s_p%g_%s", name, p, unit), Unit: unit, Better: Lower, Timed: true, Pool: percentile(p/100, samples),
		})
	}
	size := func(all []float64) float64 { return float64(len(all)) }
	return append(metrics, Metric{Name: name + "_samples", Pool: over(samples, size)})
}

// passedMetric is 1 or 0, where there is something to pass.
var passedMetric = Metric{Name: "passed", Better: Higher, Pool: func(measurements []*Measurement) (float64, bool) {
	m := measurements[0]
	probes := m.From.of.results.Plan.Workload.Probes
	if m.Transport != nil {
		return count(transportFault(measurements, probes.Transport) == ""), !m.Transport.Unserved
	}
	ceilings := receipts.Or(probes.Load, receipts.LoadProbe{})
	return count(loadFault(measurements, ceilings) == ""), ceilings.P99TTFT > 0 || ceilings.P99Gap > 0
}}

// loadFault judges the bursts of one number of streams.
func loadFault(bursts []*Measurement, ceilings receipts.LoadProbe) string {
	if p99, _ := percentile(0.99, firstTokenSeconds)(bursts); ceilings.P99TTFT > 0 && p99 > float64(ceilings.P99TTFT) {
		return fmt.Sprintf("p99 time to first token is %.3g s, over p99_ttft (%g s)", p99, ceilings.P99TTFT)
	}
	if p99, _ := percentile(0.99, gapsMS)(bursts); ceilings.P99Gap > 0 && p99 > 1000*float64(ceilings.P99Gap) {
		return fmt.Sprintf("p99 gap between tokens is %.4g ms, over p99_gap (%g ms)", p99, 1000*ceilings.P99Gap)
	}
	return ""
}

// transportFault judges the requests to one endpoint.
func transportFault(streams []*Measurement, settings *receipts.TransportProbe) string {
	for _, m := range streams {
		if m.Transport != nil && m.Transport.Error != "" {
			return m.Transport.Error
		}
	}
	limit := receipts.Or(settings, receipts.TransportProbe{}).MaxSilence
	if silence, _ := percentile(1, silenceSeconds)(streams); limit > 0 && silence > float64(limit) {
		return fmt.Sprintf("silent for %.3g s, over max_silence (%g s)", silence, limit)
	}
	return ""
}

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
