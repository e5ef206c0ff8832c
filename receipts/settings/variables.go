package settings

import (
	"slices"
	"strings"
)

// Traits is a set of facts about an environment variable.
type Traits uint8

// The traits.
const (
	// OfEngine variables are read by an engine, or by a library that it computes with.
	OfEngine Traits = 1 << iota
	// ActsAsFlag variables would change a server's flags without showing in a sweep file.
	ActsAsFlag
	// ChangesSpeed variables belong to a case even when they are inherited.
	ChangesSpeed
	// ChoosesGPU variables are recorded when inherited, but each worker has its own.
	ChoosesGPU
	// NamesMethod variables take words that say how to compute, and nothing private.
	NamesMethod
)

// GPUVariables choose the GPUs that a process sees.
var GPUVariables = list("CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES HIP_VISIBLE_DEVICES GGML_VK_VISIBLE_DEVICES")

var variablePrefixes = []struct {
	traits   Traits
	prefixes []string
}{
	{OfEngine | ChangesSpeed | NamesMethod, list("GGML_ RADV_ HSA_ OMP_ GOMP_ KMP_ MKL_ OPENBLAS_NUM_THREADS")},
	{OfEngine | ChangesSpeed, list("LLAMA_ ROCBLAS_ SYCL_ CUDA_LAUNCH_BLOCKING CUDA_SCALE_LAUNCH_QUEUES")},
	{OfEngine | NamesMethod, list("OPENBLAS_")},
	{OfEngine, list("CUDA_ HIP_ ROCR_ ONEAPI_ NCCL_ VLLM_ SGLANG_")},
	{ChangesSpeed, list("LD_PRELOAD")},
	{ActsAsFlag, list("LLAMA_ARG_ LLAMA_API_KEY LLAMA_CHAT_TEMPLATE_KWARGS LLAMA_LOG_")},
}

// Match reports whether the variable of that name has any of the traits.
func (t Traits) Match(name string) bool {
	if t&ChoosesGPU != 0 && (slices.Contains(GPUVariables, name) || name == "ONEAPI_DEVICE_SELECTOR") {
		return true
	}
	for _, group := range variablePrefixes {
		if group.traits&t != 0 && slices.ContainsFunc(group.prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			return true
		}
	}
	return false
}
