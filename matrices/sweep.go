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
	MaxVariables = 1000
	maxExcludes  = 200
)

// Sweep is a checked sweep file with its defaults applied; keyRules describes its
// keys. Every receipts.Path in it is absolute. Its methods may be called from several
// goroutines.
type Sweep struct {
	File   string `json:"-"` // as given to Parse
	Dir    string `json:"-"` // absolute; servers start here
	Name   string `json:"-"` // the file's name without its extension
	SHA256 string `json:"-"`

	Title      string         `json:"title"`
	Notes      string         `json:"notes"`
	Model      receipts.Path  `json:"model"`
	DraftModel receipts.Path  `json:"draft_model"`
	Engines    Engines        `json:"engines"`
	Args       receipts.Words `json:"args"`
	Env        Env            `json:"env"`
	Matrix     matrix         `json:"matrix"`
	Exclude    []string       `json:"exclude"`
	Include    []entry        `json:"include"`
	Rounds     int            `json:"rounds"`
	receipts.Workload
	Guards    receipts.Guards `json:"guards"`
	Goal      receipts.Goal   `json:"goal"`
	Hooks     Hooks           `json:"hooks"`
	Alongside string          `json:"alongside"`
	Slurm     Slurm           `json:"slurm"`
	From      receipts.Origin `json:"from"`

	// OwnGuards holds only the limits that the user wrote; Guards adds defaults.
	OwnGuards receipts.Guards `json:"-"`

	lines    map[string]int // as in reader
	blocks   []block
	excludes []*Selector
	probes   []probe
	points   []Point // if set, they take the place of the blocks
}

// Engines are in the file's order, and never empty after Parse.
type Engines []*Engine

// Engine is a server program and what is particular to it. Command, Args, Env
// and Stop may hold placeholders such as {port} or {context}, left as written.
type Engine struct {
	Name string `json:"-"`
	Line int    `json:"-"`

	// Command is empty for an engine with a URL, and may be for one with a Source.
	Command    receipts.Words `json:"command"`
	Binary     receipts.Path  `json:"binary"`
	Args       receipts.Words `json:"args"`
	Env        Env            `json:"env"`
	DraftArgs  receipts.Words `json:"draft_args"`
	Model      receipts.Path  `json:"model"`
	DraftModel receipts.Path  `json:"draft_model"`
	Matrix     matrix         `json:"matrix"`
	// Flags has {value} where the file has {}.
	Flags     map[string]receipts.Words `json:"flags"`
	API       string                    `json:"api"`
	URL       string                    `json:"url"`
	APIKey    string                    `json:"api_key"`
	Stop      receipts.Words            `json:"stop"`
	Defaults  string                    `json:"defaults"`
	ExpectLog []string                  `json:"expect_log"`
	Source    *Source                   `json:"source"`

	path string // in the file, such as engines.fork
}

// Source is an engine to build. A list of refs in the file becomes one engine
// for each, named NAME@REF.
type Source struct {
	// Repo is a URL or an absolute path.
	Repo string `json:"repo"`
	// Ref is this engine's one member of Refs.
	Ref        string        `json:"-"`
	Refs       []string      `json:"ref"`
	Patch      receipts.Path `json:"patch"`
	AllowPaths []string      `json:"allow_paths"`
	Build      string        `json:"build"`
	Binary     string        `json:"binary"`
	Digest     string        `json:"digest"`
	// Beside is set in a step of a bisection, to the commit of its other engine.
	Beside string `json:"-"`
}

// Env holds environment variables, with ~ and $NAME already expanded.
type Env map[string]string

// Hooks are shell text, for sh -c.
type Hooks struct {
	Before     string `json:"before"`
	After      string `json:"after"`
	BeforeCase string `json:"before_case"`
	AfterCase  string `json:"after_case"`
}

// Slurm holds options for sbatch, as typed.
type Slurm struct {
	Partition  string         `json:"partition"`
	Gres       string         `json:"gres"`
	Time       string         `json:"time"`
	Constraint string         `json:"constraint"`
	Options    receipts.Words `json:"options"`
}

// HasSampling reports whether the file has a sampling key, which then takes the
// place of the servers' own sampling flags.
func (s *Sweep) HasSampling() bool { return s.lines["sampling"] > 0 }
