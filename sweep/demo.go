package sweep

import (
	"os"
	"path/filepath"

	"llamasweep/launcher/gguf/synth"
)

const demoSweep = `# The model has random weights: its speeds say nothing about a real one.
model: demo.gguf
args: --threads 1
matrix:
  context: 4k
  kv: [f16, q8_0]
  ubatch: [128, 512]
  mtp: [0, 2]
probes:
  speed: {depths: [1k, 50%, 75%], generate: 32, repeats: 2}
`

// WriteDemo writes a small hybrid MoE model with an MTP head, and a sweep file
// for it, into dir. It returns the sweep file's path.
func WriteDemo(dir string) (string, error) {
	if _, err := synth.MTP().Write(filepath.Join(dir, "demo.gguf")); err != nil {
		return "", err
	}
	path := filepath.Join(dir, "demo.yaml")
	return path, os.WriteFile(path, []byte(demoSweep), 0o644)
}
