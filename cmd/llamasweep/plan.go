package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"llamasweep/matrices"
	"llamasweep/receipts"
	"llamasweep/receipts/views/plaintext"
	"llamasweep/sweep/plan"
)

// planHeapBytes holds the largest plan allowed. It is a target, and no refusal.
const planHeapBytes = 245 << 20

func planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan FILE",
		Short: "List the cases and their exact command lines, loading no model",
		Example: `  llamasweep plan sweep.yaml
  llamasweep plan sweep.yaml --json --where 'context > 64k'`,
		Args: cobra.ExactArgs(1),
	}
	var dir string
	outFlag(cmd, &dir)
	where := whereFlag(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print an object a line for each case")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := plan.Read(args[0])
		if err != nil {
			return err
		}
		dir = cmp.Or(dir, plan.ResultsDir(args[0]))
		// A plan only grows, so collecting early finds little, and a large one that
		// doubles between collections is half garbage. Results may be of any size.
		if _, err := os.Stat(dir); err != nil {
			debug.SetGCPercent(-1)
			debug.SetMemoryLimit(planHeapBytes)
		}
		planned, err := newPlan(cmd, s, dir)
		if err != nil {
			return err
		}
		preview, err := planned.Preview(cmd.Context(), *where)
		if err != nil {
			return err
		}
		out := bufio.NewWriterSize(cmd.OutOrStdout(), 1<<16)
		if !*asJSON {
			writePlan(out, preview, s.Rounds)
		} else if err := writePlanJSON(out, preview); err != nil {
			return err
		}
		return out.Flush()
	}
	return cmd
}

func newPlan(cmd *cobra.Command, s *matrices.Sweep, dir string) (*plan.Plan, error) {
	screen := newScreen(false)
	defer screen.close()
	return plan.New(cmd.Context(), s, dir, screen.logger())
}

type planRow struct {
	Case            string            `json:"case"`
	Name            string            `json:"name,omitempty"`
	Engine          string            `json:"engine"`
	Axes            receipts.Axes     `json:"axes"`
	Argv            []string          `json:"argv"`
	Pinned          []string          `json:"pinned,omitempty"`
	Env             map[string]string `json:"env"`
	Skip            string            `json:"skip,omitempty"`
	Depths          map[string][]int  `json:"depths,omitempty"` // by probe
	Outcome         receipts.Outcome  `json:"outcome"`
	Detail          string            `json:"detail,omitempty"`
	ExpectedVRAMMiB *float64          `json:"expected_vram_mib"`
	ExpectedSeconds *float64          `json:"expected_s"`
	// ExpectedToFit is nil if no limit is known. ExpectedFit is the number that fit should become.
	ExpectedToFit *bool       `json:"expected_to_fit"`
	ExpectedFit   json.Number `json:"expected_fit,omitempty"`
}

func writePlanJSON(w io.Writer, preview plan.Preview) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	noEnv, depths := map[string]string{}, map[string][]int{}
	for _, c := range preview.Cases {
		row := planRow{c.ID, c.Name, c.Engine, c.Axes, c.Argv, c.Pinned, c.Env, c.Skip, depths, c.Outcome, c.Detail, c.VRAMMiB, c.Seconds, nil, ""}
		if !math.IsInf(c.SpareMiB, 1) {
			row.ExpectedToFit = new(c.Fits())
		}
		work := c.Work
		if c.Expected != nil {
			value, _ := c.Expected.Axes.Get(c.Fit)
			row.Argv, row.Pinned, row.ExpectedFit, work = c.Expected.Argv, c.Expected.Pinned, json.Number(value), c.Expected.Work
		}
		if row.Env == nil {
			row.Env = noEnv
		}
		clear(depths)
		for _, work := range work {
			if len(work.Depths) > 0 {
				depths[work.Probe] = work.Depths
			}
		}
		if err := encoder.Encode(row); err != nil {
			return err
		}
	}
	return nil
}

