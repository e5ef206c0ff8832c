package scripted

import (
	"hash/fnv"
	"regexp"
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
	return object{"tokens": ids}
}

func seedOf(text string) uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(text))
	return hash.Sum64()
}
