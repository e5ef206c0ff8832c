package settings

import (
	"strings"

	"llamasweep/receipts"
)

// DefaultBatch and DefaultUbatch are the defaults of every llama-server seen.
const (
	DefaultBatch  = 2048
	DefaultUbatch = 512
)

func list(words string) []string { return strings.Fields(words) }

// The settings that are named axes. One with a single flag needs nothing but its row,
// which is assigned to _ if no code names it.
var (
	Model = row(Setting{
		Axis: "model", Doc: "The model's file.",
		Flags: list("--model -m"), Variables: list("LLAMA_ARG_MODEL"),
	})
	DraftModel = row(Setting{
		Axis: "draft_model", Doc: "The file of a draft model, or of a separate MTP head.",
		Flags: list("--model-draft --spec-draft-model -md"), Variables: list("LLAMA_ARG_MODEL_DRAFT LLAMA_ARG_SPEC_DRAFT_MODEL"),
	})
	Context = row(Setting{
		Axis: "context", Nicknames: list("ctx c ctx_size n_ctx"), Type: Tokens, Doc: "Tokens of context over all slots; 0 is the model's own.",
		Flags: list("--ctx-size -c"), Variables: list("LLAMA_ARG_CTX_SIZE"),
		Number: func(s *receipts.Settings) **int { return &s.Context },
		Memory: Grows, KeepsState: true,
	})
	// KV sets KType and VType.
	KV = row(Setting{
		Axis: "kv", Nicknames: list("ctk ctv cache_type cache_type_k cache_type_v"), Type: CacheTypes,
		Doc:    "The type of the KV cache, such as q8_0, or two as K/V.",
		Memory: GrowsByBits, Tries: list("q8_0 q4_0"),
	})
	FlashAttn = row(Setting{
		Axis: "flash_attn", Nicknames: list("fa"), Type: Choice, Words: list("on off auto"), Doc: "Flash attention.",
		Flags: list("--flash-attn -fa --no-flash-attn -no-fa"), Variables: list("LLAMA_ARG_FLASH_ATTN"),
		Text:  func(s *receipts.Settings) *string { return &s.FlashAttn },
		Tries: list("on off"),
	})
	Batch = row(Setting{
		Axis: "batch", Nicknames: list("b"), Type: Tokens, Least: 1, Doc: "Tokens of a prompt handed over at a time.",
		Flags: list("--batch-size -b"), Variables: list("LLAMA_ARG_BATCH"),
		Number: func(s *receipts.Settings) **int { return &s.Batch }, Default: new(DefaultBatch),
		Memory: Grows, BenchFlag: "-b", BenchField: "n_batch", KeepsState: true, PrefillOnly: true,
	})
	Ubatch = row(Setting{
		Axis: "ubatch", Nicknames: list("ub"), Type: Tokens, Least: 1, Doc: "Tokens of a prompt computed at a time.",
		Flags: list("--ubatch-size -ub"), Variables: list("LLAMA_ARG_UBATCH"),
		Number: func(s *receipts.Settings) **int { return &s.Ubatch }, Default: new(DefaultUbatch),
		Memory: Grows, Tries: list("512 1024 2048 4096 8192"), Usual: 2048, BenchFlag: "-ub", BenchField: "n_ubatch", KeepsState: true, PrefillOnly: true,
	})
	Threads = row(Setting{
		Axis: "threads", Nicknames: list("t"), Type: Count, Least: -1, Doc: "CPU threads.",
		Flags: list("--threads -t"), Variables: list("LLAMA_ARG_THREADS"),
		Number: func(s *receipts.Settings) **int { return &s.Threads },
		Memory: None, CoreShares: []float64{0.5, 0.75, 1}, BenchFlag: "-t", BenchField: "n_threads", KeepsState: true,
	})
	GPULayers = row(Setting{
		Axis: "gpu_layers", Nicknames: list("ngl"), Type: Count, Least: -1, Words: list("all auto"), Doc: "Layers on the GPU.",
		Flags: list("--gpu-layers --n-gpu-layers -ngl"), Variables: list("LLAMA_ARG_N_GPU_LAYERS"),
		Number: func(s *receipts.Settings) **int { return &s.GPULayers },
		Memory: MovesToGPU, BenchFlag: "-ngl", BenchField: "n_gpu_layers", KeepsState: true,
	})
	CPUMoE = row(Setting{
		Axis: "n_cpu_moe", Nicknames: list("ncmoe"), Type: Count, Doc: "Layers whose experts stay on the CPU.",
		Flags: list("--n-cpu-moe -ncmoe"), Variables: list("LLAMA_ARG_N_CPU_MOE"),
		Number: func(s *receipts.Settings) **int { return &s.CPUMoE }, Default: new(0),
		Memory: MovesToCPU, BenchFlag: "--n-cpu-moe", BenchField: "n_cpu_moe", KeepsState: true,
	})
	// CPUFFN is an FFNRule on the builds that lack its flag.
	CPUFFN = row(Setting{
		Axis: "n_cpu_ffn", Nicknames: list("ncffn"), Type: Count, Doc: "Layers whose dense feed-forward weights stay on the CPU.",
		Flags: list("--n-cpu-ffn -ncffn"), Variables: list("LLAMA_ARG_N_CPU_FFN"),
		Number: func(s *receipts.Settings) **int { return &s.CPUFFN }, Default: new(0),
		Memory: MovesToCPU, BenchFlag: "--n-cpu-ffn", KeepsState: true,
	})
	Parallel = row(Setting{
		Axis: "parallel", Nicknames: list("np slots"), Type: Count, Least: 1, Doc: "Slots, which share the context.",
		Flags: list("--parallel -np"), Variables: list("LLAMA_ARG_N_PARALLEL"),
		Number: func(s *receipts.Settings) **int { return &s.Slots },
	})
	// LoadMode stands for Mmap, Mlock and DirectIO on the builds that lack its flag.
	LoadMode = row(Setting{
		Axis: "load_mode", Type: Choice, Words: list("auto none mmap mlock mmap+mlock dio"), Doc: "How the weights are read.",
		Flags: list("--load-mode -lm"), Variables: list("LLAMA_ARG_LOAD_MODE"),
		Text:       func(s *receipts.Settings) *string { return &s.LoadMode },
		KeepsState: true, PrefillOnly: true,
	})
	// MTP and Draft set SpecType and DraftMax.
	MTP   = row(Setting{Axis: "mtp", Type: DraftDepth, Doc: "Tokens drafted at a time by the model's MTP head; 0 is off.", Tries: list("0 1 2 3 4 6"), Usual: 2})
	Draft = row(Setting{Axis: "draft", Type: DraftDepth, Doc: "Tokens drafted at a time by the draft model; 0 is off.", Tries: list("0 2 4 8 16"), Usual: 4})
)

