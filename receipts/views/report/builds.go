package report

import (
	"llamasweep/receipts"
	"llamasweep/receipts/compare"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
)

// history follows one case of each engine through its builds and drivers.
func (s *sweep) history() (blocks []block) {
	options := s.comparing(compare.ByBuild)
	latest, err := compare.Within(s.Results, options)
	if err != nil || !latest.OfBuilds() {
		return nil
	}
	for _, pairs := range latest.ByEngineAndKind() {
		followed := pairs[0].Candidate.Case
		steps := compare.History(s.Results, followed, options).Pairs
		objective := results.NewObjective(s.Plan.Goal, []*results.Case{steps[0].Baseline.Case, followed})
		t := &table{Head: append(labels("build", "last run"), figures(objective.Metric().Name, objective.Metric().Unit),
			figures("speed", "against the one before"), figures("rounds", ""), column{Name: "note"})}
		add := func(side compare.Side, change cell, notes []string) {
			var last cell
			if launches := side.Case.Launches; len(launches) > 0 {
				last = text(launches[len(launches)-1].Time.UTC().Format(stamp))
			}
			values := objective.Values(side.Case)
			t.add(cell{Text: side.Name, Class: "key"}, last, number(receipts.Known(results.Estimate(values)), plaintext.Figure),
				change, count(len(results.ByRound(values))), cell{Text: join("; ", notes...), Class: "remark"})
		}
		add(steps[0].Baseline, cell{}, nil)
		for _, p := range steps {
			var change cell
			if goal := p.GoalRow(); goal != nil {
				change = verdict(goal)
			}
			add(p.Candidate, change, p.Notes)
		}
		blocks = append(blocks, block{
			Heading: join(": ", s.hostOf(followed).Text, followed.Engine), Table: t.trimmed(),
			Intro: "The case " + s.label(followed) + " in each build and driver that ran it, the oldest first. " +
				"Builds do not take turns, so the intervals allow for drift. llamasweep compare --by build gives every case.",
		})
	}
	return blocks
}
