// Package matrices turns a sweep file into ordered cases. Parse reads and checks
// the file, Sweep.Expand lists its points, and Sweep.Check says what a point
// will measure once its settings and its model are known. The package opens no
// file and starts no program.
package matrices

import "llamasweep/receipts"

// The limits of a sweep file.
const (
	MaxFileBytes = 1 << 20
	MaxCases     = 100_000
	maxEngines   = 1000
	maxAxes      = 64
	maxBundles   = 1000
	maxVariables = 1000
	maxExcludes  = 200
)

// Sweep is a checked sweep file with its defaults applied. Every receipts.Path
// in it is absolute. Its methods may be called from several goroutines.
type Sweep struct {
	File   string `json:"-"` // as given to Parse
	Dir    string `json:"-"` // absolute; servers start here
	Name   string `json:"-"` // the file's name without its extension
	SHA256 string `json:"-"`

	Model      receipts.Path  `json:"model" doc:"The GGUF file, or its first shard."`
	DraftModel receipts.Path  `json:"draft_model" doc:"A draft model or a separate MTP head, loaded only when drafting."`
	Engines    Engines        `json:"engines" doc:"The servers to compare, by name. The first is the baseline."`
	Args       receipts.Words `json:"args" doc:"Flags for every case."`
	Env        Env            `json:"env" doc:"Variables for every server."`
	Matrix     matrix         `json:"matrix" doc:"Axes and their values. Every combination is a case."`
	Exclude    []string       `json:"exclude" doc:"Expressions that remove cases from the matrix."`
	Include    []entry        `json:"include" doc:"Hand-picked cases."`
	Rounds     int            `json:"rounds" default:"1" min:"1" max:"1000" doc:"Launches of each case, interleaved."`
	receipts.Workload
	Guards    receipts.Guards `json:"guards" doc:"Limits that end a case. Write off to lift one."`
	Goal      receipts.Goal   `json:"goal" doc:"What the best case is best at."`
	Hooks     Hooks           `json:"hooks" doc:"Shell text to run around the sweep and around each launch."`
	Alongside string          `json:"alongside" doc:"Shell text of a co-tenant that runs during the probes."`
	Slurm     Slurm           `json:"slurm" doc:"Options for sbatch."`

	// OwnGuards holds only the limits that the user wrote; Guards adds defaults.
	OwnGuards receipts.Guards `json:"-"`

	lines    map[string]int // as in reader
	blocks   []block
	excludes []*Selector
	probes   []probe
}

// Engines are in the file's order, and never empty after Parse.
type Engines []*Engine

// Engine is a server program and what is particular to it. Command, Args, Env
// and Stop may hold placeholders such as {port} or {context}, left as written.
type Engine struct {
	Name string `json:"-"`
	Line int    `json:"-"`

	// Command is empty for an engine with a URL, and may be for one with a Source.
	Command    receipts.Words `json:"command" doc:"The program, after any wrapper."`
	Binary     receipts.Path  `json:"binary" doc:"The file that identifies the engine, when a wrapper hides it."`
	Args       receipts.Words `json:"args" doc:"Flags for this engine, after the top-level ones."`
	Env        Env            `json:"env" doc:"Variables for this engine."`
	DraftArgs  receipts.Words `json:"draft_args" doc:"Flags added only when drafting."`
	Model      receipts.Path  `json:"model" doc:"Replaces the top-level model."`
	DraftModel receipts.Path  `json:"draft_model" doc:"Replaces the top-level draft model."`
	Matrix     matrix         `json:"matrix" doc:"Axes that replace or add to the top-level ones."`
	// Flags has {value} where the file has {}.
	Flags     map[string]receipts.Words `json:"flags" doc:"This engine's flags for axes of your own; {} is the value."`
	API       string                    `json:"api" default:"llama" enum:"llama,openai" doc:"What the server speaks."`
	URL       string                    `json:"url" doc:"A running server, probed without being launched."`
	APIKey    string                    `json:"api_key" doc:"The server's key, best written as $NAME."`
	Stop      receipts.Words            `json:"stop" doc:"A command that stops the server, for containers."`
	Defaults  string                    `json:"defaults" default:"pinned" enum:"pinned,native" doc:"native keeps the engine's own defaults."`
	ExpectLog []string                  `json:"expect_log" doc:"Text that the server's log must hold."`
	Source    *Source                   `json:"source" doc:"Builds the engine from a git repository."`

	path    string // in the file, such as engines.fork
	fullEnv Env    // the sweep's and this engine's
}

// Source is an engine to build. A list of refs in the file becomes one engine
// for each, named NAME@REF.
type Source struct {
	// Repo is a URL or an absolute path.
	Repo string `json:"repo" required:"true" doc:"A git URL or folder."`
	// Ref is this engine's one member of Refs.
	Ref        string        `json:"-"`
	Refs       []string      `json:"ref" default:"HEAD" min:"1" doc:"A branch, tag or commit, or a list of them."`
	Patch      receipts.Path `json:"patch" doc:"A patch to apply."`
	AllowPaths []string      `json:"allow_paths" doc:"The only paths that the patch may touch."`
	Build      string        `json:"build" required:"true" doc:"Shell text that builds the checkout."`
	Binary     string        `json:"binary" doc:"The built server, relative to the checkout."`
	Digest     string        `json:"digest" doc:"Shell text that prints the digest of a built image."`
}

// Env holds environment variables, with ~ and $NAME already expanded.
type Env map[string]string

// Hooks are shell text, for sh -c.
type Hooks struct {
	Before     string `json:"before" doc:"Runs once, before the first launch."`
	After      string `json:"after" doc:"Runs once at the end, however the run ends."`
	BeforeCase string `json:"before_case" doc:"Runs before each launch."`
	AfterCase  string `json:"after_case" doc:"Runs after each launch."`
}

// Slurm holds options for sbatch, as typed.
type Slurm struct {
	Partition  string         `json:"partition"`
	Gres       string         `json:"gres"`
	Time       string         `json:"time"`
	Constraint string         `json:"constraint"`
	Options    receipts.Words `json:"options" doc:"Any other options of sbatch."`
}

// HasSampling reports whether the file has a sampling key, which then takes the
// place of the servers' own sampling flags.
func (s *Sweep) HasSampling() bool { return s.lines["sampling"] > 0 }
