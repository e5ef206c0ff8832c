package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"llamasweep/receipts/ledger"
)

func mergeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "merge DIR... --out DIR",
		Short:   "Join results folders, verifying every chain",
		Example: "  llamasweep merge box1.results box2.results --out sweep.results",
		Args:    cobra.MinimumNArgs(1),
	}
	out := cmd.Flags().String("out", "", "the `folder` to merge into; it may exist")
	_ = cmd.MarkFlagRequired("out")
	_ = cmd.MarkFlagDirname("out")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		dirs := make([]string, len(args))
		for i, arg := range args {
			if dirs[i], err = resultsDir(arg); err != nil {
				return err
			}
		}
		merged, err := ledger.Merge(*out, dirs...)
		if err != nil {
			return explainNoLedger(err)
		}
		for _, chain := range merged {
			fmt.Fprintf(cmd.OutOrStdout(), "%s: %d records (%d new), head %s\n", chain.Worker, chain.Head.Count, chain.Added, chain.Head.Hash)
		}
		return nil
	}
	return cmd
}
