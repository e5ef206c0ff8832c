package corpus

import (
	"math/rand/v2"
	"strconv"
	"strings"
)

// writer fills the patterns of words.go. A pattern names a slot as <slot>. One
// that ends in a digit, such as <id1>, keeps its value for a whole paragraph.
type writer struct {
	random  *rand.PCG // read directly: its sequence is fixed across Go releases
	bound   map[string]string
	pending string
}

func newWriter(seed uint64) *writer {
	return &writer{random: rand.NewPCG(seed, 0), bound: map[string]string{}}
}

func (w *writer) below(n int) int { return int(w.random.Uint64() % uint64(n)) }

// write returns whole lines, at least that many bytes of them.
func (w *writer) write(bytes int) string {
	var text strings.Builder
	for text.Len() < bytes {
		if w.pending == "" {
			w.pending = w.paragraph()
		}
		var line string
		line, w.pending, _ = strings.Cut(w.pending, "\n")
		text.WriteString(line + "\n")
	}
	return text.String()
}

func (w *writer) paragraph() string {
	clear(w.bound)
	var text strings.Builder
	if w.below(4) == 0 {
		w.fill(&text, "<code>\n\n")
		return text.String()
	}
	for range 3 + w.below(5) {
		var sentence strings.Builder
		w.fill(&sentence, "<sentence>\n")
		text.WriteString(strings.ToUpper(sentence.String()[:1]) + sentence.String()[1:])
	}
	return text.String() + "\n"
}

func (w *writer) fill(text *strings.Builder, pattern string) {
	for {
		before, rest, found := strings.Cut(pattern, "<")
		if text.WriteString(before); !found {
			return
		}
		var slot string
		slot, pattern, _ = strings.Cut(rest, ">")
		w.fillSlot(text, slot)
	}
}

func (w *writer) fillSlot(text *strings.Builder, slot string) {
	switch kind := strings.TrimRight(slot, "123"); {
	case kind != slot:
		if w.bound[slot] == "" {
			var value strings.Builder
			w.fillSlot(&value, kind)
			w.bound[slot] = value.String()
		}
		text.WriteString(w.bound[slot])
	case slot == "number":
		text.WriteString(strconv.Itoa(2 + w.below(10<<w.below(8))))
	default:
		w.fill(text, slots[slot][w.below(len(slots[slot]))])
	}
}

// Question returns a short request that takes a long answer. Each seed has its own.
func Question(seed uint64) string {
	var text strings.Builder
	newWriter(seed).fill(&text, "Explain at length how to <verb> <adjective> <noun>s.")
	return text.String()
}
