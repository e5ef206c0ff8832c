package launcher

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"llamasweep/launcher/dialect"
	"llamasweep/launcher/identity"
	"llamasweep/launcher/process"
)

// identify finds the files that make up the engine, hashes them, and reads its help.
func (e *Engine) identify(ctx context.Context) error {
	command := slices.Clone(e.spec.Command)
	if len(command) == 0 {
		command = []string{"llama-server"}
	}
	env := process.Environment(entries(e.spec.Env))
	first, err := process.FindProgram(command[0], e.spec.Dir, env)
	if err != nil {
		return err
	}
	var parts parts
	// head is how much of the command it takes to ask the program for its help.
	var head int
	if e.container, command, err = readContainer(command); err != nil {
		return err
	} else if e.container != nil {
		head = e.container.end
	} else {
		head = e.findServer(command, env, &parts)
	}
	if binary := e.spec.Binary; binary != "" {
		if binary = process.Absolute(e.spec.Dir, binary); !process.IsFile(binary) {
			return fmt.Errorf("the binary %s is not a file", binary)
		}
		parts.add(binary)
	}
	e.prefix = command
	if e.API != LlamaAPI {
		if len(parts.binaries)+len(parts.scripts) == 0 && e.container == nil {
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
	e.prefix, e.fixed = command[:cut:cut], command[cut:]
	e.configs, err = e.hasher.Files(slices.DeleteFunc(configFiles(env), func(path string) bool { return !process.IsFile(path) }))
	return err
}

// configFiles are read by newer llama-servers at every start.
func configFiles(env []string) []string {
	home := process.LookupEnv(env, "XDG_CONFIG_HOME")
	if home == "" {
		home = filepath.Join(process.LookupEnv(env, "HOME"), ".config")
	}
	return []string{"/etc/llama.cpp/config.ini", filepath.Join(home, "llama.cpp", "config.ini")}
}

// findServer adds the programs that the command names to parts, other than system
// tools such as numactl. It returns where the flags of a server binary begin.
func (e *Engine) findServer(command, env []string, parts *parts) (head int) {
	head = len(command)
	for i, word := range command {
		path := process.Absolute(e.spec.Dir, word)
		if !strings.Contains(word, "/") {
			if found, err := process.FindProgram(word, e.spec.Dir, env); err == nil && (i == 0 || !process.IsFile(path)) {
				path = found
			}
		}
		kind := process.KindOf(path)
		if kind == process.Data || isSystemTool(path) {
			continue
		}
		parts.add(path)
		parts.program, head = i+1, len(command)
		if !strings.Contains(word, "/") && (i == 0 || kind == process.Binary && isLlama(path)) {
			command[i] = path // so that an exported command runs the same program
		}
		if at := slices.IndexFunc(command[i:], dialect.IsFlag); kind == process.Binary && at >= 0 {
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
	var help string
	var err error
	direct := len(parts.binaries) == 1 && len(parts.scripts) == 0 && parts.program == 1 && e.container == nil
	if !direct {
		help, err = e.traceHelp(ctx, command, &parts)
	}
	if hashErr := e.hashParts(ctx, parts); hashErr != nil {
		return hashErr
	}
	if !direct && err != nil && !errors.Is(err, process.ErrBadScript) && len(parts.binaries) > 0 && ctx.Err() == nil { // the wrapper hides the output
		command, direct = parts.binaries[len(parts.binaries)-1:], true
	}
	key := identity.SumOfText(append([]string{e.SHA256}, command[1:]...)...)
	if direct {
		help, err = identity.Cached("help", key, func() (string, error) { return e.askHelp(ctx, command, nil) })
	}
	if err != nil {
		return err
	}
	if e.Dialect = dialect.Parse(help); e.Dialect == nil {
		return errors.New("its cached help is damaged: remove the llamasweep folder in your cache folder")
	}
	version := func() (string, error) { return e.askVersion(ctx, command) }
	if len(parts.binaries) > 0 {
		e.Version, err = identity.Cached("versions", key, version)
	} else {
		e.Version, err = version()
		e.SHA256 = identity.SumOfText(e.SHA256, e.Version) // all that shows of the program itself
	}
	return err
}

func (e *Engine) hashParts(ctx context.Context, parts parts) (err error) {
	for _, path := range parts.binaries {
		parts.libraries = append(parts.libraries, e.linkedLibraries(ctx, path)...)
	}
	parts.libraries = append(parts.libraries, backendsBeside(parts.binaries, parts.libraries)...)
	e.gpu = gpuSupportOf(parts.libraries)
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
	sums := []string{e.spec.Identity, e.imageID(ctx)}
	for _, file := range e.Files {
		sums = append(sums, file.SHA256)
	}
	slices.Sort(sums[2:])
	e.SHA256 = identity.SumOfText(sums...)
	return context.Cause(ctx)
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// parts are the files that an engine is made of.
type parts struct {
	binaries, scripts, libraries []string
	// program counts the command's words up to and including the last program.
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
