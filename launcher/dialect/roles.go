package dialect

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// role is an option that we understand.
type role uint8

const (
	noRole role = iota
	model
	remoteModel
	modelURL
	dockerModel
	draftModel
	context
	batch
	ubatch
	kType
	vType
	flashAttn
	gpuLayers
	cpuMoE
	device
	threads
	parallel
	kvUnified
	specType
	draftMax
	draftMin
	draftPMin
	fit
	cacheRAM
	contextShift
	jinja
	loadMode
	mmap
	mlock
	directIO
	verbosity
	metrics
	apiPrefix
	keyFile
	router
	host
	port
	alias
	logFile
	roleCount
)

// serves reports whether a role belongs to the user's own server and not to ours,
// which must neither take its address nor truncate its log.
func (r role) serves() bool { return r == host || r == port || r == alias || r == logFile }

// spellings lists each role's flags, the preferred one first. Names of variables
// are here too, since not every help gives them.
var spellings = [roleCount]string{
	model:        "--model -m LLAMA_ARG_MODEL",
	remoteModel:  "--hf-repo -hf -hfr LLAMA_ARG_HF_REPO",
	modelURL:     "--model-url LLAMA_ARG_MODEL_URL",
	dockerModel:  "--docker-repo LLAMA_ARG_DOCKER_REPO",
	draftModel:   "--model-draft --spec-draft-model -md LLAMA_ARG_MODEL_DRAFT LLAMA_ARG_SPEC_DRAFT_MODEL",
	context:      "--ctx-size -c LLAMA_ARG_CTX_SIZE",
	batch:        "--batch-size -b LLAMA_ARG_BATCH",
	ubatch:       "--ubatch-size -ub LLAMA_ARG_UBATCH",
	kType:        "--cache-type-k -ctk LLAMA_ARG_CACHE_TYPE_K",
	vType:        "--cache-type-v -ctv LLAMA_ARG_CACHE_TYPE_V",
	flashAttn:    "--flash-attn -fa LLAMA_ARG_FLASH_ATTN",
	gpuLayers:    "--gpu-layers --n-gpu-layers -ngl LLAMA_ARG_N_GPU_LAYERS",
	cpuMoE:       "--n-cpu-moe -ncmoe LLAMA_ARG_N_CPU_MOE",
	device:       "--device -dev LLAMA_ARG_DEVICE",
	threads:      "--threads -t LLAMA_ARG_THREADS",
	parallel:     "--parallel -np LLAMA_ARG_N_PARALLEL",
	kvUnified:    "--kv-unified LLAMA_ARG_KV_UNIFIED",
	specType:     "--spec-type LLAMA_ARG_SPEC_TYPE",
	draftMax:     "--spec-draft-n-max --draft-max --draft --draft-n LLAMA_ARG_SPEC_DRAFT_N_MAX LLAMA_ARG_DRAFT_MAX",
	draftMin:     "--spec-draft-n-min --draft-min --draft-n-min LLAMA_ARG_SPEC_DRAFT_N_MIN LLAMA_ARG_DRAFT_MIN",
	draftPMin:    "--spec-draft-p-min --draft-p-min LLAMA_ARG_SPEC_DRAFT_P_MIN LLAMA_ARG_DRAFT_P_MIN",
	fit:          "--fit LLAMA_ARG_FIT",
	cacheRAM:     "--cache-ram LLAMA_ARG_CACHE_RAM",
	contextShift: "--context-shift --no-context-shift LLAMA_ARG_CONTEXT_SHIFT LLAMA_ARG_NO_CONTEXT_SHIFT",
	jinja:        "--jinja LLAMA_ARG_JINJA",
	loadMode:     "--load-mode -lm LLAMA_ARG_LOAD_MODE",
	mmap:         "--mmap --no-mmap LLAMA_ARG_MMAP LLAMA_ARG_NO_MMAP",
	mlock:        "--mlock LLAMA_ARG_MLOCK",
	directIO:     "--direct-io -dio LLAMA_ARG_DIO",
	verbosity:    "--verbosity --log-verbosity -lv LLAMA_LOG_VERBOSITY LLAMA_ARG_LOG_VERBOSITY",
	metrics:      "--metrics LLAMA_ARG_ENDPOINT_METRICS",
	apiPrefix:    "--api-prefix LLAMA_ARG_API_PREFIX",
	keyFile:      "--api-key-file LLAMA_ARG_API_KEY_FILE",
	router:       "--models-dir --models-preset LLAMA_ARG_MODELS_DIR LLAMA_ARG_MODELS_PRESET",
	host:         "--host LLAMA_ARG_HOST",
	port:         "--port LLAMA_ARG_PORT",
	alias:        "--alias -a LLAMA_ARG_ALIAS LLAMA_ARG_MODEL_ALIAS",
	logFile:      "--log-file LLAMA_LOG_FILE LLAMA_ARG_LOG_FILE",
}

