package pasted

import (
	"slices"
	"strings"
	"testing"
)

// rewrite gives an entry some flags, and takes away those that are named after a "!".
func rewrite(text string, index int, flags string) (string, error) {
	set, gone, _ := strings.Cut(flags, "!")
	want := FlagsOf(strings.Fields(set), nil)
	var keys []string
	for _, use := range usesIn(slices.Concat(strings.Fields(gone), strings.Fields(set))) {
		keys = append(keys, keyOf(use[0]))
	}
	data, err := Rewrite(input(text, ""), index, want, keys)
	return string(data), err
}

// In these texts, «old→new» marks all that a rewrite may change.
var rewrites = []struct {
	index       int
	flags, text string
}{
	{0, "--ubatch-size 2048 --n-cpu-moe 10 --threads 6 ! --no-mmap", `#!/bin/sh
# -ub 512 was fine
exec llama-server \
  -m a.gguf -b 512 -ub «512→2048» \
«  --no-mmap \
→»  -ncmoe «16→10»« → \
  --threads 6 »"$@" > log`},
	{0, "-t 2 ! --mlock", "llama-server -m a.gguf \\\n  -t «8→2»« \\\n  --mlock→»\necho done\n"},
	{0, "-c 8192 -ub 64 -t 3 -b 128", `C=${1:-«4096→8192»}; U=«512→64» T=8
echo "ubatch $U"; make -j $T
llama-server -m a.gguf -c $C -ub "$U" -t «$T→3» -b «$((2 * (1 + 1)))→128»`},
	{0, "-t 3", "llama-server -m a.gguf -t «$(nproc)→3»"},
	{0, "-ub 64 ! --no-mmap", "A=(\n  -m a.gguf\n«  --no-mmap\n→»  -t 4 # cores\n)\nllama-server \"${A[@]}\"«→ -ub 64»"},
	{1, "-ncmoe 2 -t 1", "ALL='-ncmoe 9 -t 4'\nllama-server -m a.gguf $ALL &\nllama-server -m b.gguf «$ALL→-ncmoe 2 -t 1»"},
	{0, "-ub 64 -ot a|b=CPU", `tmux new -d "llama-server -m a.gguf -ub «512→64 -ot 'a|b=CPU'»"`},
	{0, "-ot a|c=CPU", "@echo off\r\nllama-server.exe -m a.gguf -ot \"«a|b=CPU→a|c=CPU»\"\r\n"},
	{0, "-ot a|c=CPU", "models:\n  a:\n    cmd: \"llama-server -m a.gguf -ot '«a|b=CPU→a|c=CPU»'\"\n"},
	{0, "-ot output=CPU -ot a=CPU", "[a]\nmodel = a.gguf\noverride-tensor = output=CPU«→,a=CPU»\n"},
	{0, "-fa off", "llama-server -m a.gguf« -fa→» -t 1«→ -fa off»"},
	{0, "-c 2 -t 3 ! --mlock", "\ufeff@echo off\r\nset C=«1→2»\r\nllama-server.exe ^\r\n -m a.gguf ^\r\n« --mlock ^\r\n→» -c %C%«→ ^\r\n -t 3»\r\npause\r\n"},
	{0, "-c 2 -t 3", "$c = «1→2»\n& .\\llama-server.exe `\n  -m a.gguf `\n  -c $c«→ `\n  -t 3»\n"},
	{1, "-c 9 -ub 64 -b 7 -t 2", `macros:
  ctx: 4096 # for all
  own: -b «1→7»
  threads: 8
  common: -ub 512 -fa on
models:
  a:
    cmd: llama-server -m a.gguf -c ${ctx} ${common}
  b:
    cmd: |
      llama-server -m b.gguf ${own} -t «${threads}→2»
      # -ub 512
      -c «${ctx}→9»
      ${common}«→
      -ub 64»
    ttl: 512
  speech:
    cmd: whisper-server -t ${threads}
`},
	// A later --n-cpu-moe cannot lower an earlier one, so the macro is written out.
	{0, "-ngl 9 --n-cpu-moe 10", `macros:
  moe: -ncmoe 16
  common: |
    -ngl 99 ${moe}
    # pinned
    --mlock
  base: llama-server --port ${PORT}
models:
  a:
    cmd: |
      ${base} -m a.gguf
      «${common}→-ngl 9 -ncmoe 10
      --mlock»
  b: {cmd: "${base} -m b.gguf ${common}"}
`},
	{0, "--ctx-size 9 --flash-attn off -ncmoe 1 ! -kvu --no-mmap", `[*]
c = 1
kvu = on
n-cpu-moe = 4
[a]
model = a.gguf
«no-mmap = true
→»fa = «on→off» ; note«→
kvu = false
n-cpu-moe = 1
c = 9»

[b]
model = b.gguf
`},
	{0, "-c 9 -ub 64 -t 2", "[Service]\nEnvironment=C=«1→9» LLAMA_ARG_UBATCH=«512→64»\nExecStart=/bin/llama-server -m a.gguf \\\n  -c ${C}«→ \\\n  -t 2»\nRestart=always\n"},
	// A variable takes its line along, unless that sets another.
	{0, "! --cpu-moe --mlock", "«export LLAMA_ARG_CPU_MOE=1\n→»export «LLAMA_ARG_MLOCK=1 →»TZ=UTC\nllama-server -m a.gguf\n"},
	{0, "! --cpu-moe --mlock", "[Service]\nEnvironment=«\"LLAMA_ARG_MLOCK=1\" →»TZ=UTC\n«Environment=\"LLAMA_ARG_CPU_MOE=1\"\n→»ExecStart=/bin/llama-server -m a.gguf\n"},
	{0, "! --cpu-moe", "models:\n  a:\n    cmd: llama-server -m a.gguf\n    env: [«LLAMA_ARG_CPU_MOE=1, →»TZ=UTC]\n"},
	{0, "! --cpu-moe", "models:\n  a:\n    cmd: llama-server -m a.gguf\n«    env: [LLAMA_ARG_CPU_MOE=1]\n→»"},
	{0, "! --cpu-moe", "services:\n  a:\n    image: llama.cpp\n    environment:\n      LLAMA_ARG_MODEL: a.gguf\n«      LLAMA_ARG_CPU_MOE: \"1\"\n→»"},
	{0, "! --cpu-moe --mlock", "docker run «-e LLAMA_ARG_MLOCK=1 →»--rm \\\n«  -e LLAMA_ARG_CPU_MOE=1 \\\n→»  llama.cpp -m a.gguf\n"},
	{0, "! --cpu-moe", "«LLAMA_ARG_CPU_MOE=1 →»llama-server -m a.gguf\n"},
	{0, "-t 2", "[Service]\nEnvironment=LLAMA_ARG_MODEL=a.gguf\nExecStart=/bin/llama-server«→ -t 2»\n"},
	{0, "-c 9 -t 2", "[Container]\nImage=llama.cpp\nExec=-m a.gguf -c «1→9 -t 2»\n"},
	{0, "-c 9 -t 2 ! --mlock", "services:\n  a:\n    image: llama.cpp\n    command: [-m, a.gguf«, \"--mlock\"→», \"-c\", \"«1→9\", \"-t\", \"2»\"]\n"},
	{0, "-c 9 -t 2 ! --mlock", "services:\n  a:\n    image: llama.cpp\n    command:\n      - -m\n      - a.gguf\n«      - --mlock\n→»      - -c\n      - «${C:-}→\"9\"\n      - \"-t\"\n      - \"2\"»\n"},
	{0, "-c 9 -t 2", "services:\n  a:\n    image: llama.cpp«→\n    command: -t 2»\n    environment:\n      LLAMA_ARG_MODEL: a.gguf\n      LLAMA_ARG_CTX_SIZE: «1→9»\n"},
}

