package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"llamasweep/receipts/results"
	"llamasweep/receipts/views/report"
)

var reportFormats = map[string]func(io.Writer, *results.Results, []*results.Case, string) error{
	"html": report.HTML,
	"md":   report.Markdown,
}

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report FILE|DIR",
		Short: "Write the HTML report, or print it as a post",
		Long: `Write the HTML report into the results folder, and print its path.
With --format md, print its tables as Markdown. That form and --public hold no folders,
host names or log text.`,
		Example: `  llamasweep report sweep.yaml
  llamasweep report sweep.yaml --where 'context >= 128k' --output deep.html
  llamasweep report sweep.yaml --format md
  llamasweep report sweep.yaml --public`,
		Args: cobra.ExactArgs(1),
	}
	where := whereFlag(cmd)
	format := cmd.Flags().String("format", "html", "html or md")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions([]string{"html", "md"}, cobra.ShellCompDirectiveNoFileComp))
	output := cmd.Flags().StringP("output", "o", "", "write to this `file`; - is standard output")
	forPublic := cmd.Flags().Bool("public", false, "leave out folders, host names and log text, as md always does")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		write := reportFormats[*format]
		if write == nil {
			return usageError{fmt.Errorf("no format %q; choose html or md", *format)}
		}
		name := report.FileName
		if *forPublic && *format == "html" {
			write, name = report.PublicHTML, "public-"+name
		}
		r, cases, err := loadCases(cmd, args[0], *where)
		if err != nil {
			return err
		}
		path := *output
		switch {
		case path == "-" || path == "" && *format == "md":
			return write(cmd.OutOrStdout(), r, cases, *where)
		case path == "" && *where != "":
			path = filepath.Join(r.Dir, "filtered-"+name) // the whole report stays
		case path == "":
			path = filepath.Join(r.Dir, name)
		}
		var text bytes.Buffer
		if err := write(&text, r, cases, *where); err != nil {
			return err
		}
		if err := replaceFile(path, text.Bytes()); err != nil {
			return fmt.Errorf("%w; choose another file with --output", err)
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), path)
		return err
	}
	return cmd
}

// replaceFile leaves the old content or the new, never a part. A link or a device is
// written through, since a rename would take its place.
func replaceFile(path string, data []byte) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, data, 0o644)
	}
	return renameio.WriteFile(path, data, 0o644)
}
