package plan

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestACoTenantIsKnownByWhatItReadsAndNotByWhatItWrites(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("PATH", filepath.Join(dir, "tts"))
	if err := os.Mkdir(filepath.Join(dir, "tts"), 0o755); err != nil {
		t.Fatal(err)
	}
	for name, mode := range map[string]os.FileMode{
		"speak": 0o755, "tts/loop.sh": 0o755, "say.py": 0o644, "voice.bin": 0o644, "in.txt": 0o644, "out.wav": 0o644,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), nil, mode); err != nil {
			t.Fatal(err)
		}
	}
	for text, want := range map[string]string{
		"./speak":                      "speak",
		"nice ~/speak >> out.wav 2>&1": "speak",
		"python3 say.py":               "say.py",
		"loop.sh":                      "tts/loop.sh",
		"cd tts && ./loop.sh":          "tts/loop.sh",
		`bash -c 'while :; do "$HOME/speak" $(date); done'`: "speak",
		"piper --model=voice.bin -o out.wav -q < in.txt":    "voice.bin in.txt",
		"ffmpeg -i in.txt -y out.wav":                       "in.txt",
		"say.py > out.wav; play out.wav -q":                 "",
	} {
		if got := strings.ReplaceAll(strings.Join(inputsOfShell(text, dir), " "), dir+"/", ""); got != want {
			t.Errorf("%s reads %q, want %q", text, got, want)
		}
	}
}
