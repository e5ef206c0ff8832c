package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"llamasweep/matrices"
	"llamasweep/matrices/starter"
	"llamasweep/receipts/views/plaintext"
	"llamasweep/sweep/setup"
)

func initCommand() *cobra.Command {
	var from, name, engine string
	cmd := &cobra.Command{
		Use:   "init [MODEL]",
		Short: "Print a first sweep file, for a model or around the command that you run today",
		Example: `  llamasweep init ~/models/model.gguf > sweep.yaml
  llamasweep init --from start-server.sh > sweep.yaml
  llamasweep init --from llama-swap.yaml --name coder > sweep.yaml
  systemctl cat llama.service | llamasweep init --from - > sweep.yaml`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var file starter.File
			var err error
			switch {
			case from != "" && len(args) > 0:
				err = errors.New("give either MODEL or --from, not both")
			case from != "":
				file, err = starterFrom(cmd, from, name, engine)
			case name != "":
				err = errors.New("--name picks an entry of the file given with --from")
			default:
				file, err = setup.StarterForModel(cmp.Or(args...), engine)
			}
			if err != nil {
				return usageError{err}
			}
			for _, note := range file.Notes { // the file itself may never be read
				cmd.PrintErrln("note:", plaintext.Printable(note))
			}
			_, err = io.WriteString(cmd.OutOrStdout(), file.Text)
			return err
		},
	}
	cmd.Flags().StringVar(&from, "from", "", "read a command, script, llama-swap config, router preset or systemd unit from `FILE`; - is stdin")
	cmd.Flags().StringVar(&name, "name", "", "the `ENTRY` to take when FILE has several")
	cmd.Flags().StringVar(&engine, "engine", "", "the llama-server `PROGRAM` to use (default: the command's own, else the one on PATH)")
	return cmd
}

func starterFrom(cmd *cobra.Command, from, name, engine string) (file starter.File, err error) {
	input, path := cmd.InOrStdin(), ""
	if from != "-" {
		opened, err := os.Open(from)
		if err != nil {
			return file, fmt.Errorf("%w; --from takes a file, or - to paste a command", err)
		}
		defer opened.Close()
		input, path = opened, from
	}
	text, err := io.ReadAll(io.LimitReader(input, matrices.MaxFileBytes+1))
	if err == nil {
		file, err = setup.StarterForCommand(cmd.Context(), text, path, name, engine)
	}
	if err != nil {
		return file, fmt.Errorf("%s: %w", cmp.Or(path, "stdin"), err)
	}
	return file, nil
}
