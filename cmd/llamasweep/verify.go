package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"llamasweep/receipts/ledger"
)

func verifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "verify FILE|DIR",
		Short:   "Check that no record, log or sample was changed or lost",
		Example: "  llamasweep verify sweep.yaml",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := resultsDir(args[0])
			if err != nil {
				return err
			}
			audit, err := ledger.Verify(dir)
			if err != nil {
				return explainNoLedger(err)
			}
			records := 0
			for _, chain := range audit.Chains {
				records += chain.Head.Count
				fmt.Fprintf(cmd.OutOrStdout(), "%s: %d records, head %s\n", chain.Worker, chain.Head.Count, chain.Head.Hash)
				if chain.Unfinished() {
					cmd.PrintErrf("llamasweep: %s ends in an unfinished line, which is no record; the next run sets it aside\n", chain.Worker)
				}
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "ok: %d records and %d files are intact\n", records, len(audit.Files))
			return err
		},
	}
}