// The settings that say where a model comes from, in place of a file.
var (
	RemoteModel = row(Setting{Flags: list("--hf-repo -hf -hfr"), Variables: list("LLAMA_ARG_HF_REPO")})
	RemoteFile  = row(Setting{Flags: list("--hf-file -hff"), Variables: list("LLAMA_ARG_HF_FILE")})
	ModelURL    = row(Setting{Flags: list("--model-url -mu"), Variables: list("LLAMA_ARG_MODEL_URL")})
	DockerModel = row(Setting{Flags: list("--docker-repo -dr"), Variables: list("LLAMA_ARG_DOCKER_REPO")})
	Router      = row(Setting{Flags: list("--models-dir --models-preset"), Variables: list("LLAMA_ARG_MODELS_DIR LLAMA_ARG_MODELS_PRESET")})
)

// The settings that name further weights.
var (
	Projector = row(Setting{Flags: list("--mmproj -mm")})
	LoRA      = row(Setting{Flags: list("--lora"), Repeats: AddsAsCommaList})
)

// The settings of the cache, of placement and of loading.
var (
	KType = row(Setting{
		Flags: list("--cache-type-k -ctk"), Variables: list("LLAMA_ARG_CACHE_TYPE_K"),
		Text: func(s *receipts.Settings) *string { return &s.KType }, Memory: GrowsByBits,
	})
	VType = row(Setting{
		Flags: list("--cache-type-v -ctv"), Variables: list("LLAMA_ARG_CACHE_TYPE_V"),
		Text: func(s *receipts.Settings) *string { return &s.VType }, Memory: GrowsByBits,
	})
	KVUnified    = row(Setting{Flags: list("--kv-unified -kvu"), Variables: list("LLAMA_ARG_KV_UNIFIED")})
	CacheRAM     = row(Setting{Flags: list("--cache-ram -cram"), Variables: list("LLAMA_ARG_CACHE_RAM"), Default: new(8192), KeepsState: true})
	Checkpoints  = row(Setting{Flags: list("--ctx-checkpoints --swa-checkpoints -ctxcp"), Variables: list("LLAMA_ARG_CTX_CHECKPOINTS")})
	ContextShift = row(Setting{Flags: list("--context-shift --no-context-shift"), Variables: list("LLAMA_ARG_CONTEXT_SHIFT LLAMA_ARG_NO_CONTEXT_SHIFT")})

	Fit            = row(Setting{Flags: list("--fit -fit"), Variables: list("LLAMA_ARG_FIT"), KeepsState: true})
	Device         = row(Setting{Flags: list("--device -dev"), Variables: list("LLAMA_ARG_DEVICE"), KeepsState: true})
	AllCPUMoE      = row(Setting{Flags: list("--cpu-moe -cmoe"), Variables: list("LLAMA_ARG_CPU_MOE"), KeepsState: true})
	OverrideTensor = row(Setting{Flags: list("--override-tensor -ot"), Repeats: AddsAsCommaList, KeepsState: true})

	Mmap     = row(Setting{Flags: list("--mmap --no-mmap"), Variables: list("LLAMA_ARG_MMAP LLAMA_ARG_NO_MMAP"), KeepsState: true})
	Mlock    = row(Setting{Flags: list("--mlock"), Variables: list("LLAMA_ARG_MLOCK"), KeepsState: true})
	DirectIO = row(Setting{Flags: list("--direct-io -dio --no-direct-io -ndio"), Variables: list("LLAMA_ARG_DIO"), KeepsState: true})
)

