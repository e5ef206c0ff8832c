package plaintext_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"llamasweep/receipts/views/plaintext"
)

const note = "crashed; the server gave up after a long and quite unrepeatable wait (logs/box-000001.log)"

func table(s plaintext.Screen) string {
	var out strings.Builder
	s.Writer = &out
	s.Table(
		&plaintext.Column{Heading: "case", Cells: []string{"a1", "模型"}},
		&plaintext.Column{Heading: "model", Cells: []string{"Qwen-35B-A3B-UD-Q4_K_XL.gguf", "b.gguf"}, Yields: 2, Moves: true},
		&plaintext.Column{Heading: "decode t/s", Cells: []string{"35.1", "251"}, Right: true, Yields: 1},
		&plaintext.Column{Heading: "launches", Cells: []string{"7", "7"}, Right: true, Yields: 4},
		&plaintext.Column{Heading: "note", Cells: []string{"leader", note}, Tones: []plaintext.Tone{plaintext.Good, 0}, Prose: true, Yields: 3},
	)
	return out.String()
}

func TestATableFitsEveryWidthAndSplitsNoWord(t *testing.T) {
	for width := 40; width <= 160; width++ {
		text := table(plaintext.Screen{Width: width})
		for line := range strings.Lines(text) {
			if len([]rune(line))+2*strings.Count(line, "模型") > width+1 {
				t.Fatalf("%q is wider than %d", line, width)
			}
		}
		words := strings.Fields(strings.NewReplacer("model=", "", ";", "").Replace(text))
		for _, word := range strings.Fields(strings.ReplaceAll(note, ";", "") + " Qwen-35B-A3B-UD-Q4_K_XL.gguf 35.1") {
			if !slices.Contains(words, word) {
				t.Fatalf("at %d columns there is no %q in\n%s", width, word, text)
			}
		}
	}
}

func TestOnlyATerminalLosesColumnsAndHasColour(t *testing.T) {
	if piped := table(plaintext.On(nil)); !strings.Contains(piped, "251         7  "+note+"\n") || strings.Contains(piped, "\x1b") {
		t.Errorf("a pipe gets\n%s", piped)
	}
	if narrow := table(plaintext.Screen{Width: 80, Color: true}); strings.Contains(narrow, "launches") || !strings.Contains(narrow, "\x1b[32mleader\x1b[0m") {
		t.Errorf("a terminal gets\n%s", narrow)
	}
}

func TestWrappedCommandsCanBeCopied(t *testing.T) {
	var out strings.Builder
	s := plaintext.Screen{Writer: &out, Width: 30}
	s.Command("    ", []string{"printf '%s|'", plaintext.Quote("a long value that has   spaces in it"), "--flag 1", "--other-flag 2"})
	got, err := exec.Command("sh", "-c", out.String()).Output()
	if err != nil || string(got) != "a long value that has   spaces in it|--flag|1|--other-flag|2|" || strings.Count(out.String(), "\n") < 3 {
		t.Errorf("got %q, %v from\n%s", got, err, &out)
	}
	if lines := s.Wrap("add a round with 'llamasweep run s.yaml'.", 0); !slices.Equal(lines, []string{"add a round with", "'llamasweep run s.yaml'."}) {
		t.Errorf("got %q", lines)
	}
}
