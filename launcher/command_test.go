package launcher

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"llamasweep/internal/enginetest"
	"llamasweep/launcher/gguf/synth"
	"llamasweep/launcher/internal/fixture"
)

func TestIdentity(t *testing.T) {
	dir, sharded := t.TempDir(), synth.Plain()
	sharded.Shards = 2
	model, moved := enginetest.Model(t, sharded), enginetest.Model(t, sharded)
	for name, text := range map[string]string{"a": "one", "copy": "one", "b": "two"} {
		fixture.WriteFile(t, filepath.Join(dir, name), text)
	}
	e := inspect(t, Spec{Command: []string{enginetest.Server(t, enginetest.Newest)}, Dir: dir})
	const same, kin, apart = "the same case", "one family", "unrelated"
	for _, test := range [][5]string{
		{"-c 512 -t 2", "", "--threads 2", "context=512", same},
		{"--cache-ram 0", "", "", "mtp=0", same},
		{"--host 0.0.0.0 --port 1 -a name", "", "", "", same},
		{"--api-key first", "", "--api-key second", "", same},
		{"--chat-template-file a", "", "--chat-template-file " + filepath.Join(dir, "copy"), "", same},
		{"--lora-scaled a:0.5", "", "--lora-scaled copy:0.5", "", same},
		{"", "context=512 kv=f16 ubatch=4096 n_cpu_moe=1", "-ngl 3", "context=1024 kv=q8_0 n_cpu_moe=2", kin},
		{"--chat-template-file a", "", "--chat-template-file b", "", apart},
		{"--lora-scaled a:0.5", "", "--lora-scaled a:1", "", apart},
		{"-ot x=CPU -ot y=CPU", "", "-ot y=CPU -ot x=CPU", "", apart},
		{"-ot x=CPU -ncmoe 1", "", "-ncmoe 1 -ot x=CPU", "", apart},
		{"--mmap", "", "--no-mmap", "", apart},
		{"", "threads=1", "", "threads=2", apart},
	} {
		a, b := fixture.Must(e.Command(recipe(model, "--fit off "+test[0], test[1])))(t).Case, fixture.Must(e.Command(recipe(moved, "--fit off "+test[2], test[3])))(t).Case
		got := map[[2]bool]string{{true, true}: same, {false, true}: kin, {false, false}: apart}[[2]bool{a.ID == b.ID, a.Family == b.Family}]
		if got != test[4] {
			t.Errorf("%q: they are %s", test, got)
		}
	}
	c := fixture.Must(e.Command(recipe(model, "--fit on --chat-template-file a --log-file b", "")))(t)
	if len(c.Model.Files) != 2 || len(c.Case.Files) != 1 || c.Case.Files[0].Bytes != 3 || c.Case.Family != "" {
		t.Errorf("model %+v, case %+v", c.Model.Files, c.Case)
	}
}

func TestPinsAreOursAndAskForNothing(t *testing.T) {
	model := enginetest.Model(t, synth.Plain())
	old, engine := build(t, 6441), build(t, 7700)
	command := func(args string) Command { return fixture.Must(engine.Command(recipe(model, args, "")))(t) }
	PinDifferences([]*Engine{engine})
	alone, byHand := command(""), command("-np 1 -fit off -ndio")
	if len(alone.Case.Serve) != 3 || alone.Case.Pinned != nil || alone.Slots != nil {
		t.Errorf("one engine: %+v", alone.Case)
	}
	PinDifferences([]*Engine{engine, old})
	c := command("")
	if got := strings.Join(c.Case.Pinned, " "); got != "--parallel 1 --fit off --no-direct-io" || got != strings.Join(c.Case.Serve[3:], " ") {
		t.Errorf("two engines: %+v", c.Case)
	}
	if c.Case.Asked.Slots != nil || *c.Slots != 1 || c.Case.ID != byHand.Case.ID {
		t.Errorf("a pin should make the same case as the flag, and ask for nothing: %+v", c.Case)
	}
}

func TestDraftModelChoosesItsKind(t *testing.T) {
	e := build(t, enginetest.Newest)
	write := func(architecture string, tensors ...synth.Tensor) string {
		path := filepath.Join(t.TempDir(), "draft.gguf")
		if err := synth.WriteFile(path, []synth.Key{{Name: "general.architecture", Value: architecture}}, tensors); err != nil {
			t.Fatal(err)
		}
		return path
	}
	for path, want := range map[string]string{
		enginetest.Model(t, synth.Plain()): "", "absent.gguf": "", write("dflash"): "draft-dflash", write("eagle3"): "draft-eagle3",
		enginetest.Model(t, synth.MTP()): "draft-mtp",
	} {
		if got := e.specTypeOf(path); got != want {
			t.Errorf("%s is made for %q, not %q", path, got, want)
		}
	}
}

