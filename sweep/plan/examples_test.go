package plan

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/rs/zerolog"

	"llamasweep/internal/enginetest"
	"llamasweep/launcher/gguf/synth"
	"llamasweep/matrices"
	"llamasweep/receipts"
)

// forkFlags are those that the examples take from forks and from later builds.
const forkFlags = `--moe-cache-slots N   slots
--no-sched-async-cpu  no overlap
--lazy-mode MODE      lazy
--load-mode MODE      loading`

// TestExamplesPlan plans each example with stand-ins where it names files.
func TestExamplesPlan(t *testing.T) {
	spec := synth.MTP()
	spec.Context, spec.Layers, spec.Width, spec.FeedForward, spec.Experts = 256<<10, 48, 64, 32, 2
	model, err := os.ReadFile(enginetest.Model(t, spec))
	if err != nil {
		t.Fatal(err)
	}
	server, home := enginetest.Server(t, enginetest.Newest), t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("PATH", filepath.Dir(server)+":"+os.Getenv("PATH"))
	place := func(path, content string) {
		if filepath.IsAbs(path) {
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755)); err != nil {
				t.Fatal(err)
			}
		}
	}
	place(filepath.Join(home, "HumanEval.jsonl"), `{"task_id": "t/0", "prompt": "def add(a, b):\n"}`)
	paths, _ := filepath.Glob("../../matrices/*.yaml")
	if len(paths) == 0 {
		t.Fatal("found no example")
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		// One file stands in for a model in shards.
		text = bytes.ReplaceAll(text, []byte("-00001-of-00003"), nil)
		s, err := matrices.Parse(filepath.Join(home, filepath.Base(path)), text)
		if err != nil {
			t.Fatal(err)
		}
		points := s.Expand()
		for _, e := range s.Engines {
			place(e.Command[0], "#!/bin/sh\n# "+e.Name+"\n'"+server+"' \"$@\"\n[ \"$1\" != --help ] || echo '"+forkFlags+"'\n")
			for _, file := range []receipts.Path{s.Model, s.DraftModel, e.Model, e.DraftModel} {
				place(string(file), string(model))
			}
		}
		plan, err := New(t.Context(), s, t.TempDir(), zerolog.Nop())
		if err != nil {
			t.Fatal(err)
		}
		if len(plan.Commands) != len(points) {
			t.Errorf("%s: %d cases of %d points", path, len(plan.Commands), len(points))
		}
		for _, command := range plan.Commands {
			if c := command.Case; c.Skip != "" || len(c.Work) == 0 {
				t.Errorf("%s: %s will not run: %s", path, c.Axes, c.Skip)
			}
		}
	}
}
