package terminal

import (
	"bufio"
	"fmt"
	"io"
	"strconv"

	"llamasweep/receipts/compare"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
)

// WriteComparison writes a table for each pair, and then the scores. The Advice is left
// to the caller, since a failed Check gives it too.
func WriteComparison(w io.Writer, c *compare.Comparison) error {
	out := bufio.NewWriter(w)
	say := func(format string, args ...any) { fmt.Fprintln(out, plaintext.Printable(fmt.Sprintf(format, args...))) }
	for _, p := range c.Pairs {
		say("%s", c.Title(p))
		var rows [][]string
		for _, row := range p.Rows {
			rows = append(rows, comparisonCells(row))
		}
		if len(rows) > 0 {
			plaintext.WriteTable(out, []string{"probe", ">depth", "item", "metric", ">baseline", ">candidate", ">ratio", "95% interval", ">rounds", "verdict"}, rows)
		}
		for _, note := range p.Notes {
			say(" - %s", note)
		}
		say("")
	}
	for _, sentence := range c.Summary() {
		say("%s", sentence)
	}
	return out.Flush()
}

func comparisonCells(r *compare.Row) []string {
	probe, depth, metric, ratio := r.Probe, "", r.Metric, ""
	if probe == results.Speed {
		probe = ""
	}
	if r.Depth > 0 {
		depth = strconv.Itoa(r.Depth)
	}
	if r.Goal {
		metric += " (goal)"
	}
	if r.Ratio != nil {
		ratio = fmt.Sprintf("%.3f", *r.Ratio)
	}
	return []string{probe, depth, r.Item, metric, plaintext.Number(&r.Baseline), plaintext.Number(&r.Candidate),
		ratio, compare.Span(r.Low, r.High), strconv.Itoa(r.Rounds), string(r.Verdict)}
}
