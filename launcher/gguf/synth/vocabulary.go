package synth

import "fmt"

// The vocabulary begins with three special tokens, the 256 bytes and the space.
const (
	endToken  = 2
	firstWord = 260
)

// GGUF's classes of token.
const (
	normalToken  = 1
	unknownToken = 2
	controlToken = 3
	byteToken    = 6
)

// vocabulary adds a SentencePiece tokenizer whose words are a, b, …, aa, ba, …,
// each with and without a leading space.
func (m *model) vocabulary() {
	texts := []string{"<unk>", "<s>", "</s>"}
	classes := []int32{unknownToken, controlToken, controlToken}
	for b := range 256 {
		texts, classes = append(texts, fmt.Sprintf("<0x%02X>", b)), append(classes, byteToken)
	}
	for word := ""; len(texts) < m.Vocabulary; word = nextWord(word) {
		if word != "" {
			texts, classes = append(texts, word), append(classes, normalToken)
		}
		texts, classes = append(texts, "▁"+word), append(classes, normalToken)
	}
	scores := make([]float32, m.Vocabulary)
	for id := range scores {
		scores[id] = -float32(id)
	}
	m.keys = append(m.keys,
		Key{"tokenizer.ggml.model", "llama"},
		Key{"tokenizer.ggml.tokens", texts[:m.Vocabulary]},
		Key{"tokenizer.ggml.scores", scores},
		Key{"tokenizer.ggml.token_type", classes[:m.Vocabulary]},
		Key{"tokenizer.ggml.unknown_token_id", uint32(0)},
		Key{"tokenizer.ggml.bos_token_id", uint32(1)},
		Key{"tokenizer.ggml.eos_token_id", uint32(endToken)},
	)
}

// nextWord counts in letters, the first letter fastest.
func nextWord(word string) string {
	switch {
	case word == "":
		return "a"
	case word[0] == 'z':
		return "a" + nextWord(word[1:])
	}
	return string(word[0]+1) + word[1:]
}
