package identity

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"llamasweep/launcher/process"
)

// binary splits an engine's command at its own program.
func (e *Engine) binary() (wrapper []string, path string) {
	for i, word := range slices.Backward(e.Prefix) {
		path, err := process.FindProgram(word, e.query.Dir, process.Environment(e.query.Env))
		if err == nil && e.Container == nil && !isSystemTool(path) {
			return e.Prefix[:i], path
		}
	}
	return nil, ""
}

// Folder returns where the engine's program lies, or "" if it is not on this machine.
func (e *Engine) Folder() string {
	_, path := e.binary()
	if e.query.Binary != "" {
		path = process.Absolute(e.query.Dir, e.query.Binary)
	}
	if path == "" {
		return ""
	}
	return filepath.Dir(path)
}

// Bench returns the command that starts the llama-bench beside the engine, behind
// the engine's wrapper if it has one, and what that says to --help.
func (e *Engine) Bench(ctx context.Context) (command []string, help string, err error) {
	wrapper, server := e.binary()
	if !e.query.Llama || process.KindOf(server) != process.Binary || !isLlama(server) {
		return nil, "", errors.New("llama-bench needs an engine whose command names the llama-server binary")
	}
	bench := filepath.Join(filepath.Dir(server), "llama-bench")
	if target, err := filepath.EvalSymlinks(server); err == nil { // a link's neighbour may be another build's
		bench = filepath.Join(filepath.Dir(target), "llama-bench")
	}
	if !process.IsFile(bench) {
		return nil, "", fmt.Errorf("there is no %s", bench)
	}
	help, err = e.ask(ctx, []string{bench, "--help"}, nil, "")
	return append(slices.Clone(wrapper), bench), help, err
}
