package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"llamasweep/receipts/results"
	"llamasweep/receipts/views/export"
	"llamasweep/receipts/views/public"
	"llamasweep/receipts/views/serving"
)

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export FILE|DIR",
		Short: "Print the measurements, or the best case ready to serve",
		Example: `  llamasweep export sweep.yaml --format csv > sweep.csv
  llamasweep export sweep.results --where 'kv == "f16"'
  llamasweep export coder.results --format patch | patch config.yaml
  llamasweep export sweep.yaml --format llama-swap
  llamasweep export sweep.yaml --format systemd --case 3f9a
  llamasweep export sweep.yaml --public > catalogue.json`,
		Args: cobra.ExactArgs(1),
	}
	formats := append([]string{"csv", "jsonl", "reference", patchFormat}, slices.Sorted(maps.Keys(serving.Formats))...)
	where := whereFlag(cmd)
	format := cmd.Flags().String("format", "jsonl", "one of "+strings.Join(formats, ", "))
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
	all := cmd.Flags().Bool("all", false, "in jsonl and csv, add the measurements that no longer count")
	name := cmd.Flags().String("case", "", "only the case with this name or `id`, or an id that starts so")
	catalogue := cmd.Flags().Bool("public", false, "print a JSON catalogue without folders, host names or text")
	cmd.MarkFlagsMutuallyExclusive("public", "format")
	cmd.MarkFlagsMutuallyExclusive("public", "all")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !slices.Contains(formats, *format) {
			return usageError{fmt.Errorf("no format %q; choose one of %s", *format, strings.Join(formats, ", "))}
		}
		r, err := loadResults(cmd, args[0])
		if err != nil {
			return err
		}
		history := *all && (*format == "jsonl" || *format == "csv")
		var former []*results.Case
		if history {
			former = r.Former()
		}
		cases, err := selectCases(cmd, r, append(r.Cases(), former...), *where)
		if err == nil && *name != "" {
			cases, err = named(cases, *name, history)
		}
		switch out := cmd.OutOrStdout(); {
		case err != nil:
			return err
		case *catalogue:
			return public.Write(out, r, cases)
		case *format == "jsonl":
			return export.New(cases, history, former...).WriteJSONL(out)
		case *format == "csv":
			return export.New(cases, history, former...).WriteCSV(out)
		case *format == "reference":
			return export.WriteReference(out, r, cases)
		}
		return writeServing(cmd, *format, r, cases, *name != "")
	}
	return cmd
}
