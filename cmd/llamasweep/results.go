package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"llamasweep/matrices"
	"llamasweep/receipts"
	"llamasweep/receipts/ledger"
	"llamasweep/receipts/results"
)

// loadResults reads the results that arg names, and warns of what may make them
// other than the user expects.
func loadResults(cmd *cobra.Command, arg string) (*results.Results, error) {
	dir, err := resultsDir(arg)
	if err != nil {
		return nil, err
	}
	// All that is read stays in memory. By default the heap would grow to twice that.
	debug.SetGCPercent(50)
	r, err := results.Load(dir)
	if err != nil {
		return nil, explainNoLedger(err)
	}
	for _, worker := range r.Workers {
		if worker.Doubt != nil {
			writeNote(cmd, fmt.Sprint("warning: ", worker.Doubt))
		}
	}
	if data, err := os.ReadFile(arg); err == nil && r.Plan.FileSHA256 != "" && receipts.Hash(data) != r.Plan.FileSHA256 {
		writeNote(cmd, arg+" has changed since its last run; this is the sweep as it was then, until you run it again")
	}
	return r, nil
}

func explainNoLedger(err error) error {
	if errors.Is(err, ledger.ErrNoLedger) {
		return fmt.Errorf("%w; run the sweep first, or give the folder that was passed to --out", err)
	}
	return err
}

// whereFlag adds --where to a command that reads results.
func whereFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("where", "", "only the cases that match an `expression`, such as 'context > 32k && kv == \"f16\"'")
}

// compileWhere makes a filter of --where, which may name the axes of any of the results.
func compileWhere(where string, all ...*results.Results) (results.Filter, error) {
	if where == "" {
		return nil, nil
	}
	var cases []receipts.Case
	for _, r := range all {
		for _, c := range append(r.Cases(), r.Former()...) {
			cases = append(cases, *c.Case)
		}
	}
	selector, err := matrices.NewSelector(where, cases)
	if err != nil {
		return nil, usageError{fmt.Errorf("--where: %w", err)}
	}
	return func(c *results.Case) bool { return selector.Match(*c.Case, c.Outcome()) }, nil
}

// loadCases is loadResults, and those of its cases that --where picks.
func loadCases(cmd *cobra.Command, arg, where string) (*results.Results, []*results.Case, error) {
	r, err := loadResults(cmd, arg)
	if err != nil {
		return nil, nil, err
	}
	cases, err := selectCases(cmd, r, r.Cases(), where)
	return r, cases, err
}

// selectCases keeps those of some cases that --where picks.
func selectCases(cmd *cobra.Command, r *results.Results, cases []*results.Case, where string) ([]*results.Case, error) {
	filter, err := compileWhere(where, r)
	if filter == nil {
		return cases, err
	}
	if cases = slices.DeleteFunc(cases, func(c *results.Case) bool { return !filter(c) }); len(cases) == 0 {
		writeNote(cmd, "no case matches --where")
	}
	return cases, nil
}
