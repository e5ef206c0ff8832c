package receipts

// Plan is the sweep as it stood when a run began. It follows the Case rows that
// it lists, and lets the results be read without the sweep file.
type Plan struct {
	Name       string    `json:"name"`
	FileSHA256 string    `json:"file_sha256"`
	Dir        string    `json:"dir"`   // where servers start
	Cases      []string  `json:"cases"` // ids, in the sweep file's order
	Rounds     int       `json:"rounds"`
	Engines    []Engine  `json:"engines"` // the first is the baseline
	Models     []Model   `json:"models"`
	Workload   Workload  `json:"workload"`
	Guards     Guards    `json:"guards"`
	Goal       Goal      `json:"goal"`
	NoPrune    bool      `json:"no_prune,omitempty"`
	Reference  Reference `json:"reference,omitzero"`
	Shell      Shell     `json:"shell,omitzero"`
	// Title and Notes are the user's own words for the report.
	Title string `json:"title,omitempty"`
	Notes string `json:"notes,omitempty"`
	From  Origin `json:"from,omitzero"`
}

// Shell is what an exported command must know of the environment in which the
// sweep ran, beyond the variables in each Case.Env.
type Shell struct {
	// Withheld names the inherited variables that set a server's flags, and that
	// were kept from every launch.
	Withheld []string `json:"withheld,omitempty"`
	// Paths are the inherited variables that say where programs, libraries, devices
	// and downloaded models are found.
	Paths map[string]string `json:"paths,omitempty"`
}

// Case is one configuration of one engine. Its ID covers only what decides its
// numbers; a later row with the same ID replaces its labels and its work.
type Case struct {
	ID     string `json:"id"`
	Name   string `json:"name,omitempty"`
	Engine string `json:"engine"`
	Axes   Axes   `json:"axes"`
	// Baseline marks the setting that the user runs today.
	Baseline bool `json:"baseline,omitempty"`
	// Fit names the axis on which the sweep file has the value fit. See Unfitted.
	Fit string `json:"fit,omitempty"`
	// Skip is why the case will not run.
	Skip string `json:"skip,omitempty"`
	// ExpectLog is what the log of each launch must show. See LogMatcher.
	ExpectLog []string `json:"expect_log,omitempty"`

	// Argv, Serve and Env have their secrets replaced. Argv is the command as
	// measured; Serve is that command without the flags added only to measure.
	Argv  []string          `json:"argv"`
	Serve []string          `json:"serve"`
	Env   map[string]string `json:"env,omitempty"`
	Asked Settings          `json:"asked"`
	// Stop is the engine's command that ends the server, with its secrets replaced.
	Stop []string `json:"stop,omitempty"`
	// Pinned are the parts of Serve that llamasweep added, each a flag with its value.
	Pinned []string `json:"pinned,omitempty"`

	EngineSHA256 string `json:"engine_sha256"`
	ModelSHA256  string `json:"model_sha256"`
	// Files are the files named in Argv other than the engine and the model.
	Files []File `json:"files,omitempty"`
	// Family is equal for cases that differ in nothing but context, batch,
	// ubatch, KV types, n_cpu_moe, n_cpu_ffn and GPU layers.
	Family string `json:"family"`

	Work []Work `json:"work"`
}

// Settings are the server settings that llamasweep understands, either as asked
// for or as read back from the server. Nil and "" mean unset or unknown.
type Settings struct {
	Context     *int   `json:"context,omitempty"` // tokens, over all slots
	SlotContext *int   `json:"slot_context,omitempty"`
	Slots       *int   `json:"slots,omitempty"`
	Batch       *int   `json:"batch,omitempty"`
	Ubatch      *int   `json:"ubatch,omitempty"`
	KType       string `json:"k_type,omitempty"`
	VType       string `json:"v_type,omitempty"`
	FlashAttn   string `json:"flash_attn,omitempty"` // on, off or auto
	GPULayers   *int   `json:"gpu_layers,omitempty"`
	CPUMoE      *int   `json:"n_cpu_moe,omitempty"`
	CPUFFN      *int   `json:"n_cpu_ffn,omitempty"`
	Threads     *int   `json:"threads,omitempty"`
	LoadMode    string `json:"load_mode,omitempty"`
	Drafter     string `json:"drafter,omitempty"` // mtp, model, ngram or other; "" is off
	DraftDepth  *int   `json:"draft_depth,omitempty"`
	// SamplingSeed is set where the server's own flags say how tokens are picked, in
	// place of the workload's Sampling. It is the seed that requests then carry.
	SamplingSeed *int `json:"sampling_seed,omitempty"`

	// The rest is only read back, and never asked for.

	// GPUWeightsMiB shows where automatic fitting has moved experts, and no whole layer.
	GPUWeightsMiB *int `json:"gpu_weights_mib,omitempty"`
	// Added holds the flags and variables that a wrapper gave the server besides ours,
	// or NothingAdded.
	Added string `json:"wrapper_added,omitempty"`
}

// NothingAdded is Settings.Added for a wrapper that was seen to add nothing.
const NothingAdded = "nothing"

// Engine identifies a server program.
type Engine struct {
	Name    string `json:"name"`
	API     string `json:"api"` // llama or openai
	Version string `json:"version,omitempty"`
	SHA256  string `json:"sha256"` // over Files
	Files   []File `json:"files,omitempty"`
	// FromSource is set if the sweep builds it, in stages.
	FromSource bool `json:"from_source,omitempty"`
}

