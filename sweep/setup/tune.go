package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"llamasweep/guards"
	"llamasweep/launcher"
	"llamasweep/launcher/identity"
	"llamasweep/launcher/process"
	"llamasweep/matrices"
	"llamasweep/matrices/pasted"
	"llamasweep/matrices/starter"
	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// askEngine reads the help of a command's server. One that cannot be asked is taken to have no
// flags, and planning then says what is wrong with it.
func askEngine(ctx context.Context, command pasted.Command) *starter.Search {
	spec := launcher.Spec{Name: "server", Command: command.Program, Dir: command.Dir, Env: environment(command)}
	if command.Stop == nil {
		if engine, err := launcher.Inspect(ctx, spec, identity.NewHasher(ctx, nil)); err == nil {
			return &starter.Search{TakesValue: engine.Dialect.TakesValue, Knows: engine.Dialect.Knows}
		}
	}
	none := func(string) bool { return false }
	return &starter.Search{TakesValue: none, Knows: none}
}

// firstLine opens a sweep file that tune wrote, and is followed by the hash of the rest as written.
const firstLine = "# Written by llamasweep tune. Edit it as you like, and run the same command again to resume. "

// unsafeInName matches what a file's name should not hold.
var unsafeInName = regexp.MustCompile(`^[.-]+|[^\pL\pN_.+-]+`)

// FileName turns the name of an entry or a model into that of its sweep file.
func FileName(name string) string {
	return cmp.Or(strings.Trim(unsafeInName.ReplaceAllString(name, "-"), "-"), "sweep") + ".yaml"
}

// Save writes the sweep file of a search, and returns its path. A file that was written from the
// same facts is kept, with any edits. One from other facts is replaced only if it was never edited.
// Any other file is left alone, and the new one gets a number after its name.
func Save(wanted, text string) (path string, err error) {
	mark := func(text string) string { return firstLine + receipts.Hash([]byte(text))[:12] }
	for number := 1; ; number++ {
		if path = wanted; number > 1 {
			path = fmt.Sprintf("%s-%d.yaml", strings.TrimSuffix(wanted, ".yaml"), number)
		}
		old, err := os.ReadFile(path)
		first, rest, _ := strings.Cut(string(old), "\n")
		first = strings.Trim(first, "\ufeff\r") // as an editor may save it
		switch {
		case err == nil && first == mark(text):
			return path, nil
		case err == nil && first == mark(rest), errors.Is(err, fs.ErrNotExist):
			return path, os.WriteFile(path, []byte(mark(text)+"\n"+text), 0o666) //nolint:gosec // the umask decides, as for any file of the user's
		case err != nil:
			return "", err
		}
	}
}

// Competitors names the running servers that may hold memory which a sweep needs. The first
// result are those that serve its model, and the second the others, which count only beside a GPU.
func Competitors(s *matrices.Sweep) (sameModel, others []string) {
	if !slices.ContainsFunc(s.Engines, func(e *matrices.Engine) bool { return e.URL == "" }) {
		return nil, nil
	}
	model, _ := os.Stat(string(s.Model)) // no file is the same as none
	hasGPU := len(guards.Open(os.Environ()).Machine().GPUs) > 0
	for _, server := range guards.Servers() {
		name := fmt.Sprintf("%s (process %d)", filepath.Base(server.Args[0]), server.PID)
		i := slices.IndexFunc(server.Args, func(word string) bool { return settings.IsFlag(word) && settings.NamesModel(word) })
		if i < 0 || i+1 == len(server.Args) {
			if hasGPU {
				others = append(others, name)
			}
			continue
		}
		served := server.Args[i+1]
		file, _ := os.Stat(process.Absolute(server.Dir, served))
		if name += ", which serves " + filepath.Base(served) + ","; os.SameFile(model, file) || s.Model == "" && slices.Contains(s.Args, served) {
			sameModel = append(sameModel, name)
		} else if hasGPU {
			others = append(others, name)
		}
	}
	return sameModel, others
}
