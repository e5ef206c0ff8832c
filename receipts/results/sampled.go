package results

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"llamasweep/receipts"
)

// IsSampled reports whether the measurement rests on a borrowed state.
func (m *Measurement) IsSampled() bool { return m != nil && m.Prefill != nil && m.Prefill.Sampled }

func (m *Measurement) isProof() bool { return m.Probe == Speed && m.Item == receipts.ProofItem }

// deepestSampled returns the case's sampled measurements at the deepest depth that has any.
func deepestSampled(c *Case) (deepest []*Measurement) {
	for _, m := range validMeasurements(c, Speed) {
		switch {
		case !m.IsSampled():
		case len(deepest) == 0 || m.Depth > deepest[0].Depth:
			deepest = []*Measurement{m}
		case m.Depth == deepest[0].Depth:
			deepest = append(deepest, m)
		}
	}
	return deepest
}

// proofAt returns the fresh prompt that proves the case at a depth, or nil.
func proofAt(c *Case, depth int) *Measurement {
	live := c.Measurements()
	if i := slices.IndexFunc(live, func(m *Measurement) bool { return m.isProof() && m.Depth == depth }); i >= 0 {
		return live[i]
	}
	return nil
}

// ProofWork returns the work that proves the case's sampled figures, in round 1. It is nil
// if the case has none, or has its proof.
func (c *Case) ProofWork() *receipts.Work {
	sampled := deepestSampled(c)
	if len(sampled) == 0 || proofAt(c, sampled[0].Depth) != nil {
		return nil
	}
	m := sampled[0]
	return &receipts.Work{Probe: Speed, Method: m.Method, Depths: []int{m.Depth}, Items: []string{receipts.ProofItem}, Repeats: 1}
}

// SampleError is the share by which the case's sampled prefill time exceeds that of its proof.
// A case without both agrees. The noise is that of the samples, or that between launches.
func (c *Case) SampleError() (off float64, agrees bool) {
	sampled := deepestSampled(c)
	if len(sampled) == 0 {
		return 0, true
	}
	proof := proofAt(c, sampled[0].Depth)
	if proof == nil || proof.Prefill == nil || proof.Prefill.MS == nil {
		return 0, true
	}
	var shares []float64
	var noise float64
	for _, launch := range Groups(sampled, func(m *Measurement) string { return m.Launch }) {
		prefill := launch[0].Prefill
		shares, noise = append(shares, *prefill.MS / *proof.Prefill.MS - 1), max(noise, prefill.Noise)
	}
	if n := float64(len(shares)); n > 1 {
		noise = max(noise, 2*stat.StdDev(shares, nil)*math.Sqrt(1+1/n))
	}
	off = stat.Mean(shares, nil)
	return off, receipts.Agrees(off, noise)
}

// PrefillMethod says how a case's prefill at a depth was had: sampled or summed if any of it
// was, and otherwise fresh.
func PrefillMethod(c *Case, depth int) string {
	method := "fresh"
	for _, m := range c.Measurements() {
		if m.Probe == Speed && m.Depth == depth && m.Prefill != nil && (m.Prefill.Sampled || m.Prefill.Summed && method == "fresh") {
			method = m.Prefill.Method()
		}
	}
	return method
}

// methodAllowance is the share by which two sides may differ through their methods alone: the
// tolerance of the checks, for as much of one side as has no like on the other.
func methodAllowance(baseline, candidate []Round) float64 {
	surplus := map[string]float64{}
	for _, r := range baseline {
		surplus[r.method] += 1 / float64(len(baseline))
	}
	for _, r := range candidate {
		surplus[r.method] -= 1 / float64(len(candidate))
	}
	unlike := 0.0
	for _, share := range surplus {
		unlike += max(share, 0)
	}
	return unlike * receipts.MethodTolerance
}

// methodBehind returns the method of the prefill that a figure of some measurements rests on,
// or "" if the figure is the same without it.
func methodBehind(pool Pool, group []*Measurement) string {
	first := group[0]
	if first.Prefill == nil {
		return ""
	}
	bare := *first.Measurement
	bare.Prefill = nil
	with, _ := pool(group[:1])
	if without, ok := pool([]*Measurement{{&bare, first.From}}); ok && with == without {
		return ""
	}
	return first.Prefill.Method()
}
