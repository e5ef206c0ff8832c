package results_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// scored lists the top of one whole distribution, whose token 0 comes next.
func scored(tokensSHA256 string, top int, probabilities ...float64) receipts.Measurement {
	d := receipts.Distribution{Actual: new(float32(math.Log(probabilities[0])))}
	for token := range probabilities {
		d.Tokens = append(d.Tokens, token)
	}
	slices.SortFunc(d.Tokens, func(a, b int) int { return cmp.Compare(probabilities[b], probabilities[a]) })
	d.Tokens = d.Tokens[:top]
	for _, token := range d.Tokens {
		d.LogProbs = append(d.LogProbs, float32(math.Log(probabilities[token])))
	}
	return receipts.Measurement{Findings: receipts.Findings{Fidelity: &receipts.Fidelity{TokensSHA256: tokensSHA256, Positions: []receipts.Distribution{d}}}}
}

func fidelityFigure(metric string) results.Figure {
	return results.Figure{Probe: results.Fidelity, Metric: metric, Depth: 1024}
}

func TestFidelityAgainstEachKindOfReference(t *testing.T) {
	coarse, exact := scored("same", 2, 0.25, 0.6, 0.15), scored("same", 2, 0.5, 0.4, 0.1)
	want := stat.KullbackLeibler([]float64{0.5, 0.4, 0.1}, []float64{0.25, 0.6, 0.15})

	cases := judged(receipts.Plan{}, results.Fidelity, coarse, exact) // the second has the f16 cache
	for metric, value := range map[string]float64{"kl_mean": want, "kl_max": want, "top1_agreement": 0, "top_coverage": 0.9, "perplexity": 4} {
		expectFigure(t, cases[0], fidelityFigure(metric), value, 1e-6)
	}
	expectFigure(t, cases[1], fidelityFigure("kl_mean"), 0, 1e-12)

	saved := cases[1].SavedReference()
	alone := judged(receipts.Plan{Reference: receipts.Reference{Saved: &saved}}, results.Fidelity, coarse)
	expectFigure(t, alone[0], fidelityFigure("kl_mean"), want, 1e-6)

	named := judged(receipts.Plan{Reference: receipts.Reference{Cases: []string{"a"}}}, results.Fidelity, coarse, exact)
	expectFigure(t, named[0], fidelityFigure("kl_mean"), 0, 1e-12)
}

func TestFidelityGate(t *testing.T) {
	measurements := []receipts.Measurement{scored("same", 2, 0.25, 0.6, 0.15), scored("same", 2, 0.5, 0.4, 0.1), scored("other", 2, 0.5, 0.4, 0.1)}
	for want, limits := range map[string]receipts.FidelityProbe{"": {MaxKL: 0.2}, "over max_kl": {MaxKL: 0.1}, "under min_top1": {MinTop1: 0.9}} {
		cases := judged(planOf(receipts.Probes{Fidelity: &limits}), results.Fidelity, measurements...)
		expectGate(t, cases[0], want)
		expectGate(t, cases[1], "")
		expectGate(t, cases[2], "the tokenizer, the chat template or the text differs")
		if kl, ok := cases[2].Value(fidelityFigure("kl_mean")); ok {
			t.Errorf("other tokens were compared, giving %v", kl)
		}
	}
}

// The noise runs from what a KV type causes to a model that is broken, whose top
// tokens are not the reference's at all. With the smaller spread of logits the top
// holds only half of the probability.
func TestKLFromTopTokensTracksTheWholeVocabulary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, spread := range []float64{1.6, 4} {
		for _, noise := range []float64{0.05, 0.3, 1, 20} {
			var whole, estimated float64
			for range 30 {
				p, q := make([]float64, 2000), make([]float64, 2000)
				for i := range p {
					logit := spread * random.NormFloat64()
					p[i], q[i] = math.Exp(logit), math.Exp(logit+noise*random.NormFloat64())
				}
				floats.Scale(1/floats.Sum(p), p)
				floats.Scale(1/floats.Sum(q), q)
				kl, _ := judged(receipts.Plan{}, results.Fidelity, scored("", 128, q...), scored("", 128, p...))[0].Value(fidelityFigure("kl_mean"))
				whole, estimated = whole+stat.KullbackLeibler(p, q), estimated+kl
			}
			least := map[float64]float64{0.05: 0.9, 0.3: 0.87, 1: 0.75, 20: 0.25}[noise]
			if ratio := estimated / whole; ratio < least || ratio > 1.13 {
				t.Errorf("spread %v, noise %v: the estimate is %.3f of the truth", spread, noise, ratio)
			}
		}
	}
}
