package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"llamasweep/receipts/results"
	"llamasweep/receipts/views/export"
	"llamasweep/receipts/views/public"
	"llamasweep/receipts/views/serving"
)

// exportRequest is what a format is asked to write.
type exportRequest struct {
	results *results.Results
	cases   []*results.Case
	all     bool
	former  []*results.Case // with all, those that are no longer planned
}

var exportFormats = map[string]func(io.Writer, exportRequest) error{
	"jsonl": func(w io.Writer, r exportRequest) error { return export.New(r.cases, r.all, r.former...).WriteJSONL(w) },
	"csv":   func(w io.Writer, r exportRequest) error { return export.New(r.cases, r.all, r.former...).WriteCSV(w) },

	"reference": func(w io.Writer, r exportRequest) error { return export.WriteReference(w, r.results, r.cases) },
}

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export FILE|DIR",
		Short: "Print the measurements, or the best case ready to serve",
		Example: `  llamasweep export sweep.yaml --format csv > sweep.csv
  llamasweep export sweep.results --where 'kv == "f16"'
  llamasweep export sweep.yaml --format llama-swap
  llamasweep export sweep.yaml --format systemd --case 3f9a
  llamasweep export sweep.yaml --public > catalogue.json`,
		Args: cobra.ExactArgs(1),
	}
	var request exportRequest
	formats := slices.Concat(slices.Sorted(maps.Keys(exportFormats)), slices.Sorted(maps.Keys(serving.Formats)))
	where := whereFlag(cmd)
	format := cmd.Flags().String("format", "jsonl", "one of "+strings.Join(formats, ", "))
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
	cmd.Flags().BoolVar(&request.all, "all", false, "in jsonl and csv, add the measurements that no longer count")
	name := cmd.Flags().String("case", "", "only the case with this name or `id`, or an id that starts so")
	catalogue := cmd.Flags().Bool("public", false, "print a JSON catalogue without folders, host names or text")
	cmd.MarkFlagsMutuallyExclusive("public", "format")
	cmd.MarkFlagsMutuallyExclusive("public", "all")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if !slices.Contains(formats, *format) {
			return usageError{fmt.Errorf("no format %q; choose one of %s", *format, strings.Join(formats, ", "))}
		}
		if request.results, err = loadResults(cmd, args[0]); err != nil {
			return err
		}
		request.all = request.all && (*format == "jsonl" || *format == "csv")
		if err := request.pick(cmd, *where, *name); err != nil {
			return err
		}
		if *catalogue {
			return public.Write(cmd.OutOrStdout(), request.results, request.cases)
		} else if write := exportFormats[*format]; write != nil {
			return write(cmd.OutOrStdout(), request)
		}
		return writeServing(cmd, *format, request, *name != "")
	}
	return cmd
}

// pick sets the cases that --where, --case and --all ask for.
func (r *exportRequest) pick(cmd *cobra.Command, where, name string) error {
	var former []*results.Case
	if r.all {
		former = r.results.Former()
	}
	cases, err := selectCases(cmd, r.results, append(r.results.Cases(), former...), where)
	if err == nil && name != "" {
		cases, err = named(cases, name, r.all)
	}
	isFormer := map[*results.Case]bool{}
	for _, c := range former {
		isFormer[c] = true
	}
	for _, c := range cases {
		if isFormer[c] {
			r.former = append(r.former, c)
		} else {
			r.cases = append(r.cases, c)
		}
	}
	return err
}
