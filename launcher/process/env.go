package process

import (
	"os"
	"slices"
	"strings"
)

// hiddenSettings are the prefixes of inherited variables that would change a
// server's flags without showing in the sweep file.
var hiddenSettings = []string{"LLAMA_ARG_", "LLAMA_API_KEY", "LLAMA_CHAT_TEMPLATE_KWARGS", "LLAMA_LOG_"}

// IsHiddenSetting reports whether a NAME=value entry is one that no child inherits.
func IsHiddenSetting(entry string) bool {
	return slices.ContainsFunc(hiddenSettings, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
}

// Environment returns a child's environment: ours without the hidden settings,
// overridden by the NAME=value entries of added.
func Environment(added []string) []string {
	env := slices.DeleteFunc(os.Environ(), IsHiddenSetting)
	for _, entry := range added {
		name, _, _ := strings.Cut(entry, "=")
		env = append(slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, name+"=") }), entry)
	}
	return env
}

// LookupEnv returns the value of a variable among NAME=value entries, or "".
func LookupEnv(env []string, name string) string {
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
