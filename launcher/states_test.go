package launcher

import (
	"testing"

	"llamasweep/internal/enginetest"
	"llamasweep/launcher/gguf/synth"
	"llamasweep/launcher/internal/fixture"
)

func TestOnlyHarmlessFlagsShareAState(t *testing.T) {
	model := enginetest.Model(t, synth.Plain())
	for _, number := range []int{6441, enginetest.Newest} {
		e := build(t, number)
		group := func(args string) string { return fixture.Must(e.Command(recipe(model, args, "")))(t).StateGroup }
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
