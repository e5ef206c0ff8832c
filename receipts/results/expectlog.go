package results

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"llamasweep/receipts"
)

// LogLacks returns the first entry of today's expect_log that the log of a finished
// launch does not show, or "". An entry that is newer than the launch is looked for in
// the stored log, so that correcting one keeps the measurements.
func (l *Launch) LogLacks() string {
	if l.End == nil || l.End.Outcome != receipts.OK || l.Program != nil {
		return ""
	}
	for _, entry := range l.of.ExpectLog {
		shown, known := l.End.ExpectLog[entry]
		if !known {
			shown = l.storedLogShows(entry)
		}
		if !shown {
			return entry
		}
	}
	return ""
}

func (l *Launch) storedLogShows(entry string) bool {
	if _, known := l.logShows[entry]; !known {
		if l.logShows == nil {
			l.logShows = map[string]bool{}
		}
		log, _ := os.ReadFile(filepath.Join(l.of.results.Dir, receipts.LogPath(l.ID))) // a log that is gone shows nothing
		lines := strings.FieldsFunc(string(log), func(r rune) bool { return r == '\n' || r == '\r' })
		matches := receipts.LogMatcher(entry)
		l.logShows[entry] = slices.ContainsFunc(lines, func(line string) bool { return matches(strings.TrimSpace(line)) })
	}
	return l.logShows[entry]
}

// FirstToLack returns an entry of expect_log that a launch lacks, if no other launch of its
// engine has shown it or been judged by it. It is then more likely mistyped than absent.
func (r *Results) FirstToLack(launchID string) string {
	l := r.launches[launchID]
	entry := l.LogLacks()
	if entry == "" || slices.ContainsFunc(r.Launches, func(other *Launch) bool {
		if other == l || other.of.Engine != l.of.Engine || other.End == nil {
			return false
		}
		_, judged := other.End.ExpectLog[entry]
		return judged || other.storedLogShows(entry)
	}) {
		return ""
	}
	return entry
}
