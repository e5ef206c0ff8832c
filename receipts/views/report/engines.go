package report

import (
	"fmt"
	"slices"

	"llamasweep/receipts/compare"
	"llamasweep/receipts/results"
	"llamasweep/receipts/stages"
	"llamasweep/receipts/views/plaintext"
	"llamasweep/receipts/views/ranking"
)

// comparing returns the options that compare the report's cases by something.
func (s *sweep) comparing(by string) compare.Options {
	picked := map[*results.Case]bool{}
	for _, c := range s.cases {
		picked[c] = true
	}
	return compare.Options{By: by, Tolerance: results.Tolerance, Public: s.filter, Filter: func(c *results.Case) bool { return picked[c] }}
}

// compared is what the compare command says of the report's cases.
func (s *sweep) compared() *compare.Comparison {
	if s.comparison == nil {
		s.comparison, _ = compare.Within(s.Results, s.comparing(compare.ByEngine)) // only an unknown axis can fail it
	}
	return s.comparison
}

func (s *sweep) engines() []block {
	if len(s.Plan.Engines) < 2 {
		return nil
	}
	comparison := s.compared()
	pairs := block{Intro: "How much faster (+) or slower (-) each candidate is than its baseline at the ranking depth, with the 95% interval. llamasweep compare gives every depth."}
	t := &table{Head: append(labels("candidate", "against", "on"),
		figures("goal", "speed"), figures("prefill", "speed"), figures("decode", "speed"), figures("rounds", ""), column{Name: "note"})}
	for _, p := range comparison.Pairs {
		at := p.GoalRow()
		if at == nil {
			i := slices.IndexFunc(p.Rows, func(r *compare.Row) bool { return r.Probe == results.Tasks && r.Definition.Timed })
			if i < 0 {
				continue
			}
			at = p.Rows[i]
		}
		cells := []cell{s.link(p.Candidate.Case), text(p.Baseline.Name), s.hostOf(p.Candidate.Case), {Text: "tasks only", Class: "n idle"}}
		if at.Goal {
			cells[3] = verdict(at)
			cells[3].Tip = at.Metric + " at depth " + plaintext.Tokens(at.Depth)
		}
		for _, speed := range speeds {
			wanted := results.Figure{Probe: at.Probe, Metric: speed.metric, Depth: at.Depth}
			if i := slices.IndexFunc(p.Rows, func(r *compare.Row) bool { return r.Figure == wanted }); i >= 0 {
				cells = append(cells, verdict(p.Rows[i]))
			} else {
				cells = append(cells, cell{})
			}
		}
		t.add(append(cells, count(at.Rounds), cell{Text: join("; ", p.Notes...), Class: "remark"})...)
		if at.Verdict == compare.Undecided {
			pairs.Notes = []string{"Undecided: " + comparison.Advice + "."}
		}
	}
	if onlyImported(s.cases) && len(t.Rows) == 0 {
		return []block{s.setups()}
	}
	return []block{s.setups(), s.scores(comparison), pairs.listing(t, "pair")}
}

// setups says what each engine ran: its build, its model, the values of its axes and the
// flags that all those cases share.
func (s *sweep) setups() block {
	t := &table{Head: labels("engine", "on", "model")}
	for _, a := range s.without(results.EngineAxis, "model") {
		t.Head = append(t.Head, column{Name: a.name})
	}
	t.Head = append(t.Head, column{Name: "flags in common"})
	launched := slices.DeleteFunc(slices.Clone(s.cases), func(c *results.Case) bool { return len(c.Launches) == 0 })
	for _, cases := range results.Groups(launched, func(c *results.Case) [3]string { return [3]string{c.Engine, c.Kind, c.ModelSHA256} }) {
		first := cases[0]
		engine := cell{Text: first.Engine, Sub: first.PlannedEngine().Version, Class: "key"}
		cells := []cell{engine, s.hostOf(first), {}}
		if first.ModelSHA256 != "" {
			cells[2] = text(modelName(first.Model()))
		}
		for _, a := range s.without(results.EngineAxis, "model") {
			var values []string
			for _, c := range sortedBy([]axis{a}, cases) {
				values = append(values, a.show(a.of(c)))
			}
			cells = append(cells, text(join(", ", results.Distinct(values)...)))
		}
		t.add(append(cells, code(s.sharedFlags(cases)))...)
	}
	return block{}.listing(t, "setup")
}

