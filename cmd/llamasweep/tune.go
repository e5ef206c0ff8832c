package main

import (
	"cmp"
	"encoding/json"
	"errors"

	"github.com/spf13/cobra"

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
		summary, err := options.runFile(cmd, args[0], sweep.Tune)
		if summary == nil || len(summary.Cases) == 0 {
			return err
		}
		verdict := tune.New(summary.Results, summary.Cases[0].Kind, summary.Cases).Verdict()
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
