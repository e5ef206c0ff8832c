package report

import (
	"fmt"
	"slices"

	"llamasweep/receipts/compare"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
	"llamasweep/receipts/views/ranking"
)

// A finding answers one question that a sweep's axes ask.
type finding struct {
	Question, Answer, Detail string
	Class                    string
}

// findings say whether each engine beats the first, whether drafting pays, and which model to take.
func (g *hardwareGroup) findings() []finding {
	return slices.Concat(g.engineFindings(), g.draftingFinding(), g.modelFinding())
}

func (g *hardwareGroup) engineFindings() (all []finding) {
	engines := results.Groups(g.cases, func(c *results.Case) string { return c.Engine })
	if len(engines) < 2 || len(g.Plan.Engines) == 0 {
		return nil
	}
	of := func(name string) func(*results.Case) bool {
		return func(c *results.Case) bool { return c.Engine == name }
	}
	first := g.Plan.Engines[0].Name
	if !slices.ContainsFunc(g.cases, of(first)) {
		first = engines[0][0].Engine
	}
	for _, cases := range engines {
		name := cases[0].Engine
		if name == first {
			continue
		}
		f := g.contest(g.goal.Contest(of(name), of(first)), "of "+name, "of "+first)
		if f.Question = fmt.Sprintf("Is %s faster than %s?", name, first); g.goal.Objective.ByContext() || g.goal.Objective.Kind().ByQuality {
			f.Question = fmt.Sprintf("Does %s beat %s?", name, first)
		}
		for _, score := range g.compared().Scores {
			if score.Candidate == name && score.Baseline == first && len(score.Pairs) > 0 && score.Pairs[0].Candidate.Case.Kind == g.machine.Kind {
				f.Detail = join(" ", f.Detail, atEqualSettings(score))
			}
		}
		all = append(all, f)
	}
	return all
}

// atEqualSettings gives the verdict of compare where it adds to that of the best cases.
func atEqualSettings(score *compare.Score) string {
	switch {
	case score.GateFailed:
		return "It gets no score from compare: " + score.Reason + "."
	case score.Value != nil && len(score.Pairs) > 1:
		return "Over all pairs of equal settings, the verdict of compare is " + verdict(score.Time).Text + "."
	}
	return ""
}

// draftingFinding keeps to the engine and the model of the best case that drafts, so that
// their speed is not taken for that of drafting.
func (g *hardwareGroup) draftingFinding() []finding {
	i := slices.IndexFunc(g.goal.Entries, func(e results.Entry) bool { return e.Case.Drafts() })
	if i < 0 {
		return nil
	}
	drafter := g.goal.Entries[i].Case
	like := func(drafts bool) func(*results.Case) bool {
		return func(c *results.Case) bool {
			return c.EngineSHA256 == drafter.EngineSHA256 && c.ModelSHA256 == drafter.ModelSHA256 && c.Drafts() == drafts
		}
	}
	if !slices.ContainsFunc(g.goal.Entries, func(e results.Entry) bool { return like(false)(e.Case) }) {
		return nil
	}
	contest := g.goal.Contest(like(true), like(false))
	f := g.contest(contest, "with drafting", "without drafting")
	if f.Question = "Does drafting pay?"; slices.ContainsFunc(g.cases, func(c *results.Case) bool { return c.EngineSHA256 != drafter.EngineSHA256 }) {
		f.Question = "Does drafting pay in " + drafter.Engine + "?"
	}
	if contest.Challenger == nil {
		f.Detail += " The reason for " + g.label(drafter) + " is: " + g.goal.Entries[i].Barred + "."
	} else if contest.Holder != nil && drafter.OnGeneratedText(g.goal.Objective.Kind().Probe) {
		f.Answer += ", on generated text"
		f.Detail += " Real work may differ."
	}
	return []finding{f}
}

