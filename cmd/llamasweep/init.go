package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"llamasweep/matrices"
	"llamasweep/matrices/starter"
	"llamasweep/sweep/setup"
)

func initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init [MODEL...]",
		Short: "Print a first sweep file, for a model, for several, or around the command that you run today",
		Example: `  llamasweep init ~/models/model.gguf > sweep.yaml
  llamasweep init ~/models/model-*.gguf > quants.yaml
  llamasweep init --from start-server.sh > sweep.yaml
  llamasweep init --from llama-swap.yaml --name coder > sweep.yaml
  systemctl cat llama.service | llamasweep init --from - > sweep.yaml`,
	}
	options := starterFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file, err := options.write(cmd, args...)
		if err == nil {
			_, err = io.WriteString(cmd.OutOrStdout(), file.Text)
		}
		return err
	}
	return cmd
}

// starterOptions are the flags of the commands that write a sweep file.
type starterOptions struct {
	setup.Request
	from, name string
}

func starterFlags(cmd *cobra.Command) *starterOptions {
	o, flags := &starterOptions{}, cmd.Flags()
	flags.StringVar(&o.from, "from", "", "read a command, script, llama-swap config, router preset, systemd unit, Compose file or Quadlet from `FILE`; - is stdin")
	flags.StringVar(&o.name, "name", "", "the `ENTRY` to take when FILE has several")
	flags.StringVar(&o.Engine, "engine", "", "the llama-server `PROGRAM` to use (default: the command's own, else the one on PATH)")
	flags.Var(&o.For, "for", "set the goal for chat, agent or batch work, and vary what matters to it (default: one long request)")
	return o
}

// write makes the sweep file for --from, or for any number of models. It prints the file's
// notes, since the file itself may never be read.
func (o *starterOptions) write(cmd *cobra.Command, models ...string) (file starter.File, err error) {
	models = slices.DeleteFunc(models, func(model string) bool { return model == "" })
	switch {
	case o.from != "" && len(models) > 0:
		err = errors.New("give either MODEL or --from, not both")
	case o.from != "":
		err = o.read(cmd, func(text []byte, path string) (err error) {
			file, err = setup.StarterForCommand(cmd.Context(), text, path, o.name, o.Request)
			return err
		})
	case o.name != "":
		err = errors.New("--name picks an entry of the file given with --from")
	default:
		file, err = setup.StarterForModels(cmd.Context(), models, o.Request)
	}
	if err != nil {
		return file, usageError{err}
	}
	for _, note := range file.Notes {
		writeNote(cmd, note)
	}
	return file, nil
}

// read hands the text of --from to use, with its path unless it was pasted.
func (o *starterOptions) read(cmd *cobra.Command, use func(text []byte, path string) error) error {
	input, path := cmd.InOrStdin(), ""
	if o.from != "-" {
		opened, err := os.Open(o.from)
		if err != nil {
			return fmt.Errorf("%w; --from takes a file, or - to paste a command", err)
		}
		defer opened.Close()
		input, path = opened, o.from
	}
	text, err := io.ReadAll(io.LimitReader(input, matrices.MaxFileBytes+1))
	if err == nil {
		err = use(text, path)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", cmp.Or(path, "stdin"), err)
	}
	return nil
}
