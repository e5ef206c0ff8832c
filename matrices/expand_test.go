package matrices

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"llamasweep/receipts"
)

func TestOrderAndSpelling(t *testing.T) {
	equal(t, listing(parse(t, `
model: m
matrix:
  context: [1.5k, 32K]
  --cpu-mask: [0xffff, 1.10]
  flash_attn: True
  --mlock: FALSE
  -ot: 'blk\.(1|2)=CPU'
  --tag: "1..2"`)), []string{
		`llama-server context=1536 --cpu-mask=0xffff flash_attn=on --mlock=false -ot=blk\.(1|2)=CPU --tag=1..2`,
		`llama-server context=1536 --cpu-mask=1.10 flash_attn=on --mlock=false -ot=blk\.(1|2)=CPU --tag=1..2`,
		`llama-server context=32768 --cpu-mask=0xffff flash_attn=on --mlock=false -ot=blk\.(1|2)=CPU --tag=1..2`,
		`llama-server context=32768 --cpu-mask=1.10 flash_attn=on --mlock=false -ot=blk\.(1|2)=CPU --tag=1..2`,
	})
}

func TestRanges(t *testing.T) {
	for text, want := range map[string]string{
		"42..44": "42 43 44", "40..45 step 2": "40 42 44", "3..1": "3 2 1", "[0, 8..9]": "0 8 9", "1k..2k step 512": "1024 1536 2048", "7..7": "7",
	} {
		got := strings.Join(listing(parse(t, "model: m\nmatrix:\n  context: "+text)), " ")
		equal(t, strings.ReplaceAll(got, "llama-server context=", ""), want)
	}
}

func TestEnginesOverrideAndIncludeSurvivesExclude(t *testing.T) {
	s := parse(t, `
engines:
  a: a
  b: {command: b, model: own.gguf, matrix: {mtp: 6, kv: []}}
matrix: {model: [x.gguf], mtp: [0, 1], kv: f16}
exclude: [mtp == 1]
include:
  - {name: n, model: y.gguf, mtp: [1, 2]}
  - {baseline: true, model: y.gguf}`)
	var got []string
	for _, p := range s.Expand() {
		got = append(got, fmt.Sprint(p.Engine.Name, " ", p.Axes, " ", p.Model, " ", p.Name, " ", p.Baseline, " ", p.LineOf("mtp")))
	}
	equal(t, got, []string{
		"a model=x.gguf mtp=0 kv=f16 /sweeps/x.gguf  false 5",
		"b mtp=6 /sweeps/own.gguf  false 4",
		"a model=y.gguf mtp=1 /sweeps/y.gguf n false 8",
		"a model=y.gguf mtp=2 /sweeps/y.gguf n false 8",
		"b model=y.gguf mtp=1 /sweeps/y.gguf n false 8",
		"b model=y.gguf mtp=2 /sweeps/y.gguf n false 8",
		"a model=y.gguf /sweeps/y.gguf  true 9",
	})
}

func TestLineOfAFlag(t *testing.T) {
	p := parse(t, "model: m\nargs: -a\nengines:\n  e:\n    command: e\n    args: -b\nmatrix:\n  -c: 1\n  args: {x: -d}").Expand()[0]
	equal(t, []int{p.LineOf("-a"), p.LineOf("-b"), p.LineOf("-c"), p.LineOf("-d"), p.LineOf("-e")}, []int{2, 6, 8, 9, 7})
}

func TestIncludeAloneRunsOnlyItsCases(t *testing.T) {
	equal(t, listing(parse(t, "model: m\ninclude: [{ubatch: 2k}]")), []string{"llama-server ubatch=2048"})
}

