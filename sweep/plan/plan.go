// Package plan resolves a sweep file against this machine: it inspects the engines,
// hashes the files, and gives each case its id, its command line and its work. It
// loads no model, and writes no results.
package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/rs/zerolog"
	"github.com/sourcegraph/conc/iter"

	"llamasweep/launcher"
	"llamasweep/launcher/dialect"
	"llamasweep/launcher/identity"
	"llamasweep/matrices"
	"llamasweep/probes"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/secrets"
	"llamasweep/receipts/settings"
)

// Plan is a sweep file resolved against this machine's engines and models.
type Plan struct {
	Sweep *matrices.Sweep
	// Record is the plan as the ledger keeps it.
	Record receipts.Plan
	// Commands are the cases, in the order of Record.Cases.
	Commands []*launcher.Command

	// Dir is the results folder, which need not exist.
	Dir string
	// Suite runs the probes that talk to a server.
	Suite *probes.Suite
	// URLModels are the models that the cases of each engine with a URL name.
	URLModels map[string][]string

	byID         map[string]*launcher.Command
	urlModelByID map[string]string
	fits         sync.Map // *fitPoint by the id of its unfitted case
	programs     sync.Map // *Program by programKey
	// coTenantFiles are those that the alongside command runs or reads.
	coTenantFiles []receipts.File
	// seen is for isNew. The plan made after building goes on with it, so that no warning comes twice.
	seen map[[2]any]bool
}

// planner gathers a plan, and all the mistakes that stand in its way.
type planner struct {
	*Plan
	log       zerolog.Logger
	hasher    *identity.Hasher
	engines   map[*matrices.Engine]*launcher.Engine
	builds    builds
	coTenant  string // what the alongside command adds to each id
	benches   map[*launcher.Engine]benchTool
	problems  []matrices.Problem
	storedIDs func() []string // of the plan that the results hold
}

// New inspects a sweep's engines, hashes its files and lists its cases. It
// loads no model. dir is the results folder; empty means ResultsDir. Mistakes come
// back together in a *matrices.Error.
func New(ctx context.Context, s *matrices.Sweep, dir string, log zerolog.Logger) (*Plan, error) {
	return newPlan(ctx, s, cmp.Or(dir, ResultsDir(s.File)), log, builds{}, map[[2]any]bool{})
}

