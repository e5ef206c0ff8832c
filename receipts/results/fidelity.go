package results

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
	"llamasweep/receipts/stats"
)

var fidelityProbe = Probe{
	Metrics: fidelityMetrics,
	Details: []Detail{{"reference", referenceCase}, errorDetail(whyNotCompared)},
	fault: func(_ *Case, group []*Measurement, p receipts.Probes) string {
		return fidelityFault(group, receipts.Or(p.Fidelity, receipts.FidelityProbe{}))
	},
	limits: func(p receipts.Probes) []string {
		limits := receipts.Or(p.Fidelity, receipts.FidelityProbe{})
		return append(keyIf(limits.MaxKL > 0, "max_kl"), keyIf(limits.MinTop1 > 0, "min_top1")...)
	},
}

func referenceCase(m *Measurement) any {
	if reference, _ := m.Reference(); reference.Case != "" { // the error has a column of its own
		return reference.Case
	}
	return nil
}

func whyNotCompared(m *Measurement) string {
	if _, err := m.Reference(); err != nil && m.Fidelity != nil {
		return err.Error()
	}
	return ""
}

var (
	fidelityMetrics = []Metric{
		{Name: "kl_mean", Unit: "nats", Better: Lower, Pool: meanKL},
		{Name: "kl_median", Unit: "nats", Better: Lower, Pool: over(klSamples, stats.Median)},
		{Name: "kl_p95", Unit: "nats", Better: Lower, Pool: percentile(0.95, klSamples)},
		{Name: "kl_max", Unit: "nats", Better: Lower, Pool: percentile(1, klSamples)},
		{Name: "top1_agreement", Better: Higher, Pool: top1Agreement},
		{Name: "top_coverage", Pool: over(against(func(reference, own receipts.Distribution) float64 {
			_, covered := divergence(reference, own)
			return covered
		}), mean)},
		{Name: "perplexity", Better: Lower, Pool: over(actualLogProbs, func(all []float64) float64 { return math.Exp(-mean(all)) })},
	}

	klSamples = against(func(reference, own receipts.Distribution) float64 {
		kl, _ := divergence(reference, own)
		return kl
	})
	meanKL        = over(klSamples, mean)
	top1Agreement = over(against(func(reference, own receipts.Distribution) float64 {
		return count(reference.Tokens[0] == own.Tokens[0])
	}), mean)
)

func mean(values []float64) float64 { return stat.Mean(values, nil) }

// against samples each position beside the reference's, if there is one to compare.
func against(compare func(reference, own receipts.Distribution) float64) sampler {
	return func(m *Measurement) []float64 {
		reference, err := m.Reference()
		if err != nil {
			return nil
		}
		samples := make([]float64, len(reference.Positions))
		for i := range samples {
			samples[i] = compare(reference.Positions[i], m.Fidelity.Positions[i])
		}
		return samples
	}
}

// actualLogProbs gives all or none, since those that are missing are the lowest.
func actualLogProbs(m *Measurement) (samples []float64) {
	for _, d := range receipts.Or(m.Fidelity, receipts.Fidelity{}).Positions {
		if d.Actual == nil {
			return nil
		}
		samples = append(samples, max(float64(*d.Actual), -100))
	}
	return samples
}

// Reference is what a fidelity measurement is compared with.
type Reference struct {
	// Case is the id of the case that it came from, in these results or elsewhere.
	Case string
	receipts.Fidelity
}

// Reference returns the distributions to compare a fidelity measurement with, or
// says why there are none.
func (m *Measurement) Reference() (Reference, error) {
	reference, ok := m.From.of.results.reference(m.Unit)
	switch {
	case !ok:
		return Reference{}, errors.New("no reference was measured at this depth")
	case m.Fidelity == nil || !m.Fidelity.Whole() || !reference.Whole():
		return Reference{}, errors.New("the distributions are incomplete")
	case reference.TokensSHA256 != m.Fidelity.TokensSHA256 || len(reference.Positions) != len(m.Fidelity.Positions):
		return Reference{}, fmt.Errorf("not compared with case %s: the tokenizer, the chat template or the text differs", reference.Case)
	}
	return reference, nil
}

func (r *Results) reference(unit receipts.Unit) (Reference, bool) {
	if saved := r.Plan.Reference.Saved; saved != nil {
		fidelity, ok := saved.Depths[unit.Depth]
		return Reference{saved.Case, fidelity}, ok
	}
	m := r.peers().references[comparableOf(unit)]
	if m == nil {
		return Reference{}, false
	}
	return Reference{m.From.Case, *m.Fidelity}, true
}

// ByPrecision returns cases with the least quantized first: the largest model,
// then the widest KV types, then the baseline.
func (r *Results) ByPrecision(cases []*Case) []*Case {
	modelBytes := map[string]int64{}
	for _, model := range r.Plan.Models {
		modelBytes[model.SHA256] = model.Bytes()
	}
	kvBits := func(c *Case) float64 { return settings.KVBits(c.Asked.KType) + settings.KVBits(c.Asked.VType) }
	cases = slices.Clone(cases)
	slices.SortStableFunc(cases, func(a, b *Case) int {
		return cmp.Or(cmp.Compare(modelBytes[b.ModelSHA256], modelBytes[a.ModelSHA256]),
			cmp.Compare(kvBits(b), kvBits(a)),
			cmp.Compare(count(b.Baseline), count(a.Baseline)))
	})
	return cases
}

// SavedReference gathers the case's distributions, to be the reference elsewhere.
// It has no depths if the case measured none.
func (c *Case) SavedReference() receipts.SavedReference {
	saved := receipts.SavedReference{
		Format: receipts.Format, Case: c.ID, Engine: c.Engine, ModelSHA256: c.ModelSHA256, Depths: map[int]receipts.Fidelity{},
	}
	for _, m := range slices.Backward(validMeasurements(c, Fidelity)) {
		if m.Fidelity != nil {
			saved.Depths[m.Depth] = *m.Fidelity
		}
	}
	return saved
}

// fidelityFault judges the measurements of one depth.
func fidelityFault(measurements []*Measurement, limits receipts.FidelityProbe) string {
	if limits.MaxKL == 0 && limits.MinTop1 == 0 {
		return ""
	}
	if _, err := measurements[0].Reference(); err != nil {
		return err.Error()
	}
	if kl, _ := meanKL(measurements); limits.MaxKL > 0 && kl > limits.MaxKL {
		return fmt.Sprintf("mean KL is %.3g, over max_kl (%g)", kl, limits.MaxKL)
	}
	if agreement, _ := top1Agreement(measurements); agreement < float64(limits.MinTop1) {
		return fmt.Sprintf("top-1 agreement is %.1f%%, under min_top1 (%.4g%%)", 100*agreement, 100*limits.MinTop1)
	}
	return ""
}
