package launcher

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"llamasweep/launcher/dialect"
	"llamasweep/launcher/identity"
	"llamasweep/launcher/process"
	"llamasweep/receipts"
	"llamasweep/receipts/secrets"
)

// Recipe is one case's settings.
type Recipe struct {
	// Model is a file, or a folder for an OpenAI engine. It may be empty if the
	// arguments name one, as -hf does.
	Model, DraftModel string
	// Args are layers of arguments, the sweep's and then the engine's. A later flag
	// replaces an earlier one, except that lists such as -ot add up. The first layer
	// is only for a llama-server that we launch.
	Args [][]string
	// Bundles are the arguments that axes chose. They replace flags in Args.
	Bundles [][]string
	// Axes are all the case's axes. Those named model, draft_model, args and env.NAME
	// only fill placeholders, since the other fields hold their effect.
	Axes receipts.Axes
	// Env is all that the sweep file sets for this case, Spec.Env included.
	Env map[string]string
}

// Command is a case ready to launch.
type Command struct {
	// Case lacks Name, Baseline and Work. Its slices and map are shared: read only.
	Case receipts.Case
	// Model is the model that the final arguments name. It is never nil.
	Model *receipts.Model
	// Lacks holds the user's flags that this engine does not have; see UnknownFlag.
	Lacks []string

	engine *Engine
	// argv and env hold the real secrets.
	argv, stop         []string
	env                *caseEnv
	apiPrefix, keyFile string
	aliased, offloads  bool
}

// Command translates a recipe for the engine. What the engine cannot do becomes
// Case.Skip; an error is a mistake in the recipe, or a file that cannot be read.
func (e *Engine) Command(recipe Recipe) (Command, error) {
	if e.spec.Serverless {
		return e.values(recipe)
	}
	f := &filler{recipe: &recipe}
	prefix, stop, env := f.words(e.prefix), f.words(e.spec.Stop), f.env(recipe.Env)
	line, err := e.Dialect.Translate(e.request(f))
	if mistake := (*dialect.Mistake)(nil); errors.As(err, &mistake) {
		return Command{}, &dialect.Mistake{Subject: mistake.Subject, Cause: secrets.Redact(e.secrets.Apply(mistake.Cause))}
	}
	c := Command{
		Lacks: line.Lacks, engine: e, stop: stop, apiPrefix: line.APIPrefix, keyFile: line.KeyFile, offloads: line.Offloads,
	}
	if c.Model, err = e.modelOf(line, recipe.Model, slices.Contains(f.used, "model")); err != nil {
		return Command{}, &dialect.Mistake{Subject: "model", Cause: err.Error()}
	}
	if c.env, err = e.environment(env, line.Unset); err != nil {
		return Command{}, err
	}
	line.Resolve(c.Model.TrainContext)
	c.Case = receipts.Case{
		Engine: e.Name, Axes: e.showAxes(recipe.Axes), Skip: line.Skip, Env: c.env.shown, Asked: line.Asked,
		EngineSHA256: e.SHA256, ModelSHA256: c.Model.SHA256,
	}
	if e.spec.URL == "" {
		if err := c.spell(e.container.passing(prefix, c.env.names), line.Args); err != nil {
			return Command{}, err
		}
	} else if len(line.Args) > 0 || line.Skip != "" {
		c.Case.Skip = "a server at a url is probed as it runs: it takes no flags, and no axis but context"
	}
	return c, c.identify(prefix, line)
}

// spell writes out the command lines. Serve is the start of Argv wherever it can
// be, so that a large plan holds each case's words once.
func (c *Command) spell(prefix []string, args []dialect.Arg) error {
	e := c.engine
	argv := appendArgs(append(make([]string, 0, len(prefix)+2*len(args)+6), prefix...), args, dialect.Always)
	serve := argv[:len(argv):len(argv)]
	if e.launchesLlama() {
		serve = appendArgs(serve, args, dialect.Serving)
		host, port := e.listenHost()
		argv, c.aliased = e.Dialect.AppendAddress(appendArgs(argv, args, dialect.Measuring), host, port, aliasMark)
	} else {
		argv = e.confine(argv)
		if !mentions(argv, portMark) && !mentions(c.env.entries, portMark) {
			return errors.New("the engine's command needs {port}, so that each launch gets a free one")
		}
		// An alias that names only a container or a unit proves nothing about the server.
		c.aliased = slices.ContainsFunc(aliasFlags, func(flag string) bool {
			at := slices.Index(argv, flag)
			return at >= 0 && at+1 < len(argv) && argv[at+1] == aliasMark
		})
	}
	c.argv, c.Case.Argv = argv, e.show(argv)
	if n := len(serve); slices.Equal(serve, argv[:min(n, len(argv))]) {
		c.Case.Serve = c.Case.Argv[:n:n]
	} else {
		c.Case.Serve = e.show(serve)
	}
	return nil
}

var aliasFlags = []string{"--alias", "--served-model-name"}

func appendArgs(words []string, args []dialect.Arg, use dialect.Use) []string {
	for i := range args {
		if arg := &args[i]; arg.Use == use {
			switch {
			case strings.HasSuffix(arg.Name, "="):
				words = append(words, arg.Name+arg.Values[0])
			case arg.Name == "":
				words = append(words, arg.Values...)
			default:
				words = append(append(words, arg.Name), arg.Values...)
			}
		}
	}
	return words
}

// modelOf returns the model that a line loads. One that is not on this machine
// counts by its name.
func (e *Engine) modelOf(line *dialect.Line, given string, placed bool) (*receipts.Model, error) {
	name := line.Model
	if placed && !line.Remote || e.spec.URL != "" {
		name = given
	}
	if name == "" && e.launchesLlama() && line.Skip == "" {
		return nil, errors.New("there is no model, so the server would start as a router: set model, or use -hf")
	}
	return e.namedModels.Get(name, func() (*receipts.Model, error) {
		path := process.Absolute(e.spec.Dir, e.container.outside(name))
		info, err := os.Stat(path)
		switch {
		case name == "" || line.Remote || err != nil && (e.container != nil || e.spec.URL != ""):
			shown := secrets.Redact(e.secrets.Apply(name))
			return &receipts.Model{Name: shown, SHA256: identity.SumOfText(shown)}, nil
		case err != nil:
			return nil, fmt.Errorf("reading the model: %w", err)
		case info.IsDir() && e.launchesLlama():
			return nil, fmt.Errorf("the model %s is a folder: name its GGUF file, or its first shard", path)
		case !info.IsDir() && !e.launchesLlama() && !strings.HasSuffix(path, ".gguf"):
			file, err := e.hasher.File(path)
			return &receipts.Model{SHA256: file.SHA256, Files: []receipts.File{file}}, err
		}
		return e.hasher.Model(path)
	})
}
