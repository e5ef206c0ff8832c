package estimate

import (
	"context"
	"sort"

	"llamasweep/launcher"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/settings"
)

// ExpectedFit returns the command that an unfitted case is expected to get: the most
// demanding of its candidates that should fit, or else the least. It runs nothing.
func (e *Estimator) ExpectedFit(c *receipts.Case) *launcher.Command {
	count, at := e.plan.Candidates(c.ID)
	if count == 0 {
		return nil
	}
	return at(e.expectedIndex(count, at))
}

func (e *Estimator) expectedIndex(count int, at func(int) *launcher.Command) int {
	return max(sort.Search(count, func(i int) bool { return !e.fitsAlong(at(i)).Fits() })-1, 0)
}

// fitsAlong estimates the memory that a candidate's axis strains. Placing more on the GPU
// only eases the host.
func (e *Estimator) fitsAlong(candidate *launcher.Command) Memory {
	m := e.MemoryOf(candidate)
	if candidate.Case.Fit != settings.Context.Axis {
		m.SpareMiB, m.lacks, m.likelyLacks = m.spareVRAM, m.lacks&results.VRAM, m.likelyLacks&results.VRAM
	}
	return m
}

// Bracket is what launches have shown of an unfitted case's candidates.
type Bracket struct {
	// Low is the index of the most demanding one that was not too much, or -1. High is that of
	// the next that was, or their count.
	Low, High int
	// Tries counts the candidates that this search has launched.
	Tries int
}

// NextFit returns the index of the candidate to launch next, which lies within a bracket that
// is still open. It reports whether that one, the next above Low, is too unlikely to fit to be worth
// a launch. Were it to fit after all, it would be within a few MiB of a guard.
func (e *Estimator) NextFit(ctx context.Context, c *receipts.Case, b Bracket) (index int, cannotFit bool) {
	count, at := e.plan.Candidates(c.ID)
	// An answer may move the estimate to a candidate that has none. A few rounds settle that.
	for range 3 {
		index = min(max(e.expectedIndex(count, at), b.Low+1), b.High-1)
		if !e.AskOf(ctx, at(index)) {
			break
		}
	}
	if m := e.fitsAlong(at(index)); b.Low >= 0 && index == b.Low+1 && m.lacks|m.likelyLacks != 0 {
		return index, true
	}
	// Once the estimate has missed three times, every other launch halves the bracket.
	if b.Tries >= 3 && b.Tries%2 == 1 {
		index = (b.Low + b.High) / 2
	}
	return index, false
}
