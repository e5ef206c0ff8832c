package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"llamasweep/receipts/views/plaintext"
	"llamasweep/sweep"
	"llamasweep/sweep/plan"
	"llamasweep/sweep/slurm"
)

// slurmOptions are the flags of `run` that submit it.
type slurmOptions struct {
	submit, dryRun bool
	workers        int
}

func slurmFlags(cmd *cobra.Command) *slurmOptions {
	o, flags := &slurmOptions{}, cmd.Flags()
	flags.BoolVar(&o.submit, "slurm", false, "submit the sweep to Slurm as a job array")
	flags.IntVar(&o.workers, "workers", 2, "the number `N` of Slurm workers")
	flags.BoolVar(&o.dryRun, "dry-run", false, "print the Slurm script, and submit nothing")
	cmd.MarkFlagsMutuallyExclusive("slurm", "shard")
	cmd.MarkFlagsMutuallyExclusive("slurm", "redo") // every requeue would supersede the results again
	return o
}

func (o *slurmOptions) run(cmd *cobra.Command, file, dir string) error {
	switch {
	case !o.submit:
		return usageError{errors.New("--workers and --dry-run go with --slurm; 'llamasweep plan' shows what a run would do")}
	case o.workers < 1 || o.workers > sweep.MaxShards:
		return usageError{fmt.Errorf("--workers must be from 1 to %d", sweep.MaxShards)}
	}
	s, err := plan.Read(file)
	if err != nil {
		return err
	}
	array := slurm.Array{Workers: o.workers, Options: s.Slurm}
	program, errProgram := os.Executable()
	if array.Dir, err = filepath.Abs(cmp.Or(dir, plan.ResultsDir(file))); err != nil || errProgram != nil {
		return errors.Join(err, errProgram)
	}
	array.Command = []string{program, "run", filepath.Join(s.Dir, filepath.Base(file)), "--out=" + array.Dir}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if name := flag.Name; name != "slurm" && name != "workers" && name != "dry-run" && name != "out" {
			array.Command = append(array.Command, "--"+name+"="+flag.Value.String())
		}
	})
	script, err := array.Script()
	if err != nil {
		return usageError{err}
	}
	for _, point := range s.Expand() {
		for name := range point.Env() {
			if strings.HasSuffix(name, "_VISIBLE_DEVICES") {
				return usageError{fmt.Errorf("%s sets %s, but Slurm chooses each worker's GPUs; remove it, and ask for them with slurm.gres", file, name)}
			}
		}
	}
	if o.dryRun {
		_, err := io.WriteString(cmd.OutOrStdout(), script)
		return err
	}
	if _, err := newPlan(cmd, s, dir); err != nil { // mistakes show now, and not after the wait in the queue
		return err
	}
	id, err := array.Submit(cmd.Context())
	if err == nil {
		fmt.Fprintf(cmd.OutOrStdout(), "Submitted job %s with %d workers. Follow it with: llamasweep status %s\n", id, o.workers, plaintext.Quote(array.Dir))
	}
	return err
}

// writeJobs shows the Slurm jobs of the results that arg names, if they have any.
func writeJobs(cmd *cobra.Command, w io.Writer, arg string) (shown bool) {
	dir, err := resultsDir(arg)
	if err != nil {
		return false
	}
	jobs, err := slurm.Jobs(cmd.Context(), dir)
	if err != nil {
		fmt.Fprintln(cmd.ErrOrStderr(), "llamasweep: the jobs' state is unknown:", err)
	}
	rows := make([][]string, len(jobs))
	for i, job := range jobs {
		rows[i] = []string{job.ID, job.State, job.Place}
	}
	if len(rows) > 0 {
		fmt.Fprintln(w)
		plaintext.WriteTable(w, []string{"job", "state", "node"}, rows)
	}
	return len(rows) > 0
}
