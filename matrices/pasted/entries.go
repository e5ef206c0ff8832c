package pasted

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"llamasweep/matrices"
	"llamasweep/receipts"
)

// The errors of an entry that there is nothing to tune in.
var (
	ErrNoServer      = errors.New("no command in it starts llama-server; if a script or another file does, give that one")
	ErrNotGenerative = errors.New("it starts an embedding or reranking server, and llamasweep measures only servers that generate text")
)

// entry is one command of a text, such as a model of a config or a line of a script.
type entry struct {
	name    string
	aliases []string
	// first and last are the lines of the text that are the entry's alone.
	first, last int
	// macros are what the references in its text stand for.
	macros macros
	// otherCommands are the words of a script's commands that start no server and print nothing.
	otherCommands [][]string
	read          func() (*Command, error)
}

// format is a kind of text.
type format struct {
	sign *regexp.Regexp
	// entry is what its entries are called. Those of a script have no name but their line.
	entry string
	list  func(Input, string) ([]entry, error)
}

const scriptEntry = "line that starts a server"

// formats are tried in order on the tidied text.
var formats = []format{
	{regexp.MustCompile(`\A#!`), scriptEntry, listShell},
	{regexp.MustCompile(`(?m)^\s*\[Container\]$`), "container", listQuadlet},
	{regexp.MustCompile(`(?m)^\s*ExecStart\s*=`), "service", listUnit},
	{regexp.MustCompile(`(?m)^"?services"?:`), "service", listCompose},
	{regexp.MustCompile(`(?m)^"?models"?:`), "model", listSwap},
	{regexp.MustCompile(`(?m)^\[[^ \]][^\]()]*\] *(?:[;#].*)?$`), sectionEntry, listPreset},
	{windowsSign, scriptEntry, listWindows},
	{regexp.MustCompile(``), scriptEntry, listShell},
}

// listing is the entries of a text, in its order.
type listing struct {
	format
	entries []entry
}

func list(in Input) (listing, error) {
	if len(in.Data) > matrices.MaxFileBytes {
		return listing{}, errors.New("it is over the limit of 1 MiB; give only the command that starts the server")
	}
	text, err := decode(in.Data)
	if err != nil || strings.ContainsAny(text, "\x00"+Mark) {
		return listing{}, errors.New("it is not UTF-8 text; give a command, a script or a config file")
	}
	text = tidy(text)
	l := listing{format: formats[slices.IndexFunc(formats, func(f format) bool { return f.sign.MatchString(text) })]}
	l.entries, err = l.list(in, text)
	return l, err
}

// Read finds the command. Its errors name what could not be read, and why.
func Read(in Input) (*Command, error) {
	l, err := list(in)
	if err != nil {
		return nil, err
	}
	e, err := l.pick(in.Name)
	if err != nil {
		return nil, err
	}
	return l.command(in, e)
}

func (l listing) command(in Input, e entry) (*Command, error) {
	c, err := e.command()
	if err != nil {
		return nil, err
	}
	c.Origin = receipts.Origin{File: receipts.Path(in.Path), Dir: receipts.Path(in.Dir), Digest: c.digest()}
	if l.entry != scriptEntry {
		c.Origin.Name = e.name
	}
	return c, nil
}

// ReadAll returns the command of each entry, in the text's order, or nil for one
// that Read would refuse.
func ReadAll(in Input) ([]*Command, error) {
	l, err := list(in)
	commands := make([]*Command, len(l.entries))
	for i, e := range l.entries {
		commands[i], _ = l.command(in, e)
	}
	return commands, err
}

// Names lists the entries that may start a server which generates text. Each is a
// value for Input.Name.
func Names(in Input) ([]string, error) {
	l, err := list(in)
	return namesOf(l.servers()), err
}

// notGenerative matches the flags and variables of an embedding or reranking server.
var notGenerative = regexp.MustCompile(`^(?:--embeddings?|--rerank(?:ing)?|LLAMA_ARG_(?:EMBEDDINGS|RERANKING)=(?:1|on|true|enabled))$`)

func (e entry) command() (*Command, error) {
	c, err := e.read()
	if err == nil && slices.ContainsFunc(slices.Concat(c.Args, c.Env), notGenerative.MatchString) {
		return nil, ErrNotGenerative
	}
	return c, err
}

func (l listing) servers() []entry {
	return slices.DeleteFunc(slices.Clone(l.entries), func(e entry) bool {
		c, err := e.command()
		if err == nil { // a container may run anything
			return c.Stop != nil && len(c.Unknown) == 0 && !matrices.NamesModel(slices.Concat(c.Program, c.Args), c.Env)
		}
		return errors.Is(err, ErrNoServer) || errors.Is(err, ErrNotGenerative)
	})
}

func namesOf(entries []entry) (names []string) {
	for _, e := range entries {
		names = append(names, e.name)
	}
	return names
}

// pick returns the entry that name chooses, or the only server.
func (l listing) pick(name string) (entry, error) {
	if len(l.entries) == 0 {
		return entry{}, fmt.Errorf("it has no %s", l.entry)
	}
	if name != "" {
		names := namesOf(l.entries)
		i := slices.Index(names, name)
		if i < 0 {
			i = slices.IndexFunc(l.entries, func(e entry) bool { return slices.Contains(e.aliases, name) })
		}
		if i < 0 {
			return entry{}, fmt.Errorf("it has no %s %q%s", l.entry, name, matrices.Suggest(name, names))
		}
		return l.entries[i], nil
	}
	switch servers := l.servers(); len(servers) {
	case 0: // reading it tells why
		return l.entries[0], nil
	case 1:
		return servers[0], nil
	default:
		return entry{}, fmt.Errorf("it has more than one %s; pick one with --name: %s", l.entry, strings.Join(namesOf(servers), ", "))
	}
}

// Recognizes reports whether a text starts a server, and is no sweep file.
func Recognizes(data []byte) bool {
	names, err := Names(Input{
		Data:      data,
		LookupEnv: func(string) (string, bool) { return "", false },
		ReadFile:  func(string) ([]byte, error) { return nil, errors.ErrUnsupported },
		Option:    func(key string) (Option, error) { return Option{"--" + key, true}, nil },
	})
	return (len(names) > 0 || errors.Is(err, errPaste)) && !sweepKey.Match(data)
}

var sweepKey = regexp.MustCompile(`(?m)^(?:model|engines|args|matrix|probes):`)
