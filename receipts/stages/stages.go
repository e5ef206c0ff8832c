// Package stages follows each engine that is built from source, from resolving
// its ref to its score. The build's stages are receipts of their own; the run
// and the score are derived from the launches.
package stages

import (
	"cmp"
	"fmt"
	"slices"

	"llamasweep/receipts"
	"llamasweep/receipts/compare"
	"llamasweep/receipts/results"
)

// State is where a stage stands.
type State string

// The states.
const (
	OK      State = "ok"
	Failed  State = "failed"
	Pending State = "pending"
)

// Stage is one step of one engine.
type Stage struct {
	Engine, Name string
	State        State
	Seconds      *float64
	Detail       string
	Log          string // relative to the results folder, or ""
}

// Of lists the stages of each engine's latest build, up to the first that failed.
func Of(r *results.Results) []Stage {
	var all []Stage
	var comparison *compare.Comparison
	for _, engine := range distinctEngines(r) {
		built := latest(r.Stages, engine)
		all = append(all, built...)
		if len(built) == 0 || built[len(built)-1].State == Failed || built[len(built)-1].Name != "hash" {
			continue
		}
		all = append(all, run(r, engine))
		if comparison == nil {
			comparison, _ = compare.Within(r, compare.Options{Tolerance: results.Tolerance}) // only an unknown axis can fail it
		}
		for _, s := range comparison.Scores {
			if s.Candidate == engine {
				all = append(all, score(s))
			}
		}
	}
	return all
}

// distinctEngines lists the plan's engines, and then any that a run is building
// before it has planned.
func distinctEngines(r *results.Results) []string {
	var names []string
	for _, engine := range r.Plan.Engines {
		names = append(names, engine.Name)
	}
	for _, stage := range r.Stages[r.PlannedStages:] {
		names = append(names, stage.Engine)
	}
	return results.Distinct(names)
}

func latest(rows []receipts.Stage, engine string) []Stage {
	var stages []Stage
	for _, row := range rows {
		if row.Engine != engine {
			continue
		}
		if i := slices.IndexFunc(stages, func(s Stage) bool { return s.Name == row.Name }); i >= 0 {
			stages = stages[:i] // another attempt, or another worker's
		}
		stage := Stage{Engine: engine, Name: row.Name, State: Failed, Seconds: &row.Seconds, Detail: row.Detail}
		if row.OK {
			stage.State = OK
		}
		if len(row.Files) > 0 {
			stage.Log = row.Files[0].Path
		}
		stages = append(stages, stage)
	}
	return stages
}

func run(r *results.Results, engine string) Stage {
	var total, sound, pending int
	var seconds float64
	for _, c := range r.Cases() {
		if c.Engine != engine {
			continue
		}
		total++
		if c.Sound() {
			sound++
		}
		if c.Outcome() == receipts.Pending {
			pending++
		}
		for _, l := range c.Launches {
			seconds += cmp.Or(l.End, &receipts.End{}).WallSeconds
		}
	}
	stage := Stage{Engine: engine, Name: "run", State: OK, Seconds: receipts.Known(seconds, seconds > 0),
		Detail: fmt.Sprintf("%d of %d cases ran", sound, total)}
	if pending > 0 || total == 0 {
		stage.State = Pending
	} else if sound == 0 {
		stage.State = Failed
	}
	return stage
}

func score(s *compare.Score) Stage {
	stage := Stage{Engine: s.Candidate, Name: "score", State: Pending, Detail: s.Reason}
	if s.Value != nil {
		stage.State, stage.Detail = OK, fmt.Sprintf("%+.3f against %s: %s", *s.Value, s.Baseline, s.Time.Verdict)
	} else if s.GateFailed {
		stage.State = Failed
	}
	return stage
}
