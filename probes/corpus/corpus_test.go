package corpus

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

func TestGeneratedTextIsVariedToAMillionTokens(t *testing.T) {
	const size = 5 << 20
	text := Generate(0)
	words := strings.Fields(text.Prefix(size))
	runs := map[[12]string]bool{}
	for i := 0; i+12 <= len(words); i++ {
		runs[[12]string(words[i:])] = true
	}
	if distinct := float64(len(runs)) / float64(len(words)); distinct < 0.995 {
		t.Errorf("only %.4f of the runs of 12 words are distinct", distinct)
	}
	if text.SHA256 != Generate(0).SHA256 || text.SHA256 == Generate(1).SHA256 {
		t.Error("the text must follow from its seed")
	}
}

func TestFactsAreDistinctAndStated(t *testing.T) {
	names := map[string]bool{}
	for i := range MaxBytes / 4000 {
		names[factName(i)] = true
	}
	if len(names) != MaxBytes/4000 {
		t.Errorf("%d distinct names", len(names))
	}
	text := Generate(0)
	section, _ := text.Section(7)
	if !strings.Contains(text.Prefix(3000), section.Fact.Name+" is "+section.Fact.Value) {
		t.Errorf("the eighth fact, %v, is not near the start", section.Fact)
	}
}

func write(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFilesReadAlikeHoweverSaved(t *testing.T) {
	clean := strings.Repeat("naïve café 日本語", 100) + "\nsecond line\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	want, err := Read([]string{write(t, t.TempDir(), "a.txt", clean)})
	if err != nil {
		t.Fatal(err)
	}
	if section, _ := want.Section(0); !utf8.ValidString(section.Text) || !strings.Contains(want.Prefix(1<<20), "second line") {
		t.Errorf("sections must hold all the text, cut between characters: %q", section.Text)
	}
	folder := t.TempDir()
	write(t, folder, "deep/a.txt", clean)
	write(t, folder, ".git/config", "hidden")
	write(t, folder, "photo.png", "\x89PNG\x00")
	for _, path := range []string{
		folder,
		write(t, t.TempDir(), "bom.txt", "\ufeff"+strings.ReplaceAll(clean, "\n", "\r\n")),
		write(t, t.TempDir(), "utf16.txt", utf16),
		write(t, t.TempDir(), "unended.txt", strings.TrimSpace(clean)),
	} {
		if got, err := Read([]string{path}); err != nil || got.SHA256 != want.SHA256 {
			t.Errorf("%s reads differently (%v)", path, err)
		}
	}
}

func TestBadFilesAreNamed(t *testing.T) {
	dir := t.TempDir()
	for _, path := range []string{write(t, dir, "latin1.txt", "caf\xe9 au lait"), write(t, dir, "blank.txt", " \n"), filepath.Join(dir, "missing.txt")} {
		if _, err := Read([]string{path}); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: %v", path, err)
		}
	}
}