// contest words the outcome between two sides, whose names follow the word "case".
func (g *hardwareGroup) contest(c results.Contest, challenger, holder string) finding {
	switch {
	case c.Challenger == nil:
		return finding{Answer: "No verdict", Detail: "No case " + challenger + " can lead."}
	case c.Holder == nil:
		return finding{Answer: "No verdict", Detail: "No case " + holder + " can lead."}
	}
	f := finding{Answer: "No", Class: "bad"}
	switch {
	case c.Standing == results.Tied:
		f = finding{Answer: "No, they are tied"}
	case c.Standing == results.Undecided && c.Ahead:
		f = finding{Answer: "Ahead, but not proved"}
	case c.Standing == results.Undecided:
		f = finding{Answer: "Behind, but not proved"}
	case c.Ahead:
		f = finding{Answer: "Yes", Class: "good"}
	}
	goal := ranking.Goal(g.goal.Objective)
	change, own, theirs := "speed", goal.Format(*c.Challenger.Value), goal.Format(*c.Holder.Value)
	if g.goal.Objective.ByContext() && *c.Challenger.Value != *c.Holder.Value {
		change = "context"
	}
	f.Detail = fmt.Sprintf("The best case %s gives %s %s, and the best %s gives %s. The change in %s is %s.",
		challenger, own, unit(g.goal), holder, theirs, change, plaintext.ChangeWithin(c.Ratio, c.Low, c.High))
	if a, b := c.Challenger.KL, c.Holder.KL; a != nil && b != nil && (c.Standing == results.LowerQuality || ranking.Loss(*a) != ranking.Loss(*b)) {
		f.Detail += fmt.Sprintf(" Their KLs are %s and %s.", ranking.KL(*a), ranking.KL(*b))
	}
	return f
}

// modelFinding names the best model that has no clear loss of quality.
func (g *hardwareGroup) modelFinding() []finding {
	models := results.Groups(g.goal.Entries, func(e results.Entry) string { return e.Case.ModelSHA256 })
	if len(models) < 2 {
		return nil
	}
	name := func(e *results.Entry) string {
		if i := slices.IndexFunc(g.axes, func(a axis) bool { return a.name == "model" && a.of(e.Case) != "" }); i >= 0 {
			return g.axes[i].show(g.axes[i].of(e.Case))
		}
		return modelName(e.Case.Model())
	}
	leader := g.goal.Leader()
	f := finding{Question: "Which quantization?", Answer: name(leader)}
	if slices.ContainsFunc(models, func(m []results.Entry) bool {
		return m[0].Case.Model().Architecture != leader.Case.Model().Architecture
	}) {
		f.Question = "Which model?"
	}
	loss := func(e *results.Entry) string {
		return fmt.Sprintf("a %s loss of quality (KL %s)", ranking.Loss(*e.KL), ranking.KL(*e.KL))
	}
	loses, sound := g.goal.LeaderLoses()
	switch {
	case leader.KL == nil:
		f.Answer += ", if quality is no concern"
		f.Detail = "It leads by the goal, but its quality was not measured. The fidelity probe does that."
	case sound != nil:
		f.Answer, f.Class = name(sound), "good"
		f.Detail = fmt.Sprintf("The best case without a clear loss is %s, with %s. The leader, whose command stands below, is %s, with %s.",
			g.label(sound.Case), loss(sound), g.label(leader.Case), loss(leader))
	case loses:
		f.Answer, f.Class = "None that can lead keeps the quality", "bad"
		f.Detail = fmt.Sprintf("The leader runs %s, with %s.", name(leader), loss(leader))
	default:
		f.Class, f.Detail = "good", "It leads by the goal, with "+loss(leader)+"."
	}
	for _, best := range models[1:] {
		if standing := best[0].Standing; !loses && (standing == results.Tied || standing == results.Undecided) {
			f.Class, f.Detail = "", f.Detail+" The rounds do not show it to be faster than "+name(&best[0])+"."
			break
		}
	}
	return []finding{f}
}