// usualRoles finds the role of a flag or a variable, whether or not an engine has it.
var usualRoles = map[string]role{}

func init() {
	for r, names := range spellings {
		for name := range strings.FieldsSeq(names) {
			usualRoles[name] = role(r)
		}
	}
}

var (
	// unlisted are accepted by builds with the old, indented help, which omits them
	// always or when built without a GPU.
	unlisted = []string{
		"-a, --alias NAME", "-ngl, --gpu-layers N", "-ngld, --gpu-layers-draft N",
		"-sm, --split-mode MODE", "-ts, --tensor-split SPLIT", "-mg, --main-gpu N", "-dev, --device LIST", "-devd, --device-draft LIST",
		"-op, --offload-policy RULES", "-no-ooae, --no-offload-only-active-experts",
	}
	// unlistedAliases are such spellings of flags that the help does list.
	unlistedAliases = map[string]string{
		"--n-gpu-layers": "--gpu-layers", "--n-gpu-layers-draft": "--gpu-layers-draft", "--n-predict": "--predict",
	}
	// lists are the options that add up when repeated.
	lists = []string{
		"--override-tensor", "--override-tensor-draft", "--override-kv", "--lora", "--lora-scaled", "--control-vector",
		"--control-vector-scaled", "--logit-bias", "--dry-sequence-breaker", "--spec-replace", "--api-key",
	}
	// ordered are sets of options whose order matters: the first rule to match a
	// tensor places it, and the last loading flag may win.
	ordered = [][]string{
		{"--override-tensor", "--cpu-moe", "--n-cpu-moe", "--n-cpu-ffn"},
		{"--override-tensor-draft", "--cpu-moe-draft", "--n-cpu-moe-draft"},
		{"--load-mode", "--no-mmap", "--mlock", "--direct-io"},
	}
	// servingOnly would keep us from reaching the server, or from reading its log.
	servingOnly  = []string{"--reuse-port", "--ssl-key-file", "--ssl-cert-file", "--log-disable"}
	variableName = regexp.MustCompile(`\(env: (\w+)\)`)
)

func (d *Dialect) assignRoles() {
	for r, names := range spellings {
		for name := range strings.FieldsSeq(names) {
			f := d.flags[name]
			if f == nil || f.removed || f.role != noRole && f.role != role(r) {
				continue
			}
			if f.role = role(r); d.roles[r] == nil {
				d.roles[r], f.name = f.option, name
			}
		}
	}
	for name, listed := range unlistedAliases {
		if d.flags[name] == nil && d.flags[listed] != nil {
			d.flags[name] = d.flags[listed]
		}
	}
	for _, name := range lists {
		if f := d.flags[name]; f != nil {
			f.adds = true
		}
	}
	for _, set := range ordered {
		for _, name := range set {
			if f := d.flags[name]; f != nil {
				f.place = set[0]
			}
		}
	}
}

// find looks a flag up as the engine does, which reads --ctx_size as --ctx-size.
func (d *Dialect) find(name string) *flag {
	f := d.flags[name]
	if f == nil && strings.HasPrefix(name, "--") {
		f = d.flags[strings.ReplaceAll(name, "_", "-")]
	}
	return f
}

// Knows reports whether the engine accepts a flag.
func (d *Dialect) Knows(name string) bool {
	f := d.find(name)
	return f != nil && !f.removed
}

// successors name the axis that does a flag's job on every engine.
var successors = map[string]string{
	"--no-mmap": "load_mode", "--mmap": "load_mode", "--mlock": "load_mode", "--direct-io": "load_mode",
	"--load-mode": "load_mode", "-lm": "load_mode", "--draft-max": "draft", "--draft": "draft",
	"--spec-draft-n-max": "mtp or draft", "-mtp": "mtp",
}

// Advice says what to write in place of a flag that the engine lacks. Distance is
// 0 if that is certain, and otherwise how far the nearest flag is.
func (d *Dialect) Advice(name string) (advice string, distance int) {
	if advice = d.replacement(name); advice != "" {
		return advice, 0
	}
	nearest := ""
	distance = len(name)/2 + 1
	for _, known := range slices.Sorted(maps.Keys(d.flags)) {
		if away := levenshtein.ComputeDistance(name, known); away < distance && !d.flags[known].removed {
			nearest, distance = known, away
		}
	}
	if nearest == "" {
		return "a flag that an engine's --help omits goes in its command", distance
	}
	return "did you mean " + nearest + "?", distance
}

func (d *Dialect) replacement(name string) string {
	if axis := successors[name]; axis != "" {
		return "the " + axis + " axis is translated for every engine"
	}
	if f := d.find(name); f != nil {
		return strings.TrimSpace(variableName.ReplaceAllString(f.text, ""))
	}
	return ""
}
