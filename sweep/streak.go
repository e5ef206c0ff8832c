package sweep

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

const (
	// minStreak is the fewest like failures that can stop a run.
	minStreak = 3
	// enoughValues of an axis that fail in the same way are enough, however many it has.
	enoughValues = 4
)

// streak is the latest cases in a row that failed in the same way.
type streak struct {
	signature string
	length    int
	// values are those that each axis took, the engine and the model among them.
	values map[string]map[string]bool
}

// numbers are the ports, sizes and times that differ between like failures.
var numbers = regexp.MustCompile(`0x[0-9a-f]+|[0-9]+`)

// checkStreak takes in a case's last failed launch. It returns an error, which ends the
// run, if there is no reason to expect anything else of the open cases.
func (r *runner) checkStreak(l *launch) error {
	outcome, failure := l.end.Outcome, l.end.Failure
	if outcome == receipts.OutOfMemory || outcome == receipts.Guard && !r.headroom.guardAlreadyBroken(l.freeBefore) {
		r.streak = streak{} // not fitting is a result, and the next case may fit
		return nil
	}
	r.streak.add(l.task.c, numbers.ReplaceAllString(string(outcome)+cmp.Or(failure.Line, failure.Detail), ""))
	if open := keep(r.cases, r.isOpen); r.streak.length < minStreak || len(open) == 0 || !r.streak.covers(open) {
		return nil
	}
	return fmt.Errorf("stopped early: %d cases in a row failed in the same way, whatever their settings: %s (see %s); "+
		"mend that, then run again with --retry", r.streak.length, failure.Detail, l.files.path(receipts.LogPath(l.id)))
}

// add extends the streak, or starts another if the failure's signature is new.
func (s *streak) add(c *results.Case, signature string) {
	if signature != s.signature {
		*s = streak{signature: signature, values: map[string]map[string]bool{}}
	}
	s.length++
	for _, axis := range allAxes(c) {
		if s.values[axis.Name] == nil {
			s.values[axis.Name] = map[string]bool{}
		}
		s.values[axis.Name][axis.Value] = true
	}
}

// allAxes are a case's axes, with its engine and its model as two more.
func allAxes(c *results.Case) receipts.Axes {
	return append(receipts.Axes{{Name: "engine", Value: c.Engine}, {Name: "model_sha256", Value: c.ModelSHA256}}, c.Axes...)
}

// covers reports whether the streak has tried every engine and model of the
// cases, and enough values of their axes.
func (s *streak) covers(cases []*results.Case) bool {
	for _, c := range cases {
		for _, axis := range allAxes(c) {
			tried := s.values[axis.Name]
			if !tried[axis.Value] && (len(tried) < enoughValues || axis.Name == "engine" || axis.Name == "model_sha256") {
				return false
			}
		}
	}
	return true
}

// holdIfMistyped keeps the rest of an engine's cases out of this run if its first launch
// lacked an entry of expect_log. The next run goes on with them, since a line may come
// only with some settings.
func (r *runner) holdIfMistyped(l *launch) {
	engine := l.task.c.Engine
	entry := r.journal.FirstToLack(l.id)
	if entry == "" || !slices.ContainsFunc(r.cases, func(c *results.Case) bool { return c.Engine == engine && r.isOpen(c) }) {
		return
	}
	r.held[engine] = true
	r.log.Warn().Str("engine", engine).Str("entry", entry).Str("path", l.files.path(receipts.LogPath(l.id))).
		Msg(`the other cases of engine {engine} wait, since {path} lacks "{entry}"; ` +
			"correct expect_log, which keeps what was measured, or run again to go on with it as it is")
}
