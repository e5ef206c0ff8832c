package plaintext_test

import (
	"os/exec"
	"strings"
	"testing"

	"llamasweep/receipts/views/plaintext"
)

func TestQuoteSurvivesAShell(t *testing.T) {
	words := []string{"", "a b", `it's`, `blk\.(1|2)=CPU`, "$HOME", "~", "*", "#", "x\ny", "{a,b}"}
	line := "printf '%s|'"
	for _, word := range words {
		line += " " + plaintext.Quote(word)
	}
	out, err := exec.Command("sh", "-c", line).Output()
	if err != nil || string(out) != strings.Join(words, "|")+"|" {
		t.Errorf("got %q, %v", out, err)
	}
}
