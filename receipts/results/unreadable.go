package results

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"llamasweep/receipts"
)

// whyUnreadable reports whether another case has shown that this one's engine cannot
// load its model, and names it.
func whyUnreadable(c *Case) (detail string, ok bool) {
	for _, l := range c.results.unreadable {
		if l.of.Failure() == l && loadsAlike(c, l.of) && !slices.ContainsFunc(c.Launches, func(own *Launch) bool { return own.Ready != nil }) {
			return fmt.Sprintf("not launched, since in case %s %s", l.of.ID, l.failure().Detail), true
		}
	}
	return "", false
}

// noteUnreadable remembers a launch that ended on a file that its engine cannot load.
func (r *Results) noteUnreadable(l *Launch) {
	if l.failure().Cause == receipts.UnreadableModel && l.Program == nil {
		r.unreadable = append(r.unreadable, l)
	}
}

// loadsAlike reports whether two cases have one engine read the same files in the same way.
// The file at fault may be a drafter or a projector, and --override-kv may mend a model.
func loadsAlike(a, b *Case) bool {
	// sources are the words that can name a file, a download or an overridden key.
	sources := func(c *Case) []string {
		return slices.DeleteFunc(slices.Clone(c.Argv), func(word string) bool { return !strings.ContainsAny(word, "/:") })
	}
	return a.Kind == b.Kind && a.EngineSHA256 == b.EngineSHA256 && a.ModelSHA256 == b.ModelSHA256 && a.ModelSHA256 != "" &&
		a.Asked.Drafter == b.Asked.Drafter && slices.Equal(a.Files, b.Files) && maps.Equal(a.Env, b.Env) && slices.Equal(sources(a), sources(b))
}
