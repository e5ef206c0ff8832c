package results

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"llamasweep/receipts"
)

// NotYetProved is said of a leader that AwaitsProof.
const NotYetProved = "not yet proved by a whole prompt"

// IsSampled reports whether the measurement rests on a borrowed state.
func (m *Measurement) IsSampled() bool { return m != nil && m.Prefill != nil && m.Prefill.Sampled }

// IsProof reports whether the measurement is the fresh prompt that proves a case.
func (m *Measurement) IsProof() bool { return m.Probe == Speed && m.Item == receipts.ProofItem }

// toProve returns the case's measurements at its deepest depth whose prefill is not that of a
// fresh prompt.
func toProve(c *Case) []*Measurement {
	deepest := Deepest(receipts.Work{Depths: c.Depths(Speed)})
	return slices.DeleteFunc(validMeasurements(c, Speed), func(m *Measurement) bool {
		return m.Depth != deepest || m.Prefill == nil || m.Prefill.Method() == "fresh"
	})
}

// proofAt returns the fresh prompt that proves the case at a depth, or nil.
func proofAt(c *Case, depth int) *Measurement {
	live := validMeasurements(c, Speed)
	if i := slices.IndexFunc(live, func(m *Measurement) bool { return m.IsProof() && m.Depth == depth }); i >= 0 {
		return live[i]
	}
	return nil
}

// ProofWork returns the work that proves the case's figures by a fresh prompt, in any round. It is
// nil if the case has that proof, or if no launch has borrowed a state, so that all have
// prefilled the whole text.
func (c *Case) ProofWork() *receipts.Work {
	unproved := toProve(c)
	borrowed := func(l *Launch) bool { return slices.ContainsFunc(l.Measurements, (*Measurement).IsSampled) }
	if len(unproved) == 0 || proofAt(c, unproved[0].Depth) != nil || !slices.ContainsFunc(c.results.Launches, borrowed) {
		return nil
	}
	return new(ProofOf(unproved[0].Unit))
}

// ProofOf is the work of one fresh prompt at the depth of a unit of speed.
func ProofOf(unit receipts.Unit) receipts.Work {
	return receipts.Work{Probe: Speed, Method: unit.Method, Depths: []int{unit.Depth}, Items: []string{receipts.ProofItem}, Repeats: 1}
}

// AwaitsProof reports whether the case cannot yet be named the best: it lacks its proof, or
// the proof has refuted samples that are still to be replaced.
func (c *Case) AwaitsProof() bool {
	_, agrees := c.ProofError()
	return c.ProofWork() != nil || !agrees && slices.ContainsFunc(toProve(c), (*Measurement).IsSampled)
}

// ProofError is the share by which the case's prefill time exceeds that of its proof. A case
// without a proof agrees. The noise is the largest that the samples, the launches or the
// repeats show. That of the repeats owes nothing to sampling, so it may excuse more than the others.
func (c *Case) ProofError() (off float64, agrees bool) {
	unproved := toProve(c)
	if len(unproved) == 0 {
		return 0, true
	}
	proof := proofAt(c, unproved[0].Depth)
	if proof == nil || proof.Prefill == nil || proof.Prefill.MS == nil {
		return 0, true
	}
	var shares []float64
	noise := 0.0
	for _, launch := range Groups(unproved, func(m *Measurement) string { return m.Launch }) {
		prefill := launch[0].Prefill
		shares, noise = append(shares, *prefill.MS / *proof.Prefill.MS - 1), max(noise, prefill.Noise)
	}
	if n := float64(len(shares)); n > 1 {
		noise = max(noise, 2*stat.StdDev(shares, nil)*math.Sqrt(1+1/n))
	}
	off = stat.Mean(shares, nil)
	// A leader is often a case that had a lucky launch. Samples taken just before the fresh prompt
	// tell that from a fault of the method, which they would share.
	if beside := proof.Prefill.SampledMS; beside != nil {
		if own := *beside / *proof.Prefill.MS - 1; own*off < 0 || receipts.Agrees(own, proof.Prefill.Noise) {
			return off, true
		}
	}
	const mostRepeatNoise = 0.1
	return off, receipts.Agrees(off, noise) || math.Abs(off) <= receipts.MethodTolerance+min(repeatNoise(c), mostRepeatNoise)
}

// ToMeasureInFull lists the cases that may be the best if samples are as far off as the leader's
// proof says, those with the same axes on other engines, whose rounds must keep taking turns with
// theirs, and those that its gain is measured against. The leader comes last, so that its proof stands against it until all are measured.
func (r Ranking) ToMeasureInFull() (cases []*Case) {
	o, leader := r.Objective, r.Leader()
	off, _ := leader.Case.ProofError()
	limit := (1 + math.Abs(off) + receipts.MethodTolerance) * o.Seconds(*leader.Value)
	contending := map[string]bool{} // by the key of a case's axes
	for _, e := range r.Entries {
		if e.Barred == "" && (o.ByContext() && *e.Value == *leader.Value || !o.ByContext() && o.Seconds(*e.Value) <= limit) {
			contending[AxesKey(e.Case.Axes)] = true
		}
	}
	for _, e := range slices.Backward(r.Entries) {
		if e.Barred == "" && contending[AxesKey(e.Case.Axes)] || e.Case.IsReference() && !e.Case.Outcome().Failed() {
			cases = append(cases, e.Case)
		}
	}
	return cases
}

// repeatNoise is twice the standard deviation of the difference between two timings, as a share,
// going by how decode speed varies between the repeats of one launch and depth.
func repeatNoise(c *Case) float64 {
	var variances []float64
	for _, repeats := range Groups(validMeasurements(c, Speed), func(m *Measurement) [2]any { return [2]any{m.Launch, m.Depth} }) {
		var logs []float64
		for _, m := range repeats {
			if speed, ok := decodeTPS([]*Measurement{m}); ok && m.Request.Draft == nil {
				logs = append(logs, math.Log(speed))
			}
		}
		if len(logs) > 1 {
			variances = append(variances, stat.Variance(logs, nil))
		}
	}
	if len(variances) == 0 {
		return 0
	}
	return 2 * math.Sqrt(2*stat.Mean(variances, nil))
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
