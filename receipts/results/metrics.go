package results

import (
	"slices"

	"gonum.org/v1/gonum/stat"

	"llamasweep/receipts"
)

// The names of the metrics that other code picks out.
const (
	PrefillTPS = "prefill_tps"
	DecodeTPS  = "decode_tps"
	TTFT       = "ttft_s"
)

// Direction is the way in which a metric improves.
type Direction int

// The directions, which are also the sign of an improvement.
const (
	Lower   Direction = -1
	Neither Direction = 0
	Higher  Direction = 1
)

// Pool makes one figure of measurements, or reports that they do not give it.
type Pool func([]*Measurement) (value float64, ok bool)

// Metric is a figure that a probe's measurements give.
type Metric struct {
	// Name is its column in exports and its name in comparisons.
	Name, Unit string
	Better     Direction
	// Timed marks a speed or a duration, which can be faster or slower.
	Timed bool
	// PerItem keeps the probe's items apart, such as its stream counts.
	PerItem bool
	// AllItems pools a whole round of items, even one resumed in a second launch.
	AllItems bool
	// Pool gets valid measurements of one launch, probe and depth. Exports call
	// it on each measurement alone.
	Pool Pool
}

var speedProbe = Probe{
	Metrics: slices.Concat(speedMetrics, []Metric{stepMetric}, draftMetrics, []Metric{energyMetric}),
	fault:   func(_ *Case, group []*Measurement, _ receipts.Probes) string { return loopFault(group) },
}

var (
	prefillMetric = Metric{Name: PrefillTPS, Unit: "tokens/s", Better: Higher, Timed: true, Pool: prefillTPS}
	decodeMetric  = Metric{Name: DecodeTPS, Unit: "tokens/s", Better: Higher, Timed: true, Pool: decodeTPS}
	ttftMetric    = Metric{Name: TTFT, Unit: "s", Better: Lower, Timed: true, Pool: ttft}
	speedMetrics  = []Metric{prefillMetric, decodeMetric, ttftMetric}

	stepMetric = Metric{Name: "step_prefill_tps", Unit: "tokens/s", Pool: ratio(func(m *Measurement) (float64, float64) {
		if m.Prefill == nil {
			return 0, 0
		}
		return float64(m.Prefill.StepTokens), m.Prefill.StepMS / 1000
	})}

	energyMetric = Metric{Name: "energy_j_per_token", Unit: "J", Better: Lower, Pool: ratio(func(m *Measurement) (float64, float64) {
		// A request that also prefilled much would charge that to its output.
		r := m.Request
		if m.Usage.EnergyJoules == nil || r == nil || r.FirstTokenMS > r.LastTokenMS/2 {
			return 0, 0
		}
		// So would the first measurement at a depth, whose usage covers the ladder's step.
		if watts := m.Usage.MeanWatts; watts != nil && *m.Usage.EnergyJoules > 1.1**watts*r.LastTokenMS/1000 {
			return 0, 0
		}
		return *m.Usage.EnergyJoules, float64(r.GeneratedTokens)
	})}
)

// ratio pools by the sum of numerators over the sum of denominators. A
// measurement whose denominator is zero is left out.
func ratio(parts func(*Measurement) (numerator, denominator float64)) Pool {
	return func(measurements []*Measurement) (float64, bool) {
		var top, bottom float64
		for _, m := range measurements {
			if numerator, denominator := parts(m); denominator > 0 {
				top, bottom = top+numerator, bottom+denominator
			}
		}
		if bottom == 0 {
			return 0, false
		}
		return top / bottom, true
	}
}

func perItem(metrics []Metric) []Metric {
	for i := range metrics {
		metrics[i].PerItem = true
	}
	return metrics
}

// A sampler gives the observations that a measurement holds.
type sampler func(*Measurement) []float64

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

var decodeTPS = ratio(func(m *Measurement) (tokens, seconds float64) {
	r := m.Request
	if r == nil || r.GeneratedTokens < 2 {
		return 0, 0
	}
	return float64(r.GeneratedTokens - 1), receipts.Or(r.DecodeMS, r.LastTokenMS-r.FirstTokenMS) / 1000
})

var prefillTPS = ratio(func(m *Measurement) (tokens, seconds float64) {
	p := m.prefill()
	if p.Tokens <= 0 {
		return 0, 0
	}
	return float64(p.Tokens), receipts.Or(p.MS, p.WallMS) / 1000
})

var ttft = ratio(func(m *Measurement) (seconds, count float64) {
	if p := m.prefill(); p.WallMS > 0 {
		return p.WallMS / 1000, 1
	}
	return 0, 0
})

// prefill returns the cost of the measurement's prompt, or zeros. On the ladder
// a request's own figures are those of a short ending, and never stand in.
func (m *Measurement) prefill() receipts.Prefill {
	if m.Prefill != nil {
		return *m.Prefill
	}
	if r := m.Request; r != nil && m.Depth == 0 {
		return receipts.Prefill{Tokens: r.PromptTokens - receipts.Or(r.CachedTokens, 0), MS: r.PromptMS, WallMS: r.FirstTokenMS}
	}
	return receipts.Prefill{}
}

// Clock says who timed the measurement's rates: "server", or "client" if the
// server gave no timings; "" if it has none. Time to first token is always ours.
func (m *Measurement) Clock() string {
	switch {
	case m.Request != nil && (m.Request.DecodeMS != nil || m.Request.PromptMS != nil), m.Prefill != nil && m.Prefill.MS != nil:
		return "server"
	case m.Request != nil || m.Prefill != nil:
		return "client"
	}
	return ""
}
