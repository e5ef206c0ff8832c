package identity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"llamasweep/launcher/container"
	"llamasweep/launcher/dialect"
	"llamasweep/launcher/internal/memo"
	"llamasweep/launcher/process"
	"llamasweep/receipts"
	"llamasweep/receipts/secrets"
	"llamasweep/receipts/settings"
)

// Query says which engine to identify.
type Query struct {
	// Command is the program, perhaps after a wrapper. Empty means llama-server on PATH.
	Command []string
	// Binary is the program that a wrapper starts, where that cannot be seen.
	Binary string
	// Extra is anything else that tells this engine from others.
	Extra string
	Dir   string
	// Env holds NAME=value entries, which may decide which libraries load.
	Env []string
	// Llama is set for a llama-server that we launch, which is asked for its flags.
	Llama bool
	// AtURL is set for a server that already runs, which no variable of ours reaches.
	AtURL   bool
	Secrets secrets.Known
}

// Engine is what an engine is made of. It is safe for concurrent use.
type Engine struct {
	SHA256, Version string
	Files           []receipts.File
	// Dialect accepts any flag, unless the engine is a llama-server that we launch.
	Dialect *dialect.Dialect
	// Prefix is the command up to the server's own flags, and Fixed is the rest.
	Prefix, Fixed []string
	Container     *container.Container
	GPU           GPUSupport
	// Direct is set if the command starts a llama-server's binary, with nothing in between.
	Direct bool

	query        Query
	hasher       *Hasher
	values       memo.Map[valueKey, *Value]
	environments memo.Map[string, *Environment]
}

// Unseen returns an engine with no program on this machine, which the texts identify.
func Unseen(query Query, hasher *Hasher, texts ...string) *Engine {
	return &Engine{SHA256: SumOfText(texts...), Version: query.Extra, Dialect: dialect.Open(), query: query, hasher: hasher}
}

// Identify finds the files that make up an engine, hashes them, and reads its help.
func Identify(ctx context.Context, query Query, hasher *Hasher) (*Engine, error) {
	e := &Engine{Dialect: dialect.Open(), query: query, hasher: hasher}
	return e, e.identify(ctx)
}

func (e *Engine) identify(ctx context.Context) error {
	command := slices.Clone(e.query.Command)
	if len(command) == 0 {
		command = []string{"llama-server"}
	}
	env := process.Environment(e.query.Env)
	first, err := process.FindProgram(command[0], e.query.Dir, env)
	if err != nil {
		return err
	}
	var parts parts
	// head is how much of the command it takes to ask the program for its help.
	var head int
	if e.Container, command, err = container.Read(command); err != nil {
		return err
	} else if e.Container != nil {
		head = e.Container.End
	} else {
		head = e.findServer(command, env, &parts)
	}
	if binary := e.query.Binary; binary != "" {
		if binary = process.Absolute(e.query.Dir, binary); !process.IsFile(binary) {
			return fmt.Errorf("the binary %s is not a file", binary)
		}
		parts.add(binary)
	}
	e.Prefix = command
	if !e.query.Llama {
		if len(parts.binaries)+len(parts.scripts) == 0 && e.Container == nil {
			parts.add(first)
		}
		return e.hashParts(ctx, parts)
	}
	if err := e.learn(ctx, command[:head], parts); err != nil {
		return err
	}
	// The flags that end the command are the server's, and yield to axes. A script
	// may take flags of its own before them.
	cut := head
	if at := slices.IndexFunc(command[parts.program:head], e.Dialect.Knows); at >= 0 && parts.program > 0 {
		cut = parts.program + at
	}
	e.Prefix, e.Fixed = command[:cut:cut], command[cut:]
	return nil
}

// findServer adds the programs that the command names to parts, other than system
// tools such as numactl. It returns where the flags of a server binary begin.
func (e *Engine) findServer(command, env []string, parts *parts) (head int) {
	head = len(command)
	for i, word := range command {
		path := process.Absolute(e.query.Dir, word)
		if !strings.Contains(word, "/") {
			if found, err := process.FindProgram(word, e.query.Dir, env); err == nil && (i == 0 || !process.IsFile(path)) {
				path = found
			}
		}
		kind := process.KindOf(path)
		if kind == process.Data || isSystemTool(path) {
			continue
		}
		parts.add(path)
		parts.last, parts.program, head = path, i+1, len(command)
		if !strings.Contains(word, "/") && (i == 0 || kind == process.Binary && isLlama(path)) {
			command[i] = path // so that an exported command runs the same program
		}
		if at := slices.IndexFunc(command[i:], settings.IsFlag); kind == process.Binary && at >= 0 {
			head = i + at
		}
		if kind == process.Binary && isLlama(path) {
			break
		}
	}
	return head
}

