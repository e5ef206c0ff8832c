package plan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"llamasweep/internal/wait"
	"llamasweep/launcher"
	"llamasweep/matrices"
	"llamasweep/probes/client"
	"llamasweep/receipts/results"
)

// inspectURL identifies an engine with a URL by what its server says that it
// runs, since another model may be served at the same address tomorrow.
func (p *planner) inspectURL(ctx context.Context, e *matrices.Engine, unknown *launcher.Engine) (*launcher.Engine, error) {
	spec, log := p.spec(e), p.log.With().Str("engine", e.Name).Logger()
	p.URLModels[e.Name] = p.modelsOf(e)
	key, err := unknown.APIKey()
	if err != nil {
		return nil, err
	}
	timeout := p.Sweep.Guards.LoadTimeout.Duration()
	for began := time.Now(); ; wait.Sleep(ctx, 200*time.Millisecond) {
		spec.Identity, err = client.Serving(ctx, spec.URL, key, p.URLModels[e.Name])
		if !errors.Is(err, client.ErrLoading) || timeout > 0 && time.Since(began) > timeout {
			break
		}
		if p.isNew("loading", e.Name) {
			log.Info().Msg("waiting for the server of engine {engine} to load")
		}
	}
	if errors.Is(err, client.ErrWhichModel) {
		return nil, fmt.Errorf("engines.%s: %w", e.Name, err)
	}
	if err == nil {
		return launcher.Inspect(ctx, spec, p.hasher)
	}
	if engine := p.lastSeen(ctx, spec); engine != nil {
		log.Info().Str("version", engine.Version).Msg("engine {engine} does not answer, so it is taken to be {version} as before")
		return engine, nil
	}
	log.Warn().Err(err).Msg("engine {engine} does not say what it serves, so it is known by its address alone: {error}")
	return unknown, nil
}

// modelsOf lists the models that an engine's cases name, with "" for none.
func (p *planner) modelsOf(e *matrices.Engine) []string {
	models := map[string]bool{}
	for _, point := range p.Sweep.Expand() {
		if point.Engine == e {
			models[point.Model] = true
		}
	}
	return slices.Sorted(maps.Keys(models))
}

// URLModel returns the model to ask a case's server for. It is "" unless the server
// is at a URL, since the command line of any other chooses the model.
func (p *Plan) URLModel(caseID string) string { return p.urlModelByID[caseID] }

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