func TestEnvironmentInIdentity(t *testing.T) {
	model := enginetest.Model(t, synth.Plain())
	id := func(name, value string, inherited bool) string {
		r := recipe(model, "", "")
		if inherited {
			t.Setenv(name, value)
			defer os.Unsetenv(name)
		} else {
			r.Env = map[string]string{name: value}
		}
		return fixture.Must(build(t, enginetest.Newest).Command(r))(t).Case.ID
	}
	for _, test := range []struct {
		name              string
		inherited, counts bool
	}{
		{"GGML_OP_OFFLOAD_MIN_BATCH", true, true}, {"CUDA_VISIBLE_DEVICES", true, false}, {"LLAMA_ARG_THREADS", true, false},
		{"EDITOR", true, false}, {"CUDA_VISIBLE_DEVICES", false, true}, {"MAX_TOKENS", false, true}, {"HF_TOKEN", false, false},
	} {
		if differ := id(test.name, "1111", test.inherited) != id(test.name, "2222", test.inherited); differ != test.counts {
			t.Errorf("%+v", test)
		}
	}
}

func TestServeAndPlaceholders(t *testing.T) {
	model, server := enginetest.Model(t, synth.Plain()), enginetest.Server(t, enginetest.Newest)
	e := inspect(t, Spec{
		Command: []string{"nice", "-n", "5", server, "-t", "9", "--undocumented"},
		Axes:    map[string][]string{"keep": {"--keep"}, "full": {"--swa-full"}, "rules": {"-ot", "blk.{value}=CPU"}},
	})
	c := fixture.Must(e.Command(recipe(model, `--port 80 --chat-template-kwargs {"a":{"b":{n}}}`, "threads=2 keep=7 full=true rules=3 n=1")))(t).Case
	both := "nice -n 5 " + server + " --model " + model + ` --threads 2 --undocumented --chat-template-kwargs {"a":{"b":1}}` +
		" --keep 7 --swa-full -ot blk.3=CPU "
	if got := strings.Join(c.Serve, " "); got != both+"--port 80" || c.Skip != "" {
		t.Errorf("serve %s, skip %s", got, c.Skip)
	}
	if got := strings.Join(c.Argv, " "); got != both+"--cache-ram 0 --no-context-shift --verbosity 4 --host 127.0.0.1 --port {port} --alias {alias}" {
		t.Errorf("argv %s", got)
	}
}

func TestModels(t *testing.T) {
	e, model := build(t, enginetest.Newest), enginetest.Model(t, synth.Plain())
	if c := fixture.Must(e.Command(recipe("", "-hf org/repo:Q4_K_M", "")))(t); c.Model.Name != "org/repo:Q4_K_M" || c.Case.Asked.Context != nil {
		t.Errorf("-hf gives %+v", c.Model)
	}
	if c := fixture.Must(e.Command(Recipe{Env: map[string]string{"LLAMA_ARG_MODEL": model}}))(t); c.Model.Layers == 0 {
		t.Errorf("a model in the environment gives %+v", c.Model)
	}
	for want, r := range map[string]Recipe{
		"router": {}, "no such file": {Model: "absent.gguf"}, "is a folder": {Model: t.TempDir()}, "--mmproj": recipe(model, "--mmproj absent.gguf", ""),
	} {
		if _, err := e.Command(r); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", want, err)
		}
	}
}

func TestUnknownFlag(t *testing.T) {
	old, newest := build(t, 6441), build(t, enginetest.Newest)
	c := fixture.Must(newest.Command(recipe(enginetest.Model(t, synth.Plain()), "--draft-min 1 --thread 2", "--mlok=false")))(t)
	if slices.Sort(c.Lacks); !slices.Equal(c.Lacks, []string{"--draft-min", "--mlok", "--thread"}) || c.Case.Skip == "" {
		t.Fatalf("lacks %q, skip %q", c.Lacks, c.Case.Skip)
	}
	for flag, want := range map[string]string{"--draft-min": "<nil>", "--thread": "did you mean --threads?", "--qqqqqqq": "in its command"} {
		if got := fmt.Sprint(UnknownFlag(flag, []*Engine{newest, old})); !strings.HasSuffix(got, want) {
			t.Errorf("%s: %s", flag, got)
		}
	}
}

