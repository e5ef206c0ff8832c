package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"llamasweep/receipts/results"
	"llamasweep/receipts/views/serving"
)

// named returns the case with a name, or with an id that starts so, on each kind of hardware.
// With history, a name stands for every case that has borne it.
func named(cases []*results.Case, name string, history bool) ([]*results.Case, error) {
	matches := func(c *results.Case) bool { return strings.HasPrefix(c.ID, name) }
	isName := func(c *results.Case) bool { return c.Name == name }
	byName := slices.ContainsFunc(cases, isName)
	if byName {
		matches = isName
	}
	cases = slices.DeleteFunc(cases, func(c *results.Case) bool { return !matches(c) })
	if len(cases) == 0 {
		return nil, usageError{fmt.Errorf("no case has the id or the name %q; status lists them", name)}
	}
	if first, last := cases[0].ID, cases[len(cases)-1].ID; first != last && (!byName || !history) {
		return nil, usageError{fmt.Errorf("%q fits several cases, such as %s and %s; give a whole id", name, first, last)}
	}
	return cases, nil
}

// writeServing writes the case that was named, or else the best.
func writeServing(cmd *cobra.Command, format string, r *results.Results, cases []*results.Case, chosen bool) (err error) {
	var c *results.Case
	var standing string
	if chosen {
		c = cases[max(slices.IndexFunc(cases, (*results.Case).Sound), 0)]
		standing = results.Doubt(c)
	} else if c, standing, err = r.Best(cases); err != nil {
		return err
	}
	if len(c.Serve) == 0 {
		return fmt.Errorf("case %s has no command of ours: it was skipped, imported, or probed at a URL", c.ID)
	}
	service := results.ServiceOf(c)
	var text string
	if format == patchFormat {
		if text, service.Notes, err = patchFor(cmd, r, c, cases, chosen); err != nil {
			return err
		}
	}
	if unfinished := results.Unfinished(r.Cases()); unfinished != "" {
		service.Notes = slices.Insert(service.Notes, 0, unfinished)
	}
	if write := serving.Formats[format]; write != nil {
		if text, err = write(service); err != nil {
			return err
		}
	}
	for _, note := range append([]string{standing}, service.Notes...) {
		writeNote(cmd, note)
	}
	_, err = io.WriteString(cmd.OutOrStdout(), text)
	return err
}
