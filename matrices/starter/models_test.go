package starter

import (
	"strings"
	"testing"
)

func TestSeveralModelsAreEachFittedToTheGPU(t *testing.T) {
	for experts, want := range map[int]string{0: "gpu_layers=fit", 64: "gpu_layers=999 n_cpu_moe=fit"} {
		f := facts(8, experts)
		file, err := ForModels(f, []string{"/m/a.gguf", "/m/b $1.gguf"}, nil)
		s, axes := read(t, file, err)
		if points := s.Expand(); len(points) != 2 || points[1].Model != "/m/b $1.gguf" || !strings.Contains(axes, want) || s.Probes.Fidelity == nil {
			t.Errorf("%s\n%s", axes, file.Text)
		}
	}
}
