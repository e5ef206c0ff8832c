package launcher

import (
	"slices"
	"strings"
	"testing"

	"llamasweep/internal/enginetest"
	"llamasweep/launcher/gguf/synth"
	"llamasweep/launcher/internal/fixture"
)

func TestTheFirstBreakdownIsSummedOverDevices(t *testing.T) {
	const output = `
load_tensors:        CUDA0 model buffer size =     0.00 MiB
x: | memory breakdown [MiB]     | total   free    self   model   context   compute    unaccounted |
x: |   - CUDA0 (H100 80GB HBM3) | 81079 = 7667 + (4646 =  3721 +     704 +     220) +       68766 |
x: |   - Vulkan1 (Arc (tm))     |  8000 = 7000 + (1110 =  1000 +     100 +      10) + 17592186044305 |
x: |   - Host                   |                 5292 =  4391 +     832 +      68                |
x: |   - CPU_REPACK             |                    9 =     9 +       0 +       0                |
x: | memory breakdown [MiB]     | total   free    self   model   context   compute    unaccounted |
x: |   - CUDA0 (H100 80GB HBM3) | 81079 = 7667 + (2066 =   302 +    1536 +     228) +       71346 |
`
	want := Breakdown{GPU: Buffers{4721, 804, 230}, Host: Buffers{4400, 832, 68}}
	if got, ok := parseBreakdown(output); !ok || got != want {
		t.Errorf("got %v, %v", got, ok)
	}
	if _, ok := parseBreakdown("error: failed to load model"); ok {
		t.Error("a failure was read as a breakdown")
	}
}

func TestRealEnginesGiveABreakdown(t *testing.T) {
	model := enginetest.Model(t, synth.Plain())
	for _, number := range []int{7700, 8646, enginetest.Newest} {
		engine := build(t, number)
		cache := func(context string) float64 {
			command := fixture.Must(engine.Command(recipe(model, "-ncmoe 1 -fa on -c "+context, "")))(t)
			return fixture.Must(command.Breakdown(t.Context(), &command.Case))(t).Host.Cache
		}
		if short, long := cache("16384"), cache("32768"); short == 0 || long != 2*short {
			t.Errorf("b%d: caches of %g and %g MiB", number, short, long)
		}
	}
}

func TestOnlyMemoryArgsReachTheEstimator(t *testing.T) {
	var got []string
	for _, words := range MemoryArgs(strings.Fields("--api-key k -c 8 --log-file a.log -cmoe -ngl -1 -hf a/b --swa-full -t 4 -ot x=CPU")) {
		got = append(got, words...)
	}
	if want := strings.Fields("-c 8 -cmoe -ngl -1 --swa-full -ot x=CPU"); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
