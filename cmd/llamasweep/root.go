package main

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"

	"llamasweep/sweep/plan"

	"github.com/spf13/cobra"
)

// version is set by the linker in release archives.
var version string

func programVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

func commands() []*cobra.Command {
	return []*cobra.Command{
		// One a line, in the order of the help text.
		initCommand(),
		planCommand(),
		runCommand(),
		tuneCommand(),
		statusCommand(),
		reportCommand(),
		compareCommand(),
		bisectCommand(),
		exportCommand(),
		verifyCommand(),
		mergeCommand(),
		demoCommand(),
		schemaCommand(),
		importCommand(),
	}
}

// execute runs the command line. Whatever cobra refuses before a command starts
// is a usageError.
func execute(ctx context.Context) error {
	started := false
	root := &cobra.Command{
		Use:   "llamasweep",
		Short: "Find and prove the best llama-server configuration for this machine",
		Example: `  llamasweep tune --from config.yaml --name coder --budget 10m
  llamasweep export coder.results --format patch | patch config.yaml`,
		Version:       programVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if err := cmd.ValidateRequiredFlags(); err != nil {
				return err
			}
			err := cmd.ValidateFlagGroups()
			started = err == nil
			return err
		},
	}
	cobra.EnableCommandSorting = false
	root.AddCommand(commands()...)
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		return usageError{fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())}
	}
	return err
}

// resultsDir returns the results folder that arg names: itself, or that of the
// sweep file arg.
func resultsDir(arg string) (string, error) {
	info, err := os.Stat(arg)
	if err != nil {
		return "", usageError{fmt.Errorf("%w; give a sweep file or a results folder", err)}
	}
	if info.IsDir() {
		return arg, nil
	}
	return plan.ResultsDir(arg), nil
}
