package main

import (
	"errors"

	"github.com/spf13/cobra"

	"llamasweep/receipts/ledger"
	"llamasweep/receipts/views/export"
	"llamasweep/receipts/views/terminal"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status FILE|DIR",
		Short: "Show where each case stands, and the ranking so far",
		Example: `  llamasweep status sweep.yaml
  llamasweep status sweep.results --json --where 'outcome != "ok"'`,
		Args: cobra.ExactArgs(1),
	}
	where := whereFlag(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print an object a line for each case")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		r, cases, err := loadCases(cmd, args[0], *where)
		if errors.Is(err, ledger.ErrNoLedger) && !*asJSON && writeJobs(cmd, cmd.OutOrStdout(), args[0]) {
			return nil // no worker has started yet
		} else if err != nil {
			return err
		}
		screen, out := buffered(cmd)
		if *asJSON {
			if err := export.WriteStatusJSON(out, cases); err != nil {
				return err
			}
		} else {
			terminal.WriteStatus(screen, r, cases)
			writeJobs(cmd, screen, args[0])
		}
		return out.Flush()
	}
	return cmd
}
