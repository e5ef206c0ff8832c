package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"

	"llamasweep/sweep/setup"

	"github.com/spf13/cobra"
)

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Run a small, real sweep on a generated model",
		Long: `Writes a small model with random weights and a sweep file into a new
temporary folder, and runs the sweep on the llama-server on PATH.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := exec.LookPath("llama-server"); err != nil {
				return errors.New("the demo needs llama-server on PATH: build llama.cpp, or install it with " +
					"'conda install -c conda-forge llama.cpp' or 'brew install llama.cpp'")
			}
			dir, err := os.MkdirTemp("", "llamasweep-demo-")
			if err != nil {
				return err
			}
			file, err := setup.WriteDemo(cmd.Context(), dir)
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Running %s\nIts model has random weights, so these speeds are meaningless for a real one.\n", file)
			return new(sweepOptions).run(cmd, file)
		},
	}
}
