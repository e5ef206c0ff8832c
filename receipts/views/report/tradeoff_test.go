package report_test

import (
	"math"
	"strings"
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/terminal"
)

// quantizations is a sweep in which the reference gives its likeliest token 60%.
func quantizations(goal receipts.Goal) *results.Results {
	l, plan := resultstest.New(), receipts.Plan{Goal: goal}
	models := []struct {
		name                string
		gib, decode, likely float64
	}{{"f16", 16, 10, 0.6}, {"q8", 8, 18, 0.58}, {"q6", 6, 25, 0.52}, {"q6_old", 6.5, 22, 0.51}, {"q2", 3, 40, 0.1}}
	var cases []receipts.Case
	for _, m := range models {
		c := resultstest.Case(m.name, "up", "model="+m.name, 512)
		c.ModelSHA256, c.Work = m.name, append(c.Work, receipts.Work{Probe: results.Fidelity, Depths: []int{256}, Repeats: 1})
		cases = append(cases, c)
		plan.Models = append(plan.Models, receipts.Model{SHA256: m.name, Files: []receipts.File{{Path: m.name, Bytes: int64(m.gib * (1 << 30))}}})
	}
	l.Planned(plan, cases...)
	for _, m := range models {
		d := receipts.Distribution{Tokens: []int{1, 2}, LogProbs: []float32{float32(math.Log(max(m.likely, 1-m.likely))), float32(math.Log(min(m.likely, 1-m.likely)))}}
		if m.likely < 0.5 {
			d.Tokens = []int{2, 1}
		}
		l.Launch(m.name, 1, receipts.End{Outcome: receipts.OK, Usage: receipts.Usage{PeakVRAMMiB: new(1100 * m.gib)}},
			resultstest.Speed(unit(results.Speed, "method", 512, ""), 1000, m.decode),
			receipts.Measurement{Unit: unit(results.Fidelity, "", 256, ""), Findings: receipts.Findings{Fidelity: &receipts.Fidelity{Positions: []receipts.Distribution{d}}}})
	}
	return l.Results
}

func TestTheFastestQuantizationIsSaidToBeFarWorse(t *testing.T) {
	r := quantizations(receipts.Goal{})
	var ranked strings.Builder
	terminal.WriteRankings(&ranked, r, r.Cases())
	words, _ := read(t, r)
	for _, text := range []string{strings.Join(strings.Fields(ranked.String()), " "), words["answer"]} {
		says(t, text, "KL file GiB", "40.0 0.751 3.00", "The leader has a severe loss of quality: its KL is 0.751", "is in place 2, with a KL of 0.013")
	}
	says(t, words["answer"], "Which quantization? q6. The best case without a clear loss is model=q6, with a slight loss of quality (KL 0.013).")
	says(t, words["tradeoff"], "Measured against model=f16.",
		"model=f16 16.0 17600 51.7 1000 10.0 0.000 100% negligible beaten by model=q8 model=q8 8.00 8800 29.0 1000 18.0 0.001 100% negligible on the front",
		"slight beaten by model=q6 model=q2", "0.751 0% severe on the front")
}

func TestTheGoalOfQualityPicksTheBestThatIsFastEnough(t *testing.T) {
	for floor, want := range map[float64]string{0: "q8 f16 q6 q6_old q2", 20: "q6 q6_old q2", 30: "q2", 50: ""} {
		r := quantizations(receipts.Goal{Maximize: "quality", MinDecodeTPS: floor})
		var got []string
		for _, e := range r.Rank(r.Cases(), r.Plan.Goal)[0].Entries {
			if e.Barred == "" {
				got = append(got, e.Case.ID)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("at %v tokens/s the order is %q, want %q", floor, got, want)
		}
	}
}
