package setup

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"llamasweep/launcher"
	"llamasweep/launcher/identity"
	"llamasweep/launcher/process"
	"llamasweep/matrices/pasted"
	"llamasweep/receipts/settings"
)

// newInput gives a text this machine's surroundings. Path is "" for a pasted text, and
// engine is the program that knows a preset's keys, or nil for the one on PATH.
func newInput(ctx context.Context, text []byte, path string, engine []string) pasted.Input {
	in := pasted.Input{
		Data: text, Dir: absolute("."), LookupEnv: os.LookupEnv, ReadFile: os.ReadFile, Processors: runtime.NumCPU(),
		Option: presetOptions(ctx, engine),
	}
	if path != "" {
		in.Path = absolute(path)
	}
	return in
}

// readEntry returns an entry's command with absolute paths. A script whose cd leads nowhere
// from here is taken to be run from its own folder.
func readEntry(in pasted.Input, name string) (*pasted.Command, error) {
	in.Name = name
	command, err := pasted.Read(in)
	if err != nil {
		return nil, err
	}
	if in.Path != "" && !exists(command.Dir) {
		in.Dir = filepath.Dir(in.Path)
		if other, err := pasted.Read(in); err == nil && exists(other.Dir) {
			command = other
		}
	}
	anchorPaths(command)
	command.Args = settings.WithFFNFlag(command.Args) // a rule that a patch wrote is searched again
	// Of several --n-cpu-moe or --n-cpu-ffn the largest counts, and in a sweep file the last.
	flags := pasted.FlagsOf(command.Args, command.Env)
	for i := 1; i < len(command.Args); i++ {
		if s := settings.Spelled(command.Args[i-1]); slices.Contains(settings.LayersOnCPU, s) && !strings.Contains(command.Args[i], pasted.Mark) {
			command.Args[i] = flags.Value(s.Flags[0])
		}
	}
	return command, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// takesPaths matches the flags and variables whose value is a path, or a list of them.
var takesPaths = regexp.MustCompile(`^(?:-m[dmv]?|--(?:model(?:-draft|-vocoder)?|spec-draft-model|mmproj|(?:lora|control-vector)(?:-scaled)?|path|` +
	`(?:chat-template|api-key|grammar|json-schema|log|ssl-\w+|webui-config)-file|(?:slot-save|media)-path)|` +
	`LLAMA_ARG_(?:MODEL|MODEL_DRAFT|SPEC_DRAFT_MODEL|MMPROJ|CHAT_TEMPLATE_FILE)|LLAMA_CACHE|(?:LD_LIBRARY_)?PATH)$`)

// anchorPaths makes the names of files absolute, since servers will start in the sweep
// file's folder. A script without a cd may have been run from its own folder.
func anchorPaths(command *pasted.Command) {
	if command.Stop != nil { // a container's paths are its own
		return
	}
	dirs := []string{command.Dir}
	if origin := command.Origin; origin.File != "" && command.Dir == string(origin.Dir) {
		dirs = append(dirs, filepath.Dir(string(origin.File)))
	}
	for _, words := range [][]string{command.Program, command.Args} {
		for i, word := range words {
			words[i] = anchorValue(dirs, words[max(i-1, 0)], word)
		}
	}
	if len(command.Program) > 0 && strings.Contains(command.Program[0], "/") {
		command.Program[0] = anchor(dirs, command.Program[0], true)
	}
	for i, entry := range command.Env {
		name, value, _ := strings.Cut(entry, "=")
		command.Env[i] = name + "=" + anchorValue(dirs, name, value)
	}
}

// anchorValue anchors the value of a flag or a variable.
func anchorValue(dirs []string, owner, value string) string {
	if !takesPaths.MatchString(owner) || owner == value {
		return anchor(dirs, value, strings.HasPrefix(value, "./") || strings.HasPrefix(value, "../"))
	}
	items, separator := []string{value}, ","
	if strings.HasSuffix(owner, "PATH") {
		separator = ":"
	}
	if separator == ":" || strings.HasPrefix(owner, "--lora") || strings.HasPrefix(owner, "--control") {
		items = strings.Split(value, separator)
	}
	for i, item := range items {
		items[i] = anchor(dirs, item, item != "")
	}
	return strings.Join(items, separator)
}

// anchor joins a word to the first folder that has such a file, or to the first of all if it surely is a path.
func anchor(dirs []string, word string, isPath bool) string {
	if filepath.IsAbs(word) || strings.HasPrefix(word, pasted.Mark) || !isPath && !strings.ContainsAny(word, "/.") {
		return word
	}
	i := slices.IndexFunc(dirs, func(dir string) bool { return exists(process.Absolute(dir, word)) })
	if i < 0 && !isPath {
		return word
	}
	return process.Absolute(dirs[max(i, 0)], word)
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
