package pasted

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func input(text, name string) Input {
	return Input{
		Data: []byte(text), Name: name, Dir: "/cwd", Path: "/home/u/.config/systemd/user/llm.service",
		LookupEnv:  func(name string) (string, bool) { return map[string]string{"HOME": "/home/u"}[name], name == "HOME" },
		Processors: 12,
		ReadFile: func(path string) ([]byte, error) {
			if path == "/cwd/venv" {
				return []byte("hash -r\nexport OMP_Z=2\r\nif x; then export PS1=a; fi\n"), nil
			} else if path == "/cwd/long" {
				return []byte("#" + strings.Repeat("-", 600_000)), nil
			} else if path == "/cwd/keys" {
				return []byte("\ufeffexport GGML_X=1 OTHER=2\n"), nil
			} else if path != "/etc/llm.env" {
				return nil, os.ErrNotExist
			}
			return []byte("\ufeffMORE=\"-t 6 --jinja\"\n# tuning\nN=9000\n"), nil
		},
		Option: func(key string) (Option, error) {
			return map[string]Option{"c": {"-c", true}, "fa": {"-fa", true}, "model": {"--model", true},
				"override-tensor": {"-ot", true},
				"n-cpu-moe":       {"--n-cpu-moe", true}, "kvu": {"-kvu", false}, "mmap": {"--mmap", false}, "no-mmap": {"--no-mmap", false}}[key], nil
		},
	}
}

// show writes a command as "dir: env ; program ; args", with | between words and
// <NAME> for an unknown variable.
func show(c *Command) string {
	text := fmt.Sprintf("%s: %s ; %s ; %s", c.Dir, strings.Join(c.Env, "|"), strings.Join(c.Program, "|"), strings.Join(c.Args, "|"))
	for name := range c.Unknown {
		text = strings.ReplaceAll(text, Variable(name), "<"+name+">")
	}
	return text
}

