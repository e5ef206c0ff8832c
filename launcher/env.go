package launcher

import (
	"maps"
	"slices"
	"strings"

	"llamasweep/launcher/identity"
	"llamasweep/launcher/process"
	"llamasweep/receipts"
	"llamasweep/receipts/secrets"
)

// tuningPrefixes start the names of inherited variables that change speed.
var tuningPrefixes = []string{
	"GGML_", "LLAMA_", "RADV_", "HSA_", "OMP_", "GOMP_", "KMP_", "MKL_", "OPENBLAS_NUM_THREADS", "ROCBLAS_", "SYCL_",
	"CUDA_LAUNCH_BLOCKING", "CUDA_SCALE_LAUNCH_QUEUES", "LD_PRELOAD",
}

// placeVariables choose the GPUs. Inherited, they are
// recorded but are no part of a case's identity: each worker has its own.
var placeVariables = []string{
	"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GGML_VK_VISIBLE_DEVICES",
	"ONEAPI_DEVICE_SELECTOR",
}

func hasAnyPrefix(text string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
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

// inheritedTuning returns the variables of our own environment that cases record.
func inheritedTuning() map[string]string {
	tuning := map[string]string{}
	for _, entry := range process.Environment(nil) {
		name, value, _ := strings.Cut(entry, "=")
		ownPath := strings.HasPrefix(name, "LLAMA_") && strings.Contains(value, "/") // as people set for their scripts
		if (hasAnyPrefix(name, tuningPrefixes) || slices.Contains(placeVariables, name)) && !ownPath && !secrets.Is(name, value) {
			tuning[name] = value
		}
	}
	return tuning
}

// caseEnv is the environment of a case, which most cases share with many others.
type caseEnv struct {
	entries  []string // what the sweep file sets, with the real secrets
	names    []string
	shown    map[string]string // with what is inherited, and without secrets
	identity string
	files    []receipts.File
}

// env returns variables as sorted NAME=value entries, with their placeholders filled.
func (f *filler) env(variables map[string]string) []string { return f.words(entries(variables)) }

func (e *Engine) environment(set, unset []string) (*caseEnv, error) {
	set = slices.DeleteFunc(set, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(unset, name)
	})
	return e.environments.Get(strings.Join(set, "\x00"), func() (*caseEnv, error) {
		env, values := &caseEnv{entries: set, shown: map[string]string{}}, maps.Clone(e.inherited)
		for _, entry := range set {
			name, value, _ := strings.Cut(entry, "=")
			env.names, values[name] = append(env.names, name), value
		}
		var covered []string
		for _, name := range slices.Sorted(maps.Keys(values)) {
			w := &word{shown: e.secrets.Hide(name, values[name])}
			w.identity = w.shown
			if hasAnyPrefix(name, tuningPrefixes) { // other variables may name files that a wrapper writes
				var err error
				if w, err = e.word(name, values[name]); err != nil {
					return nil, err
				}
			}
			env.shown[name] = w.shown
			counts := slices.Contains(env.names, name) || !slices.Contains(placeVariables, name)
			if counts && e.spec.URL == "" && name != "LLAMA_ARG_MODEL" { // the model counts already
				covered, env.files = append(covered, name, w.identity), append(env.files, w.files...)
			}
		}
		env.identity = identity.SumOfText(covered...)
		return env, nil
	})
}
