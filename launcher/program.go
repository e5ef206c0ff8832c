package launcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"llamasweep/launcher/identity"
	"llamasweep/launcher/process"
	"llamasweep/launcher/serverlog"
	"llamasweep/receipts"
	"llamasweep/receipts/secrets"
)

// values is Command for a Serverless engine: the case has values, and no command line.
func (e *Engine) values(recipe Recipe) (c Command, err error) {
	c = Command{engine: e, Model: &receipts.Model{}}
	if recipe.Model != "" {
		if c.Model, err = e.hasher.Model(process.Absolute(e.spec.Dir, recipe.Model)); err != nil {
			return c, err
		}
	}
	if c.env, err = e.environment((&filler{recipe: &recipe}).env(recipe.Env), nil); err != nil {
		return c, err
	}
	c.Case = receipts.Case{
		Engine: e.Name, Axes: e.showAxes(recipe.Axes), Env: c.env.shown, EngineSHA256: e.SHA256, ModelSHA256: c.Model.SHA256,
	}
	covered := []string{e.SHA256, c.Model.SHA256, c.env.identity}
	for _, axis := range c.Case.Axes {
		if axis.Name != "model" {
			covered = append(covered, axis.Name+"="+axis.Value)
		}
	}
	slices.Sort(covered)
	c.Case.ID = identity.SumOfText(covered...)[:2*idBytes]
	c.addFiles(c.env.files)
	return c, nil
}

// binary splits an engine's command at its own program.
func (e *Engine) binary() (wrapper []string, path string) {
	for i, word := range slices.Backward(e.prefix) {
		path, err := process.FindProgram(word, e.spec.Dir, process.Environment(entries(e.spec.Env)))
		if err == nil && e.container == nil && !isSystemTool(path) {
			return e.prefix[:i], path
		}
	}
	return nil, ""
}

// Folder returns where the engine's program lies, or "" if it is not on this machine.
func (e *Engine) Folder() string {
	_, path := e.binary()
	if e.spec.Binary != "" {
		path = process.Absolute(e.spec.Dir, e.spec.Binary)
	}
	if path == "" {
		return ""
	}
	return filepath.Dir(path)
}

// Bench returns the command that starts the llama-bench beside the engine, behind
// the engine's wrapper if it has one, and what that says to --help.
func (e *Engine) Bench(ctx context.Context) (command []string, help string, err error) {
	wrapper, server := e.binary()
	if !e.launchesLlama() || process.KindOf(server) != process.Binary || !isLlama(server) {
		return nil, "", errors.New("llama-bench needs an engine whose command names the llama-server binary")
	}
	bench := filepath.Join(filepath.Dir(server), "llama-bench")
	if target, err := filepath.EvalSymlinks(server); err == nil { // a link's neighbour may be another build's
		bench = filepath.Join(filepath.Dir(target), "llama-bench")
	}
	if !process.IsFile(bench) {
		return nil, "", fmt.Errorf("there is no %s", bench)
	}
	help, err = e.ask(ctx, []string{bench, "--help"}, nil, "")
	return append(slices.Clone(wrapper), bench), help, err
}

// ServerArgs returns the arguments that the case gives its server, without secrets.
func (c *Command) ServerArgs() []string {
	return c.Case.Serve[min(len(c.engine.prefix), len(c.Case.Serve)):]
}

// Program is an outside benchmark with a case's values, folder and environment.
type Program struct {
	// Argv has no secrets.
	Argv []string
	// Identity covers Argv, with the files that it names by their content.
	Identity string

	argv    []string
	command Command
}

// Fill puts the recipe's values into words.
func (r Recipe) Fill(words []string) []string { return (&filler{recipe: &r}).words(words) }

// Program prepares an outside benchmark, and adds the files that it names to the
// case's. A word for which isOutput is true is not taken for such a file.
func (c *Command) Program(argv []string, isOutput func(word string) bool) (*Program, error) {
	e := c.engine
	path, err := process.FindProgram(argv[0], e.spec.Dir, process.Environment(c.env.entries))
	if err != nil {
		return nil, err
	}
	var covered []byte
	for i, word := range append([]string{path}, argv[1:]...) {
		if isOutput(word) {
			covered = append(append(covered, 0), word...)
		} else if covered, err = c.appendWord(covered, secrets.FlagBefore(argv, i), word); err != nil {
			return nil, err
		}
	}
	return &Program{Argv: e.show(argv), Identity: identity.SumOfText(string(covered)), argv: argv, command: *c}, nil
}

// Execution is a Program that was started. Of Server's methods, those of Process and
// Diagnose apply.
type Execution struct {
	*Server
	output  *process.Log
	printed *atomic.Int64
	secrets secrets.Redactor
}

// Start runs the program with job's Log and Stdout, with job's Argv and Env after
// its own, and with the placeholders that fill replaces. Standard output is also
// kept in the log outputPath. The caller must call Stop.
func (p *Program) Start(job process.Job, fill *strings.Replacer, outputPath string) (*Execution, error) {
	e := p.command.engine
	job.Argv, job.Env, job.Dir = slices.Concat(p.argv, job.Argv), slices.Concat(p.command.env.entries, job.Env), e.spec.Dir
	for i, word := range job.Argv {
		job.Argv[i] = fill.Replace(word)
	}
	known := slices.Concat(e.secrets, secrets.In(job.Argv, process.Environment(job.Env)))
	x := &Execution{Server: &Server{facts: serverlog.New(nil)}, printed: &atomic.Int64{}, secrets: secrets.Long(known, secrets.MinStray)}
	var err error
	if x.output, err = process.OpenLog(outputPath, known, nil); err != nil {
		return nil, err
	}
	job.Stdout, job.Secrets, job.Observer = io.MultiWriter(tap{x}, job.Stdout), known, tap{x}
	if x.Process, err = process.Spawn(job); err != nil {
		return nil, errors.Join(err, x.output.Close())
	}
	return x, nil
}

// Stop is Process.Stop.
func (x *Execution) Stop() (process.Exit, error) {
	exit, err := x.Process.Stop()
	return exit, errors.Join(err, x.output.Close())
}

// Progress is a count that rises whenever the program prints anything.
func (x *Execution) Progress() int64 { return x.printed.Load() }

// Redact returns text that the program printed, without its secrets.
func (x *Execution) Redact(text string) string { return x.secrets.Apply(text) }

// tap sees both of an execution's streams.
type tap struct{ *Execution }

func (t tap) Write(chunk []byte) (int, error) {
	t.printed.Add(1)
	t.output.Take(chunk)
	return len(chunk), nil
}

func (t tap) Line(text string) bool {
	t.printed.Add(1)
	return t.facts.Line(text)
}

func (t tap) Partial([]byte) { t.printed.Add(1) }
