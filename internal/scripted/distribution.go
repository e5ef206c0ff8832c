package scripted

import (
	"cmp"
	"math"
	"slices"
)

// distribution is what n_probs asks for. The likely tokens are the letters, in
// an order that depends on the prompt, each half as likely as the one before.
func (g *generation) distribution(chosen int) []object {
	const letters = 26
	type score struct {
		ID      int     `json:"id"`
		LogProb float64 `json:"logprob"`
	}
	blur := g.script.Blur
	first := int(seedOf(detokenize(g.prompt[max(0, len(g.prompt)-8):])) % letters)
	top, sum := make([]score, letters), 0.0
	for rank := range top {
		top[rank] = score{'a' + (first+rank)%letters, -float64(rank+1)*math.Ln2 + blur*math.Cos(float64(first+3*rank))}
		sum += math.Exp(top[rank].LogProb)
	}
	slices.SortFunc(top, func(a, b score) int { return cmp.Compare(b.LogProb, a.LogProb) })
	top, unlisted := top[:min(g.Probs, letters)], top[min(g.Probs, letters):]
	if g.script.Fork {
		for _, token := range unlisted {
			sum += math.Exp(token.LogProb)
		}
		if g.biased() {
			top[0] = score{chosen, 0}
		}
	}
	for i := range top {
		top[i].LogProb -= math.Log(sum)
	}
	return []object{{"id": chosen, "logprob": -3 - blur - math.Log(sum), "top_logprobs": top}}
}