var readable = []struct{ text, name, want string }{
	{text: `A=1 env B="x y" nice -n -5 bin/llama-server -m a.gguf --cache-ram -1 >log 2>&1 &`,
		want: "/cwd: A=1|B=x y ; nice|-n|-5|bin/llama-server ; -m|a.gguf|--cache-ram|-1"},
	{text: "$ llama-server -m ~/a.gguf \\ \r\n -ot \"b\\.1=CPU\" -ot c\\.2=CPU -ot 'd\\.(3|4)=CPU' -c $((4*1024)) | tee log\r\n",
		want: `/cwd:  ; llama-server ; -m|/home/u/a.gguf|-ot|b\.1=CPU|-ot|c.2=CPU|-ot|d\.(3|4)=CPU|-c|4096`},
	{text: "\ufeffI run this:\n```bash\nllama serve -hf o/r:Q4\n  -fa\n  -c 0\n```\nIt's slow.", want: "/cwd:  ; llama|serve ; -hf|o/r:Q4|-fa|-c|0"},
	{text: "> `./fork -m a.gguf \\\n> -rtr`", want: "/cwd:  ; ./fork ; -m|a.gguf|-rtr"},
	{text: "systemd-run --unit llama-server llama-server-cuda -m a", want: "/cwd:  ; systemd-run|--unit|llama-server|llama-server-cuda ; -m|a"},
	{text: `#!/bin/bash
pkill llama-server || true
cd "$(dirname "$0")/.." && export GPU=1
STAMP=$(date); : "${CTX:=2048}"
ARGS=(-m "my model.gguf"); ARGS+=(-c "${1:-$CTX}")
if [ -z "$QUIET" ]; then LOG=1; fi
exec ./llama-server "${ARGS[@]}" --api-key "$KEY" -lv $LOG -t $(nproc) "$@"`,
		want: "/home/u/.config/systemd: GPU=1 ; ./llama-server ; -m|my model.gguf|-c|2048|--api-key|<KEY>|-lv|<LOG>|-t|12"},
	{text: "llama-server -m a -c $((N*2))", want: "/cwd:  ; llama-server ; -m|a|-c|<line:1>"},
	{text: "case $1 in\n a) C=1; llama-server -m a -c $C;;\n b) C=2; llama-server -m b -c $C;;\nesac", name: "3", want: "/cwd:  ; llama-server ; -m|b|-c|2"},
	{text: `D="$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")" &>/dev/null && pwd)"; E=$(dirname "$(readlink -f "$0")"); F=$(ls)
pushd /a; pushd b; popd; llama-server -m $D/m -md $E/../n -a $F`,
		want: "/a:  ; llama-server ; -m|/home/u/.config/systemd/user/m|-md|/home/u/.config/systemd/user/../n|-a|<line:1>"},
	{text: "C=1\nup() { M=$1; shift; llama-server -m $M -c $C \"$@\"; }\nC=2\ncase $1 in a) up a;; again) up a;; b) up b -t 3;; esac", name: "2.2",
		want: "/cwd:  ; llama-server ; -m|b|-c|2|-t|3"},
	{text: "C=1\nup() { llama-server -m a -c $C; }\nC=2\n\"$@\"", want: "/cwd:  ; llama-server ; -m|a|-c|2"},
	{text: "export L=/a:$L K=$K\nif x; then export G=0; fi\nllama-server -m a", want: "/cwd: L=/a:|K=<K>|G=<G> ; llama-server ; -m|a"},
	{text: "set -a; LLAMA_ARG_X=1; . /etc/llm.env; set +a; GGML_Y=1; source keys; source venv; llama-server -m a -c ${N:-1}",
		want: "/cwd: LLAMA_ARG_X=1|MORE=-t 6 --jinja|N=9000|GGML_X=1|OTHER=2|OMP_Z=2 ; llama-server ; -m|a|-c|9000"},
	{text: `export "A=1" $(cat more); HOME=/h; B=2; llama-server -m a`, want: "/cwd: A=1|<line:1>=|HOME=/h ; llama-server ; -m|a"},
	{text: "A=1 B=2; export B\nx && export A\ny && unset B\nllama-server -m a", want: "/cwd: B=<B>|A=<A> ; llama-server ; -m|a"},
	{text: "C=1\nf() { x && return; C=2; }\nf; D=3\nllama-server -m a -c $C -t $D", want: "/cwd:  ; llama-server ; -m|a|-c|<C>|-t|3"},
	{text: "f() { x && shift; llama-server -m $1; }; f a b", want: "/cwd:  ; llama-server ; -m|<line:1>"},
	{text: "f() { local C=2; D=$C; }\nC=1; f; eval E=3\nllama-server -m a -c $C -t $D -b $E", want: "/cwd:  ; llama-server ; -m|a|-c|1|-t|2|-b|3"},
	{text: "A=1 B=1 C=1 D=1\nif A=2; then :; fi; ((B*=2)); x && eval C=2; ((D<=2))\nllama-server -m $A $B $C $D", want: "/cwd:  ; llama-server ; -m|<A>|<B>|<C>|1"},
	{text: "if x; then f() { C=1; }; else f() { C=2; }; fi; f\nllama-server -m $C", want: "/cwd:  ; llama-server ; -m|<C>"},
	{text: "x && set -a\nA=1\nset +a\nB=1\nllama-server -m a", want: "/cwd: A=<A> ; llama-server ; -m|a"},
	{text: "pidof llama-server && exit\ntail -f llama-server.log &\nscreen -L -dmS llm numactl -N0 llama-server -m a", want: "/cwd:  ; numactl|-N0|llama-server ; -m|a"},
	{text: `A=1 tmux new-session -d -s llm "cd /b && llama-server -m 'a b' -c $N"`, want: "/b: A=1 ; llama-server ; -m|a b|-c|<N>"},
	{text: `C="llama-server -m 'a b'"; echo $C; eval $C`, want: "/cwd:  ; llama-server ; -m|a b"},
	{text: "docker run -dit --name x -p 80:80 --gpus all -e K=1 -e LLAMA_ARG_X=2 -v ./m:/m img -m /m/a.gguf -e",
		want: "/cwd: LLAMA_ARG_X=2 ; docker|run|--rm|--name|llamasweep-{port}|--gpus|all|-e|K=1|-v|/cwd/m:/m|-p|{port}:8080|img ; -m|/m/a.gguf|-e"},
	{text: "podman run --network host img -m a",
		want: "/cwd:  ; podman|run|--rm|--name|llamasweep-{port}|--network|host|img ; -m|a"},
	{text: "@echo off\r\nset \"M=D:\\new models\\t.gguf\"\r\nset CUDA_VISIBLE_DEVICES=1\r\nrem it's on\r\nstart \"llama-server\" .\\llama-server.exe ^\r\n -m \"%m%\" -c %CTX% ^\r\n --json \"{\\\"a\\\":1}\"\r\npause",
		want: `/cwd: CUDA_VISIBLE_DEVICES=1|M=/mnt/d/new models/t.gguf ;  ; -m|/mnt/d/new models/t.gguf|-c|<CTX>|--json|{"a":1}`},
	{text: "PS C:\\x> & .\\b\\llama-server.exe `\n -m .\\m\\a.gguf -ot \"b\\.1$=CPU\"\n--json '{\\\"a\\\": 1}'", want: `/cwd:  ;  ; -m|./m/a.gguf|-ot|b\.1$=CPU|--json|{"a": 1}`},
	{text: `
macros: {n: 1, the-bin: "/b/llama-server-x --port ${PORT}", size: "-c ${n}"}
models:
  other: {cmd: x}
  mine:
    macros: {n: 2}
    env: [A=1]
    cmd: |
      ${the-bin} \
      # ${unused}
      -m '${env.HOME}/a b' ${size} -ot (1|2)=CPU -a ${MODEL_ID} --api-key ${env.KEY}`, name: "mine",
		want: "/cwd: A=1 ; /b/llama-server-x ; --port|8080|-m|/home/u/a b|-c|2|-ot|(1|2)=CPU|-a|mine|--api-key|<KEY>"},
	{text: "[Service]\nEnvironmentFile=/etc/llm.env\nEnvironment=N=1 \"S=a b\"\nWorkingDirectory=~\nExecStart=-%h/llama-server \\\n# off\n -c ${N} -a ${S} -ot b\\.1=CPU $MORE ${GONE}",
		want: `/home/u: S=a b|MORE=-t 6 --jinja|N=9000 ; /home/u/llama-server ; -c|9000|-a|a b|-ot|b\.1=CPU|-t|6|--jinja|<GONE>`},
	{text: "[Service]\nEnvironment=N=7\nExecStart=/bin/bash -lc 'cd /b && exec ./llama-server -c $N -m ${M}'", want: "/b: N=7 ; ./llama-server ; -c|7|-m|<M>"},
	{text: "version = 1\n[*]\nfa = on ; note\nkvu = on\nc = 1\n[o/r:Q8_0]\nc = 2\nno-mmap = 0\nLLAMA_ARG_X = 0\nload-on-startup = true\n[w]\nmodel = w", name: "o/r:Q8_0",
		want: "/cwd: LLAMA_ARG_X=0 ;  ; -hf|o/r:Q8_0|-fa|on|-kvu|-c|2|--mmap"},
}

