package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"llamasweep/receipts/views/plaintext"
	"llamasweep/sweep/importer"
	"llamasweep/sweep/plan"
)

func importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import [LABEL=]FILE...",
		Short: "Read the output of llama-bench, llama-sweep-bench or llama-benchy into a results folder",
		Example: `  llama-bench -m model.gguf -ub 512,2048 -o json > bench.json
  llamasweep import bench.json
  llamasweep compare bench.results --by ubatch
  llamasweep import rocm=monday.json rocm=tuesday.json vulkan=other.json --out all.results`,
		Args: cobra.MinimumNArgs(1),
	}
	out := cmd.Flags().String("out", "", "the results `folder`, which may exist (default: NAME.results beside the first file)")
	host := cmd.Flags().String("machine", "", "the `name` of the one machine that ran all the files, whatever they say of its hardware")
	_ = cmd.MarkFlagDirname("out")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var files []*importer.File
		for _, arg := range args {
			file, err := importer.Read(arg)
			if err != nil {
				return usageError{err}
			}
			files = append(files, file)
		}
		dir := cmp.Or(*out, plan.ResultsDir(files[0].Path))
		added, err := importer.Import(dir, programVersion(), *host, files)
		if err != nil {
			return err
		}
		tests := 0
		for _, file := range files {
			tests += len(file.Tests)
			fmt.Fprintf(cmd.OutOrStdout(), "%s has the label %s\n", file.Path, plaintext.Printable(file.Label))
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%s: %d tests (%d new)\n", dir, tests, added)
		return nil
	}
	return cmd
}