func TestOpenAICommand(t *testing.T) {
	folder := t.TempDir()
	fixture.WriteFile(t, filepath.Join(folder, "model.safetensors"), "weights")
	vllm := fixture.WriteFile(t, filepath.Join(t.TempDir(), "vllm"), "#!/bin/sh\nexit 1\n")
	for command, want := range map[string]string{
		"serve {model} --port {port} --len {context}":     "serve " + folder + " --port {port} --len 512 --own 1 --host 127.0.0.1",
		"{model} --host=0.0.0.0 --port={port} {context}":  folder + " --host=127.0.0.1 --port={port} 512 --own 1",
		"{model} --port 8000 --api-key hunter2 {context}": "the engine's command needs {port}, so that each launch gets a free one",
	} {
		r := recipe(folder, "-ngl 99", "context=512")
		r.Args[1] = []string{"--own", "1"}
		c, err := inspect(t, Spec{API: OpenAIAPI, Command: append([]string{vllm}, strings.Fields(command)...)}).Command(r)
		if got := fmt.Sprint(err); err != nil && got != want {
			t.Errorf("%s: %s", command, got)
		} else if err == nil && (strings.Join(c.Case.Argv[1:], " ") != want || *c.Case.Asked.Context != 512 || len(c.Model.Files) != 1) {
			t.Errorf("%s: %q, %+v", command, c.Case.Argv, c.Model)
		}
	}
}

func TestRedactionLeavesIdentityAlone(t *testing.T) {
	command := func(args string) Command {
		e := inspect(t, Spec{API: OpenAIAPI, Command: []string{"true", "{port}"}})
		c := fixture.Must(e.Command(Recipe{Args: [][]string{nil, strings.Fields(args)}}))(t)
		if !strings.HasSuffix(strings.Join(c.argv, " "), args) {
			t.Errorf("%s is run as %q", args, c.argv)
		}
		return c
	}
	for format, want := range map[string]struct{ shown, counts bool }{
		"--hf-token=%s": {}, "-e HF_TOKEN=%s": {}, "--url https://me:%s@host/m": {}, `--config {"api_key":"%s"}`: {},
		"-e ROUTING_KEY=%s": {counts: true}, "--override-kv tokenizer.ggml.add_bos_token=bool:%s": {true, true},
	} {
		a, b := command(fmt.Sprintf(format, "xyz")).Case, command(fmt.Sprintf(format, "uvw")).Case
		if strings.Contains(strings.Join(a.Argv, " "), "xyz") != want.shown || (a.ID != b.ID) != want.counts {
			t.Errorf("%s: %q, with ids %s and %s", format, a.Argv, a.ID, b.ID)
		}
	}
	const args = "--name llamacpp --folder /srv/llamacpp/a"
	before := command(args).Case
	t.Setenv("DB_PASSWORD", "llamacpp")
	if after := command(args).Case; after.ID != before.ID || !strings.HasSuffix(strings.Join(after.Argv, " "), "--name <redacted> --folder /srv/llamacpp/a") {
		t.Errorf("an inherited secret changed the case to %s, %q", after.ID, after.Argv)
	}
}

// BenchmarkCommand plans the largest sweep allowed, and keeps every case.
func BenchmarkCommand(b *testing.B) {
	const cases = 100_000
	e := build(b, enginetest.Newest)
	r := recipe(enginetest.Model(b, synth.MTP()), "-ngl 99 -fa on -t 14 -b 8192", "context=0 n_cpu_moe=0 kv=q8_0 ubatch=2048 mtp=2 --threads=12")
	var before, after runtime.MemStats
	var commands []Command
	runtime.GC()
	runtime.ReadMemStats(&before)
	for b.Loop() {
		commands = make([]Command, cases)
		for i := range commands {
			r.Axes[0].Value, r.Axes[1].Value = strconv.Itoa(256*(1+i/100)), strconv.Itoa(i%100)
			commands[i] = fixture.Must(e.Command(r))(b)
		}
	}
	runtime.GC()
	runtime.ReadMemStats(&after)
	b.ReportMetric(float64(after.HeapAlloc-before.HeapAlloc)/float64(len(commands)), "kept-B/case")
	runtime.KeepAlive(commands)
}
