// Package setup writes a user's first sweep file, from what this machine and the
// model's headers say: for a model, around a command, or for the demo.
package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"llamasweep/guards"
	"llamasweep/internal/paths"
	"llamasweep/launcher"
	"llamasweep/launcher/dialect"
	"llamasweep/launcher/gguf"
	"llamasweep/launcher/identity"
	"llamasweep/matrices/pasted"
	"llamasweep/matrices/starter"
	"llamasweep/receipts/secrets"
	"llamasweep/receipts/settings"
)

// StarterForModel writes a sweep for a model on this machine. Engine is a
// llama-server, or "" for the one on PATH.
func StarterForModel(path, engine string) (starter.File, error) {
	facts := machineFacts()
	if path == "" {
		facts.Model.Path = "model.gguf"
		facts.Notes = append(facts.Notes, "Put your model's path in the file, or run `llamasweep init MODEL.gguf` to size the sweep for it.")
	} else if err := readModel(&facts, absolute(path)); err != nil {
		return starter.File{}, err
	}
	program := engineProgram(engine)
	facts.Notes = append(facts.Notes, missingProgram(program)...)
	return starter.ForModel(facts, program)
}

// StarterForCommand writes a sweep around the command in a text, which came from
// the file at path if that is not "". Name picks one of several commands, and
// engine replaces its program. No program that the text names is run, not even to
// ask for its flags.
func StarterForCommand(ctx context.Context, text []byte, path, name, engine string) (starter.File, error) {
	in := pasted.Input{
		Data: text, Name: name, Dir: absolute("."), LookupEnv: os.LookupEnv, ReadFile: os.ReadFile,
		Option: presetOptions(ctx, engineProgram(engine)),
	}
	if path != "" {
		in.Path = absolute(path)
	}
	command, err := pasted.Read(in)
	if err != nil {
		return starter.File{}, err
	}
	if command.Stop == nil {
		anchorPaths(command, in)
	}
	if engine != "" {
		command.Program, command.Stop = engineProgram(engine), nil
	}
	line, err := readCommand(command)
	if err != nil {
		return starter.File{}, err
	}
	facts := machineFacts()
	if !line.Remote && command.Stop == nil {
		takeModel(command, line.Model)
		if err := readModel(&facts, paths.Within(command.Dir, line.Model)); err != nil {
			facts.Notes = append(facts.Notes, fmt.Sprintf("The model could not be read (%v).", err))
		}
	}
	facts.Notes = append(facts.Notes, missingProgram(command.Program)...)
	return starter.ForCommand(facts, *command, line.Asked)
}

// readCommand finds the settings and the model in a command.
func readCommand(command *pasted.Command) (*dialect.Line, error) {
	request := dialect.Request{Args: [][]string{command.Args}, Env: map[string]string{}}
	for _, entry := range command.Env {
		name, value, _ := strings.Cut(entry, "=")
		request.Env[name] = value
	}
	line, err := dialect.Usual().Translate(request)
	if unknown := starter.CheckVariables(*command); unknown != nil {
		return nil, unknown // a missing value is the cause of whatever else went wrong
	} else if err != nil {
		return nil, errors.New(secrets.Redact(err.Error()))
	} else if line.Model == "" {
		return nil, errors.New("the server's command names no model; add -m FILE.gguf or -hf REPO")
	}
	return line, nil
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

// anchorPaths makes the names of files absolute, since servers will start in the
// sweep file's folder. A script may have been run from its own folder.
func anchorPaths(command *pasted.Command, in pasted.Input) {
	dirs := []string{command.Dir}
	if in.Path != "" && command.Dir == in.Dir {
		dirs = append(dirs, filepath.Dir(in.Path))
	}
	anchor := func(word string) string {
		for _, dir := range dirs {
			if _, err := os.Stat(paths.Within(dir, word)); err == nil && strings.ContainsAny(word, "/.") {
				return paths.Within(dir, word)
			}
		}
		if strings.HasPrefix(word, "./") || strings.HasPrefix(word, "../") {
			return paths.Within(command.Dir, word)
		}
		return word
	}
	for _, words := range [][]string{command.Program, command.Args} {
		for i, word := range words {
			words[i] = anchor(word)
		}
	}
	for i, entry := range command.Env {
		name, value, _ := strings.Cut(entry, "=")
		command.Env[i] = name + "=" + anchor(value)
	}
}

func absolute(path string) string {
	dir, _ := os.Getwd() // without one, a relative path is the best there is
	return paths.Within(dir, path)
}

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

// presetOptions looks a preset's keys up in the help of the user's own engine.
func presetOptions(ctx context.Context, program []string) func(string) (pasted.Option, error) {
	inspect := sync.OnceValues(func() (*launcher.Engine, error) {
		return launcher.Inspect(ctx, launcher.Spec{Name: "server", Command: program}, identity.NewHasher(ctx, nil))
	})
	return func(key string) (pasted.Option, error) {
		engine, err := inspect()
		if err != nil {
			return pasted.Option{}, fmt.Errorf("a preset's keys are looked up in the server's help, so name your build with --engine: %w", err)
		}
		for _, flag := range []string{"--" + key, "-" + key} {
			if engine.Dialect.Knows(flag) {
				return pasted.Option{Flag: flag, TakesValue: engine.Dialect.TakesValue(flag)}, nil
			}
		}
		return pasted.Option{}, nil
	}
}

func machineFacts() starter.Facts {
	monitor := guards.Open(os.Environ())
	facts := starter.Facts{Machine: monitor.Machine(), Home: os.Getenv("HOME")}
	// The whole of each card counts, since the server in use may be holding it now.
	for _, gpu := range facts.Machine.GPUs {
		if gpu.VRAMMiB != nil && !gpu.Unified {
			facts.VRAMMiB += *gpu.VRAMMiB
		}
	}
	return facts
}

// readModel adds what a model's headers say to the facts.
func readModel(facts *starter.Facts, path string) error {
	const mib, f16Bytes = 1 << 20, 2
	model := &facts.Model
	model.Path = path
	header, err := gguf.Read(path)
	if err != nil {
		return err
	}
	model.Model, model.Shards = header.Model, len(header.Shards)
	cachedLayers, ikType := 0, ""
	for _, tensor := range header.Tensors {
		size := float64(tensor.Bytes) / mib
		if model.WeightsMiB += size; strings.Contains(tensor.Name, "_exps") {
			model.ExpertsMiB += size
		}
		if strings.HasSuffix(tensor.Name, ".attn_output.weight") { // recurrent layers have none
			cachedLayers++
		}
		if tensor.Type.IKOnly() {
			ikType = tensor.Type.String()
		}
	}
	heads := max(header.Number("attention.head_count"), 1)
	key := cmp.Or(header.Number("attention.key_length"), header.Number("embedding_length")/heads)
	width := cmp.Or(header.Number("attention.head_count_kv"), heads) * (key + cmp.Or(header.Number("attention.value_length"), key))
	model.CacheMiB = float64(cachedLayers*width*f16Bytes) / mib
	if ikType != "" {
		facts.Notes = append(facts.Notes, "The model has "+ikType+" tensors, which only ik_llama.cpp loads; the engine must be a build of it.")
	}
	if header.CutOff {
		facts.Notes = append(facts.Notes, "The model's file is cut off; download it again.")
	}
	return nil
}