func TestRead(t *testing.T) {
	for _, c := range readable {
		command, err := Read(input(c.text, c.name))
		if err != nil {
			t.Errorf("%s\n%v", c.text, err)
		} else if got := show(command); got != c.want {
			t.Errorf("%s\ngot  %q\nwant %q", c.text, got, c.want)
		}
	}
}

func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     "no command in it",
		"llama-cli -m a.gguf":                  "no command in it",
		"llama-server -m 'a":                   "line 1:17",
		"llama-server –m a":                    "typographic dash",
		"ssh box llama-server -m a":            "over ssh",
		"llama-server -m a\nllama-server -m b": "--name: 1, 2",
		"GGUF\x03\x00\x00":                     "not UTF-8 text",
		"services:\n  a: {image: x}":           "no command in it",
		"models: {a: {cmd: x -m a.gguf}, c: {cmd: z}, b: {cmd: y -m b.gguf}}":          "--name: a, b",
		"models: {a: {cmd: '${a}', macros: {a: '${a}'}}}":                              "refers to itself",
		"models: {a: {cmd: '${a}', macros: {a: '" + strings.Repeat("${a}", 9) + "'}}}": "limit of 1 MiB",
		"A=x\n" + strings.Repeat("A=$A$A\n", 60):                                       "limit of 1 MiB",
		". long; . long":                                                               "limit of 1 MiB",
		"export" + numbered(" V%d=1", 1001):                                            "exports over 1000 variables",
		"@echo off\n" + numbered("set V%d=1 & ", 2001):                                 "over 2000 statements",
		"f() { f; }; f": "over 2000 statements",
		strings.Repeat("eval ", 9) + "llama-server -m a": "quoted within more than 3",
		"[a]\nnope = 1": `line 2: the server has no flag for the key "nope"`,
		"[a]\nkvu = 3":  "is a switch",
	} {
		if _, err := Read(input(text, "")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range readable {
		f.Add(c.text, c.name)
	}
	f.Fuzz(func(t *testing.T, text, name string) {
		if c, err := Read(input(text, name)); err == nil && c == nil {
			t.Fatal("neither a command nor an error")
		}
	})
}