func TestBundlesAndVariables(t *testing.T) {
	var got []string
	for _, p := range parse(t, `
model: m
env: {A: top, B: top, C: top}
engines: {e: {command: e, env: {B: engine, C: engine}}}
matrix: {env.C: [1, 2], args: {plain: "", pinned: --mlock -C 0xff}}
include: [{args: pinned}, {args: --no-mmap}]`).Expand() {
		got = append(got, fmt.Sprint(p.Axes, p.Bundle, p.Env()))
	}
	equal(t, got, []string{
		"env.C=1 args=plain [] map[A:top B:engine C:1]",
		"env.C=1 args=pinned [--mlock -C 0xff] map[A:top B:engine C:1]",
		"env.C=2 args=plain [] map[A:top B:engine C:2]",
		"env.C=2 args=pinned [--mlock -C 0xff] map[A:top B:engine C:2]",
		"args=pinned [--mlock -C 0xff] map[A:top B:engine C:engine]",
		"args=custom [--no-mmap] map[A:top B:engine C:engine]",
	})
}

func TestExcludeBySettingsThatAreNoAxis(t *testing.T) {
	s := parse(t, "model: m\nmatrix: {ubatch: [512, 1k]}\nexclude: [ubatch * 4 > batch]")
	var excluded []bool
	for _, p := range s.Expand() {
		excluded = append(excluded, s.Check(p, receipts.Settings{Batch: new(2048)}, receipts.Model{}).Excluded)
	}
	equal(t, excluded, []bool{false, true})
}

func TestSkips(t *testing.T) {
	model := receipts.Model{Layers: 48, TrainContext: 32768}
	for _, c := range []struct {
		text  string
		asked receipts.Settings
		want  string
	}{
		{"", receipts.Settings{Batch: new(512), Ubatch: new(1024)}, "ubatch 1024 is above batch 512"},
		{"matrix: {ubatch: 4k}", receipts.Settings{Context: new(2048), Ubatch: new(4096)}, "ubatch 4096 is above context 2048"},
		{"", receipts.Settings{Context: new(65536)}, "context 65536 is above the model's 32768"},
		{"", receipts.Settings{Context: new(65536), Slots: new(2)}, ""},
		{"args: --rope-scaling yarn", receipts.Settings{Context: new(65536)}, ""},
		{"", receipts.Settings{VType: "q8_0", FlashAttn: "off"}, "a quantized V cache"},
		{"", receipts.Settings{KType: "q8_0", VType: "f16", FlashAttn: "off"}, ""},
		{"matrix: {mtp: 2}\ndraft_model: head", receipts.Settings{Drafter: "mtp"}, ""},
		{"matrix: {n_cpu_moe: 52..40 step 3}", receipts.Settings{CPUMoE: new(52)}, "n_cpu_moe 52 is the same as 49"},
		{"matrix: {n_cpu_moe: [99, 40]}", receipts.Settings{CPUMoE: new(99)}, ""},
		{"args: -ot .ffn_.*_exps.=CPU\nmatrix: {n_cpu_moe: [30, 40]}", receipts.Settings{CPUMoE: new(40)}, "n_cpu_moe 40 is the same as 30, since -ot"},
		{"args: -ot exps=CPU\nmatrix: {n_cpu_moe: [30, 40]}", receipts.Settings{CPUMoE: new(30)}, ""},
		{"args: -ot blk.4.ffn_.*_exps=CPU\nmatrix: {n_cpu_moe: [30, 40]}", receipts.Settings{CPUMoE: new(40)}, ""},
		{"probes: {speed: {depths: 32k}}", receipts.Settings{}, "speed depth 32768 leaves no room"},
		{"probes: {speed: {where: mtp > 0}}", receipts.Settings{}, "no probe's where"},
	} {
		s := parse(t, "model: m\n"+c.text)
		if got := s.Check(s.Expand()[0], c.asked, model).Skip; !strings.HasPrefix(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", c.text, got, c.want)
		}
	}
}

