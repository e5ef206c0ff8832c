package scripted

import (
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
	ids := tokenize(r.Content)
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
func distribution(prompt []int, chosen, top int, blur float64) []object {
	const letters = 26
	first := int(seedOf(detokenize(prompt[max(0, len(prompt)-8):])) % letters)
	logits, sum := make([]float64, letters), 0.0
	for rank := range logits {
		logits[rank] = -float64(rank)*math.Ln2 + blur*math.Cos(float64(first+3*rank))
		sum += math.Exp(logits[rank])
	}
	likeliest := make([]object, letters)
	for rank, logit := range logits {
		id := 'a' + (first+rank)%letters
		likeliest[rank] = object{"id": id, "token": piece(id), "logprob": logit - math.Log(sum)}
	}
	slices.SortFunc(likeliest, func(a, b object) int {
		return int(math.Copysign(1, b["logprob"].(float64)-a["logprob"].(float64)))
	})
	return []object{{"id": chosen, "token": piece(chosen), "logprob": -3 - blur, "top_logprobs": likeliest[:min(top, letters)]}}
}
