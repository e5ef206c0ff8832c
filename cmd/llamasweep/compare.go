package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"llamasweep/matrices"
	"llamasweep/receipts/compare"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/export"
	"llamasweep/receipts/views/public"
	"llamasweep/receipts/views/report"
	"llamasweep/receipts/views/terminal"
)

func compareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compare FILE|DIR [FILE|DIR]",
		Short: "Say which engine, setting, host or build is faster, if the launches prove it",
		Example: `  llamasweep compare sweep.yaml
  llamasweep compare sweep.yaml --by kv
  llamasweep compare sweep.yaml --by build
  llamasweep compare sweep.yaml --format md
  llamasweep compare before.results after.results --check --tolerance 3%`,
		Args: cobra.RangeArgs(1, 2),
	}
	where := whereFlag(cmd)
	by := cmd.Flags().String("by", compare.ByEngine, "what the sides differ in: engine, build, case, host, solution or an `axis`")
	tolerance := cmd.Flags().String("tolerance", "2%", "the `share` within which sides are the same")
	check := cmd.Flags().Bool("check", false, "exit 1 on a failed gate, or unless the rounds rule out a regression beyond the tolerance")
	asJSON := cmd.Flags().Bool("json", false, "print an object a line for each figure and score")
	format := cmd.Flags().String("format", "text", "text, or md for a pull request, without folders, host names or log text")
	cmd.MarkFlagsMutuallyExclusive("json", "format")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *format != "text" && *format != "md" {
			return usageError{fmt.Errorf("no format %q; choose text or md, or use --json", *format)}
		}
		if len(args) == 2 && cmd.Flags().Changed("by") {
			return usageError{errors.New("--by compares within one results folder; merge the two first, or leave it out")}
		}
		share, err := matrices.ParseShare(*tolerance)
		if err != nil || share == 1 {
			return usageError{fmt.Errorf("--tolerance %q is not a share below 100%%; write it as 2%%", *tolerance)}
		}
		sides := make([]*results.Results, len(args))
		for i, arg := range args {
			if sides[i], err = loadResults(cmd, arg); err != nil {
				return err
			}
		}
		options := compare.Options{By: *by, Tolerance: share}
		if *format == "md" {
			options.Public = public.NewFilter(sides...)
		}
		comparison, err := compareResults(sides, *where, options)
		if err != nil {
			return err
		}
		var failed error
		if *check {
			failed = comparison.Check()
		}
		switch out := cmd.OutOrStdout(); {
		case *asJSON:
			writeNote(cmd, comparison.LeftOutNote())
			err = export.WriteComparison(out, comparison)
		case *format == "md":
			err = report.Comparison(out, comparison, sides...)
		default:
			shown := *comparison
			if failed != nil && strings.Contains(failed.Error(), shown.Advice) {
				shown.Advice = "" // the error gives it
			}
			screen, buffer := buffered(cmd)
			terminal.WriteComparison(screen, &shown)
			err = buffer.Flush()
		}
		return cmp.Or(err, failed)
	}
	return cmd
}

func compareResults(sides []*results.Results, where string, options compare.Options) (c *compare.Comparison, err error) {
	if options.Filter, err = compileWhere(where, sides...); err != nil {
		return nil, err
	}
	if len(sides) == 2 {
		c = compare.Across(sides[0], sides[1], options)
	} else if c, err = compare.Within(sides[0], options); err != nil {
		return nil, usageError{fmt.Errorf("--by: %w", err)}
	}
	if len(c.Pairs) == 0 && len(c.Scores) == 0 {
		among := ""
		if where != "" {
			among = " among the cases that --where picks"
		}
		return nil, fmt.Errorf("nothing to compare%s: %s", among, c.WhyEmpty())
	}
	return c, nil
}
