package launcher

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"llamasweep/launcher/dialect"
	"llamasweep/launcher/identity"
	"llamasweep/launcher/process"
	"llamasweep/receipts"
	"llamasweep/receipts/secrets"
)

// idBytes makes a collision among the 100,000 cases of the largest sweep less
// likely than one in 50,000, in an id that is still short enough to type.
const idBytes = 6

var scratches = sync.Pool{New: func() any { return new([2][1024]byte) }}

// identify sets the case's ID, Family and Files. The spelling and order of flags do
// not count, except where order matters to the server.
func (c *Command) identify(prefix []string, line *dialect.Line) error {
	e := c.engine
	scratch := scratches.Get().(*[2][1024]byte)
	defer scratches.Put(scratch)
	shared, sizes := append(scratch[0][:0], e.SHA256...), scratch[1][:0]
	shared = append(append(shared, c.Model.SHA256...), c.env.identity...)
	c.addFiles(c.env.files)
	c.addFiles(e.configs)
	for _, file := range e.configs {
		shared = append(shared, file.SHA256...)
	}
	var err error
	for i, text := range prefix {
		if shared, err = c.appendWord(shared, secrets.FlagBefore(prefix, i), text); err != nil {
			return err
		}
	}
	args := make([]*dialect.Arg, 0, 32)
	for i := range line.Args {
		if arg := &line.Args[i]; arg.Use != dialect.Serving && !arg.NamesModel() {
			args = append(args, arg)
		}
	}
	if e.launchesLlama() {
		slices.SortStableFunc(args, dialect.Compare)
	}
	for i, arg := range args {
		to := &shared
		if arg.Sizes() {
			to = &sizes
			if next := i + 1; next < len(args) && dialect.Compare(arg, args[next]) == 0 {
				shared = append(shared, arg.Meaning()...) // its place before an -ot rule
			}
		}
		*to = append(append(*to, 1), arg.Meaning()...)
		for _, text := range arg.Values {
			if *to, err = c.appendWord(*to, strings.TrimSuffix(arg.Name, "="), text); err != nil {
				return err
			}
		}
	}
	family := sha256.Sum256(shared)
	id := sha256.Sum256(append(append(sizes, c.Case.Skip...), family[:]...))
	c.Case.ID = hex.EncodeToString(id[:idBytes])
	// What an engine fits or chooses by itself proves nothing about its neighbours.
	if e.launchesLlama() && !line.Fits {
		c.Case.Family = hex.EncodeToString(family[:idBytes])
	}
	return nil
}

func (c *Command) appendWord(covered []byte, flag, text string) ([]byte, error) {
	covered = append(covered, 0)
	if isNumber(text) && !secrets.Is(flag, text) {
		return append(covered, text...), nil
	}
	w, err := c.engine.word(flag, text)
	if err != nil {
		return nil, err
	}
	c.addFiles(w.files)
	return append(covered, w.identity...), nil
}

func (c *Command) addFiles(files []receipts.File) {
	for _, file := range files {
		known := func(other receipts.File) bool { return other.SHA256 == file.SHA256 }
		if !slices.ContainsFunc(c.engine.Files, known) && !slices.ContainsFunc(c.Model.Files, known) && !slices.ContainsFunc(c.Case.Files, known) {
			c.Case.Files = append(c.Case.Files, file)
		}
	}
}

func isNumber(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return (r < '0' || r > '9') && r != '.' && r != '-' })
}

// wordKey is a value, and the flag or variable that it belongs to, if any.
type wordKey struct{ name, text string }

// word is what a value contributes to a case.
type word struct {
	shown    string // without secrets
	identity string // with files by content, too
	files    []receipts.File
}

var (
	// notInput matches the flags and variables that name a file which the server
	// writes, or which holds a secret.
	notInput = regexp.MustCompile(`(?i)^-(o|a|lcd)$|(^|[-_])(log|out|output|save|dump|dynamic|pid|cidfile|key|keys|token|secret|alias)($|[-_])`)
	// pathPieces are what lies between the separators in a value such as a.gguf:0.5,b.gguf:1.
	pathPieces = regexp.MustCompile(`[^,:='"\s]+`)
)

