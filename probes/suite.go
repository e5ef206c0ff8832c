package probes

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"llamasweep/probes/client"
	"llamasweep/probes/corpus"
	"llamasweep/receipts"
)

// Suite is a workload, ready to send. One serves all the launches of a sweep.
type Suite struct {
	workload receipts.Workload
	text     *corpus.Text
	probes   map[string]Probe
	methods  sync.Map // Work.Method by probe and its own part, which a plan asks for in every case

	mu         sync.Mutex
	vocabulary *vocabulary // of the latest launch
}

// New reads the files that the workload names.
func New(workload receipts.Workload) (*Suite, error) {
	s := &Suite{workload: workload, text: corpus.Generate(0), probes: map[string]Probe{}}
	if len(workload.Corpus) > 0 {
		var paths []string
		for _, path := range workload.Corpus {
			paths = append(paths, string(path))
		}
		var err error
		if s.text, err = corpus.Read(paths); err != nil {
			return nil, err
		}
	}
	for _, kind := range kinds {
		probe, err := kind.make(workload)
		if err != nil {
			return nil, fmt.Errorf("probes.%s: %w", kind.name, err)
		}
		if probe != nil {
			s.probes[kind.name] = probe
		}
	}
	return s, nil
}

// Work says what the named probe, which must be on, measures in a case.
func (s *Suite) Work(probe string, depths []int, asked receipts.Settings) receipts.Work {
	work := s.probes[probe].Work(depths, asked)
	work.Probe = probe
	if asked.SamplingSeed != nil && !kindOf(probe).neverSamples {
		work.Method += " sampled as the server's flags say"
	}
	key := [2]string{probe, work.Method}
	method, known := s.methods.Load(key)
	if !known {
		method = client.HashJSON([]any{probe, work.Method, s.text.SHA256, s.workload.Sampling, s.workload.Thinking})[:16]
		s.methods.Store(key, method)
	}
	work.Method = method.(string)
	return work
}

// Run measures the units of works that the recorder needs: first those on the
// ladder, shallowest first, then the rest. sharing is nil if the launch neither saves nor
// restores states.
func (s *Suite) Run(ctx context.Context, server *client.Client, works []receipts.Work, recorder Recorder, sharing *Sharing) error {
	climbing, others, err := s.order(works)
	if err != nil {
		return err
	}
	all := slices.Concat(climbing, others)
	units := slices.DeleteFunc(slices.Clone(all), func(t plannedUnit) bool { return !recorder.Need(t.Unit) })
	if len(units) == 0 {
		return nil
	}
	session, err := s.open(ctx, server, recorder)
	if err != nil {
		return err
	}
	session.sharing = sharing
	for _, kind := range kinds {
		needed := slices.ContainsFunc(units, func(t plannedUnit) bool { return t.Probe == kind.name })
		if preparer, ok := s.probes[kind.name].(Preparer); ok && needed {
			if err := preparer.Prepare(ctx, session); err != nil {
				return err
			}
		}
	}
	if err := session.prepare(ctx, climbing, units); err != nil {
		return err
	}
	if ladder, ok := session.ladder.(*tokenLadder); ok {
		defer ladder.checkSamples() // also as far as a launch that fails has come
	}
	for _, planned := range all { // whether a repeat is needed depends on those before it
		if err := session.take(ctx, planned); err != nil {
			return err
		}
	}
	return nil
}

// plannedUnit is a unit, with its probe.
type plannedUnit struct {
	receipts.Unit
	probe Probe
}

// order lists every unit, in an order that does not depend on that of works.
func (s *Suite) order(works []receipts.Work) (climbing, others []plannedUnit, err error) {
	for _, work := range works {
		if s.probes[work.Probe] == nil {
			return nil, nil, fmt.Errorf("the probe %q is not in the workload", work.Probe)
		}
	}
	for _, kind := range kinds {
		probe := s.probes[kind.name]
		_, climbs := probe.(Climber)
		for _, work := range works {
			if work.Probe != kind.name {
				continue
			}
			for unit := range work.Units {
				if climbs && unit.Depth > 0 {
					climbing = append(climbing, plannedUnit{unit, probe})
				} else {
					others = append(others, plannedUnit{unit, probe})
				}
			}
		}
	}
	slices.SortStableFunc(climbing, func(a, b plannedUnit) int { return a.Depth - b.Depth })
	return climbing, others, nil
}
