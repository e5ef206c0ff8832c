package process

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"llamasweep/receipts/secrets"
)

// watchedLines gathers what a watcher is shown.
type watchedLines struct{ strings.Builder }

func (w *watchedLines) Line(line string) bool {
	w.WriteString(line + "\n")
	return false
}

func (*watchedLines) Partial([]byte) {}

func TestALoggedRefusalLosesThePrompt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	var watched watchedLines
	log, err := OpenLog(path, secrets.Known{}, &watched)
	if err != nil {
		t.Fatal(err)
	}
	log.Take([]byte(`W srv operator(): got exception: {"error":{"code":500,"message":"Failed to parse messages: {\"content\":\"`))
	for range 3 {
		log.Take([]byte(strings.Repeat("private ", maxLineBytes/8)))
	}
	log.Take([]byte("\"}\nE srv send_error: task id = 3, error: Failed to parse input at pos 1: private\nthe next line\n"))
	if err := log.Close(); err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile(path)
	if watched.String() != string(text) {
		t.Errorf("the watcher, whose findings go into the receipts, saw %.400s", watched.String())
	}
	if got := string(text); strings.Contains(got, "private") || strings.Count(got, "Failed to parse") != 2 || !strings.HasSuffix(got, "]\nthe next line\n") {
		t.Errorf("got %.400s", got)
	}
}
