package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"llamasweep/matrices"
	"llamasweep/receipts/compare"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
	"llamasweep/receipts/views/terminal"
	"llamasweep/sweep"
	"llamasweep/sweep/plan"
)

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run FILE",
		Short: "Measure what is missing; run it again to resume",
		Example: `  llamasweep run sweep.yaml --until 07:00
  llamasweep run sweep.yaml --rounds 4 --where 'kv == "f16"'
  llamasweep run sweep.yaml --redo 'context == 256k' --reason 'the fan was blocked'`,
		Args: cobra.ExactArgs(1),
	}
	shared := sweepFlags(cmd)
	flags, options := cmd.Flags(), &shared.Options
	flags.IntVar(&options.Rounds, "rounds", 0, "launch each case `N` times in all, in place of the file's rounds")
	flags.BoolVar(&options.Retry, "retry", false, "also run the cases that failed")
	flags.StringVar(&options.Redo, "redo", "", "measure the cases that match `EXPR` again, superseding their results")
	flags.StringVar(&options.Reason, "reason", "", "the `TEXT` that the report gives for --redo")
	flags.Var(&options.Shard, "shard", "run one of N shares of the sweep, as a worker of its own")
	cmd.MarkFlagsRequiredTogether("redo", "reason")
	cluster := slurmFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if flags.Changed("rounds") && (options.Rounds < 1 || options.Rounds > 1000) {
			return usageError{errors.New("--rounds must be from 1 to 1000")}
		}
		if cluster.submit || cluster.dryRun || flags.Changed("workers") {
			return cluster.run(cmd, args[0], options.Dir)
		}
		return shared.run(cmd, args[0])
	}
	return cmd
}

// sweepOptions are the flags of the commands that launch servers.
type sweepOptions struct {
	sweep.Options
	until   string
	budget  time.Duration
	logJSON bool
}

func sweepFlags(cmd *cobra.Command) *sweepOptions {
	o, flags := &sweepOptions{}, cmd.Flags()
	outFlag(cmd, &o.Dir)
	flags.StringVar(&o.Where, "where", "", "run only the cases that match `EXPR`")
	flags.StringVar(&o.until, "until", "", "stop by this `TIME` of day, such as 07:00")
	flags.DurationVar(&o.budget, "budget", 0, "stop within this time, such as 8h")
	flags.BoolVar(&o.NoPrune, "no-prune", false, "launch even the cases that are proved not to fit")
	flags.BoolVar(&o.logJSON, "log-json", false, "write the log and the progress to stderr as JSON lines")
	return o
}

func outFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "out", "", "the results folder `DIR` (default NAME.results beside NAME.yaml)")
}

// deadline returns the earlier of --until and --budget, or zero for neither.
func (o *sweepOptions) deadline(now time.Time) (deadline time.Time, err error) {
	if o.budget < 0 {
		return deadline, errors.New("--budget must be a time to come, such as 8h")
	}
	if o.until != "" {
		clock, err := time.Parse("15:04", o.until)
		if err != nil {
			return deadline, fmt.Errorf("--until %q is no time of day; write it on the 24-hour clock, such as 07:00", o.until)
		}
		deadline = time.Date(now.Year(), now.Month(), now.Day(), clock.Hour(), clock.Minute(), 0, 0, now.Location())
		if !deadline.After(now) {
			deadline = deadline.AddDate(0, 0, 1)
		}
	}
	if spent := now.Add(o.budget); o.budget > 0 && (deadline.IsZero() || spent.Before(deadline)) {
		deadline = spent
	}
	return deadline, nil
}

// run runs a sweep file and prints its ranking.
func (o *sweepOptions) run(cmd *cobra.Command, file string) error {
	summary, err := o.runFile(cmd, file, sweep.Run)
	if summary != nil && len(summary.Cases) > 0 {
		out := plaintext.On(cmd.OutOrStdout())
		fmt.Fprintln(out)
		if ranked := terminal.WriteRankings(out, summary.Results, summary.Cases); len(ranked) > 0 {
			fmt.Fprintln(out)
		}
		out.Say("%s", results.Tally(summary.Cases))
		writeReportPath(cmd, summary)
		for _, line := range compare.SincePreviousBuild(summary.Results, summary.Cases) {
			out.Say("%s", line)
		}
	}
	return err
}

func writeReportPath(cmd *cobra.Command, summary *sweep.Summary) {
	if summary.Report != "" {
		fmt.Fprintln(cmd.OutOrStdout(), "Report:", summary.Report)
	}
}

// runFile hands a sweep file to do, and shows its progress meanwhile.
func (o *sweepOptions) runFile(cmd *cobra.Command, file string,
	do func(context.Context, *matrices.Sweep, sweep.Options) (*sweep.Summary, error),
) (summary *sweep.Summary, err error) {
	if o.Deadline, err = o.deadline(time.Now()); err != nil {
		return nil, usageError{err}
	}
	s, err := plan.Read(file)
	if err != nil {
		return nil, err
	}
	screen := newScreen(o.logJSON)
	defer screen.close()
	o.Version, o.Log, o.Progress = programVersion(), screen.logger(), screen.progress
	return do(cmd.Context(), s, o.Options)
}
