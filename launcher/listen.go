package launcher

import (
	"path/filepath"
	"slices"
	"strings"

	"llamasweep/launcher/address"
)

func mentions(words []string, mark string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, mark) })
}

// listenHost is the address that the server binds. Inside a container it must be
// every address, and the published port is what keeps it on loopback.
func (e *Engine) listenHost() (host, port string) {
	if e.identity.Container != nil && e.identity.Container.Port != "" {
		return "0.0.0.0", e.identity.Container.Port
	}
	return address.Loopback, address.PortMark
}

// confine puts the --host of an OpenAI engine's command line on loopback, in place.
func (e *Engine) confine(argv []string) []string {
	host, _ := e.listenHost()
	found := false
	for i, word := range argv {
		if strings.HasPrefix(word, "--host=") {
			argv[i], found = "--host="+host, true
		} else if word == "--host" && i+1 < len(argv) {
			argv[i+1], found = host, true
		}
	}
	// Of the known servers, only vLLM listens everywhere by default.
	isVLLM := func(word string) bool {
		return filepath.Base(word) == "vllm" || strings.HasPrefix(word, "vllm.entrypoints")
	}
	if !found && slices.ContainsFunc(argv, isVLLM) {
		argv = append(argv, "--host", host)
	}
	return argv
}
