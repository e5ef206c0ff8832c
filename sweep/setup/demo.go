package setup

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"llamasweep/launcher"
	"llamasweep/launcher/dialect"
	"llamasweep/launcher/gguf/synth"
	"llamasweep/launcher/identity"
	"llamasweep/receipts"
)

const demoSweep = `# The model has random weights: its speeds say nothing about a real one.
model: demo.gguf
args: --threads 1
matrix:
  context: %s
  kv: [f16, q8_0]
  ubatch: [128, 512]
  mtp: %s
probes:
  speed: {depths: [25%%, 50%%, 75%%], generate: 32, repeats: 2}
`

// WriteDemo writes a small MoE model, and a sweep file for it, into dir. It returns
// the sweep file's path. The model is a hybrid with an MTP head, unless the
// llama-server on PATH is too old to load one.
func WriteDemo(ctx context.Context, dir string) (string, error) {
	engine, err := launcher.Inspect(ctx, launcher.Spec{Name: "llama-server", Dir: dir}, identity.NewHasher(ctx, nil))
	if err != nil {
		return "", err
	}
	line, err := engine.Dialect.Translate(dialect.Request{Axes: receipts.Axes{{Name: "mtp", Value: "2"}}})
	if err != nil {
		return "", err
	}
	model, size, depths := synth.MTP(), "4k", "[0, 2]"
	if line.Skip != "" { // such builds are also slow at depth on a CPU
		model, size, depths = synth.Draft(), "1k", "0"
	}
	if _, err := model.Write(filepath.Join(dir, "demo.gguf")); err != nil {
		return "", err
	}
	path := filepath.Join(dir, "demo.yaml")
	return path, os.WriteFile(path, fmt.Appendf(nil, demoSweep, size, depths), 0o644)
}
