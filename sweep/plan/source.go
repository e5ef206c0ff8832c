package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"llamasweep/launcher"
	"llamasweep/launcher/source"
	"llamasweep/matrices"
	"llamasweep/receipts"
)

// A build is how an engine from source stands. It is zero until it was tried.
type build struct {
	*source.Built
	failure error
}

// builds holds what a run made of each engine from source.
type builds map[*matrices.Engine]build

func sourceSpec(e *matrices.Engine) source.Spec {
	s := e.Source
	return source.Spec{
		Engine: e.Name, Repo: s.Repo, Ref: s.Ref, Patch: string(s.Patch), AllowPaths: s.AllowPaths,
		Build: s.Build, Binary: s.Binary, Digest: s.Digest, Beside: s.Beside,
	}
}

func newBuilder() (source.Builder, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return source.Builder{}, fmt.Errorf("builds need a cache folder: %w", err)
	}
	return source.Builder{Cache: filepath.Join(cache, "llamasweep", "source")}, nil
}

// Commits lists the commits of an engine's source from one ref to a later one.
func Commits(ctx context.Context, e *matrices.Engine, from, to string) ([]source.Commit, error) {
	builder, err := newBuilder()
	if err != nil {
		return nil, err
	}
	return builder.History(ctx, sourceSpec(e), from, to)
}

// inspectSource inspects an engine from source if it is built. Otherwise the
// engine stays in the plan, and its cases say why they have no command.
func (p *planner) inspectSource(ctx context.Context, e *matrices.Engine) {
	b, tried := p.builds[e]
	if builder, err := newBuilder(); err != nil {
		p.fail(e.Line, err)
	} else if !tried {
		builder.Offline, builder.Results = true, p.Dir
		if built, ok := builder.Cached(ctx, sourceSpec(e)); ok {
			b.Built = &built
		}
	}
	record := receipts.Engine{Name: e.Name, API: e.API}
	if b.Built != nil {
		if engine, err := launcher.Inspect(ctx, withBuild(p.spec(e), p.withOwnIdentity(e, *b.Built)), p.hasher); err == nil {
			p.engines[e], record = engine, engine.Engine
			record.Version = strings.TrimSpace(fmt.Sprintf("%s built from %.12s", record.Version, b.Commit))
		} else {
			b.failure = fmt.Errorf("what was built does not run: %w", err)
		}
	}
	record.FromSource = true
	p.builds[e], p.Record.Engines = b, append(p.Record.Engines, record)
}

// withOwnIdentity keeps an engine from merging with an earlier one whose ref happens to
// name the same commit, as in a CI job on the main branch: it must still get its score.
func (p *planner) withOwnIdentity(e *matrices.Engine, built source.Built) source.Built {
	for _, earlier := range p.Sweep.Engines[:slices.Index(p.Sweep.Engines, e)] {
		if other := p.builds[earlier]; other.Built != nil && other.Identity == built.Identity && earlier.Source.Ref != e.Source.Ref {
			built.Identity += " " + e.Source.Ref
		}
	}
	return built
}

func withBuild(spec launcher.Spec, built source.Built) launcher.Spec {
	fill := func(words []string) []string {
		replacer := strings.NewReplacer("{binary}", built.Binary, "{digest}", built.Digest)
		filled := make([]string, len(words))
		for i, word := range words {
			filled[i] = replacer.Replace(word)
		}
		return filled
	}
	spec.Identity, spec.Stop = built.Identity, fill(spec.Stop)
	if len(spec.Command) == 0 {
		spec.Command = []string{built.Binary}
	} else {
		spec.Command, spec.Binary = fill(spec.Command), cmp.Or(spec.Binary, built.Binary)
	}
	return spec
}

// notBuilt is the detail of a case whose engine has yet to be built.
const notBuilt = "not built yet: plan builds nothing, and run builds the engine first"

// unbuilt stands in for a point whose engine from source cannot be asked. It has
// no command, and is skipped if the build failed.
func (p *planner) unbuilt(point *matrices.Point) candidate {
	b, fromSource := p.builds[point.Engine]
	if !fromSource || p.Sweep.Check(*point, receipts.Settings{}, receipts.Model{}).Excluded {
		return candidate{}
	}
	if _, err := os.Stat(point.Model); err != nil && point.Model != "" {
		return candidate{err: fmt.Errorf("model: %w", err)} // better now than after the build
	}
	c := point.Labels()
	c.ID = extendHash("000000000000", fmt.Sprintf("%q %q %q", c.Engine, c.Name, c.Axes))
	if b.failure != nil {
		c.Skip = b.failure.Error()
	}
	return candidate{command: &launcher.Command{Case: c, Model: &receipts.Model{}}}
}

// Build builds every engine from source, and returns the plan with their cases
// resolved. A failed stage fails only its engine. recorded are the stages that the
// results hold already, and record stores a new one.
func (p *Plan) Build(ctx context.Context, recorded []receipts.Stage, record func(receipts.Stage) error, log zerolog.Logger) (*Plan, error) {
	if !slices.ContainsFunc(p.Sweep.Engines, func(e *matrices.Engine) bool { return e.Source != nil }) {
		return p, nil
	}
	builder, err := newBuilder()
	if err != nil {
		return nil, err
	}
	builder.Results, builder.Record = p.Dir, record
	builder.Begin = func(engine, path string) {
		log.Info().Str("engine", engine).Str("path", path).Msg("building engine {engine}; its output goes to {path}")
	}
	done := builds{}
	for _, e := range p.Sweep.Engines {
		if e.Source == nil {
			continue
		}
		if built, ok := builder.Cached(ctx, sourceSpec(e)); ok && built.Recorded(e.Name, recorded) {
			done[e] = build{Built: &built}
			continue
		}
		built, err := builder.Build(ctx, sourceSpec(e))
		var failed *source.StageError
		switch {
		case errors.As(err, &failed):
			log.Warn().Str("engine", e.Name).Err(failed).Str("path", filepath.Join(p.Dir, failed.Files[0].Path)).
				Msg("engine {engine} will not run: {error}; see {path}")
			done[e] = build{failure: failed}
		case err != nil:
			return nil, fmt.Errorf("building engine %s: %w; run again to go on", e.Name, cmp.Or(context.Cause(ctx), err))
		default:
			done[e] = build{Built: &built}
		}
	}
	return newPlan(ctx, p.Sweep, p.Dir, log, done, maps.Clone(p.seen))
}
