package settings

import (
	"slices"
	"strings"
)

// IsFlag reports whether a word of a command line has the shape of a flag, perhaps
// with a value joined by =, and not that of a value such as -1 or "--ubatch-size 512".
func IsFlag(word string) bool {
	name, _, _ := strings.Cut(word, "=")
	return IsFlagName(name)
}

// IsFlagName reports whether a word is a flag with no value joined to it: one or two
// dashes, a letter, and then letters, digits, dashes, underscores and dots.
func IsFlagName(word string) bool {
	name := strings.TrimPrefix(strings.TrimPrefix(word, "-"), "-")
	if name == word || name == "" || !isLetter(rune(name[0])) {
		return false
	}
	return !strings.ContainsFunc(name, func(r rune) bool {
		return !isLetter(r) && (r < '0' || r > '9') && r != '-' && r != '_' && r != '.'
	})
}

func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }

// NamesModel reports whether a flag or a variable tells a server where its model is.
func NamesModel(name string) bool {
	s := Spelled(name)
	return s == Model || s == RemoteModel || s == ModelURL || s == DockerModel
}

var samplingNames = list(`--temp --temperature --top-k --top-p --min-p --top-nsigma --top-n-sigma --typical --typical-p
	--samplers --sampler-seq --sampling-seq --xtc-probability --xtc-threshold --dynatemp-range --dynatemp-exp
	--repeat-last-n --repeat-penalty --presence-penalty --frequency-penalty --adaptive-target --adaptive-decay
	--dry-multiplier --dry-base --dry-allowed-length --dry-penalty-last-n --dry-sequence-breaker
	--mirostat --mirostat-lr --mirostat-ent --tfs LLAMA_ARG_TOP_K`)

// IsSampling reports whether a flag or a variable sets how the server draws tokens. A
// seed, a grammar and a bias do not count, since they leave the way of drawing alone.
func IsSampling(name string) bool {
	return slices.Contains(samplingNames, WithDashes(name))
}

// keepingState are flags without a row that only place work, or never reach the cache.
var keepingState = list(`--threads-http --cpu-mask --cpu-range --cpu-strict --cpu-mask-batch --cpu-range-batch
	--cpu-strict-batch --prio --prio-batch --poll --poll-batch --numa --main-gpu
	--op-offload --no-op-offload --kv-offload --no-kv-offload --repack --no-repack --no-host --fit-target --fit-ctx
	--warmup --no-warmup --cont-batching --no-cont-batching --timeout --webui --no-webui --slots --no-slots --props
	--slot-save-path --seed --backend-sampling --predict --n-predict`)

// KeepsState reports whether a flag is known to leave the cached state of a text as it is, but
// for rounding. s is its row, if it has one. A drafter's own state is not meant.
func KeepsState(s *Setting, name string) bool {
	return s != nil && s.KeepsState || IsSampling(name) || IsDrafting(name) || slices.Contains(keepingState, name)
}

// WithDashes reads --ctx_size as --ctx-size, as the server does.
func WithDashes(name string) string {
	if strings.HasPrefix(name, "--") {
		return strings.ReplaceAll(name, "_", "-")
	}
	return name
}

var shortDraftingNames = list("mtp draft -md -hfd -ngld -cd -td -ctkd -ctvd -devd -otd -ncmoed")

// IsDrafting reports whether only drafting reads an axis or a flag.
func IsDrafting(name string) bool {
	if long, isLong := strings.CutPrefix(name, "--"); isLong {
		return strings.HasPrefix(long, "spec") || strings.HasPrefix(long, "draft") || strings.HasSuffix(long, "-draft")
	}
	return slices.Contains(shortDraftingNames, name)
}

// RouterFlags belong to a router, which sets them for each model that it starts.
var RouterFlags = list("--host --port --api-key --api-key-file --hf-token -hft --ssl-key-file --ssl-cert-file")

// IsSeed reports whether a flag sets the seed of the server's sampling.
func IsSeed(flag string) bool { return flag == "--seed" || flag == "-s" }

// ExpertTensors matches the names of the tensors that --cpu-moe keeps on the CPU.
const ExpertTensors = `\.ffn_(up|down|gate|gate_up)_(ch|)exps`

// KVTypes are the cache types of upstream and of ik_llama.cpp.
var KVTypes = list("f16 bf16 f32 q8_0 q6_0 q5_1 q5_0 q4_0 q4_1 iq4_nl q8_KV")

var kvBits = map[string]float64{
	"f32": 32, "": 16, "f16": 16, "bf16": 16, "q8_0": 8.5, "q8_KV": 8, "q6_0": 6.5, "q5_1": 6, "q5_0": 5.5, "q4_1": 5, "q4_0": 4.5, "iq4_nl": 4.5,
}

// KVBits returns the bits that a KV type takes for each value, or 0 if the type
// is unknown. An unset type is f16.
func KVBits(kvType string) float64 { return kvBits[kvType] }