func newPlan(ctx context.Context, s *matrices.Sweep, dir string, log zerolog.Logger, done builds, seen map[[2]any]bool) (*Plan, error) {
	p := planner{
		Plan: &Plan{Sweep: s, Dir: dir, seen: seen, URLModels: map[string][]string{}, urlModelByID: map[string]string{}, Record: receipts.Plan{
			Name: s.Name, Title: secrets.Redact(s.Title), Notes: secrets.Redact(s.Notes),
			FileSHA256: s.SHA256, Dir: s.Dir, Rounds: s.Rounds,
			Workload: s.Workload, Guards: s.Guards, Goal: s.Goal, Shell: launcher.InheritedShell(), From: s.From,
		}},
		log:     log,
		hasher:  identity.NewHasher(ctx, announceHashing(log)),
		builds:  done,
		engines: map[*matrices.Engine]*launcher.Engine{},
		storedIDs: sync.OnceValue(func() []string {
			stored, _ := results.Load(dir) // a folder that cannot be read is reported when it is opened
			return cmp.Or(stored, results.New()).Plan.Cases
		}),
	}
	var err error
	if p.Suite, err = probes.New(s.Workload); err != nil {
		p.fail(0, err)
	}
	if err := p.identifyCoTenant(); err != nil {
		p.fail(0, fmt.Errorf("alongside: %w", err))
	}
	p.inspect(ctx)
	launcher.PinDifferences(slices.Collect(maps.Values(p.engines)))
	p.prepareOutside(ctx)
	p.addCases()
	if err := p.CheckSize(); err != nil {
		p.fail(0, err)
	}
	p.warnOfUnproved()
	if err := p.resolveReference(); err != nil {
		p.fail(0, err)
	}
	if len(p.problems) == 0 && len(p.Commands) == 0 {
		p.fail(0, errors.New("exclude removes every case"))
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if len(p.problems) > 0 {
		return nil, &matrices.Error{File: s.File, Problems: p.problems}
	}
	return p.Plan, nil
}

func (p *planner) inspect(ctx context.Context) {
	for _, e := range p.Sweep.Engines {
		if e.Source != nil {
			p.inspectSource(ctx, e)
			continue
		}
		engine, err := launcher.Inspect(ctx, p.spec(e), p.hasher)
		if err == nil && e.URL != "" {
			engine, err = p.inspectURL(ctx, e, engine)
		}
		if err != nil {
			p.fail(e.Line, err)
			continue
		}
		p.engines[e] = engine
		p.Record.Engines = append(p.Record.Engines, engine.Engine)
	}
}

func (p *planner) spec(e *matrices.Engine) launcher.Spec {
	spec := launcher.Spec{
		Name: e.Name, Command: e.Command, Binary: string(e.Binary), API: e.API, URL: e.URL, APIKey: e.APIKey,
		Stop: e.Stop, Dir: p.Sweep.Dir, Native: e.Defaults == "native", DraftArgs: e.DraftArgs, ExpectLog: e.ExpectLog,
		Env: map[string]string{}, Axes: map[string][]string{},
	}
	maps.Copy(spec.Env, p.Sweep.Env)
	maps.Copy(spec.Env, e.Env)
	spec.Serverless = p.Sweep.Serverless()
	for _, axis := range p.Sweep.CommandAxes() {
		spec.Axes[axis] = nil // no flag of the server's, unless the engine says so
	}
	for axis, flags := range e.Flags {
		spec.Axes[axis] = flags
	}
	return spec
}

// isNew reports whether a topic comes up for the first time with this value, which must
// be comparable. Many cases share each mistake and each warning.
func (p *planner) isNew(topic string, value any) bool {
	key := [2]any{topic, value}
	seen := p.seen[key]
	p.seen[key] = true
	return !seen
}

// fail notes a mistake at a line of the sweep file, or at none if that is 0.
func (p *planner) fail(line int, err error) {
	if problem := (matrices.Problem{Line: line, Cause: err.Error()}); p.isNew("problem", problem) {
		p.problems = append(p.problems, problem)
	}
}

// announceHashing names each file that is large enough to be waited for.
func announceHashing(log zerolog.Logger) func(path string, bytes int64) {
	return func(path string, bytes int64) {
		if bytes >= 1<<30 {
			log.Info().Str("path", path).Float64("gib", math.Round(10*float64(bytes)/(1<<30))/10).
				Msg("hashing {path} ({gib} GiB); the hash is kept for next time")
		}
	}
}

// candidate is what becomes of one point.
type candidate struct {
	command *launcher.Command // nil if the point is left out
	dropped []string
	err     error
}

func (p *planner) addCases() {
	points := p.Sweep.Expand()
	p.byID = make(map[string]*launcher.Command, len(points))
	p.Commands, p.Record.Cases = slices.Grow(p.Commands, len(points)), slices.Grow(p.Record.Cases, len(points))
	for i, c := range iter.Map(points, p.resolve) {
		point := &points[i]
		if mistake := (*dialect.Mistake)(nil); errors.As(c.err, &mistake) {
			p.fail(point.LineOf(mistake.Subject), c.err)
		} else if c.err != nil {
			p.fail(point.Line, c.err)
		}
		if c.command == nil {
			continue
		}
		settings.UnlabelZeros(&c.command.Case)
		p.checkFlags(point, c.command.Lacks)
		for _, note := range c.dropped {
			if p.isNew("dropped", note) {
				p.log.Warn().Str("detail", note).Msg("{detail}; it is left out there")
			}
		}
		if point.Engine.URL != "" {
			p.urlModelByID[c.command.Case.ID] = point.Model
		}
		p.add(c.command)
	}
}

func (p *planner) recipe(point *matrices.Point) launcher.Recipe {
	return launcher.Recipe{
		Model: point.Model, DraftModel: point.DraftModel, Axes: point.Axes, Env: point.Env(),
		Args: [][]string{p.Sweep.Args, point.Engine.Args}, Bundles: [][]string{point.Bundle},
		HostCache: p.Sweep.Goal.Conversation != nil,
	}
}

// resolve is called for many points at once.
func (p *planner) resolve(point *matrices.Point) candidate {
	engine := p.engines[point.Engine]
	if engine == nil {
		return p.unbuilt(point)
	}
	if point.FitAxis() != "" {
		return p.resolveUnfitted(point, engine)
	}
	recipe := p.recipe(point)
	command, err := engine.Command(recipe)
	if err != nil {
		return candidate{err: err}
	}
	c := &command.Case
	verdict := p.Sweep.Check(*point, c.Asked, *command.Model)
	if verdict.Excluded {
		return candidate{}
	}
	c.Name, c.Baseline, c.Skip = point.Name, point.Baseline, cmp.Or(c.Skip, verdict.Skip)
	if p.coTenant != "" { // it decides the numbers as much as a flag does
		c.ID, c.Family = extendHash(c.ID, p.coTenant), extendHash(c.Family, p.coTenant)
	}
	for _, entry := range point.Engine.ExpectLog {
		c.ExpectLog = append(c.ExpectLog, secrets.Redact(entry))
	}
	if c.ExpectLog != nil { // stored results may have it in their ids
		if id := extendHash(c.ID, strings.Join(point.Engine.ExpectLog, "\n")); slices.Contains(p.storedIDs(), id) {
			c.ID = id
		}
	}
	if err := p.chooseSampling(c); err != nil {
		return candidate{err: err}
	}
	if c.Skip == "" && p.Suite != nil {
		expected := c.Asked
		expected.Slots = command.Slots
		for _, probe := range verdict.Probes {
			if !IsOutside(probe.Probe) {
				work := p.Suite.Work(probe.Probe, probe.Depths, expected)
				if c.Asked.Context == nil && len(work.Depths) > 0 {
					work.Generate = probe.Generate
				}
				c.Work = append(c.Work, work)
			}
		}
	}
	dropped, err := p.addOutside(&command, point, recipe, verdict.Probes)
	if err != nil {
		return candidate{err: err}
	}
	verdict.Dropped = append(verdict.Dropped, dropped...)
	verdict.Dropped = append(verdict.Dropped, dropRefused(c, engine.API)...)
	return candidate{command: &command, dropped: verdict.Dropped}
}

// extendHash derives a hash of the same length from a hash and some text.
func extendHash(hash, text string) string {
	return receipts.Hash([]byte(hash + "\n" + text))[:len(hash)]
}

// checkFlags reports those of the flags that no engine of the sweep has.
func (p *planner) checkFlags(point *matrices.Point, lacked []string) {
	if len(p.engines) < len(p.Sweep.Engines) {
		return // the engine that could not be asked may have them
	}
	for _, flag := range lacked {
		if p.isNew("lacked flag", flag) {
			if err := launcher.UnknownFlag(flag, slices.Collect(maps.Values(p.engines))); err != nil {
				p.fail(point.LineOf(flag), err)
			}
		}
	}
}

// add lists a case, unless an earlier one has the same command line.
func (p *planner) add(command *launcher.Command) {
	c := &command.Case
	if earlier := p.byID[c.ID]; earlier != nil {
		p.merge(earlier, command)
		return
	}
	p.byID[c.ID], p.Commands, p.Record.Cases = command, append(p.Commands, command), append(p.Record.Cases, c.ID)
	model := command.Model
	if model.SHA256 != "" && !slices.ContainsFunc(p.Record.Models, func(m receipts.Model) bool { return m.SHA256 == model.SHA256 }) {
		p.Record.Models = append(p.Record.Models, *model)
	}
}

// merge makes one case of two with the same command line. It keeps the labels
// and the work of both.
func (p *planner) merge(earlier, later *launcher.Command) {
	if earlier.Case.Skip != "" && later.Case.Skip == "" {
		*earlier, *later = *later, *earlier
	}
	kept, other := &earlier.Case, &later.Case
	kept.Name, kept.Baseline = cmp.Or(kept.Name, other.Name), kept.Baseline || other.Baseline
	if kept.Engine != other.Engine {
		kept.ExpectLog = slices.Concat(kept.ExpectLog, other.ExpectLog)
	}
	for _, work := range other.Work {
		if !slices.ContainsFunc(kept.Work, func(w receipts.Work) bool { return w.Probe == work.Probe }) {
			kept.Work = append(kept.Work, work)
		}
	}
	if kept.Engine != other.Engine && p.isNew("same engines", [2]string{kept.Engine, other.Engine}) {
		p.log.Warn().Str("engine", kept.Engine).Str("other", other.Engine).
			Msg("engines {engine} and {other} are the same program with the same flags, which runs once; " +
				"to measure both, give one an env variable of its own")
	}
}

// Engine returns what the sweep file says of a case's engine.
func (p *Plan) Engine(c *receipts.Case) *matrices.Engine {
	return p.Sweep.Engines[slices.IndexFunc(p.Sweep.Engines, func(e *matrices.Engine) bool { return e.Name == c.Engine })]
}

// Command returns the planned case with an id.
func (p *Plan) Command(id string) *launcher.Command { return p.byID[id] }
