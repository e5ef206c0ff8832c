package launcher

import (
	"errors"
	"io"
	"slices"
	"strings"
	"sync/atomic"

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
	if c.env, err = e.identity.Environment(recipe.Fill(entries(recipe.Env))); err != nil {
		return c, err
	}
	c.Case = receipts.Case{
		Engine: e.Name, Axes: e.identity.ShowAxes(recipe.Axes), Env: c.env.Shown, EngineSHA256: e.SHA256, ModelSHA256: c.Model.SHA256,
		ID: e.identity.IdentifyValues(c.Model, c.env, recipe.Axes), Files: e.identity.OtherFiles(c.Model, c.env.Files),
	}
	return c, nil
}

// ServerArgs returns the arguments that the case gives its server, without secrets.
func (c *Command) ServerArgs() []string {
	return c.Case.Serve[min(len(c.engine.identity.Prefix), len(c.Case.Serve)):]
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
	path, err := process.FindProgram(argv[0], e.spec.Dir, process.Environment(c.env.Entries))
	if err != nil {
		return nil, err
	}
	sum, files, err := e.identity.IdentifyProgram(append([]string{path}, argv[1:]...), isOutput)
	if err != nil {
		return nil, err
	}
	c.Case.Files = e.identity.OtherFiles(c.Model, c.Case.Files, files)
	return &Program{Argv: e.identity.Show(argv), Identity: sum, argv: argv, command: *c}, nil
}

// Execution is a Program that was started. Of Server's methods, those of Process and
// Diagnose apply.
type Execution struct {
	*Server
	output  *process.Log
	printed *atomic.Int64
	secrets secrets.Known
}

// Start runs the program with job's Log and Stdout, with job's Argv and Env after
// its own, and with the placeholders that fill replaces. Standard output is also
// kept in the log outputPath. The caller must call Stop.
func (p *Program) Start(job process.Job, fill *strings.Replacer, outputPath string) (*Execution, error) {
	e := p.command.engine
	job.Argv, job.Env, job.Dir = slices.Concat(p.argv, job.Argv), slices.Concat(p.command.env.Entries, job.Env), e.spec.Dir
	for i, word := range job.Argv {
		job.Argv[i] = fill.Replace(word)
	}
	known := e.secrets.With(secrets.In(job.Argv, process.Environment(job.Env))...)
	x := &Execution{Server: &Server{facts: serverlog.New(nil)}, printed: &atomic.Int64{}, secrets: known}
	var err error
	if x.output, err = process.OpenLog(outputPath, known, nil); err != nil {
		return nil, err
	}
	job.Stdout, job.Secrets, job.Observer = io.MultiWriter(outputObserver{x}, job.Stdout), known, outputObserver{x}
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
func (x *Execution) Redact(text string) string { return x.secrets.Value("", text) }

// outputObserver sees both of an execution's streams.
type outputObserver struct{ *Execution }

func (t outputObserver) Write(chunk []byte) (int, error) {
	t.printed.Add(1)
	t.output.Take(chunk)
	return len(chunk), nil
}

func (t outputObserver) Line(text string) bool {
	t.printed.Add(1)
	return t.facts.Line(text)
}

func (t outputObserver) Partial([]byte) { t.printed.Add(1) }