// learn hashes a llama-server and reads its help and version, which are cached by
// that hash. What a wrapper starts shows only by running it.
func (e *Engine) learn(ctx context.Context, command []string, parts parts) error {
	if script := parts.last; ignoresArguments(process.ScriptText(script)) {
		return fmt.Errorf("%s %w", script, errIgnoresArguments)
	}
	var help string
	var err error
	askBinary := len(parts.binaries) == 1 && len(parts.scripts) == 0 && parts.program == 1 && e.Container == nil
	e.Direct = askBinary && isLlama(parts.last)
	if !askBinary {
		help, err = e.traceHelp(ctx, command, &parts)
	}
	if errors.Is(err, process.ErrBadScript) || errors.Is(err, errIgnoresArguments) {
		return err
	}
	if hashErr := e.hashParts(ctx, parts); hashErr != nil {
		return hashErr
	}
	if err != nil && len(parts.binaries) > 0 { // the wrapper hides the output
		command, askBinary = parts.binaries[len(parts.binaries)-1:], true
	}
	key := SumOfText(append([]string{e.SHA256}, command[1:]...)...)
	if askBinary {
		help, err = cached("help", key, func() (string, error) { return e.askHelp(ctx, command, nil) })
	}
	if err != nil {
		return err
	}
	if e.Dialect = dialect.Parse(help); e.Dialect == nil {
		return errors.New("its cached help is damaged: remove the llamasweep folder in your cache folder")
	}
	version := func() (string, error) { return e.askVersion(ctx, command) }
	if len(parts.binaries) > 0 {
		e.Version, err = cached("versions", key, version)
		e.Version = cmp.Or(condaVersion(e.Files), e.Version)
	} else {
		e.Version, err = version()
		e.SHA256 = SumOfText(e.SHA256, e.Version) // all that shows of the program itself
	}
	return err
}

func (e *Engine) hashParts(ctx context.Context, parts parts) (err error) {
	for _, path := range parts.binaries {
		parts.libraries = append(parts.libraries, e.linkedLibraries(ctx, path)...)
	}
	parts.libraries = append(parts.libraries, backendsBeside(parts.binaries, parts.libraries)...)
	e.GPU = gpuSupportOf(parts.libraries)
	var paths []string
	for _, path := range slices.Concat(parts.binaries, parts.scripts, slices.DeleteFunc(parts.libraries, belongsToMachine)) {
		// The path keeps its links, so that pointing one at a new build is noticed.
		if process.IsFile(path) && !slices.ContainsFunc(paths, func(other string) bool { return sameFile(path, other) }) {
			paths = append(paths, filepath.Clean(path))
		}
	}
	if e.Files, err = e.hasher.Files(paths); err != nil {
		return err
	}
	sums := []string{e.query.Extra, e.imageID(ctx)}
	for _, file := range e.Files {
		sums = append(sums, file.SHA256)
	}
	slices.Sort(sums[2:])
	e.SHA256 = SumOfText(sums...)
	return context.Cause(ctx)
}

// imageID returns the id of a container's image, or "" if there is none to be had.
func (e *Engine) imageID(ctx context.Context) string {
	if e.Container == nil {
		return ""
	}
	answer, err := e.ask(ctx, e.Container.ImageIDCommand(), nil, "")
	if err != nil {
		return ""
	}
	id, _, _ := strings.Cut(answer, "\n")
	return id
}

// parts are the files that an engine is made of.
type parts struct {
	binaries, scripts, libraries []string
	// last is the last program that the command names, and program counts the words up to
	// and including it.
	last    string
	program int
}

func (p *parts) add(path string) {
	list := &p.scripts
	if process.KindOf(path) == process.Binary {
		list = &p.binaries
	}
	if !slices.Contains(*list, path) {
		*list = append(*list, path)
	}
}

func isLlama(path string) bool { return strings.Contains(filepath.Base(path), "llama") }

func isSystemTool(path string) bool {
	return slices.Contains([]string{"/bin", "/sbin", "/usr/bin", "/usr/sbin"}, filepath.Dir(path)) && !isLlama(path)
}
