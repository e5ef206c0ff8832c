package results

import (
	"fmt"
	"slices"

	"llamasweep/receipts"
)

var loadProbe = Probe{
	Item: "streams",
	Metrics: perItem(slices.Concat([]Metric{
		{Name: "total_tps", Unit: "tokens/s", Better: Higher, Timed: true, Pool: totalTPS},
		{Name: "stream_tps", Unit: "tokens/s", Better: Higher, Timed: true, Pool: streamTPS},
	}, latencyMetrics("ttft", "s", firstTokenSeconds), latencyMetrics("gap", "ms", gapsMS), []Metric{
		{Name: "passed", Better: Higher, Pool: loadPassed},
	}, draftMetrics)),
	fault:     loadFault,
	itemPlace: "load with %s streams",
	limits:    loadLimits,
}

func loadLimits(p receipts.Probes) []string {
	ceilings := receipts.Or(p.Load, receipts.LoadProbe{})
	return append(keyIf(ceilings.P99TTFT > 0, "p99_ttft"), keyIf(ceilings.P99Gap > 0, "p99_gap")...)
}

// loadPassed is 1 or 0, where there is a ceiling to pass.
func loadPassed(bursts []*Measurement) (float64, bool) {
	c := bursts[0].From.of
	settings := c.results.Plan.Workload.Probes
	return count(groupFault(c, bursts) == ""), len(loadLimits(settings)) > 0
}

// loadFault judges the bursts of one number of streams.
func loadFault(_ *Case, bursts []*Measurement, p receipts.Probes) string {
	ceilings := receipts.Or(p.Load, receipts.LoadProbe{})
	if p99, _ := percentile(0.99, firstTokenSeconds)(bursts); ceilings.P99TTFT > 0 && p99 > float64(ceilings.P99TTFT) {
		return fmt.Sprintf("p99 time to first token is %.3g s, over p99_ttft (%g s)", p99, ceilings.P99TTFT)
	}
	if p99, _ := percentile(0.99, gapsMS)(bursts); ceilings.P99Gap > 0 && p99 > 1000*float64(ceilings.P99Gap) {
		return fmt.Sprintf("p99 gap between tokens is %.4g ms, over p99_gap (%g ms)", p99, 1000*ceilings.P99Gap)
	}
	return ""
}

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