func (s *sweep) sharedFlags(cases []*results.Case) string {
	var words []string
	for _, flag := range results.Shared(cases, (*results.Case).Flags) {
		words = append(words, flag.Name, s.filter.Axis(flag.Name, flag.Value))
	}
	return join(" ", words...)
}

// hostOf names a case's host where there is a choice of hardware.
func (s *sweep) hostOf(c *results.Case) cell {
	if len(s.groups) < 2 {
		return cell{}
	}
	return text(s.filter.Host(c.Host()))
}

// verdict gives a change in a speed or a time as one in speed, so that a plus is always faster.
func verdict(r *compare.Row) cell {
	if r.Ratio == nil {
		return number(nil, nil)
	}
	ratio, low, high := r.Definition.Better.Speedup(&r.Difference)
	c := number(&ratio, func(ratio float64) string { return fmt.Sprintf("%s (%s)", r.Verdict, plaintext.Change(ratio)) })
	c.Class, c.Sub = c.Class+" "+toneClasses[ranking.VerdictTones[r.Verdict]], plaintext.ChangeInterval(low, high)
	return c
}

func (s *sweep) scores(comparison *compare.Comparison) block {
	t := &table{Head: append(labels("candidate", "against", "on"), figures("score", ""), column{Name: "verdict"})}
	for _, score := range comparison.Scores {
		value := number(score.Value, func(v float64) string { return fmt.Sprintf("%+.3f", v) })
		if score.Low != nil {
			value.Sub = fmt.Sprintf("%+.3f to %+.3f", *score.Low, *score.High)
		}
		said := cell{Text: "No score: " + score.Reason, Class: "label idle"}
		if time := score.Time; score.Value != nil {
			said = cell{Text: string(time.Verdict), Class: "label " + toneClasses[ranking.VerdictTones[time.Verdict]], Sub: fmt.Sprintf("%s s against %s s, over %s in %s",
				plaintext.Figure(time.Candidate), plaintext.Figure(time.Baseline), plaintext.Plural(score.Requests, "paired request"), plaintext.Plural(time.Rounds, "round"))}
		} else if score.GateFailed {
			said.Class = "label bad"
		}
		var host cell
		if len(score.Pairs) > 0 {
			host = s.hostOf(score.Pairs[0].Candidate.Case)
		}
		t.add(cell{Text: score.Candidate, Class: "key"}, text(score.Baseline), host, value, said)
	}
	return block{Table: t.trimmed(), Intro: "A score is the share of the goal's time that a candidate saves: 0 is the baseline's speed, and 0.5 twice as fast."}
}

var stateClasses = map[stages.State]string{stages.OK: "good", stages.Failed: "bad", stages.Pending: "idle"}

func (s *sweep) builds() []block {
	t := &table{Class: stacked, Head: append(labels("engine", "stage", "state"), figures("time", "s"), column{Name: "detail"})}
	previous := ""
	for _, stage := range stages.Of(s.Results) {
		engine, detail := cell{Class: "key"}, code(s.filter.Private(stage.Detail))
		detail.Sub = s.filter.Private(stage.Log)
		if stage.Engine != previous {
			engine.Text, previous = stage.Engine, stage.Engine
		}
		t.add(engine, text(stage.Name), cell{Text: string(stage.State), Class: stateClasses[stage.State]},
			cell{Text: plaintext.Tenths(stage.Seconds), Class: "n"}, detail)
	}
	return []block{{Table: t.trimmed(), Intro: "The stages of each engine that was built from source. A stage that fails leaves the later ones pending."}}
}
