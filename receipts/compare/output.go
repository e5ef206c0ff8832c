package compare

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// line is one object of the JSON output. Its names are a public interface.
type line struct {
	Baseline  string        `json:"baseline"`
	Candidate string        `json:"candidate"`
	Axes      receipts.Axes `json:"axes"`
	Depth     *int          `json:"depth"`
	Metric    string        `json:"metric"`
	Ratio     *float64      `json:"ratio"`
	Low       *float64      `json:"low"`
	High      *float64      `json:"high"`
	Verdict   Verdict       `json:"verdict"`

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

func (l line) with(r *Row, advice string) line {
	if r.Depth > 0 {
		l.Depth = &r.Depth
	}
	l.Metric, l.Ratio, l.Low, l.High, l.Verdict = r.Metric, r.Ratio, r.Low, r.High, r.Verdict
	l.Probe, l.Item, l.Goal, l.Unit = r.Probe, r.Item, r.Goal, r.Definition.Unit
	l.BaselineValue, l.CandidateValue, l.Rounds = &r.Baseline, &r.Candidate, r.Rounds
	if r.Verdict == Undecided {
		l.Advice = advice
	}
	return l
}

// WriteJSON writes an object a line: one for each row, and then one for each
// score, whose metric is "score".
func (c *Comparison) WriteJSON(w io.Writer) error {
	var lines []line
	for _, p := range c.Pairs {
		for _, row := range p.Rows {
			lines = append(lines, line{
				Baseline: p.Baseline.Name, Candidate: p.Candidate.Name, Axes: p.Axes, By: c.By, Notes: p.Notes,
				Engine: p.Candidate.Case.Engine, BaselineCase: p.Baseline.Case.ID, CandidateCase: p.Candidate.Case.ID,
			}.with(row, c.Advice))
		}
	}
	for _, s := range c.Scores {
		l := line{
			Baseline: s.Baseline, Candidate: s.Candidate, By: c.By, Metric: "score", Verdict: Undecided, Goal: true,
			scoreFields: &scoreFields{s.Value, s.Low, s.High, s.Reason, s.GateFailed, len(s.scored), s.Requests, s.Drift},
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

// WriteText writes a table for each pair, and then the scores. The Advice is left
// to the caller, since a failed Check gives it too.
func (c *Comparison) WriteText(w io.Writer) error {
	out := bufio.NewWriter(w)
	say := func(format string, args ...any) { fmt.Fprintln(out, results.Printable(fmt.Sprintf(format, args...))) }
	for _, p := range c.Pairs {
		say("%s", c.title(p))
		var rows [][]string
		for _, row := range p.Rows {
			rows = append(rows, row.cells())
		}
		if len(rows) > 0 {
			results.WriteTable(out, []string{"probe", ">depth", "item", "metric", ">baseline", ">candidate", ">ratio", "95% interval", ">rounds", "verdict"}, rows)
		}
		for _, note := range p.Notes {
			say(" - %s", note)
		}
		say("")
	}
	for _, s := range c.Scores {
		say("%s", c.describe(s))
	}
	return out.Flush()
}

// sides names a candidate and its baseline, with what sets them apart from others.
func (c *Comparison) sides(baseline, candidate string, pairs []*Pair) string {
	if len(pairs) == 0 && candidate == baseline { // its own build failed
		return "the baseline, " + baseline
	}
	var context []string
	if len(pairs) > 0 {
		of := pairs[0].Candidate.Case
		if _, isAxis := of.Axes.Get(c.By); isAxis && c.By != ByEngine {
			baseline, candidate = c.By+"="+baseline, c.By+"="+candidate
		}
		if c.By != ByEngine {
			context = append(context, " with "+of.Engine)
		}
		if c.By != ByHost && c.mixedHardware {
			context = append(context, " on "+of.Host())
		}
	}
	return candidate + " against " + baseline + strings.Join(context, "")
}

func (c *Comparison) title(p *Pair) string {
	return c.sides(p.Baseline.Name, p.Candidate.Name, []*Pair{p}) + prefixed(" at ", p.Axes.String())
}

func (r *Row) cells() []string {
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
	return []string{probe, depth, r.Item, metric, results.Number(&r.Baseline), results.Number(&r.Candidate),
		ratio, span(r.Low, r.High), strconv.Itoa(r.Rounds), string(r.Verdict)}
}

func span(low, high *float64) string {
	if low == nil {
		return ""
	}
	return fmt.Sprintf("%.3f to %.3f", *low, *high)
}

func (c *Comparison) describe(s *Score) string {
	sides := c.sides(s.Baseline, s.Candidate, s.Pairs)
	if s.Value == nil {
		return fmt.Sprintf("No score for %s: %s.", sides, s.Reason)
	}
	return fmt.Sprintf("Score of %s: %+.3f (%s%s), by %s. It takes %s s against %s s over %d paired requests in %d rounds; baseline drift %+.1f%%.",
		sides, *s.Value, s.Time.Verdict, prefixed(", 95% interval ", span(s.Low, s.High)), s.scored[0].objective,
		results.Number(&s.Time.Candidate), results.Number(&s.Time.Baseline), s.Requests, s.Time.Rounds, 100**s.Drift)
}
