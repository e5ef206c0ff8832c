package scripted

import (
	"cmp"
	"hash/fnv"
	"math"
	"regexp"
	"slices"
	"strings"
)

const endToken = 2

// A token is up to four bytes, and its id is those bytes, the first lowest. So
// the tokenizer needs no vocabulary and is the same in every process.
var tokenPattern = regexp.MustCompile(` ?[A-Za-z]{1,3}|(?s).`)

func tokenize(text string) []int {
	ids := []int{}
	for _, token := range tokenPattern.FindAllString(text, -1) {
		id := 0
		for i := range len(token) {
			id |= int(token[i]) << (8 * i)
		}
		ids = append(ids, id)
	}
	return ids
}

func piece(id int) string {
	var text []byte
	for ; id > 0; id >>= 8 {
		text = append(text, byte(id))
	}
	return string(text)
}

func detokenize(ids []int) string {
	var text strings.Builder
	for _, id := range ids {
		text.WriteString(piece(id))
	}
	return text.String()
}

func tokenized(r request) any {
	parts, isList := r.Content.([]any)
	if !isList {
		parts = []any{r.Content}
	}
	ids := []int{}
	for _, part := range parts {
		switch part := part.(type) {
		case string:
			ids = append(ids, tokenize(part)...)
		case float64:
			ids = append(ids, int(part))
		}
	}
	if !r.WithPieces {
		return object{"tokens": ids}
	}
	tokens := make([]object, len(ids))
	for i, id := range ids {
		tokens[i] = object{"id": id, "piece": piece(id)}
	}
	return object{"tokens": tokens}
}

func seedOf(text string) uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(text))
	return hash.Sum64()
}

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