func TestDepths(t *testing.T) {
	s := parse(t, `
model: m
goal: {prompt: 5000}
probes:
  speed: {depths: [90%, 8k, 25%, 1%, 100%]}
  retrieval: {where: context >= 32k}
  tasks: on`)
	check := func(asked receipts.Settings) Decision { return s.Check(s.Expand()[0], asked, receipts.Model{}) }
	equal(t, check(receipts.Settings{Context: new(32768)}).Probes,
		[]ProbeDepths{{"speed", []int{256, 5000, 8192, 28672}, 128}, {"retrieval", []int{256, 8192, 28672}, 0}, {"tasks", []int{}, 0}})
	perSlot := check(receipts.Settings{Context: new(16384), Slots: new(2)})
	equal(t, perSlot.Probes[0].Depths, []int{64, 2048, 5000, 7168})
	equal(t, perSlot.Dropped[0], "speed depth 8192 leaves no room to generate 128 tokens in a context of 8192")
	equal(t, check(receipts.Settings{}).Probes[0].Depths, []int{5000, 8192})
}

func TestSharesRoundDownByLittle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		context := rapid.IntRange(256, 1<<21).Draw(t, "context")
		tokens := rapid.IntRange(1, context).Draw(t, "tokens")
		if got := roundDepth(tokens, context); got > tokens || got <= tokens/2 || tokens-got >= context/16 {
			t.Fatalf("%d became %d", tokens, got)
		}
	})
}

func TestSelector(t *testing.T) {
	axes := func(text string) (all receipts.Axes) {
		for pair := range strings.FieldsSeq(text) {
			name, value, _ := strings.Cut(pair, "=")
			all = append(all, receipts.Axis{Name: name, Value: value})
		}
		return all
	}
	cases := []receipts.Case{
		{ID: "a1", Engine: "up", Name: "8k", Axes: axes("context=8192 gpu_layers=all --no-mmap=true env.X=1")},
		{ID: "b2", Engine: "ik", Baseline: true, Axes: axes("context=65536 gpu_layers=20 --cache-reuse=256 kv=q8_0")},
		{ID: "c3", Engine: "ik", Asked: receipts.Settings{Context: new(4096), KType: "f16", VType: "f16", Drafter: "mtp", DraftDepth: new(2)}},
	}
	for text, want := range map[string]string{
		"":                                   "a1 b2 c3",
		"context >= 8k":                      "a1 b2",
		"context in [4k, 64k]":               "b2 c3",
		"context in 4k..8k":                  "a1 c3",
		`name == "8k"`:                       "a1",
		`engine == "ik" and not baseline`:    "c3",
		`case startsWith "b"`:                "b2",
		`outcome == "crashed"`:               "c3",
		`kv == "f16" || kv contains "q8"`:    "b2 c3",
		"mtp > 0":                            "c3",
		`gpu_layers == "all"`:                "a1",
		"gpu_layers < 30":                    "b2",
		"no_mmap":                            "a1",
		"env.X == 1":                         "a1",
		"cache_reuse < 999 || context == 4k": "b2 c3",
		"cache_reuse != 256":                 "a1 c3",
	} {
		selector, err := NewSelector(text, cases)
		if err != nil {
			t.Errorf("%s: %v", text, err)
			continue
		}
		var got []string
		for i, c := range cases {
			if selector.Match(c, []receipts.Outcome{receipts.OK, receipts.OK, receipts.Crashed}[i]) {
				got = append(got, c.ID)
			}
		}
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s: got %v, want %s", text, got, want)
		}
	}
}

// BenchmarkExpand parses, expands and checks the largest sweep allowed.
func BenchmarkExpand(b *testing.B) {
	b.ReportAllocs()
	asked := receipts.Settings{Context: new(32768)}
	for b.Loop() {
		s := parse(b, `
model: m
matrix: {context: 32k..320k step 32k, n_cpu_moe: 1..50, kv: [f16, q8_0], ubatch: 256..2560 step 256, mtp: 0..4, --threads: [12, 14]}
exclude: [context > 512k && ubatch > 2k]`)
		points := s.Expand()
		if len(points) != MaxCases {
			b.Fatal(len(points))
		}
		for _, p := range points {
			s.Check(p, asked, receipts.Model{})
		}
	}
}
