package launcher

import (
	"crypto/rand"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const (
	loopback = "127.0.0.1"
	// These placeholders stay in a case's command line until it is launched.
	portMark  = "{port}"
	aliasMark = "{alias}"
)

// address is what tells one launch from every other.
type address struct{ port, alias string }

// newAddress asks the kernel for a port, since one that another build has just
// used may fail to bind, and two servers may share one without an error.
func newAddress() (address, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.ParseIP(loopback)})
	if err != nil {
		return address{}, fmt.Errorf("finding a free port: %w", err)
	}
	defer listener.Close()
	return address{strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), "llamasweep-" + strings.ToLower(rand.Text()[:12])}, nil
}

func (a address) fill(words []string) []string {
	filled := make([]string, len(words))
	for i, word := range words {
		filled[i] = strings.ReplaceAll(strings.ReplaceAll(word, portMark, a.port), aliasMark, a.alias)
	}
	return filled
}

func mentions(words []string, mark string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, mark) })
}

// listenHost is the address that the server binds. Inside a container it must be
// every address, and the published port is what keeps it on loopback.
func (e *Engine) listenHost() (host, port string) {
	if e.container != nil && e.container.port != "" {
		return "0.0.0.0", e.container.port
	}
	return loopback, portMark
}

// confine returns an OpenAI engine's command line with its --host on loopback.
func (e *Engine) confine(argv []string) []string {
	host, _ := e.listenHost()
	argv, found := slices.Clone(argv), false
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
