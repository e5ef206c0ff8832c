package export

import (
	"bufio"
	"encoding/json"
	"io"

	"llamasweep/receipts"
	"llamasweep/receipts/compare"
)

// comparisonLine is one object of the JSON output. Its names are a public interface.
type comparisonLine struct {
	Baseline  string          `json:"baseline"`
	Candidate string          `json:"candidate"`
	Axes      receipts.Axes   `json:"axes"`
	Depth     *int            `json:"depth"`
	Metric    string          `json:"metric"`
	Ratio     *float64        `json:"ratio"`
	Low       *float64        `json:"low"`
	High      *float64        `json:"high"`
	Verdict   compare.Verdict `json:"verdict"`

	By             string   `json:"by"`
	Engine         string   `json:"engine,omitempty"`
	BaselineCase   string   `json:"baseline_case,omitempty"`
	CandidateCase  string   `json:"candidate_case,omitempty"`
	Probe          string   `json:"probe,omitempty"`
	Item           string   `json:"item,omitempty"`
	Goal           bool     `json:"goal"`
	BaselineValue  *float64 `json:"baseline_value"`
	CandidateValue *float64 `json:"candidate_value"`
	Unit           string   `json:"unit,omitempty"`
	Rounds         int      `json:"rounds,omitempty"`
	Advice         string   `json:"advice,omitempty"`
	Notes          []string `json:"notes,omitempty"`

	*scoreFields
}

type scoreFields struct {
	Score      *float64 `json:"score"`
	ScoreLow   *float64 `json:"score_low"`
	ScoreHigh  *float64 `json:"score_high"`
	Reason     string   `json:"reason,omitempty"`
	GateFailed bool     `json:"gate_failed"`
	Cases      int      `json:"cases"`
	Requests   int      `json:"requests"`
	Drift      *float64 `json:"baseline_drift"`
}

func (l comparisonLine) with(r *compare.Row, advice string) comparisonLine {
	if r.Depth > 0 {
		l.Depth = &r.Depth
	}
	l.Metric, l.Ratio, l.Low, l.High, l.Verdict = r.Metric, r.Ratio, r.Low, r.High, r.Verdict
	l.Probe, l.Item, l.Goal, l.Unit = r.Probe, r.Item, r.Goal, r.Definition.Unit
	l.BaselineValue, l.CandidateValue, l.Rounds = &r.Baseline, &r.Candidate, r.Rounds
	if r.Verdict == compare.Undecided {
		l.Advice = advice
	}
	return l
}

// WriteComparison writes an object a line: one for each row, and then one for each
// score, whose metric is "score".
func WriteComparison(w io.Writer, c *compare.Comparison) error {
	var lines []comparisonLine
	for _, p := range c.Pairs {
		for _, row := range p.Rows {
			lines = append(lines, comparisonLine{
				Baseline: p.Baseline.Name, Candidate: p.Candidate.Name, Axes: p.Axes, By: c.By, Notes: p.Notes,
				Engine: p.Candidate.Case.Engine, BaselineCase: p.Baseline.Case.ID, CandidateCase: p.Candidate.Case.ID,
			}.with(row, c.Advice))
		}
	}
	for _, s := range c.Scores {
		l := comparisonLine{
			Baseline: s.Baseline, Candidate: s.Candidate, By: c.By, Metric: "score", Verdict: compare.Undecided, Goal: true,
			scoreFields: &scoreFields{s.Value, s.Low, s.High, s.Reason, s.GateFailed, s.Cases(), s.Requests, s.Drift},
		}
		if len(s.Pairs) > 0 {
			l.Engine = s.Pairs[0].Candidate.Case.Engine
		}
		if s.Time != nil {
			l = l.with(s.Time, c.Advice)
		} else if !s.GateFailed {
			l.Advice = c.Advice
		}
		lines = append(lines, l)
	}
	out := bufio.NewWriter(w)
	for _, l := range lines {
		if err := json.NewEncoder(out).Encode(l); err != nil {
			return err
		}
	}
	return out.Flush()
}
