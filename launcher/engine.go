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
	// Native leaves the engine's own defaults in place.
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

	spec   Spec
	hasher *identity.Hasher
	// prefix is the command up to the server's own flags, and fixed is the rest.
	prefix, fixed []string
	container     *container
	gpu           gpuSupport
	configs       []receipts.File // settings files that the server reads unasked
	inherited     map[string]string
	secrets       secrets.Redactor
	words         memo.Map[wordKey, *word]
	environments  memo.Map[string, *caseEnv]
	namedModels   memo.Map[string, *receipts.Model]
}

// Inspect identifies an engine and learns its flags. It loads no model.
func Inspect(ctx context.Context, spec Spec, hasher *identity.Hasher) (*Engine, error) {
	if spec.Serverless {
		spec.API = OpenAIAPI // which is not asked for its flags
	}
	e := &Engine{
		Engine: receipts.Engine{Name: spec.Name, API: cmp.Or(spec.API, LlamaAPI)},
		spec:   spec, hasher: hasher, Dialect: dialect.Open(), inherited: inheritedTuning(),
	}
	own := secrets.In(slices.Concat(spec.Command, []string{spec.URL}), entries(spec.Env))
	e.secrets = secrets.Long(slices.Concat(own, secrets.Inherited(), []string{spec.APIKey}), secrets.MinStray)
	if spec.URL != "" && len(spec.ExpectLog) > 0 {
		return nil, errors.New("the log of a server at a url cannot be read; remove expect_log")
	}
	if spec.URL != "" || spec.Serverless && len(spec.Command) == 0 {
		e.Version, e.SHA256 = spec.Identity, identity.SumOfText(e.API, secrets.Redact(e.secrets.Apply(serverURL(spec.URL))), spec.Identity)
		return e, nil
	}
	if err := e.identify(ctx); err != nil {
		return nil, err
	}
	return e, nil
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