func (e *Engine) word(name, text string) (*word, error) {
	return e.words.Get(wordKey{name, text}, func() (*word, error) {
		shown := e.secrets.Hide(name, text)
		w := &word{shown: shown, identity: shown}
		if joined, _, ok := strings.Cut(text, "="); ok && name == "" {
			name = joined
		}
		if notInput.MatchString(name) || shown == receipts.Redacted {
			return w, nil
		}
		var err error
		replace := func(piece string) string {
			files, fileErr := e.filesAt(name, piece)
			if err = cmp.Or(err, fileErr); len(files) == 0 || fileErr != nil {
				return piece
			}
			w.files = append(w.files, files...)
			return identity.SumOfFiles(files)
		}
		if w.identity = replace(text); len(w.files) == 0 {
			w.identity = pathPieces.ReplaceAllStringFunc(shown, replace)
		}
		return w, err
	})
}

// filesAt hashes what a value names: a file, all shards of a model, or a folder of
// weights. It returns none if the value is not such a path.
func (e *Engine) filesAt(name, text string) ([]receipts.File, error) {
	path := process.Absolute(e.spec.Dir, e.container.outside(text))
	info, err := os.Stat(path)
	if err != nil && strings.HasSuffix(text, ".gguf") && e.container == nil && slices.Contains(modelFlags, name) && !strings.ContainsAny(text, ",:") {
		return nil, &dialect.Mistake{Subject: text, Cause: fmt.Sprintf("reading the file of %s: %v", name, err)}
	}
	switch {
	case info == nil || isSystemTool(path) || hasAnyPrefix(path, []string{"/proc/", "/sys/"}):
	case info.Size() == 0 && !info.IsDir() || strings.HasSuffix(path, ".log") || strings.HasSuffix(path, ".pid"):
		// A marker or a record that an earlier launch left.
	case info.Mode().IsRegular() && !strings.Contains(text, "-00001-of-"):
		return e.hasher.Files([]string{path})
	case info.Mode().IsRegular() || info.IsDir() && !e.launchesLlama() && holdsWeights(name, path):
		model, err := e.hasher.Model(path)
		if err != nil {
			return nil, err
		}
		return model.Files, nil
	}
	return nil, nil
}

// modelFlags name local files, whose absence is a mistake that can be caught early.
var modelFlags = []string{"--model-draft", "--spec-draft-model", "-md", "--mmproj", "-mm", "--lora"}

// holdsWeights tells a model's folder from a mount, a download folder or a cache.
func holdsWeights(name, folder string) bool {
	if !dialect.IsFlag(name) || name == "-v" || name == "--volume" || strings.Contains(name, "cache") || strings.Contains(name, "download") {
		return false
	}
	entries, _ := os.ReadDir(folder)
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		return slices.Contains([]string{".safetensors", ".bin", ".pt"}, filepath.Ext(entry.Name()))
	})
}

// shown is hide, remembered. A file that cannot be read is identify's to report.
func (e *Engine) shown(name, text string) string {
	if len(text) < secrets.MinStray && !secrets.Is(name, text) {
		return text
	}
	w, _ := e.word(name, text)
	return w.shown
}

// show returns a command line without secrets: words itself, if it has none.
func (e *Engine) show(words []string) []string {
	shown := words
	for i, text := range words {
		if strings.HasPrefix(text, "--") && !strings.Contains(text, "=") {
			continue
		}
		if safe := e.shown(secrets.FlagBefore(words, i), text); safe != text {
			if &shown[0] == &words[0] {
				shown = slices.Clone(words)
			}
			shown[i] = safe
		}
	}
	return shown
}

func (e *Engine) showAxes(axes receipts.Axes) receipts.Axes {
	shown := axes
	for i, axis := range axes {
		if safe := e.shown(axis.Name, axis.Value); safe != axis.Value {
			shown = slices.Clone(shown)
			shown[i].Value = safe
		}
	}
	return shown
}
