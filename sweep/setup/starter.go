// Package setup writes a user's first sweep file, from what this machine and the
// model's headers say: for a model, around a command, or for the demo.
package setup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"llamasweep/guards"
	"llamasweep/launcher/dialect"
	"llamasweep/launcher/gguf"
	"llamasweep/launcher/process"
	"llamasweep/matrices/pasted"
	"llamasweep/matrices/starter"
	"llamasweep/receipts/secrets"
	"llamasweep/receipts/settings"
)

// Request says what kind of sweep to write.
type Request struct {
	// Engine is a llama-server. It replaces the command's program, or the one on PATH.
	Engine string
	// Search is set for a sweep that tune will search. Only then is the engine asked for its flags.
	Search bool
	For    starter.Purpose
}

// StarterForModel writes a sweep for a model on this machine.
func StarterForModel(ctx context.Context, path string, request Request) (starter.File, error) {
	facts := machineFacts(request)
	if path == "" {
		facts.Model.Path = "model.gguf"
		facts.Notes = append(facts.Notes, "Put your model's path in the file, or run `llamasweep init MODEL.gguf` to size the sweep for it.")
	} else if err := readModel(&facts, absolute(path)); err != nil {
		return starter.File{}, err
	}
	program := engineProgram(request.Engine)
	if request.Search {
		facts.Search = askEngine(ctx, pasted.Command{Program: program})
	}
	facts.Notes = append(facts.Notes, missingProgram(program)...)
	return starter.ForModel(facts, program)
}

// Names lists the entries of a text that start a server which generates text. There is at least one.
func Names(ctx context.Context, text []byte, path, engine string) ([]string, error) {
	names, err := pasted.Names(newInput(ctx, text, path, engineProgram(engine)))
	if err == nil && len(names) == 0 {
		err = pasted.ErrNoServer
	}
	return names, err
}

// StarterForCommand writes a sweep around the command in a text, which came from
// the file at path if that is not "". Name picks one of several commands. Except for
// a search, no program that the text names is run, not even to ask for its flags.
func StarterForCommand(ctx context.Context, text []byte, path, name string, request Request) (starter.File, error) {
	command, err := readEntry(newInput(ctx, text, path, engineProgram(request.Engine)), name)
	if err != nil {
		return starter.File{}, err
	}
	if request.Engine != "" {
		command.Program, command.Stop = engineProgram(request.Engine), nil
	}
	line, err := readCommand(command)
	if err != nil {
		return starter.File{}, err
	}
	facts := machineFacts(request)
	if request.Search {
		facts.Search = askEngine(ctx, *command)
	}
	if !line.Remote && command.Stop == nil {
		takeModel(command, line.Model)
		if err := readModel(&facts, process.Absolute(command.Dir, line.Model)); err != nil {
			facts.Notes = append(facts.Notes, fmt.Sprintf("The model could not be read (%v).", err))
		}
	}
	facts.Notes = append(facts.Notes, missingProgram(command.Program)...)
	return starter.ForCommand(facts, *command, line.Asked)
}

// readCommand finds the settings and the model in a command.
func readCommand(command *pasted.Command) (*dialect.Line, error) {
	line, err := dialect.Usual().Translate(dialect.Request{Args: [][]string{command.Args}, Env: environment(*command)})
	if unknown := starter.CheckVariables(*command); unknown != nil {
		return nil, unknown // a missing value is the cause of whatever else went wrong
	} else if err != nil {
		return nil, errors.New(secrets.Redact(err.Error()))
	} else if line.Model == "" {
		return nil, errors.New("the server's command names no model; add -m FILE.gguf or -hf REPO")
	}
	return line, nil
}

func environment(command pasted.Command) map[string]string {
	env := map[string]string{}
	for _, entry := range command.Env {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return env
}

// takeModel removes the flag or variable that names the model, which gets a key
// of its own.
func takeModel(command *pasted.Command, model string) {
	for i := len(command.Args) - 2; i >= 0; i-- {
		if slices.Contains(settings.Model.Flags, command.Args[i]) {
			command.Args = slices.Delete(command.Args, i, i+2)
		}
	}
	command.Env = slices.DeleteFunc(command.Env, func(entry string) bool { return entry == "LLAMA_ARG_MODEL="+model })
}

// absolute resolves a path that the user typed.
func absolute(path string) string { return process.Absolute("", path) }

func engineProgram(engine string) []string {
	if engine == "" {
		return nil
	} else if strings.Contains(engine, "/") {
		return []string{absolute(engine)}
	}
	return []string{engine}
}

// missingProgram returns a warning if a command's program is not on this machine.
func missingProgram(program []string) []string {
	name := append(slices.Clone(program), "llama-server")[0]
	if _, err := exec.LookPath(name); err != nil {
		return []string{name + " was not found; name your build with --engine, or under engines in the file."}
	}
	return nil
}

func machineFacts(request Request) starter.Facts {
	monitor := guards.Open(os.Environ())
	facts := starter.Facts{For: request.For, Machine: monitor.Machine(), CPUs: runtime.GOMAXPROCS(0), Home: os.Getenv("HOME")}
	free := monitor.Free().VRAMMiB
	for i, gpu := range facts.Machine.GPUs {
		// Before a search only what is free counts. Otherwise the server in use may be holding the rest.
		if request.Search {
			gpu.VRAMMiB = free[i]
		}
		if gpu.VRAMMiB != nil && !gpu.Unified {
			facts.VRAMMiB += *gpu.VRAMMiB
		}
	}
	return facts
}

// readModel adds what a model's headers say to the facts.
func readModel(facts *starter.Facts, path string) error {
	const mib = 1 << 20
	model := &facts.Model
	model.Path = path
	header, err := gguf.Read(path)
	if err != nil {
		return err
	}
	model.Model, model.Shards = header.Model, len(header.Shards)
	ikType := ""
	for _, tensor := range header.Tensors {
		model.WeightsMiB += float64(tensor.Bytes) / mib
		if tensor.Type.IKOnly() {
			ikType = tensor.Type.String()
		}
	}
	if ikType != "" {
		facts.Notes = append(facts.Notes, "The model has "+ikType+" tensors, which only ik_llama.cpp loads; the engine must be a build of it.")
	}
	if header.CutOff {
		facts.Notes = append(facts.Notes, "The model's file is cut off; download it again.")
	}
	return nil
}
