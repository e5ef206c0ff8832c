package launcher

import (
	"os"
	"slices"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// pathVariables tell a server where to find things. They are no part of a case's
// identity, which covers the files themselves.
var pathVariables = []string{
	"PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONPATH", "LLAMA_CACHE", "HF_HOME", "HF_HUB_CACHE",
	"CUDA_DEVICE_ORDER", "VK_ICD_FILENAMES", "VK_DRIVER_FILES",
}

// InheritedShell describes our own environment for the commands that are exported.
func InheritedShell() receipts.Shell {
	shell := receipts.Shell{Paths: map[string]string{}}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if settings.ActsAsFlag.Match(name) {
			shell.Withheld = append(shell.Withheld, name)
		} else if value != "" && slices.Contains(pathVariables, name) {
			shell.Paths[name] = value
		}
	}
	slices.Sort(shell.Withheld)
	return shell
}