// Loading are the settings that say how the weights are read.
var Loading = []*Setting{LoadMode, Mmap, Mlock, DirectIO}

// The settings that a search varies under their flags.
var (
	BatchThreads = row(Setting{Flags: list("--threads-batch -tb"), PrefillOnly: true, Memory: None, CoreShares: []float64{0.75, 1, 2}, KeepsState: true})
	SplitMode    = row(Setting{Flags: list("--split-mode -sm"), Tries: list("layer row"), KeepsState: true})
	TensorSplit  = row(Setting{Flags: list("--tensor-split -ts"), KeepsState: true})
)

// The settings of drafting.
var (
	SpecType    = row(Setting{Flags: list("--spec-type"), Variables: list("LLAMA_ARG_SPEC_TYPE")})
	SpecDefault = row(Setting{Flags: list("--spec-default")})
	RemoteDraft = row(Setting{
		Flags:     list("--hf-repo-draft --spec-draft-hf -hfd -hfrd"),
		Variables: list("LLAMA_ARG_HFD_REPO LLAMA_ARG_SPEC_DRAFT_HF_REPO"),
	})
	DraftMax = row(Setting{
		Flags:     list("--spec-draft-n-max --draft-max --draft --draft-n"),
		Variables: list("LLAMA_ARG_SPEC_DRAFT_N_MAX LLAMA_ARG_DRAFT_MAX"),
	})
	DraftMin = row(Setting{
		Flags:     list("--spec-draft-n-min --draft-min --draft-n-min"),
		Variables: list("LLAMA_ARG_SPEC_DRAFT_N_MIN LLAMA_ARG_DRAFT_MIN"),
	})
	DraftPMin = row(Setting{
		Flags:     list("--spec-draft-p-min --draft-p-min"),
		Variables: list("LLAMA_ARG_SPEC_DRAFT_P_MIN LLAMA_ARG_DRAFT_P_MIN"),
		Tries:     list("0 0.5 0.75"),
	})
)

// The settings of the server around the model.
var (
	Jinja     = row(Setting{Flags: list("--jinja"), Variables: list("LLAMA_ARG_JINJA")})
	Verbosity = row(Setting{Flags: list("--verbosity --log-verbosity -lv"), Variables: list("LLAMA_LOG_VERBOSITY LLAMA_ARG_LOG_VERBOSITY"), KeepsState: true})
	Metrics   = row(Setting{Flags: list("--metrics"), Variables: list("LLAMA_ARG_ENDPOINT_METRICS"), KeepsState: true})
	APIPrefix = row(Setting{Flags: list("--api-prefix"), Variables: list("LLAMA_ARG_API_PREFIX"), KeepsState: true})
	APIKey    = row(Setting{Flags: list("--api-key"), Repeats: Adds, KeepsState: true})
	KeyFile   = row(Setting{Flags: list("--api-key-file"), Variables: list("LLAMA_ARG_API_KEY_FILE"), KeepsState: true})

	Host  = row(Setting{Flags: list("--host"), Variables: list("LLAMA_ARG_HOST"), Serving: true, KeepsState: true})
	Port  = row(Setting{Flags: list("--port"), Variables: list("LLAMA_ARG_PORT"), Serving: true, KeepsState: true})
	Alias = row(Setting{Flags: list("--alias -a"), Variables: list("LLAMA_ARG_ALIAS LLAMA_ARG_MODEL_ALIAS"), Serving: true, KeepsState: true})
	_     = row(Setting{Flags: list("--log-file"), Variables: list("LLAMA_LOG_FILE LLAMA_ARG_LOG_FILE"), Serving: true})
	_     = row(Setting{Flags: list("--log-disable"), Serving: true})
	_     = row(Setting{Flags: list("--reuse-port"), Serving: true})
	_     = row(Setting{Flags: list("--ssl-key-file"), Serving: true})
	_     = row(Setting{Flags: list("--ssl-cert-file"), Serving: true})
)

// The other settings that add up when they are repeated.
var (
	_ = row(Setting{Flags: list("--override-tensor-draft -otd"), Repeats: AddsAsCommaList})
	_ = row(Setting{Flags: list("--override-kv"), Repeats: AddsAsCommaList})
	_ = row(Setting{Flags: list("--lora-scaled"), Repeats: AddsAsCommaList})
	_ = row(Setting{Flags: list("--control-vector"), Repeats: AddsAsCommaList})
	_ = row(Setting{Flags: list("--control-vector-scaled"), Repeats: Adds})
	_ = row(Setting{Flags: list("--logit-bias -l"), Repeats: Adds})
	_ = row(Setting{Flags: list("--dry-sequence-breaker"), Repeats: Adds})
	_ = row(Setting{Flags: list("--spec-replace"), Repeats: Adds})
)
