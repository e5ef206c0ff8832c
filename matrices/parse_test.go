package matrices

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"llamasweep/receipts"
)

func parse(t testing.TB, text string) *Sweep {
	t.Helper()
	s, err := Parse("/sweeps/night.yaml", []byte(text))
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	return s
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}

// listing shows each point as "engine axes".
func listing(s *Sweep) (lines []string) {
	for _, p := range s.Expand() {
		lines = append(lines, strings.TrimSpace(p.Engine.Name+" "+p.Axes.String()))
	}
	return lines
}

func TestOnlyAModelIsNeeded(t *testing.T) {
	s := parse(t, "model: m.gguf")
	equal(t, listing(s), []string{"llama-server"})
	equal(t, s.Expand()[0].Model, "/sweeps/m.gguf")
	equal(t, []any{s.Name, s.Dir, s.Rounds}, []any{"night", "/sweeps", 1})
	equal(t, *s.Probes.Speed, receipts.SpeedProbe{Depths: defaultDepths, Generate: 128})
	equal(t, s.Guards, defaultGuards)
	equal(t, s.OwnGuards, receipts.Guards{})
}

func TestModelsThatAreNotFiles(t *testing.T) {
	for _, text := range []string{
		"args: -hf org/otter-GGUF:Q4_K_M",
		"env: {LLAMA_ARG_HF_REPO: org/otter}",
		"matrix: {-hf: [org/a, org/b]}",
		"engines: {remote: {url: 'http://127.0.0.1:8080'}}",
		"engines: {vllm: {api: openai, command: 'vllm serve org/otter --port {port}'}}",
	} {
		equal(t, parse(t, text).Expand()[0].Model, "")
	}
}

