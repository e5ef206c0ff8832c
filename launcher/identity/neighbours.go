package identity

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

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

// neighbour returns the engine's wrapper, if it has one, and the path of a program that
// lies beside its llama-server.
func (e *Engine) neighbour(name string) (wrapper []string, path string, err error) {
	wrapper, server := e.binary()
	if !e.query.Llama || process.KindOf(server) != process.Binary || !isLlama(server) {
		return nil, "", errors.New(name + " needs an engine whose command names the llama-server binary")
	}
	if target, err := filepath.EvalSymlinks(server); err == nil { // a link's neighbour may be another build's
		server = target
	}
	if path = filepath.Join(filepath.Dir(server), name); !process.IsFile(path) {
		return nil, "", fmt.Errorf("there is no %s", path)
	}
	return slices.Clone(wrapper), path, nil
}

// Bench returns the command that starts the llama-bench beside the engine, behind
// the engine's wrapper if it has one, and what that says to --help.
func (e *Engine) Bench(ctx context.Context) (command []string, help string, err error) {
	wrapper, bench, err := e.neighbour("llama-bench")
	if err != nil {
		return nil, "", err
	}
	help, err = e.ask(ctx, []string{bench, "--help"}, nil, "")
	return append(wrapper, bench), help, err
}

// FitParams runs the llama-fit-params beside the engine with a case's variables, and returns
// all that it prints. It runs behind the engine's wrapper, which may choose the GPUs.
func (e *Engine) FitParams(ctx context.Context, args, env []string) (string, error) {
	wrapper, program, err := e.neighbour("llama-fit-params")
	if err != nil {
		return "", err
	}
	if slices.ContainsFunc(wrapper, anyPlaceholder.MatchString) {
		return "", errors.New("the engine's wrapper is made for one launch of a server")
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return e.ask(ctx, slices.Concat(wrapper, []string{program}, args), env, "")
}
