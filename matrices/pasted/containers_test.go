package pasted

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

const composeStack = `
name: My Stack
x-gpu: &gpu
  deploy: {resources: {reservations: {devices: [{driver: nvidia, device_ids: ["0", "1"], capabilities: [gpu]}]}}}
services:
  webui: {image: open-webui, environment: [OPENAI_API_BASE_URL=http://chat:8080/v1]}
  vllm: {image: vllm/vllm-openai, command: --model org/repo}
  embed: {image: llama.cpp, command: -m /m/e.gguf --embeddings}
  chat:
    <<: *gpu
    image: llama.cpp:${TAG:-server}
    ports: ["8080:8080"]
    env_file: /etc/llm.env
    environment: {LLAMA_ARG_THREADS: 4, HOME: , ABSENT: }
    ulimits: {memlock: -1}
    ipc: host
    volumes: [./m:/m:ro, ~/t:/t, cache:/c, shared:/s, {type: bind, source: /x, target: /y, read_only: true}]
    command: >
      -m "/m/a b.gguf" -c ${CTX:-4096}
      -ot 'x$$=CPU' -a $NAME
volumes: {cache: , shared: {external: true}}
`

func TestContainersOfComposeAndQuadlet(t *testing.T) {
	const dir, run = "/home/u/.config/systemd/user", "run|--rm|--name|llamasweep-{port}|"
	for text, want := range map[string]string{
		composeStack: dir + `: MORE=-t 6 --jinja|N=9000|LLAMA_ARG_THREADS=4 ; docker|` + run + `--gpus|"device=0,1"|--ulimit|memlock=-1|` +
			`-v|` + dir + `/m:/m:ro|-v|/home/u/t:/t|-v|mystack_cache:/c|-v|shared:/s|-v|/x:/y:ro|--ipc|host|-e|HOME=/home/u|-p|{port}:8080|llama.cpp:server ; ` +
			`-m|/m/a b.gguf|-c|4096|-ot|x$=CPU|-a|<NAME>`,
		"services:\n  a:\n    image: full\n    network_mode: host\n    entrypoint: [/app/llama-server, -t, 2]\n    command: [-hf, o/r]": dir + ":  ; docker|" + run +
			"--network|host|--entrypoint|/app/llama-server|full ; -t|2|-hf|o/r",
		"services: {a: {image: full, command: --server, env_file: [{path: /etc/llm.env}], environment: [LLAMA_ARG_MODEL=/a]}}": dir + ": MORE=-t 6 --jinja|N=9000|LLAMA_ARG_MODEL=/a ; docker|" + run + "-p|{port}:8080|full|--server ; ",
		`[Container]
Image=example/server
PublishPort=8080:8080
Volume=%h/m:/m:Z
Volume=cache.volume:/c
AddDevice=-/dev/dri
Environment=GGML_X=1
PodmanArgs=--ipc host
Exec=llama-server -m /m/a.gguf \
  -c ${CTX}
[Service]
Environment=CTX=9
ExecStartPre=/bin/true`: dir + ": GGML_X=1 ; podman|" + run + "-v|/home/u/m:/m:Z|-v|systemd-cache:/c|--device|/dev/dri|--ipc|host|-p|{port}:8080|example/server|llama-server ; -m|/m/a.gguf|-c|9",
	} {
		if command, err := Read(input(text, "")); err != nil {
			t.Errorf("%s\n%v", text, err)
		} else if got := show(command); got != want {
			t.Errorf("%s\ngot  %s\nwant %s", text, got, want)
		}
	}
}

func TestAShellInsideAContainerIsNamedAsTheCause(t *testing.T) {
	for _, text := range []string{
		`services: {ui: {image: ui}, a: {image: x, entrypoint: [/bin/sh, -c], command: ["exec llama-server -m /a.gguf"]}}`,
		`services: {a: {image: x, command: bash -lc "llama-server -m /a.gguf"}}`,
		"[Container]\nImage=x\nExec=bash -e -c 'llama-server -m /a.gguf'",
		`docker run x bash -lc "llama-server -m /a.gguf"`,
	} {
		if _, err := Read(input(text, "")); err == nil || !strings.Contains(err.Error(), "through a shell") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestEntriesAreToldApart(t *testing.T) {
	const config = `models:
  chat: {cmd: llama-server -m a.gguf, aliases: [gpt]}
  embed: {cmd: llama-server -m e.gguf, env: [LLAMA_ARG_EMBEDDINGS=1]}
  rank: {cmd: llama-server -m r.gguf --reranking}
  speech: {cmd: docker run kokoro}
  coder: {cmd: llama-server -m b.gguf}`
	if names, err := Names(input(config, "")); !slices.Equal(names, []string{"chat", "coder"}) {
		t.Errorf("got %q, %v", names, err)
	}
	if command, err := Read(input(config, "gpt")); err != nil || command.Origin.Name != "chat" {
		t.Errorf("an alias gave %+v, %v", command, err)
	}
	for name, text := range map[string]string{"embed": config, "rank": config, "": "llama-server -m e.gguf --embedding"} {
		if _, err := Read(input(text, name)); !errors.Is(err, ErrNotGenerative) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestTheDigestFollowsTheCommandAndNoSecret(t *testing.T) {
	digest := func(text string) string {
		command, err := Read(input(text, ""))
		if err != nil {
			t.Fatal(err)
		}
		return command.Origin.Digest
	}
	const script = "export HF_TOKEN=first GGML_X=1\n# note\nllama-server -m a -c 1 --api-key first"
	for old, matters := range map[string]bool{"first": false, "note": false, "GGML_X=1": true, "-c 1": true} {
		if changed := digest(strings.ReplaceAll(script, old, old+"2")) != digest(script); changed != matters {
			t.Errorf("changing %s changes the digest: %v", old, changed)
		}
	}
}
