package main

import (
	"cmp"
	"encoding/json"
	"io"
	"math"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"llamasweep/matrices"
	"llamasweep/receipts"
	"llamasweep/sweep/plan"
)

// planHeapBytes holds the largest plan allowed. It is a target, and no refusal.
const planHeapBytes = 255 << 20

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
	commands := cmd.Flags().Bool("commands", false, "on a terminal, list every case's command line, as piped output does")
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
		screen, out := buffered(cmd)
		if *asJSON {
			return cmp.Or(writePlanJSON(out, preview), out.Flush())
		}
		writePlanSummary(screen, preview, s.Rounds)
		if screen.Width > 0 && !*commands {
			writePlanTable(screen, preview.Cases)
		} else {
			writePlanList(screen, preview.Cases)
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
		launched := expected(c)
		row := planRow{c.ID, c.Name, c.Engine, c.Axes, launched.Argv, launched.Pinned, c.Env, c.Skip, depths, c.Outcome, c.Detail, c.VRAMMiB, c.Seconds, nil, ""}
		if !math.IsInf(c.SpareMiB, 1) {
			row.ExpectedToFit = new(c.Fits())
		}
		if c.Expected != nil {
			value, _ := c.Expected.Axes.Get(c.Fit)
			row.ExpectedFit = json.Number(value)
		}
		if row.Env == nil {
			row.Env = noEnv
		}
		clear(depths)
		for _, work := range launched.Work {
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
