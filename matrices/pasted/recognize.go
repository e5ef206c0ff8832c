package pasted

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"llamasweep/receipts/settings"
)

const maxNesting = 3

var (
	assignment = regexp.MustCompile(`^[A-Za-z_]\w*=`)
	serverName = regexp.MustCompile(`^[\w.-]*llama[-_]?server[\w.-]*$`)
	// otherPrograms may name a server without starting one.
	otherPrograms = []string{"echo", "printf", "pkill", "pgrep", "killall", "which", "test", "[", "cmake", "make", "cp", "mv", "ln",
		"chmod", "ls", "grep", "ldd", "systemctl", "journalctl", "llama-cli", "llama-bench", "llama-perplexity", "llama-sweep-bench"}
	// transparent wrappers change nothing about how a server runs.
	transparent = []string{"exec", "env", "nohup", "setsid", "time", "command"}
	// sessionOption matches what comes between tmux or screen and their command, and
	// sessionValue those of them that take a value.
	sessionOption = regexp.MustCompile(`^(?:-|new(?:-session|-window)?$)`)
	sessionValue  = regexp.MustCompile(`^-(?:\w*[Sscnt]|Logfile)$`)
)

// serverAt returns where a server's own arguments begin among a command's words,
// or 0 if the command starts no server.
func serverAt(words []string) int {
	if len(words) == 0 || slices.Contains(otherPrograms, path.Base(words[0])) || slices.Contains(words, "--version") || slices.Contains(words, "--help") {
		return 0
	}
	if run := containerRunAt(words); run > 0 {
		return containerArgsAt(words, run)
	}
	for i, word := range words {
		// In "systemd-run --unit llama-server", the name is a flag's value.
		isValue := i > 0 && slices.Contains([]string{"--unit", "-u", "-S", "-s"}, words[i-1])
		if serverName.MatchString(path.Base(word)) && !isValue && !assignment.MatchString(word) ||
			word == "serve" && i > 0 && path.Base(words[i-1]) == "llama" {
			return i + 1
		}
		// A program under any other name is known by being given a model.
		if i > 0 && i+1 < len(words) && (settings.RemoteModel.Is(word) || settings.Model.Is(word) && strings.HasSuffix(words[i+1], ".gguf")) {
			return slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, "-") })
		}
	}
	return 0
}

// unwrap divides a command into its leading variables and the rest, and leaves out
// the wrappers that change nothing or only detach it from the terminal.
func unwrap(words []string) (env, rest []string) {
	for len(words) > 1 {
		name := path.Base(words[0])
		switch {
		case assignment.MatchString(words[0]):
			env = append(env, words[0])
		case name == "tmux" || name == "screen":
			for len(words) > 2 && sessionOption.MatchString(words[1]) {
				words = words[1:]
				if sessionValue.MatchString(words[0]) && len(words) > 2 {
					words = words[1:]
				}
			}
		case !slices.Contains(transparent, name) || strings.HasPrefix(words[1], "-"):
			return env, words
		}
		words = words[1:]
		if name == "tmux" && len(words) == 1 {
			return env, []string{"sh", "-c", words[0]}
		}
	}
	return env, words
}

// shellText returns the text that a command hands to a shell, or "".
func shellText(words []string) string {
	switch {
	case len(words) > 0 && words[0] == "eval":
		return strings.Join(words[1:], " ")
	case len(words) == 3 && strings.HasSuffix(words[0], "sh") && strings.HasSuffix(words[1], "c"):
		return words[2]
	}
	return ""
}

// roughWords is a command's own words, or those of its shell text whatever the quotes.
func roughWords(words []string) []string {
	env, words := unwrap(words)
	if text := shellText(words); text != "" {
		words = strings.Fields(text)
	}
	return append(env, words...)
}

// start takes the program, its variables and its arguments from a command's words.
// With an error, the command holds only the words.
func (c *Command) start(in Input, words []string) (*Command, error) {
	c.words = slices.Clone(words)
	env, words := unwrap(words)
	for _, entry := range env {
		c.setenv(entry)
	}
	text := shellText(words)
	if text == "" {
		return c, c.fill(words)
	} else if in.nesting == maxNesting {
		return nil, fmt.Errorf("its command is quoted within more than %d others; give the server's own", maxNesting)
	}
	shell := in
	shell.Name, shell.Path, shell.Dir, shell.nesting = "", "", c.Dir, in.nesting+1
	shell.LookupEnv = func(name string) (string, bool) { return c.lookup(in, name) }
	inner, err := readNested(shell, text)
	if err != nil {
		return c, err
	}
	for _, entry := range inner.Env {
		c.setenv(entry)
	}
	inner.Env, inner.Unit, inner.Notes = c.Env, c.Unit, append(c.Notes, inner.Notes...)
	for name, why := range c.Unknown {
		inner.unknown(name, why)
	}
	return inner, nil
}

func readNested(in Input, text string) (*Command, error) {
	entries, err := listShell(in, text)
	if err != nil {
		return nil, err
	}
	e, err := listing{format{entry: scriptEntry}, entries}.pick("")
	if err != nil {
		return nil, err
	}
	return e.read()
}

func (c *Command) fill(words []string) error {
	at := serverAt(words)
	if at == 0 {
		return ErrNoServer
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
		return c.contain(run)
	}
	return nil
}
