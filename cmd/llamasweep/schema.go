package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"llamasweep/matrices"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of sweep files, for editors",
		Example: `  llamasweep schema > sweep.schema.json
  # then start a sweep file with: # yaml-language-server: $schema=sweep.schema.json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			schema, err := matrices.Schema()
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", schema)
			return err
		},
	}
}