func writePlan(w io.Writer, preview plan.Preview, rounds int) {
	skipped, tooLarge := 0, 0
	for _, c := range preview.Cases {
		fmt.Fprintf(w, "%s  %s\n", c.ID, plaintext.Printable(strings.TrimSpace(c.Name+" "+c.Engine+" "+c.Axes.String())))
		if c.Skip != "" {
			skipped++
			fmt.Fprintf(w, "    skip: %s\n", plaintext.Printable(c.Skip))
			continue
		}
		if c.Unbuilt {
			fmt.Fprintf(w, "    %s\n", c.Detail)
			continue
		}
		if c.Expected != nil {
			value, _ := c.Expected.Axes.Get(c.Fit)
			fmt.Fprintf(w, "    fit should be %s, which launches will confirm or correct\n", value)
			c.Case = c.Expected
		}
		if c.Outcome == receipts.Pending && !c.Fits() {
			tooLarge++
		}
		if len(c.Argv) > 0 { // a server at a url has none
			fmt.Fprintf(w, "    %s\n", plaintext.Printable(commandLine(c.Env, c.Argv)))
		}
		if len(c.Pinned) > 0 {
			fmt.Fprintf(w, "    pinned by llamasweep: %s\n", strings.Join(c.Pinned, ", "))
		}
		for _, work := range c.Work {
			if work.Program != nil && !slices.Equal(work.Program, c.Argv) {
				fmt.Fprintf(w, "    %s\n", plaintext.Printable(commandLine(c.Env, work.Program)))
			}
		}
		fmt.Fprintf(w, "    %s\n", plaintext.Printable(describeWork(c)))
	}
	fmt.Fprintf(w, "\nCases: %d to measure, %d skipped. Rounds: %d.", len(preview.Cases)-skipped, skipped, rounds)
	if tooLarge > 0 {
		fmt.Fprintf(w, " By estimate, %d will not fit in the memory that is free now.", tooLarge)
	}
	if left := preview.SecondsLeft; left != nil && *left > 0 {
		fmt.Fprintf(w, " Expected time left: %s.", roughly(time.Duration(*left)*time.Second))
	}
	fmt.Fprintln(w)
}

// commandLine is the command as it is measured, quoted for a shell.
func commandLine(env map[string]string, argv []string) string {
	words := make([]string, 0, 64) // on the stack
	for _, name := range slices.Sorted(maps.Keys(env)) {
		words = append(words, name+"="+plaintext.Quote(env[name]))
	}
	for _, arg := range argv {
		words = append(words, plaintext.Quote(arg))
	}
	return strings.Join(words, " ")
}

func describeWork(c plan.Expectation) string {
	var parts []string
	for _, work := range c.Work {
		if len(work.Depths) > 0 {
			parts = append(parts, fmt.Sprint(work.Probe, " at ", work.Depths))
		} else {
			parts = append(parts, work.Probe)
		}
	}
	if c.VRAMMiB != nil {
		parts = append(parts, fmt.Sprintf("about %.0f MiB of VRAM", *c.VRAMMiB))
	}
	if c.Outcome == receipts.Pending && (c.VRAMMiB != nil && !math.IsInf(c.SpareMiB, 1) || !c.Fits()) {
		parts = append(parts, describeFit(c))
	}
	if c.Seconds != nil {
		parts = append(parts, "about "+roughly(time.Duration(*c.Seconds)*time.Second)+" a launch")
	}
	if c.Outcome != receipts.Pending {
		parts = append(parts, strings.TrimSuffix(string(c.Outcome)+": "+c.Detail, ": "))
	}
	return strings.Join(parts, "; ")
}

func describeFit(c plan.Expectation) string {
	switch {
	case c.Fits():
		return "should fit"
	case c.Skipped:
		return fmt.Sprintf("about %.0f MiB too large, so only --no-prune launches it", -c.SpareMiB)
	}
	return fmt.Sprintf("should not fit, by about %.0f MiB", -c.SpareMiB)
}
