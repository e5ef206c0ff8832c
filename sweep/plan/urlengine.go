package plan

import (
	"context"
	"errors"
	"time"

	"llamasweep/internal/wait"
	"llamasweep/launcher"
	"llamasweep/probes"
	"llamasweep/receipts/results"
)

// inspectRunning identifies an engine with a URL by what its server says that it
// runs, since another model may be served at the same address tomorrow.
func (p *planner) inspectRunning(ctx context.Context, spec launcher.Spec, unknown *launcher.Engine) (*launcher.Engine, error) {
	key, err := unknown.APIKey()
	if err != nil {
		return nil, err
	}
	patience := time.Duration(float64(p.Sweep.Guards.LoadTimeout) * float64(time.Second))
	for began := time.Now(); ; wait.Sleep(ctx, 200*time.Millisecond) {
		spec.Identity, err = probes.Serving(ctx, spec.URL, key)
		if !errors.Is(err, probes.ErrLoading) || patience > 0 && time.Since(began) > patience {
			break
		}
		if note := "waiting for the server of engine " + spec.Name + " to load"; p.first(0, note) {
			p.log.Info().Msg(note)
		}
	}
	if err == nil {
		return launcher.Inspect(ctx, spec, p.hasher)
	}
	if engine := p.lastSeen(ctx, spec); engine != nil {
		p.log.Info().Msgf("engine %s does not answer, so it is taken to be %s as before", spec.Name, engine.Version)
		return engine, nil
	}
	p.log.Warn().Msgf("engine %s does not say what it serves, so it is known by its address alone: %v", spec.Name, err)
	return unknown, nil
}

// lastSeen returns the engine as the results last knew it, or nil. People stop a
// server to make room for other engines, and its results must stay in the plan.
func (p *planner) lastSeen(ctx context.Context, spec launcher.Spec) *launcher.Engine {
	earlier, err := results.Load(p.Dir)
	if err != nil {
		return nil
	}
	for _, record := range earlier.Plan.Engines {
		spec.Identity = record.Version
		if engine, err := launcher.Inspect(ctx, spec, p.hasher); err == nil && record.Version != "" && engine.SHA256 == record.SHA256 {
			return engine
		}
	}
	return nil
}