// sides returns the two texts that «old→new» marks.
func sides(text string) (before, after string) {
	for i, part := range strings.FieldsFunc(" "+text, func(r rune) bool { return r == '«' || r == '»' }) {
		if i == 0 {
			part = part[1:]
		}
		old, changed, marked := strings.Cut(part, "→")
		if !marked {
			changed = old
		}
		before, after = before+old, after+changed
	}
	return before, after
}

func TestRewriteChangesOnlyTheFlags(t *testing.T) {
	for _, c := range rewrites {
		before, want := sides(c.text)
		if got, err := rewrite(before, c.index, c.flags); got != want {
			t.Errorf("%s: %v\ngot:\n%s\nwant:\n%s", c.flags, err, got, want)
		}
	}
}

func TestRewriteRefusesWhatItCannotProve(t *testing.T) {
	for _, c := range []struct{ text, flags, want string }{
		{"[*]\nc = 1\n[a]\nmodel = a.gguf", "! -c", "turns -c 1 into nothing"},
		{". /etc/llm.env\nf() { llama-server -m a.gguf \"$@\"; }\nf $MORE", "! --jinja", "turns --jinja into nothing"},
		{"llama-server.exe -m C:\\a.gguf", "-m /mnt/c/b.gguf", "into -m /mnt/c/b.gguf"},
		{"\xff\xfel\x00", "-t 1", "UTF-16"},
	} {
		if got, err := rewrite(c.text, 0, c.flags); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %q and %v, want %q", c.text, got, err, c.want)
		}
	}
}

func FuzzRewrite(f *testing.F) {
	for _, c := range rewrites {
		before, _ := sides(c.text)
		f.Add(before, c.flags)
	}
	f.Fuzz(func(t *testing.T, text, flags string) {
		if got, err := rewrite(text, 0, flags); err == nil {
			if _, err := ReadAll(input(got, "")); err != nil {
				t.Fatalf("%q cannot be read: %v", got, err)
			}
		}
	})
}
