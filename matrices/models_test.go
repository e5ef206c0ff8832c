package matrices_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"llamasweep/matrices"
)

func TestAPatternOnTheModelAxisGivesEachModelOnce(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "my [models]")
	for _, name := range strings.Fields(`a/m-Q4.gguf a/m-imatrix-Q2.gguf a/m-Q8-00001-of-00012.gguf a/m-Q8-00002-of-00012.gguf a/m-Q8-00011-of-00012.gguf
		a/mmproj-F16.gguf a/m.mmproj-f16.gguf a/mtp-m.gguf a/imatrix.gguf a/._m-Q4.gguf a/m-Q6.gguf.part b/m-Q4.gguf`) {
		if path := filepath.Join(dir, name); os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, nil, 0o644) != nil {
			t.Fatal("cannot write", path)
		}
	}
	for text, want := range map[string]string{
		"matrix: {model: a/*}":                     "m-Q4.gguf m-Q8-00001-of-00012.gguf m-imatrix-Q2.gguf",
		"matrix: {model: '*/*Q4.gguf'}":            "a/m-Q4.gguf b/m-Q4.gguf",
		"matrix: {model: [a/*Q4*, 'b/m-Q?.gguf']}": "a/m-Q4.gguf b/m-Q4.gguf",
		"matrix: {model: a/mmproj*}":               "no model is among",
		"model: a/*.gguf":                          "put a pattern under matrix",
	} {
		s, err := matrices.Parse(filepath.Join(dir, "sweep.yaml"), []byte(text))
		if err != nil {
			if !strings.Contains(err.Error(), want) {
				t.Errorf("%s: %v", text, err)
			}
			continue
		}
		var labels []string
		for _, p := range s.Expand() {
			if _, err := os.Stat(p.Model); err != nil {
				t.Error(err)
			}
			labels = append(labels, p.Axes[0].Value)
		}
		if got := strings.Join(labels, " "); got != want {
			t.Errorf("%s gives %q, want %q", text, got, want)
		}
	}
}
