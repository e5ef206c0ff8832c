package client

import (
	"slices"
	"strings"
	"testing"

	"llamasweep/probes/corpus"
	"llamasweep/receipts"
)

func TestLoopsAreFlagged(t *testing.T) {
	flagged := func(text string) bool {
		reply := &Reply{}
		for _, word := range strings.Fields(text)[:128] {
			reply.Pieces = append(reply.Pieces, Piece{Text: word})
		}
		(&Client{}).settle(reply, Options{}, 0)
		return slices.Contains(reply.Flags, receipts.FlagLooping)
	}
	prose := corpus.Generate(3).Prefix(2000)
	if flagged(prose) || !flagged(prose[:200]+strings.Repeat(prose[200:300], 20)) {
		t.Error("a loop, and only a loop, must be flagged")
	}
}
