package launcher

import (
	"os"
	"slices"
	"strings"
)

// hiddenSettings are the prefixes of inherited variables that would change a
// server's flags without showing in the sweep file.
var hiddenSettings = []string{"LLAMA_ARG_", "LLAMA_API_KEY", "LLAMA_CHAT_TEMPLATE_KWARGS", "LLAMA_LOG_"}

// tuningPrefixes start the names of inherited variables that change speed.
var tuningPrefixes = []string{
	"GGML_", "LLAMA_", "RADV_", "HSA_", "OMP_", "GOMP_", "KMP_", "MKL_", "OPENBLAS_", "ROCBLAS_", "SYCL_",
	"CUDA_LAUNCH_BLOCKING", "CUDA_SCALE_LAUNCH_QUEUES", "LD_PRELOAD",
}

// placeVariables say where a server runs or finds things. Inherited, they are
// recorded but are no part of a case's identity: each worker has its own.
var placeVariables = []string{
	"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GGML_VK_VISIBLE_DEVICES",
	"ONEAPI_DEVICE_SELECTOR", "LLAMA_CACHE",
}

func hasAnyPrefix(text string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// environment returns a child's environment: ours without the hidden settings,
// overridden by the NAME=value entries of added.
func environment(added []string) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return hasAnyPrefix(entry, hiddenSettings) })
	for _, entry := range added {
		name, _, _ := strings.Cut(entry, "=")
		env = append(slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, name+"=") }), entry)
	}
	return env
}

func lookupEnv(env []string, name string) string {
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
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

// inheritedSecrets are the secrets in our own environment, which ${NAME} in a
// sweep file may have copied anywhere.
func inheritedSecrets() redactor { return longSecrets(secretsIn(nil, os.Environ()), minStraySecret) }
