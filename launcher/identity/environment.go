package identity

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"llamasweep/launcher/process"
	"llamasweep/receipts"
	"llamasweep/receipts/secrets"
	"llamasweep/receipts/settings"
)

// Environment is the environment of a case, which most cases share with many others.
type Environment struct {
	// Entries are what the sweep file sets, as NAME=value with the real secrets.
	Entries []string
	Names   []string
	// Shown also has the inherited variables that cases record, and has no secrets.
	Shown map[string]string
	// Files are the input files that variables name.
	Files []receipts.File

	identity string
	configs  []receipts.File // settings files that the server reads unasked
}

// Environment returns the environment of a case whose sweep file sets these sorted entries.
func (e *Engine) Environment(entries []string) (*Environment, error) {
	return e.environments.Get(strings.Join(entries, "\x00"), func() (*Environment, error) {
		env, values := &Environment{Entries: entries, Shown: map[string]string{}}, inheritedVariables()
		for _, entry := range entries {
			name, value, _ := strings.Cut(entry, "=")
			env.Names, values[name] = append(env.Names, name), value
		}
		var counted []string
		var err error
		for _, name := range slices.Sorted(maps.Keys(values)) {
			value := e.Text(name, values[name])
			if settings.ChangesSpeed.Match(name) { // other variables may name files that a wrapper writes
				if value, err = e.Value(name, values[name]); err != nil {
					return nil, err
				}
			}
			env.Shown[name] = value.Shown
			// Each worker inherits its own GPUs, and the model counts already.
			isWorkers := settings.ChoosesGPU.Match(name) && !slices.Contains(env.Names, name)
			if !isWorkers && !e.query.AtURL && !settings.Model.Is(name) {
				counted, env.Files = append(counted, name, value.Identity), append(env.Files, value.Files...)
			}
		}
		env.identity = SumOfText(counted...)
		if e.query.Llama {
			env.configs, err = e.hasher.Files(configFiles(process.Environment(entries)))
		}
		return env, err
	})
}

// inheritedVariables returns the variables of our own environment that cases record.
func inheritedVariables() map[string]string {
	variables := map[string]string{}
	for _, entry := range process.Environment(nil) {
		if name, value, _ := strings.Cut(entry, "="); IsRecorded(name, value) {
			variables[name] = value
		}
	}
	return variables
}

// IsRecorded reports whether a variable bears on a measurement even if no sweep file sets it.
func IsRecorded(name, value string) bool {
	ownPath := strings.HasPrefix(name, "LLAMA_") && strings.Contains(value, "/") // as people set for their scripts
	return (settings.ChangesSpeed | settings.ChoosesGPU).Match(name) && !ownPath && !secrets.Is(name, value)
}

// configFiles returns those that exist of the files that newer llama-servers read at every start.
func configFiles(env []string) []string {
	home := process.LookupEnv(env, "XDG_CONFIG_HOME")
	if home == "" {
		home = filepath.Join(process.LookupEnv(env, "HOME"), ".config")
	}
	paths := []string{"/etc/llama.cpp/config.ini", filepath.Join(home, "llama.cpp", "config.ini")}
	return slices.DeleteFunc(paths, func(path string) bool { return !process.IsFile(path) })
}
