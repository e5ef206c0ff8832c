package plan

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"llamasweep/launcher"
	"llamasweep/launcher/process"
	"llamasweep/matrices"
	"llamasweep/probes/outside"
	"llamasweep/receipts"
	"llamasweep/receipts/secrets"
)

// Program is the outside benchmark that one probe runs for one case.
type Program struct {
	*launcher.Program
	Work      receipts.Work
	Artifacts []string           // patterns, with absolute paths
	Flags     outside.BenchFlags // nil for a command
}

type programKey struct{ id, probe string }

// benchTool is an engine's llama-bench, or why it has none.
type benchTool struct {
	command []string
	flags   outside.BenchFlags
	err     error
}

// prepareOutside keeps the outside probes' secrets out of the record, and finds each
// engine's llama-bench.
func (p *planner) prepareOutside(ctx context.Context) {
	recorded := &p.Record.Workload.Probes
	if recorded.Command != nil {
		recorded.Command = new(*recorded.Command)
		recorded.Command.Run = secrets.RedactWords(recorded.Command.Run)
	}
	if recorded.Bench == nil {
		return
	}
	recorded.Bench = new(*recorded.Bench)
	recorded.Bench.Args = secrets.RedactWords(recorded.Bench.Args)
	p.benches = map[*launcher.Engine]benchTool{}
	for _, engine := range p.engines {
		var tool benchTool
		var help string
		if tool.command, help, tool.err = engine.Bench(ctx); tool.err == nil {
			tool.flags, tool.err = outside.ParseBenchHelp(help)
		}
		p.benches[engine] = tool
	}
}

// addOutside gives a case the work of its outside probes. It returns why the bench
// probe is left out, if it is; a case with no other work is then skipped.
func (p *planner) addOutside(command *launcher.Command, point *matrices.Point, recipe launcher.Recipe, applying []matrices.ProbeDepths) (dropped []string, err error) {
	c := &command.Case
	for _, name := range p.Sweep.CommandAxes() {
		if value, ok := c.Axes.Get(name); ok {
			c.ID = extendHash(c.ID, name+"="+value)
		}
	}
	if c.Skip != "" {
		return nil, nil
	}
	for _, probe := range applying {
		var made *Program
		switch probe.Probe {
		case outside.Command:
			if made, err = p.commandProgram(command, p.engines[point.Engine], recipe); err != nil {
				return nil, err
			}
		case outside.Bench:
			if made, err = p.benchProgram(command, point, recipe); err != nil {
				dropped = append(dropped, "bench on "+c.Engine+": "+err.Error())
				continue
			}
		default:
			continue
		}
		made.Work.Program = made.Argv
		c.Work = append(c.Work, made.Work)
		p.programs.LoadOrStore(programKey{c.ID, probe.Probe}, made)
	}
	if len(c.Work) == 0 && len(dropped) > 0 {
		c.Skip, dropped = dropped[0], nil
	}
	return dropped, nil
}

func (p *planner) commandProgram(command *launcher.Command, engine *launcher.Engine, recipe launcher.Recipe) (*Program, error) {
	settings := *p.Sweep.Probes.Command
	made := &Program{Artifacts: recipe.Fill(settings.Artifacts)}
	for i, pattern := range made.Artifacts {
		made.Artifacts[i] = filepath.Clean(process.Absolute(p.Sweep.Dir, pattern))
	}
	argv := recipe.Fill(settings.Run)
	for i, word := range argv {
		if strings.Contains(word, "{engine_dir}") {
			folder := engine.Folder()
			if folder == "" {
				return nil, errors.New("probes.command.run has {engine_dir}, which needs an engine under engines whose program is on this machine")
			}
			argv[i] = strings.ReplaceAll(word, "{engine_dir}", folder)
		}
	}
	var err error
	if made.Program, err = command.Program(argv, func(word string) bool {
		word = word[strings.LastIndexByte(word, '=')+1:]
		return slices.ContainsFunc(made.Artifacts, func(pattern string) bool {
			matched, _ := filepath.Match(pattern, filepath.Clean(process.Absolute(p.Sweep.Dir, word)))
			return matched
		})
	}); err != nil {
		return nil, err
	}
	made.Work = receipts.Work{Probe: outside.Command, Method: commandMethod(made.Identity, settings), Repeats: 1}
	if c := &command.Case; p.Sweep.Serverless() { // the program is all there is to the case
		c.ID, c.Argv, c.Serve = extendHash(c.ID, made.Identity), made.Argv, made.Argv
	}
	return made, nil
}

func (p *planner) benchProgram(command *launcher.Command, point *matrices.Point, recipe launcher.Recipe) (*Program, error) {
	tool, settings, asked := p.benches[p.engines[point.Engine]], p.Sweep.Probes.Bench, command.Case.Asked
	if tool.err != nil {
		return nil, tool.err
	}
	chosen := slices.Clone(point.Bundle)
	for _, axis := range point.Axes {
		chosen = append(append(chosen, axis.Name), point.Engine.Flags[axis.Name]...)
	}
	args, err := tool.flags.Translate(asked, command.ServerArgs(), chosen)
	if err != nil {
		return nil, err
	}
	made := &Program{Flags: tool.flags}
	if made.Work, err = tool.flags.BenchWork(settings, asked.Context); err != nil {
		return nil, err
	}
	argv := slices.Concat(recipe.Fill(tool.command), args, recipe.Fill(settings.Args))
	if made.Program, err = command.Program(argv, func(string) bool { return false }); err != nil {
		return nil, err
	}
	made.Work.Method = made.Identity[:12]
	return made, nil
}

// IsOutside reports whether a probe is run by another program.
func IsOutside(probe string) bool { return probe == outside.Command || probe == outside.Bench }

// Program returns what runs a case's work, or nil if that is no outside probe's.
func (p *Plan) Program(id string, work receipts.Work) *Program {
	made, _ := p.programs.Load(programKey{id, work.Probe})
	found, _ := made.(*Program)
	return found
}

// InPlace reports whether work is done by a program that runs in place of the server.
func (p *Plan) InPlace(work receipts.Work) bool {
	return work.Probe == outside.Bench || work.Probe == outside.Command && !p.Sweep.Probes.Command.Server
}

// commandMethod hashes a program's identity and the way in which its rows are read. The
// names of the settings' type and fields count too, so they cannot change.
func commandMethod(program string, settings receipts.CommandProbe) string {
	settings.Scope, settings.Run, settings.Artifacts = receipts.Scope{}, nil, nil
	return receipts.Hash(fmt.Appendf(nil, "%#v", []any{program, settings}))[:12]
}
