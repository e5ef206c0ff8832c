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
// A case that was not chosen by name must be proved better than today's.
func patchFor(cmd *cobra.Command, r *results.Results, c *results.Case, chosen bool) (diff string, notes []string, err error) {
	origin := results.ServiceOf(c).Plan.From
	today := slices.IndexFunc(r.Cases(), func(other *results.Case) bool { return other.Baseline && len(other.Serve) > 0 })
	switch {
	case origin.File == "":
		return "", nil, usageError{errors.New("there is no file to patch, since the sweep was not written with --from FILE; use --format shell")}
	case today < 0:
		return "", nil, usageError{errors.New("the sweep has no baseline that stands for the file's command; use --format shell")}
	case !chosen && !improves(r, c, r.Cases()[today]):
		return "", []string{"Nothing is proved better than today, so keep what you have. Name a case with --case to get its patch all the same."}, nil
	}
	patch, err := setup.NewPatch(cmd.Context(), origin, r.Cases()[today], c)
	if err == nil && len(patch.Diff) == 0 {
		patch.Notes = append(patch.Notes, "The file already runs this case, so there is nothing to change.")
	}
	return string(patch.Diff), patch.Notes, err
}

// improves reports whether a case is proved better than today's, or works where that does not.
func improves(r *results.Results, c, today *results.Case) bool {
	return slices.ContainsFunc(r.Rank([]*results.Case{c, today}, r.Plan.Goal), func(ranking results.Ranking) bool {
		gain := ranking.Gain()
		return gain != nil && (gain.Baseline == nil || gain.Baseline.Barred != "" || gain.Proved())
	})
}
