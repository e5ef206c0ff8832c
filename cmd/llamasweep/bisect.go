package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/spf13/cobra"

	"llamasweep/matrices"
	"llamasweep/sweep"
	"llamasweep/sweep/bisect"
)

func bisectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bisect FILE GOOD BAD",
		Short: "Find the first commit that is slower, fails a quality check or no longer fits",
		Example: `  llamasweep bisect sweep.yaml b9000 b9222
  llamasweep bisect sweep.yaml 'master@{1}' master --where 'kv == "q8_0"'`,
		Args: cobra.ExactArgs(3),
	}
	options, flags := sweepFlags(cmd), cmd.Flags()
	flags.Lookup("where").Usage = "bisect a case that matches `EXPR`"
	flags.Lookup("out").Usage = "the results folder `DIR` (default NAME.bisect.results beside NAME.yaml)"
	flags.Lookup("no-prune").Hidden = true // one case prunes no other
	flags.IntVar(&options.Rounds, "rounds", bisect.DefaultRounds, "give each step at most `N` rounds")
	flags.BoolVar(&options.Retry, "retry", false, "try again the commits that did not build or run")
	asJSON := flags.Bool("json", false, "print the verdict as one JSON object")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if options.Rounds < 2 || options.Rounds > 1000 {
			return usageError{errors.New("--rounds must be from 2 to 1000")}
		}
		var verdict *bisect.Verdict
		_, err := options.runFile(cmd, args[0], func(ctx context.Context, s *matrices.Sweep, o sweep.Options) (_ *sweep.Summary, err error) {
			verdict, err = sweep.Bisect(ctx, s, o, args[1], args[2])
			return nil, err
		})
		if verdict != nil && *asJSON {
			return cmp.Or(json.NewEncoder(cmd.OutOrStdout()).Encode(verdict), err)
		} else if verdict != nil {
			verdict.Write(cmd.OutOrStdout())
		}
		return err
	}
	return cmd
}
