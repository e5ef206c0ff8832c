package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"llamasweep/matrices"
	"llamasweep/matrices/starter"
	"llamasweep/receipts"
	"llamasweep/receipts/views/plaintext"
	"llamasweep/sweep"
	"llamasweep/sweep/plan"
	"llamasweep/sweep/setup"
	"llamasweep/sweep/tune"
)

// tuneOptions are the flags of tune.
type tuneOptions struct {
	*sweepOptions
	*starterOptions
	maxKL  float64
	asJSON bool
}

func tuneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tune {--from FILE | MODEL.gguf | SWEEP.yaml}",
		Short: "Find the fastest settings that fit, from what you run today, a model or a sweep file",
		Example: `  llamasweep tune --from config.yaml --name coder --budget 10m
  llamasweep tune ~/models/model.gguf
  llamasweep tune sweep.yaml --until 07:00 --where 'context == 256k'`,
		Args: cobra.MaximumNArgs(1),
	}
	o := &tuneOptions{sweepOptions: sweepFlags(cmd), starterOptions: starterFlags(cmd)}
	o.Search = true
	cmd.Flags().Lookup("name").Usage += "; all tunes each in turn"
	cmd.Flags().Float64Var(&o.maxKL, "max-kl", 0, "let a smaller KV cache win if its mean KL divergence is at most this many `NATS`, such as 0.005")
	cmd.Flags().BoolVar(&o.asJSON, "json", false, "print the verdict as one JSON object")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch arg := cmp.Or(args...); {
		case cmd.Flags().Changed("max-kl") && !(o.maxKL > 0):
			return usageError{errors.New("--max-kl must be above 0, such as 0.005")}
		case arg == "" && o.from == "":
			return usageError{errors.New("give --from with the file that starts your server, or a model, or a sweep file")}
		case o.from != "" && arg == "" && o.name == "all":
			return o.tuneAll(cmd)
		case o.from != "" || strings.EqualFold(filepath.Ext(arg), ".gguf"):
			return o.tuneNew(cmd, arg)
		case o.name != "" || o.Request != setup.Request{Search: true}:
			return usageError{fmt.Errorf("these flags shape a new sweep file, and %s is one already; edit it, or use --from", arg)}
		default:
			return o.tuneFile(cmd, arg, false)
		}
	}
	return cmd
}

// tuneAll tunes each entry of a file, with an equal share of the time that is left.
func (o *tuneOptions) tuneAll(cmd *cobra.Command) error {
	deadline, err := o.deadline(time.Now())
	if err == nil && (o.Dir != "" || o.from == "-") {
		err = errors.New("--name all reads a file, and gives each entry a results folder of its own; leave out --out, and name the file")
	}
	var names []string
	if err == nil {
		err = o.read(cmd, func(text []byte, path string) (err error) {
			names, err = setup.Names(cmd.Context(), text, path, o.Engine)
			return err
		})
	}
	if err != nil {
		return usageError{err}
	}
	var failed []string
	for i, name := range names {
		if o.name = name; !deadline.IsZero() {
			o.until, o.budget = "", max(time.Until(deadline)/time.Duration(len(names)-i), time.Nanosecond)
		}
		if !o.asJSON {
			fmt.Fprintf(cmd.OutOrStdout(), "%s== %s ==\n\n", strings.Repeat("\n", min(i, 1)), plaintext.Printable(name))
		}
		if err := o.tuneNew(cmd, ""); cmd.Context().Err() != nil {
			return cmd.Context().Err()
		} else if err != nil { // one model that fails must not cost the others their turn
			writeError(fmt.Errorf("%s: %w", name, err))
			failed = append(failed, plaintext.Printable(name))
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("could not tune %s", strings.Join(failed, ", "))
	}
	return nil
}

// tuneNew writes the sweep file for a model or for --from, beside its results, and searches it.
func (o *tuneOptions) tuneNew(cmd *cobra.Command, model string) error {
	if _, err := o.deadline(time.Now()); err != nil {
		return usageError{err}
	}
	file, err := o.write(cmd, model)
	if err != nil {
		return err
	}
	path := setup.FileName(o.sweepName(file, model))
	if o.Dir != "" {
		path = strings.TrimSuffix(filepath.Clean(o.Dir), ".results") + ".yaml"
	}
	if path, err = setup.Save(path, file.Text); err != nil {
		return fmt.Errorf("the sweep file could not be written: %w; choose another place with --out", err)
	}
	plaintext.On(cmd.ErrOrStderr()).Say("The sweep file is %s. You can edit it, and the same command resumes it.", path)
	return o.tuneFile(cmd, path, true)
}

// sweepName is that of the model, of the entry, or else of the file that was read.
func (o *tuneOptions) sweepName(file starter.File, model string) string {
	switch {
	case model != "":
		return receipts.ModelStem(filepath.Base(model))
	case file.Entry != "":
		return file.Entry
	case o.from == "-":
		return ""
	}
	return strings.TrimSuffix(filepath.Base(o.from), filepath.Ext(o.from)) + "-" + o.name
}

// tuneFile searches a sweep file, which is ours if tune wrote it, and prints the verdict.
func (o *tuneOptions) tuneFile(cmd *cobra.Command, path string, ours bool) error {
	var verdict *tune.Verdict
	summary, err := o.runFile(cmd, path, func(ctx context.Context, s *matrices.Sweep, options sweep.Options) (summary *sweep.Summary, err error) {
		if o.maxKL > 0 && s.Probes.Fidelity == nil {
			return nil, plan.Mistake(path, errors.New("--max-kl is judged by the fidelity probe; add fidelity under probes"))
		} else if o.maxKL > 0 {
			s.Probes.Fidelity.MaxKL = o.maxKL
		}
		if err := checkCompetitors(s, options, ours); err != nil {
			return nil, err
		}
		summary, verdict, err = sweep.Tune(ctx, s, options)
		return summary, err
	})
	if verdict == nil {
		return err
	}
	if verdict.Best == nil {
		err = cmp.Or(err, errors.New("no case met the goal"))
	}
	if o.asJSON {
		return cmp.Or(json.NewEncoder(cmd.OutOrStdout()).Encode(verdict), err)
	}
	verdict.Write(cmd.OutOrStdout())
	writeReportPath(cmd, summary)
	if o.from != "" && o.from != "-" && verdict.Best != nil && !verdict.Keep {
		plaintext.On(cmd.OutOrStdout()).Command("", []string{"To put it back: llamasweep export",
			plaintext.Quote(cmp.Or(o.Dir, plan.ResultsDir(path))), "--format patch", "| patch " + plaintext.Quote(o.from)})
	}
	return err
}

// checkCompetitors names the running servers that hold memory, unless a hook may be there to stop
// them. With refuse, one that serves the sweep's own model is an error.
func checkCompetitors(s *matrices.Sweep, options sweep.Options, refuse bool) error {
	if s.Hooks.Before != "" || s.Hooks.BeforeCase != "" {
		return nil
	}
	sameModel, others := setup.Competitors(s)
	if refuse && len(sameModel) > 0 {
		return fmt.Errorf("%s is running and holds the memory that the search needs; stop it and run this again, or let hooks in %s stop it",
			plaintext.Printable(sameModel[0]), s.File)
	}
	for _, server := range append(sameModel, others...) {
		options.Log.Warn().Str("server", server).Msg("{server} is running; the cases get only the memory that it leaves")
	}
	return nil
}
