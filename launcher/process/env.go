package process

import (
	"os"
	"slices"
	"strings"

	"llamasweep/receipts/settings"
)

// Environment returns a child's environment: ours without the variables that act as a
// server's flags, overridden by the NAME=value entries of added.
func Environment(added []string) []string {
	env := slices.DeleteFunc(os.Environ(), settings.ActsAsFlag.Match)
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