func TestSettings(t *testing.T) {
	t.Setenv("HOME", "/home/u")
	t.Setenv("KEY", "s3 cret")
	s := parse(t, `
x-shared: &shared {args: --mlock, env: {A: 1.0}}
model: ~/m.gguf
args: |
  -ot 'blk\.(1|2)\.=CPU' \
  --api-key "$KEY"   # a comment
  --mmproj ~/p.gguf -C 0xffff
engines:
  a: B=2 numactl -N0 ./llama-server
  b: {<<: *shared, command: [~/b, 010], api_key: $KEY, env: {A: on, P: "${KEY}$$"}, flags: {slots: "--slots {}"}}
guards: {max_vram: 1.5GiB, min_free_ram: off, stall_timeout: 90s}
probes: {speed: {precision: 2%}, retrieval: , tasks: off}
slurm: {time: 8:00:00, options: --mem 60G}
corpus: notes.txt
`)
	a, b := s.Engines[0], s.Engines[1]
	equal(t, s.Args, receipts.Words{"-ot", `blk\.(1|2)\.=CPU`, "--api-key", "s3 cret", "--mmproj", "/home/u/p.gguf", "-C", "0xffff"})
	equal(t, []any{a.Command, a.Env}, []any{receipts.Words{"numactl", "-N0", "./llama-server"}, Env{"B": "2"}})
	equal(t, []any{b.Command, b.Args, b.APIKey}, []any{receipts.Words{"/home/u/b", "010"}, receipts.Words{"--mlock"}, "s3 cret"})
	equal(t, b.Env, Env{"A": "on", "P": "s3 cret$"})
	equal(t, b.Flags["slots"], receipts.Words{"--slots", "{value}"})
	equal(t, s.OwnGuards, receipts.Guards{MaxVRAM: 1536, StallTimeout: 90})
	equal(t, []receipts.MiB{s.Guards.MinFreeRAM, s.Guards.MinFreeVRAM}, []receipts.MiB{0, defaultGuards.MinFreeVRAM})
	equal(t, []any{s.Probes.Speed.Repeats, s.Probes.Retrieval != nil, s.Probes.Tasks == nil}, []any{0, true, true})
	equal(t, s.Slurm, Slurm{Time: "8:00:00", Options: receipts.Words{"--mem", "60G"}})
	equal(t, s.Corpus, []receipts.Path{"/sweeps/notes.txt"})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "model: m\nargs: -a 1\n  -b 2\nmatrix:\n  ubatch: [128, 256]\n"
	for _, text := range []string{
		"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"```yaml\n" + clean + "```\n",
		"---\n" + clean + "---\n",
		strings.ReplaceAll(clean, " ", "\u00a0"),
		strings.ReplaceAll(clean, "-a 1", `-a 1 \`),
		strings.ReplaceAll(clean, ", ", ","),
	} {
		s := parse(t, text)
		equal(t, s.Args, receipts.Words{"-a", "1", "-b", "2"})
		equal(t, listing(s), []string{"llama-server ubatch=128", "llama-server ubatch=256"})
	}
}

func TestEachRefIsAnEngine(t *testing.T) {
	s := parse(t, `
model: m.gguf
engines:
  fork: {source: {repo: ../fork, ref: [main, 1.10], build: make, binary: bin/llama-server}}
  one: {source: {repo: "git@example.org:a/b", build: make, binary: bin/llama-server}}
include: [{engine: fork}]`)
	equal(t, listing(s), []string{"fork@main", "fork@1.10"})
	var sources []string
	for _, e := range s.Engines {
		sources = append(sources, e.Source.Repo+" "+e.Source.Ref)
	}
	equal(t, sources, []string{"/fork main", "/fork 1.10", "git@example.org:a/b HEAD"})
}

func TestAllMistakesAtOnce(t *testing.T) {
	_, err := Parse("night.yaml", []byte(`model: m.gguf
matirx: {}
matrix:
  contxt: 8k
  kv: [f16, q8_O]
exclude:
  - ubatc > 2k
guards: {max_vram: 20}
`))
	if typed := (*Error)(nil); !errors.As(err, &typed) {
		t.Fatalf("got %v", err)
	}
	lines := strings.Split(err.Error(), "\n")
	want := []string{`night.yaml:2: unknown key "matirx"; did you mean "matrix"?`, `night.yaml:4: unknown axis "contxt"; did you mean "context"?`,
		`night.yaml:5: matrix.kv: unknown cache type "q8_O"; did you mean "q8_0"?`,
		`night.yaml:7: exclude: in "ubatc > 2k": unknown name ubatc; did you mean "ubatch"?`, `night.yaml:8: guards.max_vram: "20" is not a size`}
	if len(lines) != len(want) {
		t.Fatal(err)
	}
	for i := range want {
		if !strings.HasPrefix(lines[i], want[i]) {
			t.Errorf("got %s\nwant %s", lines[i], want[i])
		}
	}
}

func TestMistakes(t *testing.T) {
	bomb := "x-0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for _, n := range "123456789" {
		bomb += "x-" + string(n) + ": &a" + string(n) + " [" + strings.Repeat("*a"+string(n-1)+", ", 9) + "]\n"
	}
	for text, want := range map[string]string{
		"rounds: 1.5":                                         `:2: rounds: "1.5" is not a whole number`,
		"rounds: 0":                                           "at least 1",
		"model: b":                                            `:2: "model" is already set on line 1`,
		"context: 8k":                                         "put it under matrix",
		"---\nmodel: b":                                       "second YAML document",
		"matrix:\n\tkv: f16":                                  "not tabs",
		`args: "-ot blk\.1=CPU"`:                              "single quotes",
		"args: -ot blk.(1|2)=CPU":                             "quote any word",
		"args: >\n  -ngl 99 # all\n  -fa on":                  "start the text with |",
		"args: >\n  # -a\n  -b\n\n  -c":                       "start the text with |",
		"exclude: [kv == 'Q8_0']":                             `did you mean "q8_0"`,
		"exclude: [flash_attn != 'false']":                    `write "off"`,
		"args: -t $(nproc)":                                   "never run",
		"args: -m $LLAMASWEEP_UNSET":                          "$LLAMASWEEP_UNSET is not set",
		"args: --x {1..99999999999}":                          "single quotes",
		"engines: {a: {command: a, args: -m b.gguf}}":         ":2: engines.a.args: -m would be replaced",
		"args: -hf org/repo":                                  "args: -hf would replace the model key",
		"args: –ngl 99":                                       "typographic",
		"args: [-ngl 99]":                                     "one word",
		"args: [--a, null]":                                   "has no value",
		"env: [A=1]":                                          `"key: value" pairs`,
		"matrix: {ctx: 8k}":                                   `did you mean "context"`,
		"matrix: {engine: [a]}":                               "cannot be an axis",
		"matrix: {kv: []}":                                    "has no values",
		"matrix: {kv: 'f16, q8_0'}":                           "write a list",
		"matrix: {ubatch: '512, 1024'}":                       "write a list",
		"matrix: {ubatch: 0..4}":                              "at least 1",
		"matrix: {context: 8k..32k}":                          "needs a step",
		"matrix: {threads: 1..8 step 0}":                      "step must be at least 1",
		"matrix: {--temp: 0.1..0.9}":                          "whole numbers",
		"matrix: {-ts: [[3,1], [1,1]]}":                       "quote a value that starts with [",
		"matrix: {-ts: [3,1]}":                                "3,1 is ambiguous",
		"matrix: {context: [8,192, 16,384]}":                  "16,384 is ambiguous",
		"matrix:\n  --threads: 8, 12":                         "write a list as [8, 12]",
		"draft_model: “a.gguf”":                               "typographic quote",
		"matrix: {args: [--mlock]}":                           "maps a label",
		"matrix: {load_mode: mmpa}":                           `did you mean "mmap"`,
		"matrix: {threads: 1..1000, -a: 1..101}":              "101000 cases",
		"matrix: {--seed: 1..9999999999999}":                  "9999999999999 cases",
		"exclude: [kv == q8_0]":                               `quote it: "q8_0"`,
		"exclude: [context = 8k]":                             "cannot read",
		"exclude: [kv > 3]":                                   "mismatched types text and int",
		"exclude: [context]":                                  "expected bool",
		"exclude: [engine == 'llama-srver']":                  `did you mean "llama-server"`,
		"exclude: [outcome == 'ok']":                          "not known before a run",
		"exclude:\n- !(mtp) ":                                 "leading !",
		"include: [{engine: ik}]":                             `unknown engine "ik"`,
		"include: [{args: fast}]":                             `no args labelled "fast"`,
		"include: [{baseline: true, mtp: [0, 1]}]":            "one case",
		"include: [{baseline: true}, {baseline: true}]":       "already marks",
		"engines: {a: {args: -x}}":                            "needs a command",
		"engines: {a: {url: 'localhost:80'}}":                 "url must look like",
		"engines: {a: {command: x, api: opnai}}":              `did you mean "openai"`,
		"engines: {a: 'x --port {prot}'}":                     `no axis for {prot}; did you mean "port"`,
		"engines: {a: {source: {repo: r, binary: b}}}":        `needs "build"`,
		"probes: {sped: {}}":                                  `did you mean "speed"`,
		"probes: {speed: off}":                                "nothing to measure",
		"probes: {speed: {depths: [150%]}}":                   "0% to 100%",
		"probes: {speed: {depths: 0}}":                        "above 0",
		"probes: {speed: {where: mpt > 0}}":                   `did you mean "mtp"`,
		"probes: {fidelity: {reference: kv == f16}}":          "quote it",
		"guards: {stall_timeout: 30}":                         "not a duration",
		"guards: {stall_timeout: -1m}":                        "at least 0",
		"goal: {maximize: decode, prompt: 8k}":                "not both",
		"exclude: [" + strings.Repeat("mtp > 1, ", 201) + "]": "201 expressions are over the limit",
		"x-a: &a [*a]":                                        "refers to itself",
		bomb:                                                  "limit of 4 MiB",
		"#" + strings.Repeat(" ", MaxFileBytes):               "limit of 1 MiB",
		"args: " + strings.Repeat("${a:-", 200_000) + "xx":    "nesting is deeper",
	} {
		_, err := Parse("f", []byte("model: m\n"+text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%.60q: got %.300v, want only %q", text, err, want)
		}
	}
	for text, want := range map[string]string{"": "empty", "rounds: 2": "no model", "llama-server -m a": "pairs"} {
		if _, err := Parse("f", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
