package sweep

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

const (
	// minStreak is the fewest like failures that can stop a run.
	minStreak = 3
	// enoughValues is how many of a long axis's values stand for all of them.
	enoughValues = 4
)

// streak is a row of cases that failed in the same way.
type streak struct {
	signature string
	length    int
	// values are those that each axis took, the engine and the model among them.
	values map[string]map[string]bool
}

// numbers are the ports, sizes and times that differ between like failures.
var numbers = regexp.MustCompile(`0x[0-9a-f]+|[0-9]+`)

// add takes in a case's last failed launch. It returns a diagnosis if there is
// no reason to expect anything else of the open cases.
func (s *streak) add(l *launch, open []*results.Case) error {
	failure := l.end.Failure
	if l.end.Outcome == receipts.OutOfMemory || l.end.Outcome == receipts.Guard && !l.crowded() {
		*s = streak{} // not fitting is a result, and the next case may fit
		return nil
	}
	signature := numbers.ReplaceAllString(string(l.end.Outcome)+cmp.Or(failure.Line, failure.Detail), "")
	if signature != s.signature {
		*s = streak{signature: signature, values: map[string]map[string]bool{}}
	}
	s.length++
	for _, axis := range traits(l.c) {
		if s.values[axis.Name] == nil {
			s.values[axis.Name] = map[string]bool{}
		}
		s.values[axis.Name][axis.Value] = true
	}
	if s.length < minStreak || len(open) == 0 || !s.covers(open) {
		return nil
	}
	return fmt.Errorf("stopped early: %d cases in a row failed in the same way, whatever their settings: %s (see %s); "+
		"mend that, then run again with --retry", s.length, failure.Detail, filepath.Join(l.Dir, receipts.LogPath(l.id)))
}

func traits(c *results.Case) receipts.Axes {
	return append(receipts.Axes{{Name: "engine", Value: c.Engine}, {Name: "model_sha256", Value: c.ModelSHA256}}, c.Axes...)
}

// covers reports whether the streak has tried every engine and model of the
// cases, and enough values of their axes.
func (s *streak) covers(cases []*results.Case) bool {
	for _, c := range cases {
		for _, axis := range traits(c) {
			tried := s.values[axis.Name]
			if !tried[axis.Value] && (len(tried) < enoughValues || axis.Name == "engine" || axis.Name == "model_sha256") {
				return false
			}
		}
	}
	return true
}
