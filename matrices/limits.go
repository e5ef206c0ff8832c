package matrices

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"llamasweep/receipts"
)

// The limits of every key whose rule gives none, so that a slip of the finger is
// refused when the file is read, and does not use up the memory during a run.
const (
	maxCount = 10_000
	maxList  = 10_000
	// MaxTokens bounds one prompt or answer, and maxTokensAtOnce those that a probe holds together.
	MaxTokens       = 16 << 20
	maxTokensAtOnce = 64 << 20
)

// mostOf returns the bound on a value, or on the length of a list; 0 is none.
func mostOf(t reflect.Type, rule keyRule) float64 {
	switch {
	case rule.most > 0:
		return rule.most
	case t == reflect.TypeFor[receipts.Tokens]():
		return MaxTokens
	case t.Kind() == reflect.Int:
		return maxCount
	case t.Kind() == reflect.Slice && t != reflect.TypeFor[[]entry](): // those are cases, which have a limit of their own
		return maxList
	}
	return 0
}

// checkTokensAtOnce refuses a section whose counts multiply to too much text.
func checkTokensAtOnce(section any) error {
	total := 0
	switch s := section.(type) {
	case *receipts.LoadProbe:
		total = min(slices.Max(append([]int{1}, s.Streams...)), maxCount) * int(s.Prompt)
	case *receipts.ReuseProbe:
		total = cmp.Or(s.Turns, 1) * int(s.TurnTokens)
	case *receipts.Conversation:
		total = s.Streams * (int(s.Start) + s.Turns*int(s.Turn+s.Generate))
	}
	if total > maxTokensAtOnce {
		return fmt.Errorf("its prompts come to %d tokens together, over the limit of %d; make them fewer or shorter", total, maxTokensAtOnce)
	}
	return nil
}
