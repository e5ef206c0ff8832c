package main

import (
	"bytes"
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts"
	"llamasweep/receipts/views/terminal"
	"llamasweep/sweep/tune"
)

// The launches are skewed, and the sides have unequal rounds, so that a median, a
// plain mean or a mean of the paired rounds would each give other figures. The
// geometric means are 20 and 40 tokens a second.
func TestEveryViewGivesTheSameFigureAndGain(t *testing.T) {
	today := resultstest.Case("today", "main", "kv=f16", 1024)
	today.Baseline = true
	l := resultstest.New()
	l.Planned(receipts.Plan{Goal: receipts.Goal{Maximize: "decode"}}, today, resultstest.Case("new", "main", "kv=q8_0", 1024))
	for round, decode := range []float64{20 / 1.1, 20 / 1.1, 20 * 1.21} {
		l.Measure("today", round+1, 1000, decode)
		l.Measure("new", round+1, 1000, 40*1.1)
	}
	l.Measure("new", 4, 1000, 40/1.331)
	dir := l.Write(t)
	output := func(args ...string) []byte {
		out, err := exec.Command("llamasweep", args...).Output()
		if err != nil {
			t.Fatalf("%s: %v", args[0], err)
		}
		return out
	}
	output("report", dir)
	page, err := os.ReadFile(filepath.Join(dir, "report.html"))
	if err != nil {
		t.Fatal(err)
	}
	verdict := tune.New(l.Results, l.On("kind-box"), tune.Estimates{}).Verdict()
	var ran, tuned bytes.Buffer
	terminal.WriteRankings(&ran, l.Results, l.Cases())
	verdict.Write(&tuned)
	for view, text := range map[string][]byte{
		"run": ran.Bytes(), "status": output("status", dir), "tune": tuned.Bytes(),
		"HTML": page, "Markdown": output("report", dir, "--format", "md"),
	} {
		words := strings.Join(strings.Fields(string(text)), " ")
		for _, want := range []string{"2.0× as fast as what you run today (20.0 tokens/s)", "The rounds so far do not prove it."} {
			if !strings.Contains(words, want) {
				t.Errorf("%s does not say %q", view, want)
			}
		}
	}

	var row struct {
		Baseline         float64 `json:"baseline_value"`
		Ratio, Low, High float64
		Verdict          string
	}
	if err := json.NewDecoder(bytes.NewReader(output("compare", dir, "--by", "kv", "--json"))).Decode(&row); err != nil {
		t.Fatal(err)
	}
	for name, pair := range map[string][2]float64{
		"compare's baseline": {row.Baseline, 20}, "compare's ratio": {row.Ratio, 2},
		"tune's baseline": {verdict.Baseline.Value, 20}, "tune's gain": {*verdict.Gain, 2},
		"the low end": {*verdict.GainLow, row.Low}, "the high end": {*verdict.GainHigh, row.High},
	} {
		if math.Abs(pair[0]/pair[1]-1) > 1e-6 {
			t.Errorf("%s is %v, and not %v", name, pair[0], pair[1])
		}
	}
	if row.Verdict != "undecided" || len(verdict.Undecided) != 1 {
		t.Errorf("compare says %s, and tune leaves %d undecided", row.Verdict, len(verdict.Undecided))
	}
}

// Near the edge of proof, the other cases' noise and number decide which side an interval falls on.
func TestAPatchComesExactlyWhenTuneDoesNotSayToKeep(t *testing.T) {
	random, seen := rand.New(rand.NewPCG(1, 2)), map[bool]int{}
	for trial := range 200 {
		today := resultstest.Case("today", "main", "ubatch=512", 1024)
		today.Baseline = true
		l := resultstest.New()
		l.Planned(receipts.Plan{}, today, resultstest.Case("new", "main", "ubatch=1024", 1024), resultstest.Case("rival", "main", "ubatch=256", 1024))
		for round := 1; round <= 2; round++ {
			for i, id := range []string{"today", "rival", "new"} {
				l.Measure(id, round, 1000, (20+10*float64(i))*math.Exp(0.03*random.NormFloat64()))
			}
		}
		keep := tune.New(l.Results, l.On("kind-box"), tune.Estimates{}).Verdict().Keep
		if seen[keep]++; improves(l.Results, l.Cases()) == keep {
			t.Fatalf("in trial %d tune's keep is %v, and so is whether a patch comes", trial, keep)
		}
	}
	if min(seen[true], seen[false]) < 20 {
		t.Errorf("the trials are not near the edge: %v", seen)
	}
}
