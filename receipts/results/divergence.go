package results

import (
	"math"

	"gonum.org/v1/gonum/stat"

	"llamasweep/receipts"
)

// leastMass stands in for a remainder that rounding has taken to zero or below.
const leastMass = 1e-7

// leastShared is the fewest tokens in both lists that say anything of the others.
const leastShared = 4

// divergence estimates KL(reference ‖ candidate) in nats from their top tokens,
// and gives the reference's probability of the tokens that both list.
//
// The reference's tokens count one by one, and the rest of the vocabulary as a
// single outcome. A token that the candidate does not list gets its fair part of
// the candidate's unlisted mass, but no more than the candidate's least listed
// token.
//
// That leaves out how the sides disagree within the rest, which is a third of the KL of a
// small model at 32 tokens. Where logarithms differ with a variance v, KL is about v/2, so
// the mass that is not in both lists is charged that, with the v of the tokens that are.
func divergence(reference, candidate receipts.Distribution) (kl, covered float64) {
	p, q := probabilities(reference), probabilities(candidate)
	unlisted, least := 1.0, 1.0
	for _, token := range candidate.Tokens {
		unlisted, least = unlisted-q[token], min(least, q[token])
	}
	var logRatios []float64
	for _, token := range reference.Tokens {
		if _, listed := q[token]; listed {
			covered, logRatios = covered+p[token], append(logRatios, math.Log(p[token]/q[token]))
		}
	}
	spread := max(unlisted, leastMass) / max(1-covered, leastMass)
	restP, restQ := 1.0, 1.0
	for _, token := range reference.Tokens {
		given, listed := q[token]
		if !listed {
			given = min(least, p[token]*spread)
		}
		kl += p[token] * math.Log(p[token]/given)
		restP, restQ = restP-p[token], restQ-given
	}
	if len(logRatios) >= leastShared {
		kl += max(1-covered, 0) * stat.PopVariance(logRatios, nil) / 2
	}
	restP, restQ = max(restP, leastMass), max(restQ, leastMass)
	return max(0, kl+restP*math.Log(restP/restQ)), min(covered, 1)
}

// probabilities are never zero, so that every logarithm is finite.
func probabilities(d receipts.Distribution) map[int]float64 {
	byToken := make(map[int]float64, len(d.Tokens))
	for i, token := range d.Tokens {
		byToken[token] = math.Exp(max(float64(d.LogProbs[i]), -100))
	}
	return byToken
}
