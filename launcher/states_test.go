package launcher

import (
	"path/filepath"
	"testing"

	"llamasweep/internal/enginetest"
	"llamasweep/launcher/gguf/synth"
	"llamasweep/launcher/internal/fixture"
)

func TestOnlyHarmlessFlagsShareAState(t *testing.T) {
	model := enginetest.Model(t, synth.Plain())
	for _, number := range []int{6441, enginetest.Newest} {
		e := build(t, number)
		group := func(args string) string { return new(fixture.Must(e.Command(recipe(model, args, "")))(t)).StateGroup() }
		for args, shares := range map[string]bool{
			"-c 512 -b 64 -ub 32 -t 2 -tb 3":             true,
			"-ngl 1 -ncmoe 1 -ot x=CPU -ts 1 -sm none":   true,
			"--no-mmap --mlock --poll 0 --no-op-offload": true,
			"--temp 0.6 -s 1 --port 1 -a name --metrics": true,
			"-ctk q8_0":         false,
			"-fa off":           false,
			"-np 2":             false,
			"--swa-full":        false,
			"--rope-scale 2":    false,
			"--chat-template x": false,
		} {
			if got := group(args); got == "" || (got == group("")) != shares {
				t.Errorf("b%d %s: group %q, and %q without", number, args, got, group(""))
			}
		}
	}
}

func TestLongRoPESharesNoStateAcrossContexts(t *testing.T) {
	model := filepath.Join(t.TempDir(), "phi3.gguf")
	keys := []synth.Key{{Name: "general.architecture", Value: "phi3"}, {Name: "phi3.context_length", Value: uint32(131072)}}
	factors := synth.Tensor{Name: "rope_factors_long.weight", Shape: []int{8}, Weights: func(int, []float32) {}}
	if err := synth.WriteFile(model, keys, []synth.Tensor{factors}); err != nil {
		t.Fatal(err)
	}
	e := build(t, enginetest.Newest)
	group := func(args string) string { return new(fixture.Must(e.Command(recipe(model, args, "")))(t)).StateGroup() }
	for args, shares := range map[string]bool{"-c 4096 -ub 32": true, "-c 8192": false, "-c 0": false} {
		if got := group(args); got == "" || (got == group("-c 4096")) != shares {
			t.Errorf("%s: group %q, and %q with -c 4096", args, got, group("-c 4096"))
		}
	}
	if got := group("--fit on"); got != "" {
		t.Errorf("a server that chooses its own context has the group %q", got)
	}
}
