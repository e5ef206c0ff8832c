package launcher

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"llamasweep/launcher/address"
	"llamasweep/launcher/dialect"
	"llamasweep/launcher/gguf"
	"llamasweep/launcher/identity"
	"llamasweep/launcher/process"
	"llamasweep/receipts"
	"llamasweep/receipts/settings"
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
	// HostCache leaves the server's host prompt cache on, where no argument sets it.
	HostCache bool
}

// Command is a case ready to launch.
type Command struct {
	// Case lacks Name, Baseline and Work. Its slices and map are shared: read only.
	Case receipts.Case
	// Model is the model that the final arguments name. It is never nil.
	Model *receipts.Model
	// Lacks holds the user's flags that this engine does not have; see UnknownFlag.
	Lacks []string
	// Slots is the number of slots that the server should have, whoever chose it;
	// nil if the server decides.
	Slots *int

	engine *Engine
	// argv and env hold the real secrets.
	argv, stop           []string
	env                  *identity.Environment
	apiPrefix, keyFile   string
	aliased              bool
	offloads, autoLayers bool // as in dialect.Line
}

// Command translates a recipe for the engine. What the engine cannot do becomes
// Case.Skip; an error is a mistake in the recipe, or a file that cannot be read.
func (e *Engine) Command(recipe Recipe) (Command, error) {
	if e.spec.Serverless {
		return e.values(recipe)
	}
	f := &filler{recipe: &recipe}
	prefix, stop, env := f.words(e.identity.Prefix), f.words(e.spec.Stop), f.words(entries(recipe.Env))
	line, err := e.Dialect.Translate(e.request(f))
	if mistake := (*dialect.Mistake)(nil); errors.As(err, &mistake) {
		return Command{}, &dialect.Mistake{Subject: mistake.Subject, Cause: e.secrets.Text(mistake.Cause)}
	}
	c := Command{
		Lacks: line.Lacks, Slots: line.Slots, engine: e, stop: stop, apiPrefix: line.APIPrefix, keyFile: line.KeyFile,
		offloads: line.Offloads, autoLayers: line.AutoLayers,
	}
	if c.Model, err = e.modelOf(line, recipe.Model, slices.Contains(f.used, "model")); err != nil {
		return Command{}, &dialect.Mistake{Subject: "model", Cause: err.Error()}
	}
	env = slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(line.Unset, name)
	})
	if c.env, err = e.identity.Environment(env); err != nil {
		return Command{}, err
	}
	line.Resolve(c.Model)
	c.Case = receipts.Case{
		Engine: e.Name, Axes: e.identity.ShowAxes(recipe.Axes), Skip: line.Skip, Env: c.env.Shown, Asked: line.Asked, Pinned: line.Pinned,
		EngineSHA256: e.SHA256, ModelSHA256: c.Model.SHA256,
	}
	if e.spec.URL == "" {
		if err := c.spell(e.identity.Container.Passing(prefix, c.env.Names), line.Args); err != nil {
			return Command{}, err
		}
	} else if len(line.Args) > 0 || line.Skip != "" {
		line.Skip = "a server at a url is probed as it runs: it takes no flags, and no axis but context"
		c.Case.Skip = line.Skip
	}
	c.Case.ID, c.Case.Family, c.Case.Files, err = e.identity.IdentifyCase(identity.Case{Model: c.Model, Env: c.env, Prefix: prefix, Line: line})
	if !e.launchesLlama() || line.Fits { // what an engine chooses by itself proves nothing about its neighbours
		c.Case.Family = ""
	}
	return c, err
}

// spell writes out the command line that we measure with, and the one to serve with.
func (c *Command) spell(prefix []string, args []dialect.Arg) error {
	e := c.engine
	// The lines grow on the stack, and Concat copies the one that is kept. Clone would move them to the heap.
	common := appendWords(append(make([]string, 0, 64), prefix...), args, dialect.Always)
	var argv, serve []string
	if e.launchesLlama() {
		host, port := e.listenHost()
		measuring, aliased := e.Dialect.AppendAddress(appendWords(common, args, dialect.Measuring), host, port, address.AliasMark)
		argv, c.aliased = slices.Concat(measuring), aliased
		if host != address.Loopback { // a container is reached only at the port that it publishes
			serve = append(appendWords(common, slices.DeleteFunc(slices.Clone(args), isAddress), dialect.Serving), "--host", host, "--port", port)
		} else {
			serve = appendWords(common, args, dialect.Serving)
		}
	} else {
		argv, serve = e.confine(slices.Concat(common)), common
		if !mentions(argv, address.PortMark) && !mentions(c.env.Entries, address.PortMark) {
			return errors.New("the engine's command needs {port}, so that each launch gets a free one")
		}
		// An alias that names only a container or a unit proves nothing about the server.
		c.aliased = slices.ContainsFunc(aliasFlags, func(flag string) bool {
			at := slices.Index(argv, flag)
			return at >= 0 && at+1 < len(argv) && argv[at+1] == address.AliasMark
		})
	}
	c.argv, c.Case.Argv = argv, e.identity.Show(argv)
	if len(c.stop) > 0 {
		c.Case.Stop = e.identity.Show(c.stop)
	}
	// Where Serve is the start of Argv they share their words, or 100,000 cases would pass 300 MB.
	if n := len(serve); slices.Equal(serve, argv[:min(n, len(argv))]) {
		c.Case.Serve = c.Case.Argv[:n:n]
	} else {
		c.Case.Serve = e.identity.Show(slices.Concat(serve))
	}
	return nil
}

func isAddress(arg dialect.Arg) bool { return settings.Host.Is(arg.Name) || settings.Port.Is(arg.Name) }

var aliasFlags = []string{"--alias", "--served-model-name"}

// appendWords spells the arguments that have that use.
func appendWords(words []string, args []dialect.Arg, use dialect.Use) []string {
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
		path := process.Absolute(e.spec.Dir, e.identity.Container.Outside(name))
		info, err := os.Stat(path)
		switch {
		case name == "" || line.Remote || err != nil && (e.identity.Container != nil || e.spec.URL != ""):
			value := e.identity.Text("", name)
			return &receipts.Model{Name: value.Shown, SHA256: identity.SumOfText(value.Identity)}, nil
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

// specTypeOf returns the kind of drafter that a draft model's file is made for. A file
// that cannot be read is reported when the case's files are hashed.
func (e *Engine) specTypeOf(name string) string {
	kind, _ := e.specTypes.Get(name, func() (string, error) {
		header, err := gguf.Read(process.Absolute(e.spec.Dir, e.identity.Container.Outside(name)))
		if err != nil {
			return "", err
		}
		return header.SpecType(), nil
	})
	return kind
}
