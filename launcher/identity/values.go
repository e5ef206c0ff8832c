package identity

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"llamasweep/launcher/dialect"
	"llamasweep/launcher/process"
	"llamasweep/receipts"
	"llamasweep/receipts/secrets"
	"llamasweep/receipts/settings"
)

// valueKey is a value, and the flag or variable that it belongs to, if any.
type valueKey struct{ name, text string }

// Value is what the value of a flag or variable contributes to a case.
type Value struct {
	// Shown has no secrets.
	Shown string
	// Identity has no credentials, and has hashes in the place of the paths of Files.
	Identity string
	Files    []receipts.File
}

var (
	// notInput matches the flags and variables that name a file which the server
	// writes, or which holds a secret.
	notInput = regexp.MustCompile(`(?i)^-(o|a|lcd)$|(^|[-_])(log|out|output|save|dump|dynamic|pid|cidfile|key|keys|token|secret|alias)($|[-_])`)
	// pathPieces are what lies between the separators in a value such as a.gguf:0.5,b.gguf:1.
	pathPieces = regexp.MustCompile(`[^,:='"\s]+`)
)

// Value returns a value with the input files that it names. The name may be empty.
func (e *Engine) Value(name, text string) (*Value, error) {
	return e.values.Get(valueKey{name, text}, func() (*Value, error) {
		v := e.Text(name, text)
		if joined, _, ok := strings.Cut(text, "="); ok && name == "" {
			name = joined
		}
		if notInput.MatchString(name) || v.Identity == receipts.Redacted {
			return v, nil
		}
		var err error
		hashPath := func(piece string) string {
			files, fileErr := e.filesAt(name, piece)
			if err = cmp.Or(err, fileErr); len(files) == 0 || fileErr != nil {
				return piece
			}
			v.Files = append(v.Files, files...)
			return sumOfFiles(files)
		}
		if whole := hashPath(text); len(v.Files) > 0 {
			v.Identity = whole
		} else {
			v.Identity = pathPieces.ReplaceAllStringFunc(v.Identity, hashPath)
		}
		return v, err
	})
}

// NamesOutput reports whether a flag names something that the server writes, or a secret.
func NamesOutput(flag string) bool { return notInput.MatchString(flag) }

// Text is Value for a value that names no input file.
func (e *Engine) Text(name, text string) *Value {
	return &Value{Shown: e.query.Secrets.Value(name, text), Identity: secrets.WithoutCredentials(name, text)}
}

// filesAt hashes what a value names: a file, all shards of a model, or a folder of
// weights. It returns none if the value is not such a path.
func (e *Engine) filesAt(name, text string) ([]receipts.File, error) {
	path := process.Absolute(e.query.Dir, e.Container.Outside(text))
	info, err := os.Stat(path)
	if err != nil && strings.HasSuffix(text, ".gguf") && e.Container == nil && namesWeights(name) && !strings.ContainsAny(text, ",:") {
		return nil, &dialect.Mistake{Subject: text, Cause: fmt.Sprintf("reading the file of %s: %v", name, err)}
	}
	switch {
	case info == nil || isSystemTool(path) || hasAnyPrefix(path, []string{"/proc/", "/sys/"}):
	case info.Size() == 0 && !info.IsDir() || strings.HasSuffix(path, ".log") || strings.HasSuffix(path, ".pid"):
		// A marker or a record that an earlier launch left.
	case info.Mode().IsRegular() && !strings.Contains(text, "-00001-of-"):
		return e.hasher.Files([]string{path})
	case info.Mode().IsRegular() || info.IsDir() && !e.query.Llama && holdsWeights(name, path):
		model, err := e.hasher.Model(path)
		if err != nil {
			return nil, err
		}
		return model.Files, nil
	}
	return nil, nil
}

// namesWeights reports whether a flag names a local file, whose absence is a mistake
// that can be caught early.
func namesWeights(flag string) bool {
	return settings.DraftModel.Is(flag) || settings.Projector.Is(flag) || settings.LoRA.Is(flag)
}

// holdsWeights tells a model's folder from a mount, a download folder or a cache.
func holdsWeights(name, folder string) bool {
	if !settings.IsFlag(name) || name == "-v" || name == "--volume" || strings.Contains(name, "cache") || strings.Contains(name, "download") {
		return false
	}
	entries, _ := os.ReadDir(folder)
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		return slices.Contains([]string{".safetensors", ".bin", ".pt"}, filepath.Ext(entry.Name()))
	})
}

// shown returns a value without secrets. A file that cannot be read is Case's to report.
func (e *Engine) shown(name, text string) string {
	if isPlainNumber(name, text) {
		return text
	}
	v, _ := e.Value(name, text)
	return v.Shown
}

// isPlainNumber spares the cache the many short numbers of a large sweep.
func isPlainNumber(name, text string) bool {
	return len(text) < 8 && strings.Trim(text, "0123456789.-") == "" && !secrets.Is(name, text)
}

// Show returns a command line without secrets. If it has none, that is words itself, so
// that a plan of 100,000 cases holds each line once.
func (e *Engine) Show(words []string) []string {
	shown := words
	for i, text := range words {
		if strings.HasPrefix(text, "--") && !strings.Contains(text, "=") {
			continue
		}
		if safe := e.shown(secrets.FlagBefore(words, i), text); safe != text {
			shown = slices.Clone(shown)
			shown[i] = safe
		}
	}
	return shown
}

// ShowAxes is Show for axes.
func (e *Engine) ShowAxes(axes receipts.Axes) receipts.Axes {
	shown := axes
	for i, axis := range axes {
		if safe := e.shown(axis.Name, axis.Value); safe != axis.Value {
			shown = slices.Clone(shown)
			shown[i].Value = safe
		}
	}
	return shown
}
