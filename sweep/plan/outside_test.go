package plan

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rs/zerolog"

	"llamasweep/matrices"
)

// The method's hash covers the Go names of the probe's settings. If a renaming changed
// it, every stored measurement of a command would be taken again.
func TestACommandKeepsItsStoredIDAndMethod(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "b.sh"), []byte("#!/bin/sh\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	s, err := matrices.Parse(filepath.Join(dir, "s.yaml"), []byte("probes: {command: {run: ./b.sh 8, workload: [shape], metric: ms}}"))
	if err != nil {
		t.Fatal(err)
	}
	p, err := New(t.Context(), s, "", zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	if c := p.Commands[0].Case; c.ID != "a415a843aa62" || c.Work[0].Method != "d79ffbc5b62f" {
		t.Errorf("the id is %s and the method %s", c.ID, c.Work[0].Method)
	}
}
