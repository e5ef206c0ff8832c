package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"llamasweep/launcher/dialect"
	"llamasweep/launcher/identity"
	"llamasweep/launcher/internal/memo"
	"llamasweep/receipts"
	"llamasweep/receipts/secrets"
	"llamasweep/receipts/settings"
)

// The protocols that an engine may speak.
const (
	LlamaAPI  = "llama"
	OpenAIAPI = "openai"
)

// Spec is an engine as a sweep file describes it.
type Spec struct {
	Name string
	// Command is the program, perhaps after a wrapper. It may hold {port}, {alias},
	// {model}, {draft_model} and {AXIS}. Empty means llama-server on PATH.
	Command []string
	// Binary is the program that a wrapper starts, where that cannot be seen.
	Binary string
	// Identity is anything else that tells this engine from others, such as an
	// image's digest, or what the server at URL says that it runs.
	Identity string
	API      string // LlamaAPI if empty
	// URL is that of a server which is already running, in place of Command.
	URL    string
	APIKey string // for URL, or for a key that the command line does not show
	// Stop is a command that ends the server. It takes the same placeholders.
	Stop []string
	Dir  string // where the server starts
	// Env is what all the engine's cases set. It decides which libraries load.
	Env map[string]string
	// Serverless is set if only an outside benchmark runs. The engine is then hashed,
	// if it has a Command, and never started.
	Serverless bool
	// Native leaves the engine's own defaults in place, whatever PinDifferences finds.
	Native bool
	// DraftArgs are added to the cases that draft.
	DraftArgs []string
	// ExpectLog holds texts or regular expressions that the log must match.
	ExpectLog []string
	// Axes maps axes to this engine's flags, before any built-in translation. {value}
	// or {AXIS} stands for the value; with neither, the value follows the flags, or
	// switches them if it is true or false.
	Axes map[string][]string
}

// Engine is an inspected engine. It is safe for concurrent use.
type Engine struct {
	receipts.Engine
	// Dialect is the engine's flags. It accepts any, unless the engine is a
	// llama-server that we launch.
	Dialect *dialect.Dialect

	spec        Spec
	identity    *identity.Engine
	hasher      *identity.Hasher
	secrets     secrets.Known
	namedModels memo.Map[string, *receipts.Model]
	specTypes   memo.Map[string, string]
	pins        []*settings.Setting
}

// Inspect identifies an engine and learns its flags. It loads no model.
func Inspect(ctx context.Context, spec Spec, hasher *identity.Hasher) (*Engine, error) {
	if spec.Serverless {
		spec.API = OpenAIAPI // which is not asked for its flags
	}
	if spec.URL != "" && len(spec.ExpectLog) > 0 {
		return nil, errors.New("the log of a server at a url cannot be read; remove expect_log")
	}
	e := &Engine{Engine: receipts.Engine{Name: spec.Name, API: cmp.Or(spec.API, LlamaAPI)}, spec: spec, hasher: hasher}
	own := secrets.In(slices.Concat(spec.Command, []string{spec.URL}), entries(spec.Env))
	e.secrets = secrets.Inherited().With(own...).With(spec.APIKey)
	query := identity.Query{
		Command: spec.Command, Binary: spec.Binary, Extra: spec.Identity, Dir: spec.Dir, Env: entries(spec.Env),
		Llama: e.launchesLlama(), AtURL: spec.URL != "", Secrets: e.secrets,
	}
	var err error
	if spec.URL != "" || spec.Serverless && len(spec.Command) == 0 {
		e.identity = identity.Unseen(query, hasher, e.API, secrets.WithoutCredentials("", serverURL(spec.URL)), spec.Identity)
	} else if e.identity, err = identity.Identify(ctx, query, hasher); err != nil {
		return nil, err
	}
	e.SHA256, e.Version, e.Files, e.Dialect = e.identity.SHA256, e.identity.Version, e.identity.Files, e.identity.Dialect
	return e, nil
}

// PinDifferences makes the engines of a sweep do equal work: their commands will set
// whatever their defaults differ in. Call it before the first Command.
func PinDifferences(engines []*Engine) {
	var peers []dialect.Peer
	for _, e := range engines {
		peers = append(peers, dialect.Peer{Dialect: e.Dialect, Native: e.spec.Native, GPU: e.mayUseGPU()})
	}
	differing := dialect.Differences(peers)
	for _, e := range engines {
		if !e.spec.Native {
			e.pins = differing
		}
	}
}

func (e *Engine) mayUseGPU() bool {
	return e.identity.GPU != identity.CPUBuild || e.identity.Container != nil
}

// Folder returns where the engine's program lies, or "" if it is not on this machine.
func (e *Engine) Folder() string { return e.identity.Folder() }

// Bench is [identity.Engine.Bench].
func (e *Engine) Bench(ctx context.Context) (command []string, help string, err error) {
	return e.identity.Bench(ctx)
}

// entries turns variables into NAME=value entries, sorted.
func entries(variables map[string]string) []string {
	list := make([]string, 0, len(variables))
	for name, value := range variables {
		list = append(list, name+"="+value)
	}
	slices.Sort(list)
	return list
}

// serverURL returns the root of a server, given that or the base URL of its OpenAI API.
func serverURL(url string) string { return strings.TrimSuffix(strings.TrimRight(url, "/"), "/v1") }

// launchesLlama reports whether we write the engine's command line.
func (e *Engine) launchesLlama() bool { return e.API == LlamaAPI && e.spec.URL == "" }

// UnknownFlag returns nil if any of the engines has the flag, and otherwise an
// error that names the nearest one, or what replaced it.
func UnknownFlag(flag string, engines []*Engine) error {
	advice, nearest := "", math.MaxInt
	for _, e := range engines {
		if e.Dialect.Knows(flag) {
			return nil
		}
		if text, distance := e.Dialect.Advice(flag); distance < nearest {
			advice, nearest = text, distance
		}
	}
	if advice == "" {
		return errors.New("no engine has the flag " + flag)
	}
	return fmt.Errorf("no engine has the flag %s: %s", flag, advice)
}
