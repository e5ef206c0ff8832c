package main

import (
	"cmp"
	"fmt"
	"path/filepath"

	"llamasweep/sweep/importer"
	"llamasweep/sweep/plan"

	"github.com/spf13/cobra"
)

func importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE...",
		Short: "Read llama-bench's JSON or JSONL into a results folder",
		Example: `  llama-bench -m model.gguf -ub 512,2048 -o json > bench.json
  llamasweep import bench.json
  llamasweep compare bench.results --by ubatch`,
		Args: cobra.MinimumNArgs(1),
	}
	out := cmd.Flags().String("out", "", "the results `folder`, which may exist (default: NAME.results beside the first file)")
	_ = cmd.MarkFlagDirname("out")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		tests, err := importer.ReadBench(args)
		if err != nil {
			return usageError{err}
		}
		dir := cmp.Or(*out, plan.ResultsDir(args[0]))
		added, err := importer.Import(dir, filepath.Base(args[0]), programVersion(), tests)
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "%s: %d tests (%d new)\n", dir, len(tests), added)
		}
		return err
	}
	return cmd
}
