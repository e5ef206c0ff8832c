package matrices

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Problem is one mistake. Line counts from 1, and is 0 for the file as a whole.
type Problem struct {
	Line  int
	Cause string
}

// Error lists every mistake in a sweep file.
type Error struct {
	File     string
	Problems []Problem
}

// Error gives each distinct problem a line, in the file's order.
func (e *Error) Error() string {
	problems := slices.Clone(e.Problems)
	slices.SortStableFunc(problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	var lines []string
	seen := map[Problem]bool{}
	for _, problem := range problems {
		if seen[problem] {
			continue
		}
		seen[problem] = true
		place := e.File
		if problem.Line > 0 {
			place = fmt.Sprintf("%s:%d", e.File, problem.Line)
		}
		lines = append(lines, place+": "+problem.Cause)
	}
	return strings.Join(lines, "\n")
}

// Suggest returns advice to append to a message about an unknown name: the
// nearest valid name, or else the valid names if they are few.
func Suggest(name string, valid []string) string {
	if best, distance := nearest(name, valid); distance <= max(2, len(name)/3) {
		return fmt.Sprintf("; did you mean %q?", best)
	}
	if len(valid) == 0 || len(valid) > 30 {
		return ""
	}
	return "; expected one of: " + strings.Join(valid, ", ")
}

// nearest finds the candidate that is the fewest edits away. A name that begins
// another counts as one edit from it.
func nearest(name string, candidates []string) (best string, distance int) {
	const longest = 64 // bounds the quadratic comparison
	distance = longest
	name = strings.ToLower(name[:min(len(name), longest)])
	for _, candidate := range candidates {
		other := strings.ToLower(candidate[:min(len(candidate), longest)])
		edits := levenshtein.ComputeDistance(name, other)
		if min(len(name), len(other)) > 1 && (strings.HasPrefix(other, name) || strings.HasPrefix(name, other)) {
			edits = min(edits, 1)
		}
		if edits < distance {
			best, distance = candidate, edits
		}
	}
	return best, distance
}
