package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"llamasweep/receipts/results"
	"llamasweep/sweep/setup"
)

const patchFormat = "patch"

// patchFor returns the diff that makes the user's own file run a case, and its notes.
// A case that was not chosen by name is the best of some cases, and must be proved better than today's.
func patchFor(cmd *cobra.Command, r *results.Results, c *results.Case, cases []*results.Case, chosen bool) (diff string, notes []string, err error) {
	origin := results.ServiceOf(c).Plan.From
	today := slices.IndexFunc(r.Cases(), func(other *results.Case) bool { return other.Baseline && len(other.Serve) > 0 })
	switch {
	case origin.File == "":
		return "", nil, usageError{errors.New("there is no file to patch, since the sweep was not written with --from FILE; use --format shell")}
	case today < 0:
		return "", nil, usageError{errors.New("the sweep has no baseline that stands for the file's command; use --format shell")}
	case !chosen && !improves(r, cases):
		return "", []string{"Nothing is proved better than today, so keep what you have. Name a case with --case to get its patch all the same."}, nil
	}
	patch, err := setup.NewPatch(cmd.Context(), origin, r.Cases()[today], c)
	if err == nil && len(patch.Diff) == 0 {
		patch.Notes = append(patch.Notes, "The file already runs this case, so there is nothing to change.")
	}
	return string(patch.Diff), patch.Notes, err
}

// improves reports whether the best of some cases is proved better than today's, or works where that
// does not. It ranks them all, as tune does, since an interval depends on the other cases.
func improves(r *results.Results, cases []*results.Case) bool {
	leftOut := slices.DeleteFunc(r.Cases(), func(c *results.Case) bool { return !c.Baseline || slices.Contains(cases, c) })
	return slices.ContainsFunc(r.Rank(slices.Concat(cases, leftOut), r.Plan.Goal), func(ranking results.Ranking) bool {
		gain := ranking.Gain()
		return gain != nil && !gain.KeepsToday()
	})
}
