package matrices

import (
	"fmt"
	"maps"
	"strings"
)

// AtCommits returns a sweep of one round that sets a point against itself at two commits
// of its engine's source. The commits keep their own defaults, since a changed default
// may be what is looked for, and the first is the reference for fidelity. Limits
// on speed are lifted: near one, a launch passes or fails by chance, and the wrong commit
// would be blamed.
func (s *Sweep) AtCommits(point Point, commits [2]string) *Sweep {
	step := *s
	step.Engines, step.points, step.Rounds = nil, nil, 1
	name, _, _ := strings.Cut(point.Engine.Name, "@")
	for i, commit := range commits {
		engine, source := *point.Engine, *point.Engine.Source
		source.Ref, source.Beside = commit, commits[1-i]
		engine.Name, engine.Source, engine.Defaults = fmt.Sprintf("%s@%.10s", name, commit), &source, "native"
		// The variable makes new cases of each pair of commits, with rounds of their own.
		engine.Env = Env{"LLAMASWEEP_BISECT": fmt.Sprintf("%.10s..%.10s", commits[0], commits[1])}
		maps.Copy(engine.Env, point.Engine.Env)
		own := point
		own.Engine, own.Baseline = &engine, false
		step.Engines, step.points = append(step.Engines, &engine), append(step.points, own)
	}
	if s.Probes.Fidelity != nil {
		fidelity := *s.Probes.Fidelity
		fidelity.Reference, step.Probes.Fidelity = "", &fidelity
	}
	step.Guards.MinDecodeTPS, step.Guards.MinPrefillTPS = 0, 0
	if s.Probes.Load != nil {
		load := *s.Probes.Load
		load.P99TTFT, load.P99Gap, step.Probes.Load = 0, 0, &load
	}
	return &step
}
