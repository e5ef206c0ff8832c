package pasted

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	assignment = regexp.MustCompile(`^[A-Za-z_]\w*=`)
	serverName = regexp.MustCompile(`^[\w.-]*llama[-_]?server[\w.-]*$`)
	// bystanders mention a server without being one.
	bystanders = []string{"echo", "printf", "pkill", "pgrep", "killall", "which", "test", "[", "cmake", "make", "cp", "mv", "ln",
		"chmod", "ls", "grep", "ldd", "systemctl", "journalctl", "llama-cli", "llama-bench", "llama-perplexity", "llama-sweep-bench"}
	// transparent wrappers change nothing about how a server runs.
	transparent = []string{"exec", "env", "nohup", "setsid", "time", "command"}

	errNoServer = errors.New("no command in it starts llama-server; if a script or another file does, give that one")
)

// serverAt returns where a server's own arguments begin among a command's words,
// or 0 if the command starts no server.
func serverAt(words []string) int {
	if len(words) == 0 || slices.Contains(bystanders, path.Base(words[0])) || slices.Contains(words, "--version") || slices.Contains(words, "--help") {
		return 0
	}
	if run := containerRunAt(words); run > 0 {
		return imageAt(words, run) + 1
	}
	for i, word := range words {
		// In "systemd-run --unit llama-server", the name is a flag's value.
		isValue := i > 0 && slices.Contains([]string{"--unit", "-u", "-S", "-s"}, words[i-1])
		if serverName.MatchString(path.Base(word)) && !isValue && !assignment.MatchString(word) ||
			word == "serve" && i > 0 && path.Base(words[i-1]) == "llama" {
			return i + 1
		}
		// A program under any other name is known by being given a model.
		if i > 0 && i+1 < len(words) && (word == "-hf" || (word == "-m" || word == "--model") && strings.HasSuffix(words[i+1], ".gguf")) {
			return slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, "-") })
		}
	}
	return 0
}

// fill takes the program, its variables and its arguments from a command's words.
func (c *Command) fill(words []string) error {
	for len(words) > 1 && (assignment.MatchString(words[0]) || slices.Contains(transparent, path.Base(words[0])) && !strings.HasPrefix(words[1], "-")) {
		if assignment.MatchString(words[0]) {
			c.setenv(words[0])
		}
		words = words[1:]
	}
	at := serverAt(words)
	if at == 0 {
		return errNoServer
	}
	if path.Base(words[0]) == "ssh" {
		return errors.New("it starts the server over ssh; run llamasweep on the machine that has the server")
	}
	c.Program, c.Args = words[:at:at], words[at:]
	for _, word := range c.Args {
		if strings.HasPrefix(word, "–") || strings.HasPrefix(word, "—") {
			return fmt.Errorf("%s starts with a typographic dash; retype it with - or --", word)
		}
	}
	if run := containerRunAt(words); run > 0 {
		c.contain(run)
	}
	return nil
}
