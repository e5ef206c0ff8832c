package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/spf13/cobra"

	"llamasweep/matrices"
	"llamasweep/sweep"
	"llamasweep/sweep/tune"
)

func tuneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tune FILE",
		Short: "Find the best case for the goal without measuring them all",
		Example: `  llamasweep tune sweep.yaml --budget 2h
  llamasweep tune sweep.yaml --until 07:00 --where 'context == 256k'`,
		Args: cobra.ExactArgs(1),
	}
	options := sweepFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print the verdict as one JSON object")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var verdict *tune.Verdict
		summary, err := options.runFile(cmd, args[0], func(ctx context.Context, s *matrices.Sweep, o sweep.Options) (summary *sweep.Summary, err error) {
			summary, verdict, err = sweep.Tune(ctx, s, o)
			return summary, err
		})
		if verdict == nil {
			return err
		}
		if verdict.Best == nil {
			err = cmp.Or(err, errors.New("no case met the goal"))
		}
		if *asJSON {
			return cmp.Or(json.NewEncoder(cmd.OutOrStdout()).Encode(verdict), err)
		}
		verdict.Write(cmd.OutOrStdout())
		writeReportPath(cmd, summary)
		return err
	}
	return cmd
}
