package client

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"llamasweep/probes/corpus"
	"llamasweep/receipts"
)

func TestLoopsAreFlagged(t *testing.T) {
	token := regexp.MustCompile(` ?\w+|\W`)
	flagged := func(text string) bool {
		reply := &Reply{}
		for _, text := range token.FindAllString(text, 128) {
			reply.Pieces = append(reply.Pieces, Piece{Text: text})
		}
		(&Client{}).settle(reply, Options{}, 0)
		return slices.Contains(reply.Flags, receipts.FlagLooping)
	}
	prose := corpus.Generate(3).Prefix(2000)
	if flagged(prose) || !flagged(prose[:200]+strings.Repeat(prose[200:300], 20)) {
		t.Error("a loop, and only a loop, must be flagged")
	}
	if !flagged(numberedLoop) {
		t.Error("a loop through a numbered list was not flagged")
	}
}

// numberedLoop is what SmolLM2-135M-Instruct answered to a question of the speed probe.
const numberedLoop = `To fold bright drums, you need to fold the drum in half lengthwise, then fold the drum in half again, then fold the drum in half again, and so on.

Here's a step-by-step guide:

1. Fold the drum in half lengthwise.
2. Fold the drum in half again, then fold the drum in half again, and so on.
3. Fold the drum in half again, then fold the drum in half again, and so on.
4. Fold the drum in half again, then fold the drum in half again, and so on.
5.`
