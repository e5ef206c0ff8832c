package terminal_test

import (
	"bufio"
	"io"
	"regexp"
	"strings"
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts"
	"llamasweep/receipts/compare"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/export"
	"llamasweep/receipts/views/public"
	"llamasweep/receipts/views/report"
	"llamasweep/receipts/views/terminal"
)

func TestOneRowOfTheTableShowsAFigureInEveryView(t *testing.T) {
	l := resultstest.New()
	l.Planned(receipts.Plan{Rounds: 3}, resultstest.Case("a", "main", "", 512), resultstest.Case("b", "fork", "", 512))
	for round := 1; round <= 3; round++ {
		for id, mib := range map[string]float64{"a": 4321, "b": 8642} {
			usage, measured := receipts.Usage{PeakRSSMiB: &mib}, l.Speeds(id, 100, 10)
			measured[0].Usage = usage
			l.Launch(id, round, receipts.End{Outcome: receipts.OK, Usage: usage}, measured...)
		}
	}
	comparison, err := compare.Within(l.Results, compare.Options{Tolerance: results.Tolerance})
	if err != nil || comparison.Check() != nil {
		t.Fatalf("memory must not fail a check: %v, %v", err, comparison.Check())
	}
	for want, write := range map[string]func(io.Writer) error{
		`RSS MiB[^\n]*\n.*\n.* 8642 `: func(w io.Writer) error {
			out := bufio.NewWriter(w)
			terminal.WriteRankings(out, l.Results, l.Cases())
			return out.Flush()
		},
		`"launches":3,"peak_rss_mib":8642`:         func(w io.Writer) error { return export.WriteStatusJSON(w, l.Cases()) },
		`"peak_vram_mib":null,"peak_rss_mib":8642`: export.New(l.Cases(), false).WriteJSONL,
		`"load_s": 0,\n *"peak_rss_mib": 8642`:     func(w io.Writer) error { return public.Write(w, l.Results, l.Cases()) },
		`\| 8642 \|`:                               func(w io.Writer) error { return report.Markdown(w, l.Results, l.Cases(), "") },
		`peak_rss_mib +4321 +8642 +2\.000 .* worse`: func(w io.Writer) error {
			out := bufio.NewWriter(w)
			terminal.WriteComparison(out, comparison)
			return out.Flush()
		},
	} {
		var out strings.Builder
		if err := write(&out); err != nil || !regexp.MustCompile(want).MatchString(out.String()) {
			t.Errorf("no %s in\n%s%v", want, &out, err)
		}
	}
}