// Model is what a model's header says. Figures that it does not give are zero.
type Model struct {
	SHA256       string `json:"sha256"` // over Files
	Files        []File `json:"files,omitempty"`
	Name         string `json:"name,omitempty"`
	Architecture string `json:"architecture,omitempty"`
	Layers       int    `json:"layers,omitempty"`
	Experts      int    `json:"experts,omitempty"`
	TrainContext int    `json:"train_context,omitempty"`
	MTPLayers    int    `json:"mtp_layers,omitempty"`
	// LongRoPE is set if the model encodes positions by other factors in a long context than in a short one.
	LongRoPE bool `json:"-"`
	// EndTokens are the ids that end a generation.
	EndTokens []int `json:"end_tokens,omitempty"`
}

// Bytes is the size of all the model's files.
func (m Model) Bytes() (total int64) {
	for _, file := range m.Files {
		total += file.Bytes
	}
	return total
}

// Work is what one probe must measure in every round of a case: each item at
// each depth, Repeats times.
type Work struct {
	Probe string `json:"probe"`
	// Method is the hash of the probe's settings and text. It leaves out depths
	// and counts, so that adding some keeps what was measured.
	Method  string   `json:"method"`
	Depths  []int    `json:"depths,omitempty"` // rising; none if the probe has no depth
	Items   []string `json:"items,omitempty"`  // tasks, turns or stream counts; may be none
	Repeats int      `json:"repeats"`
	// Generate is the room that each depth must leave for the answer, in tokens. It is set
	// only where the server chooses the context, as other depths are checked when planned.
	Generate int `json:"generate,omitempty"`
	// Precision, if set, ends the repeats early once decode speed is known to
	// within this share.
	Precision Share `json:"precision,omitempty"`
	// Agreement, if set, ends the repeats early once two that drafted nothing have
	// decode speeds within this share of each other. From then on, a deeper depth needs
	// only one request, if each half of its answer is within this share of the whole.
	Agreement Share `json:"agreement,omitempty"`
	// Program is the command line of an outside benchmark, with its secrets replaced.
	Program []string `json:"program,omitempty"`
}

// Unit names one measurement within a round of a case. Repeats count from 1.
type Unit struct {
	Probe  string `json:"probe"`
	Method string `json:"method"`
	Depth  int    `json:"depth,omitempty"`
	Item   string `json:"item,omitempty"`
	Repeat int    `json:"repeat"`
}

// UnitsPerRepeat counts the units that each repeat of the work has.
func (w Work) UnitsPerRepeat() int { return max(len(w.Depths), 1) * max(len(w.Items), 1) }

// Units yields every unit of the work, shallowest first.
func (w Work) Units(yield func(Unit) bool) {
	depths, items := w.Depths, w.Items
	if len(depths) == 0 {
		depths = []int{0}
	}
	if len(items) == 0 {
		items = []string{""}
	}
	for _, depth := range depths {
		for _, item := range items {
			for repeat := 1; repeat <= w.Repeats; repeat++ {
				if !yield(Unit{w.Probe, w.Method, depth, item, repeat}) {
					return
				}
			}
		}
	}
}

// Goal is what "best" means for a sweep. With nothing set, it is the time of a
// typical request at the ranking depth.
type Goal struct {
	Prompt   Tokens `json:"prompt,omitempty"`
	Generate Tokens `json:"generate,omitempty"`
	// Conversation asks for the time of a turn, and Maximize for a row of package
	// goals, in place of a request's time.
	Conversation *Conversation `json:"conversation,omitempty"`
	Maximize     string        `json:"maximize,omitempty"`
	Depth        Tokens        `json:"depth,omitempty"`
	// Streams is how many requests run at once when Maximize is throughput. P99TTFT
	// and P99Gap are handed to the load probe.
	Streams int     `json:"streams,omitempty"`
	P99TTFT Seconds `json:"p99_ttft,omitempty"`
	P99Gap  Seconds `json:"p99_gap,omitempty"`
	// The speeds that a case must keep when Maximize is context or quality.
	MinDecodeTPS  float64 `json:"min_decode_tps,omitempty"`
	MinPrefillTPS float64 `json:"min_prefill_tps,omitempty"`
}

// Conversation is the work of agents or people who each keep a chat going.
type Conversation struct {
	// Start is what each chat holds before its first turn, such as a system prompt.
	Start Tokens `json:"start"`
	// Turn is what each turn adds to the prompt, and Generate the length of its answer.
	Turn     Tokens `json:"turn"`
	Generate Tokens `json:"generate"`
	Turns    int    `json:"turns"`
	// Streams is how many chats go on at once.
	Streams int `json:"streams"`
}

// ChatOverhead is what a request may add to its passage, in tokens: the chat
// template, an instruction, and the error of cutting text by its bytes.
const ChatOverhead = 128

// Tokens is the context that one chat needs by its end.
func (c Conversation) Tokens() int {
	tokens := c.Turns * int(c.Turn+c.Generate+ChatOverhead)
	if c.Start > 0 {
		tokens += int(c.Start) + ChatOverhead
	}
	return tokens
}

// SyntheticModel is the Name of the random-weight models that llamasweep generates.
const SyntheticModel = "synthetic"

// Redacted stands in for a secret wherever one would be recorded or shown.
const Redacted = "<redacted>"
