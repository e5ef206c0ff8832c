package launcher

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"

	"llamasweep/launcher/address"
	"llamasweep/launcher/identity"
	"llamasweep/launcher/process"
	"llamasweep/launcher/serverlog"
	"llamasweep/receipts"
	"llamasweep/receipts/secrets"
	"llamasweep/receipts/settings"
)

// Server is a launched case. For an engine with a URL, PID and Supervisor are 0.
type Server struct {
	*process.Process
	URL    string
	API    string
	Alias  string // the name that proves the server ours; empty if it takes none
	APIKey string
	// Serving is what a server at a URL said that it ran when it was planned, if anything.
	Serving string

	command         Command
	address         address.Address // empty for an engine with a URL
	facts           *serverlog.Log
	answered        bool      // it gave a first token; see CheckSettings
	unproved        *Reported // what it reported, if its settings passed on a part of its log
	escape          *receipts.Failure
	lookedForEscape sync.Once
}

// Start launches a case on a fresh loopback port, and returns without waiting
// for it to be ready. The caller must close its connections, then call Stop.
func Start(command Command, logPath string) (*Server, error) {
	e := command.engine
	s := &Server{API: e.API, command: command, facts: serverlog.New(e.spec.ExpectLog)}
	keys, err := command.apiKeys()
	if err != nil {
		return nil, err
	}
	s.APIKey = cmp.Or(keys...)
	if e.spec.URL != "" {
		s.URL, s.Serving = serverURL(e.spec.URL), e.spec.Identity
		s.Process, err = process.Unlaunched(logPath)
		return s, err
	}
	at, err := address.New()
	if err != nil {
		return nil, err
	}
	s.address, s.URL = at, "http://"+net.JoinHostPort(address.Loopback, at.Port)+command.apiPrefix
	if command.aliased {
		s.Alias = at.Alias
	}
	s.Process, err = process.Spawn(process.Job{
		Argv: at.Fill(command.argv), Dir: e.spec.Dir, Env: at.Fill(command.env.Entries), Log: logPath, Children: process.FollowChildren,
		Stop: at.Fill(command.stop), Secrets: e.secrets.With(keys...), Observer: s.facts,
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// APIKey returns the key of an engine with a URL, or "".
func (e *Engine) APIKey() (string, error) {
	keys, err := Command{engine: e, env: &identity.Environment{Entries: entries(e.spec.Env)}}.apiKeys()
	return cmp.Or(keys...), err
}

// apiKeys returns the keys that the server will accept. The first may be empty.
func (c Command) apiKeys() ([]string, error) {
	e := c.engine
	env := c.env.Entries
	if e.spec.URL == "" { // an inherited key is never sent to someone else's server
		env = process.Environment(env)
	}
	key := process.LookupEnv(env, "LLAMA_API_KEY")
	if e.API != LlamaAPI {
		key = cmp.Or(key, process.LookupEnv(env, "VLLM_API_KEY"), process.LookupEnv(c.env.Entries, "OPENAI_API_KEY"))
	}
	for i, word := range c.argv {
		name, value, _ := strings.Cut(word, "=")
		if before := secrets.FlagBefore(c.argv, i); before != "" && name != "LLAMA_API_KEY" {
			name, value = before, word
		}
		if settings.APIKey.Is(name) || name == "LLAMA_API_KEY" && value != "" {
			key = value
		}
	}
	if c.keyFile != "" && key == "" {
		keys, err := os.ReadFile(process.Absolute(e.spec.Dir, e.identity.Container.Outside(c.keyFile)))
		if err != nil {
			return nil, fmt.Errorf("reading the API key: %w", err)
		}
		key = string(keys)
	}
	keys := slices.DeleteFunc(secrets.SplitKeys(key), func(line string) bool { return c.keyFile != "" && line[0] == '#' })
	return append([]string{e.spec.APIKey}, keys...), nil
}

// logged returns what the log has said so far about the server's load.
func (s *Server) logged() (loaded serverlog.Loaded) {
	s.Observed(func() { loaded = s.facts.Loaded() })
	return loaded
}

// loaded reports whether the log shows a llama-server that finished loading.
func (s *Server) loaded() bool { return s.logged().Settings.Slots != nil }

// Quitting is closed when a loaded server logs that it has been told to exit.
func (s *Server) Quitting() <-chan struct{} { return s.facts.Quitting() }

// Progress counts the signs of real work in the log. Polling and floods do not count.
func (s *Server) Progress() int64 { return s.facts.Progress() }
