// Package corpus supplies the text of prompts: generated from a seed or read
// from the user's files, with facts planted through it for retrieval.
package corpus

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"llamasweep/receipts"
)

// MaxBytes is the most text that is read from a user's files, several times
// what a million tokens need. The rest is left unread.
const MaxBytes = 32 << 20

// Fact is a statement planted in the text: "The access code for NAME is VALUE."
// No two facts of a text share a name.
type Fact struct{ Name, Value string }

// Sentence is the fact as the text states it.
func (f Fact) Sentence() string { return "The access code for " + f.Name + " is " + f.Value + "." }

// Section is a stretch of text whose last sentence is its fact.
type Section struct {
	Text string
	Fact Fact
}

// Text is a sequence of sections, made on demand and the same on every machine.
// It is safe for concurrent use.
type Text struct {
	// SHA256 identifies the content.
	SHA256 string

	mu       sync.Mutex
	next     func(bytes int) string // about that much more text; "" at the end
	facts    *rand.Rand
	sections []Section
	bytes    int
}

func newText(seed uint64, next func(int) string) *Text {
	return &Text{next: next, facts: rand.New(rand.NewPCG(seed, 1))}
}

// Generate returns endless prose and code. Texts of different seeds are unrelated.
func Generate(seed uint64) *Text {
	text := newText(seed, newWriter(seed).write)
	// A sample stands for the whole, and changes whenever the generator does.
	text.SHA256 = receipts.Hash([]byte(text.Prefix(16 << 10)))
	return text
}

// Read returns the text of the given files, in order. A folder stands for the
// text files below it, hidden ones aside.
func Read(paths []string) (*Text, error) {
	var all strings.Builder
	for _, path := range paths {
		if err := readTree(&all, path); err != nil {
			return nil, fmt.Errorf("corpus: %w", err)
		}
	}
	rest := all.String()
	if strings.TrimSpace(rest) == "" {
		return nil, fmt.Errorf("corpus: no text in %s", strings.Join(paths, ", "))
	}
	text := newText(0, func(bytes int) string {
		head := Cut(rest, bytes)
		if line := strings.LastIndexByte(head, '\n'); line > bytes/2 {
			head = head[:line+1]
		}
		rest = rest[len(head):]
		return head
	})
	text.SHA256 = receipts.Hash([]byte(rest))
	return text, nil
}

func readTree(all *strings.Builder, root string) error {
	info, err := os.Stat(root)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		isText, err := readFile(all, root)
		if err == nil && !isText {
			return fmt.Errorf("%s is not UTF-8 text; save it as UTF-8", root)
		}
		return err
	}
	return fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		hidden := name != "." && strings.HasPrefix(filepath.Base(name), ".")
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", root, err)
		case all.Len() >= MaxBytes:
			return fs.SkipAll
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && entry.Type().IsRegular():
			_, err = readFile(all, filepath.Join(root, name))
		}
		return err
	})
}

// readFile appends a file's text, unless it holds something else.
func readFile(all *strings.Builder, path string) (isText bool, err error) {
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	room := max(MaxBytes-all.Len(), 0)
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	data, err := io.ReadAll(io.LimitReader(decoded, int64(room+utf8.UTFMax)))
	if err != nil {
		return false, err
	}
	text := Cut(string(data), room)
	if !utf8.ValidString(text) || bytes.IndexByte(data, 0) >= 0 {
		return false, nil
	}
	all.WriteString(strings.TrimRight(strings.ReplaceAll(text, "\r\n", "\n"), "\n") + "\n\n")
	return true, nil
}

// Section returns the section at index i, or false if the text ends before it.
func (t *Text) Section(i int) (Section, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for len(t.sections) <= i {
		// Sections grow with their offset, so that a prompt of any depth has facts
		// all through it, and a deep one is not made of them.
		body := t.next(min(max(t.bytes/6, 160), 8000))
		if body == "" {
			return Section{}, false
		}
		fact := Fact{factName(len(t.sections)), fmt.Sprint(100000 + t.facts.IntN(900000))}
		section := Section{body + "\n" + fact.Sentence() + "\n", fact}
		t.sections = append(t.sections, section)
		t.bytes += len(section.Text)
	}
	return t.sections[i], true
}

// Prefix returns the start of the text: at most that many bytes.
func (t *Text) Prefix(bytes int) string {
	var prefix strings.Builder
	for i := 0; prefix.Len() < bytes; i++ {
		section, ok := t.Section(i)
		if !ok {
			break
		}
		prefix.WriteString(section.Text)
	}
	return Cut(prefix.String(), bytes)
}

// Cut shortens text to at most that many bytes, between characters.
func Cut(text string, bytes int) string {
	if bytes >= len(text) {
		return text
	}
	for bytes > 0 && !utf8.RuneStart(text[bytes]) {
		bytes--
	}
	return text[:max(bytes, 0)]
}
