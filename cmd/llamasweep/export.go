package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"llamasweep/receipts/export"
	"llamasweep/receipts/results"
)

// exportRequest is what a format is asked to write.
type exportRequest struct {
	results *results.Results
	cases   []*results.Case
	all     bool
}

var exportFormats = map[string]func(io.Writer, exportRequest) error{
	"jsonl": func(w io.Writer, r exportRequest) error { return export.New(r.cases, r.all).WriteJSONL(w) },
	"csv":   func(w io.Writer, r exportRequest) error { return export.New(r.cases, r.all).WriteCSV(w) },
}

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export FILE|DIR",
		Short: "Print the results in another format",
		Example: `  llamasweep export sweep.yaml --format csv > sweep.csv
  llamasweep export sweep.results --where 'kv == "f16"'`,
		Args: cobra.ExactArgs(1),
	}
	var request exportRequest
	formats := slices.Sorted(maps.Keys(exportFormats))
	where := whereFlag(cmd)
	format := cmd.Flags().String("format", "jsonl", "one of "+strings.Join(formats, ", "))
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
	cmd.Flags().BoolVar(&request.all, "all", false, "in jsonl and csv, add the measurements that no longer count")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		write := exportFormats[*format]
		if write == nil {
			return usageError{fmt.Errorf("no format %q; choose one of %s", *format, strings.Join(formats, ", "))}
		}
		if request.results, request.cases, err = loadCases(cmd, args[0], *where); err != nil {
			return err
		}
		return write(cmd.OutOrStdout(), request)
	}
	return cmd
}
