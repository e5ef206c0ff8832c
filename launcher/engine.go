package launcher

import (
	"context"
	"errors"

	"llamasweep/receipts"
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
	// image's digest.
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
}

// Inspect identifies an engine and learns its flags. It loads no model.
func Inspect(ctx context.Context, spec Spec, hasher *Hasher) (*Engine, error) {
	return nil, errors.ErrUnsupported
}

// Recipe is one case's settings.
type Recipe struct {
	// Model is a file, or a folder for an OpenAI engine. It may be empty if the
	// arguments name one, as -hf does.
	Model, DraftModel string
	// Args are layers of arguments, the sweep's and then the engine's. A later flag
	// replaces an earlier one, except that lists such as -ot add up.
	Args [][]string
	// Bundles are the arguments that axes chose. They replace flags in Args.
	Bundles [][]string
	// Axes are all the case's axes. Those named model, args and env.NAME only fill
	// placeholders, since the other fields hold their effect.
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
}

// Command translates a recipe for the engine. What the engine cannot do becomes
// Case.Skip; an error is a mistake in the recipe, or a file that cannot be read.
func (e *Engine) Command(recipe Recipe) (Command, error) { return Command{}, errors.ErrUnsupported }

// UnknownFlag returns nil if any of the engines has the flag, and otherwise an
// error that names the nearest one, or what replaced it.
func UnknownFlag(flag string, engines []*Engine) error { return errors.ErrUnsupported }

// Hasher hashes files, and remembers them by inode, size and time of change.
type Hasher struct{}

// NewHasher returns a Hasher that works until ctx is done. Progress, which may be
// nil, is called one call at a time while files are really being read.
func NewHasher(ctx context.Context, progress func(path string, done, total int64)) *Hasher {
	return &Hasher{}
}

// File hashes one file.
func (h *Hasher) File(path string) (receipts.File, error) {
	return receipts.File{}, errors.ErrUnsupported
}

// Model hashes a model, be it a GGUF file with its shards or a folder, and reads its header.
func (h *Hasher) Model(path string) (receipts.Model, error) {
	return receipts.Model{}, errors.ErrUnsupported
}

// Server is a launched case. For an engine with a URL, PID and Supervisor are 0.
type Server struct {
	*Process
	URL    string
	API    string
	Alias  string // the name that proves the server ours; empty if it takes none
	APIKey string
}

// Start launches a case on a fresh loopback port, and returns without waiting
// for it to be ready. The caller must close its connections, then call Stop.
func Start(command Command, logPath string) (*Server, error) { return nil, errors.ErrUnsupported }

// Progress counts the signs of real work in the log. Polling and floods do not count.
func (s *Server) Progress() int64 { return 0 }

// Engagement is what a server really runs.
type Engagement struct {
	Effective receipts.Settings
	Notes     []string
	// Failure is set if the case is invalid: it runs, but not as asked.
	Failure *receipts.Failure
}

// Engagement reads the settings back from the log, adds those that the server
// reported over HTTP, and checks them against the case. Call it after the first token.
func (s *Server) Engagement(reported receipts.Settings) Engagement { return Engagement{} }

// Diagnose says what went wrong, from the whole log and then from how the server
// ended. Call it after Stop. It returns "" and nil if it finds nothing wrong: we
// stopped the server, and its log shows no fault that it did not recover from.
func (s *Server) Diagnose() (receipts.Outcome, *receipts.Failure) { return "", nil }

func isNumber(string) bool { return false }
func isFlag(string) bool   { return false }
