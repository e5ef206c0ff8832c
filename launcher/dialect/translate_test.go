package dialect

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"llamasweep/internal/enginetest"
	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// laterHelp has the layout of upstream's help, and the flags of a build after b9222.
const laterHelp = `----- common params -----

-m,    --model FNAME                    the model
-c,    --ctx-size N                     tokens of context (default: 0, 0 = the model's)
-b,    --batch-size N                   tokens a batch (default: 2048)
-ub,   --ubatch-size N                  tokens a step (default: 512)
-ctk,  --cache-type-k TYPE              type of K
                                        allowed values: f16, q8_0,
                                        f8_e4m3
                                        (default: f16)
-ctv,  --cache-type-v TYPE              type of V
-lm,   --load-mode MODE                 how weights are read; replaces
                                        --no-mmap and --mlock (default: auto)
-ncffn, --n-cpu-ffn N                   layers whose dense weights stay on the CPU
-np,   --parallel N                     slots (default: -1)
-fit,  --fit [on|off]                   adjust what is unset (default: 'on')
--jinja, --no-jinja                     templates (default: enabled)
-lv,   --verbosity N                    - 3: info
                                        - 4: trace
                                        - 5: debug
--metrics                               serve metrics
--spec-draft-model, -md, --model-draft FNAME
                                        the draft model
--spec-draft-hf, -hfd, --hf-repo-draft REPO
                                        the draft model, to download
--spec-draft-n-max N                    depth (default: 3)
--spec-draft-p-min, --draft-p-min P     threshold (default: 0.00)
--spec-type none,draft-simple,draft-eagle3,draft-mtp,draft-dflash,ngram-mod
                                        how to draft
`

// forkHelp has the layout of ik_llama.cpp's help, with its gaps.
const forkHelp = `usage: llama-server [options]

general:

  -m,    --model FNAME            the model
  -md,   --model-draft FNAME      the draft model
  -c,    --ctx-size N             tokens of context (default: 0)
  -np,   --parallel N             slots (default: 1)
  -no-fa, --no-flash-attn         without flash attention
  -fa, --flash-attn (auto|on|off|0|1)
                                  flash attention (default: on)
  -cram-n-min N, --cache-ram-n-min N
                                  a placeholder after each name
  -amb,  --attention-max-batch    takes a number, without saying so
  -draft, --draft-params          takes flags for the draft model
         --embedding(s)           either spelling
         --no-context-shift       never shift
  --context-shift (auto|on|off|0|1)
                                  shifting (default: on)
         --no-mmap                read the weights
         --fit                    place tensors by free memory
  --spec-type SPEC[:k=v,...]      a stage of drafting
                                  types: none, draft, mtp, ngram-mod
                                  --draft-max and -mtp are rejected

export:

  -m,    --model                  listed again, for another program
`

func dialects(t testing.TB) map[string]*Dialect {
	all := map[string]*Dialect{"later": Parse(laterHelp), "fork": Parse(forkHelp), "open": Open()}
	for name, build := range map[string]int{"6441": 6441, "7700": 7700, "8646": 8646, "9222": 9222} {
		help, err := exec.Command(enginetest.Server(t, build), "--help").Output()
		if err != nil {
			t.Fatal(err)
		}
		all[name] = Parse(string(help))
	}
	return all
}

// words splits at spaces; ~ stands for a space within a word.
func words(text string) []string {
	list := strings.Fields(text)
	for i := range list {
		list[i] = strings.ReplaceAll(list[i], "~", " ")
	}
	return list
}

// specTypeOf takes a draft model's name for the kind that it is made for.
func specTypeOf(path string) string {
	if drafterOf(path) == otherDrafter {
		return ""
	}
	return path
}

// request reads layers separated by |, and NAME=VALUE options: axes, variables,
// native (no pins), gpu, and a bundle or draft arguments with commas for spaces.
func request(args, options string) Request {
	r := Request{Model: "m", Env: map[string]string{}, Pins: pinnable, SpecTypeOf: specTypeOf}
	for layer := range strings.SplitSeq(args, "|") {
		r.Args = append(r.Args, words(layer))
	}
	for _, setting := range words(options) {
		switch name, value, _ := strings.Cut(setting, "="); {
		case name == "native":
			r.Pins = nil
		case name == "gpu":
			r.GPU = true
		case name == "draft_model":
			r.DraftModel = value
		case name == "draft_args":
			r.DraftArgs = strings.Split(value, ",")
		case name == "bundle":
			r.Bundles = append(r.Bundles, strings.Split(value, ","))
		case strings.HasPrefix(name, "LLAMA_"):
			r.Env[name] = value
		default:
			r.Axes = append(r.Axes, receipts.Axis{Name: name, Value: value})
		}
	}
	return r
}

// summary gives the arguments after the model, with +() around those only for
// measuring and -() around those only for serving; or else the skip or the error.
func summary(d *Dialect, r Request, withPins bool) string {
	l, err := d.Translate(r)
	if err != nil {
		return "error: " + err.Error()
	} else if l.Skip != "" {
		return "skip: " + l.Skip
	}
	var parts []string
	for _, arg := range l.Args {
		text := strings.TrimSpace(arg.Name + " " + strings.Join(arg.Values, " "))
		if text != "--model m" && (withPins || !arg.pinned || arg.flag.setting == settings.DraftPMin) {
			parts = append(parts, map[Use]string{Always: text, Measuring: "+(" + text + ")", Serving: "-(" + text + ")"}[arg.Use])
		}
	}
	for _, name := range slices.Compact(l.Unset) {
		parts = append(parts, "unset "+name)
	}
	return strings.Join(parts, " ")
}

func TestPins(t *testing.T) {
	all := dialects(t)
	for _, test := range [][4]string{
		{"6441", "", "", "--parallel 1 --ctx-size 0 --jinja +(--no-context-shift)"},
		{"7700", "", "", "--parallel 1 --fit off --no-direct-io +(--cache-ram 0) +(--no-context-shift)"},
		{"8646", "", "gpu", "--parallel 1 --fit off +(--cache-ram 0) +(--no-context-shift)"},
		{"9222", "", "", "--parallel 1 --fit off +(--cache-ram 0) +(--no-context-shift) +(--verbosity 4)"},
		{"9222", "", "native", "+(--cache-ram 0) +(--no-context-shift) +(--verbosity 4)"},
		{"9222", "-np 2 -fit on -cram 9 --context-shift -lv 5", "", "-np 2 -fit on -cram 9 --context-shift -lv 5"},
		{"9222", "-cram 9 --context-shift -lv 3", "native", "-cram 9 --context-shift -(-lv 3) +(--verbosity 4)"},
		{"7700", "-cram 9 --context-shift -lv 1 --log-file a", "native", "-cram 9 --context-shift -(-lv 1) -(--log-file a)"},
		{"7700", "", "LLAMA_ARG_N_PARALLEL=2 LLAMA_ARG_FIT=on load_mode=mmap", "--no-direct-io +(--cache-ram 0) +(--no-context-shift)"},
		{"later", "", "mtp=1 native", "--spec-type draft-mtp --spec-draft-n-max 1 +(--verbosity 4) +(--metrics)"},
		{"7700", "", "n_cpu_moe=0 gpu native", "--n-cpu-moe 0 --gpu-layers 999 +(--cache-ram 0) +(--no-context-shift)"},
		{"fork", "", "gpu", "--parallel 1 --gpu-layers 999 +(--no-context-shift)"},
		{"fork", "--fit --context-shift on", "gpu", "--fit --context-shift on --parallel 1"},
	} {
		if got := summary(all[test[0]], request(test[1], test[2]), true); got != test[3] {
			t.Errorf("%q\n got %s", test, got)
		}
	}
}

func TestOnlyWhatDiffersIsPinned(t *testing.T) {
	all := dialects(t)
	for engines, want := range map[string]string{
		"7700":             "",
		"7700 7700 open":   "",
		"8646 9222":        "",
		"7700 8646":        "--draft-p-min 0, --no-direct-io",
		"9222 6441":        "--spec-draft-p-min 0, --parallel 1, --fit off",
		"6441 9222":        "--draft-p-min 0, --parallel 1, --ctx-size 0, --jinja",
		"fork 9222":        "p_min=0.0, --parallel 1, --gpu-layers 999",
		"7700 9222:native": "--no-direct-io",
		"9222 7700:native": "",
	} {
		var peers []Peer
		for engine := range strings.FieldsSeq(engines) {
			name, native := strings.CutSuffix(engine, ":native")
			peers = append(peers, Peer{Dialect: all[name], Native: native, GPU: true})
		}
		r := request("", "gpu draft=2 draft_model=d")
		r.Pins = Differences(peers)
		l, err := peers[0].Translate(r)
		if got := strings.Join(l.Pinned, ", "); err != nil || got != want {
			t.Errorf("the first of %s is pinned with %q, not %q (%v)", engines, got, want, err)
		}
	}
}

// Pruning may only compare cases in which the server has nothing left to choose.
func TestFits(t *testing.T) {
	all := dialects(t)
	for _, test := range []struct {
		engine, args, options string
		fits                  bool
	}{
		{"9222", "", "", true},
		{"9222", "-c 8", "", false},
		{"9222", "-c 8", "gpu", true},
		{"9222", "-c 8 -ngl auto -ncmoe 0", "gpu", true},
		{"9222", "-ngl 9", "gpu", true},
		{"9222", "-c 8 -ngl 9", "gpu", false},
		{"9222", "-c 8 -ot a=CPU", "gpu", false},
		{"9222", "-c 8", "gpu n_cpu_moe=2", false},
		{"9222", "-c 8", "gpu n_cpu_moe=0", false},
		{"9222", "--fit off", "gpu", false},
		{"6441", "", "gpu", false},
		{"fork", "-c 8 -ngl 9 --fit", "gpu", true},
	} {
		if l, err := all[test.engine].Translate(request(test.args, test.options+" native")); err != nil || l.Fits != test.fits {
			t.Errorf("%v: got %v, %v", test, l.Fits, err)
		}
	}
}

func TestMTPHead(t *testing.T) {
	d := dialects(t)["9222"]
	for args, skipped := range map[string]bool{"": true, "-md head": false, "-hfd org/head": false} {
		l, err := d.Translate(request(args, "mtp=2"))
		if l.Resolve(&receipts.Model{Layers: 4}); err != nil || (l.Skip != "") != skipped {
			t.Errorf("%q on a model without a head: skip %q, %v", args, l.Skip, err)
		}
	}
}

func TestTranslate(t *testing.T) {
	all := dialects(t)
	for _, test := range [][4]string{
		// Values and their order stay as typed.
		{"9222", `-C 0xffff --temp 1.0 -n -1 -ot b\.1=CPU -ncmoe 2 -ot a=CPU`, "", `-C 0xffff --temp 1.0 -n -1 -ot b\.1=CPU -ncmoe 2 -ot a=CPU`},
		{"9222", "--no-host --api-key -dash --control-vector-layer-range 1 2", "", "--no-host --api-key -dash --control-vector-layer-range 1 2"},
		{"fork", "-amb 512 -draft --ubatch-size~512 --n-gpu-layers 9 --embeddings", "", "-amb 512 -draft --ubatch-size 512 --n-gpu-layers 9 --embeddings"},
		// Later layers and axes override, under any spelling and in place.
		{"9222", "--ctx_size 1 -t 1 | --threads 2", "context=9", "--ctx-size 9 --threads 2"},
		{"9222", "-ncmoe 1 -ot a=CPU -cmoe", "n_cpu_moe=4", "--n-cpu-moe 4 -ot a=CPU"},
		{"9222", "-ot a=CPU | -ot b=CPU", "", "-ot a=CPU -ot b=CPU"},
		{"9222", "-ot a=CPU -ot b=CPU -ncmoe 1", "bundle=-ot,c=CPU,-ot,d=CPU", "-ot c=CPU -ot d=CPU -ncmoe 1"},
		{"9222", "-ot a=CPU -ncmoe 1", "--override-tensor=c=CPU", "--override-tensor c=CPU -ncmoe 1"},
		{"9222", "-nkvo --mlock", "--kv-offload=true --mlock=false --swa-full=true", "--kv-offload --swa-full"},
		{"9222", "", "--jinja=false --no-mmap=false", "--no-jinja"},
		{"9222", "-m other", "", "-m m"},
		{"9222", "", "--model=other", "--model other"},
		{"9222", "-hf org/repo:Q4", "", "-hf org/repo:Q4"},
		{"fork", "-no-fa", "flash_attn=on LLAMA_ARG_FLASH_ATTN=0 LLAMA_ARG_HOST=::", "--flash-attn on unset LLAMA_ARG_FLASH_ATTN"},
		{"9222", "-hf org/repo -hff a.gguf", "model=m LLAMA_ARG_MODEL_URL=u", "unset LLAMA_ARG_MODEL_URL"},
		{"9222", "", "model=m bundle=-hf,org/repo", "error: -hf and the model axis both choose the model; keep one of them"},
		{"9222", "", "model=m bundle=-m,other", "error: -m and the model axis both choose the model; keep one of them"},
		{"6441", "--cpu-moe", "n_cpu_moe=4", "--n-cpu-moe 4"},
		{"9222", "", "n_cpu_moe=4 LLAMA_ARG_CPU_MOE=1", "--n-cpu-moe 4 unset LLAMA_ARG_CPU_MOE"},
		{"9222", "", "LLAMA_ARG_PORT=80", "-(--port 80) unset LLAMA_ARG_PORT"},
		// What the engine would reject or misread.
		{"6441", "-fa -c 8k --threads=2 -ngl all", "", "-fa on -c 8192 --threads 2 -ngl 999"},
		{"9222", "-ngl all --host 0.0.0.0 --port 80 -a mine --log-disable", "", "-ngl all -(--host 0.0.0.0) -(--port 80) -(-a mine) -(--log-disable)"},
		{"fork", "--fit off", "", ""},
		{"fork", "--fit on", "", "--fit"},
		{"9222", "", "ubatch=4096", "--ubatch-size 4096 --batch-size 4096"},
		{"9222", "-b 512", "ubatch=4096", "-b 512 --ubatch-size 4096"},
		{"9222", "-c lots", "", `error: -c needs a number of tokens, not "lots"`},
		{"9222", "-t -c 8", "", "error: -t needs a value"},
		{"9222", "-ngl 9 fa on", "", `error: -ngl is followed by a word too many, "on"; quote a value that holds a space`},
		{"9222", "--swa-full", "--mlock=on --swa-full=off", "--mlock"},
		{"9222", "", "context=9 -c=8", "error: the axes -c and context set the same flag; keep one of them"},
		{"9222", "-t 1", "env.LLAMA_ARG_THREADS=2 LLAMA_ARG_THREADS=2", "error: the axis env.LLAMA_ARG_THREADS has no effect beside -t; keep one of them"},
		{"9222", "oops", "", `error: the argument "oops" follows no flag`},
		{"9222", "--models-dir x", "", "error: --models-dir starts a router, which picks its own models and flags: name one model instead"},
		// Named axes.
		{"later", "", "kv=f8_e4m3/f16 load_mode=none", "--cache-type-k f8_e4m3 --cache-type-v f16 --load-mode none"},
		{"later", "-ncffn 3", "n_cpu_ffn=0", "--n-cpu-ffn 0"},
		{"9222", "-ncffn 3 -t 1", "n_cpu_ffn=0", "-t 1"},
		{"6441", "-ot a=CPU -ncffn 12", "", "-ot a=CPU --override-tensor blk.([0-9]|1[0-1]).ffn_(up|down|gate).weight=CPU"},
		{"9222", "-ncffn some", "", `error: -ncffn needs a number of layers, not "some"`},
		{"8646", "--mlock", "load_mode=none", "--no-mmap"},
		{"7700", "", "load_mode=mlock", "--no-mmap --mlock --no-direct-io"},
		{"7700", "--mlock -t 1", "load_mode=mmap+mlock", "--mlock -t 1"},
		{"later", "--no-mmap --mlock", "load_mode=mlock", "--load-mode mlock"},
		{"8646", "-lm dio", "load_mode=none", "--no-mmap"},
		{"6441", "", "load_mode=dio", "skip: load_mode dio needs --direct-io, which this engine lacks"},
		{"later", "", "kv=q4_0", "skip: this engine has no KV type q4_0: it has f16, q8_0, f8_e4m3"},
		{"later", "--no-mmap", "", "skip: this engine has no --no-mmap: the load_mode axis is translated for every engine"},
		{"later", "", "n_cpu_moe=1", "skip: n_cpu_moe needs --n-cpu-moe, which this engine lacks"},
		{"9222", "--draft-min 1", "", "skip: this engine has no --draft-min: the argument has been removed. use --spec-draft-n-min or --spec-ngram-mod-n-min"},
		{"fork", "-mtp", "", "skip: this engine has no -mtp: the mtp axis is translated for every engine"},
		{"9222", "", "slots=2", "skip: this engine has no flags for the axis slots: map it under its flags"},
		// Drafting.
		{"6441", "", "draft=4 draft_model=d", "--model-draft d --draft-max 4 --draft-p-min 0"},
		{"8646", "--draft-p-min 0.5", "draft=4 draft_model=d draft_args=-cd,9", "--draft-p-min 0.5 -cd 9 --model-draft d --draft-max 4"},
		{"8646", "-md d --draft-max 8", "draft=0 draft_model=d draft_args=-cd,9", ""},
		{"8646", "", "mtp=1", "skip: this engine cannot draft with an MTP head: its help has no such --spec-type"},
		{"9222", "--spec-type none", "draft=2 draft_model=d", "--model-draft d --spec-type draft-simple --spec-draft-n-max 2 --spec-draft-p-min 0"},
		{"9222", "--spec-type ngram-mod,draft-mtp -md d", "mtp=0", "--spec-type ngram-mod"},
		{"9222", "", "draft=2", "skip: draft needs a draft_model"},
		{"9222", "", "draft=2 mtp=2 draft_model=d", "skip: mtp and draft are both on: a case has one drafter"},
		{"later", "-md d", "", "-md d --spec-type draft-simple"},
		{"fork", "", "mtp=2 draft_model=d", "--model-draft d --spec-type mtp:n_max=2,p_min=0.0"},
		{"fork", "--spec-type ngram-mod:n_max=64 --spec-type mtp:p_min=0.3,n_max=1", "mtp=3", "--spec-type ngram-mod:n_max=64 --spec-type mtp:n_max=3,p_min=0.3"},
		{"fork", "", "draft=5 draft_model=d native", "--model-draft d --spec-type draft:n_max=5"},
		{"9222", "-md d --draft 8 --draft-min 2", "draft=4 native", "-md d --spec-draft-n-min 2 --spec-type draft-simple --spec-draft-n-max 4"},
		{"9222", "-md d --draft-max 8 --draft-min 2", "draft=0", ""},
		{"7700", "-md d --spec-draft-n-min 2", "draft=4 native", "-md d --draft-min 2 --draft-max 4"},
		{"fork", "-md d --draft-max 8 --draft-min 2 --draft-p-min 0.6", "draft=4", "-md d --spec-type draft:n_max=4,n_min=2,p_min=0.6"},
		{"later", "-md d --spec-type draft-dflash", "draft=0", ""},
		{"later", "-hfd org/repo", "draft=0", ""},
		{"later", "-md d --spec-type draft-eagle3", "draft=8 native", "-md d --spec-type draft-eagle3 --spec-draft-n-max 8"},
		{"later", "-md draft-dflash", "draft=8 native", "-md draft-dflash --spec-type draft-dflash --spec-draft-n-max 8"},
		{"later", "-md draft-mtp", "", "-md draft-mtp --spec-type draft-mtp"},
		{"9222", "-md draft-mtp", "", "-md draft-mtp --spec-type draft-simple"},
		{"later", "-hfd org/repo", "draft=8 native", "-hfd org/repo --spec-draft-n-max 8"},
		{"9222", "-md d --spec-type draft-dflash", "draft=8", "skip: this engine cannot draft with draft-dflash: its help has no such --spec-type"},
		// Another kind of server.
		{"open", "serve --a=1 --b x y", "--a=2 mtp=0", "serve --a 2 --b x y"},
		{"open", "", "kv=f16", "skip: this engine has no flags for the axis kv: put {kv} in its command, or map it under its flags"},
	} {
		if got := summary(all[test[0]], request(test[1], test[2]), false); got != test[3] {
			t.Errorf("%q\n got %s", test, got)
		}
	}
}

func TestTheAxisOverridesARuleThatWasExported(t *testing.T) {
	r := request("", "n_cpu_ffn=2")
	r.Args = [][]string{{"-ot", settings.FFNRule(4)}}
	if got := summary(dialects(t)["9222"], r, false); got != "--override-tensor "+settings.FFNRule(2) {
		t.Errorf("got %s", got)
	}
}

func TestAsked(t *testing.T) {
	all := dialects(t)
	for _, test := range [][4]string{
		{"6441", "", "", `{"context":7000,"slot_context":7000}`},
		{"6441", "", "native", `{"context":4096,"slot_context":4096}`},
		{"9222", "", "native", `{}`},
		{"9222", "--spec-default", "native", `{"drafter":"ngram"}`},
		{"later", "-md draft-mtp", "draft=2 native", `{"drafter":"mtp","draft_depth":2}`},
		{"9222", "-c 900 -np 3 -kvu -ngl all --no-mmap", "", `{"context":900,"slot_context":900,"slots":3,"gpu_layers":999,"load_mode":"none"}`},
		{"6441", "-t 2", "LLAMA_ARG_CTX_SIZE=900 LLAMA_ARG_N_PARALLEL=2 LLAMA_ARG_THREADS=9 LLAMA_ARG_NO_MMAP=1",
			`{"context":900,"slot_context":450,"slots":2,"threads":2,"load_mode":"none"}`},
		{"fork", "-c 8 -no-fa --spec-type ngram-mod:n_max=64 --spec-type mtp:n_max=2", "",
			`{"context":8,"slot_context":8,"flash_attn":"off","drafter":"mtp","draft_depth":2}`},
	} {
		l, err := all[test[0]].Translate(request(test[1], test[2]))
		if err != nil {
			t.Fatal(err)
		}
		l.Resolve(&receipts.Model{TrainContext: 7000})
		if got, _ := json.Marshal(l.Asked); string(got) != test[3] {
			t.Errorf("%q\n got %s", test, got)
		}
	}
}

func FuzzHelp(f *testing.F) {
	f.Add(laterHelp, "-c 8k -fa --spec-type draft-mtp | -ot a -md d", "mtp=2 kv=f16/ load_mode=dio --jinja=false")
	f.Add(forkHelp, "--fit off -no-fa --spec-type mtp:n_max=", "draft=0 LLAMA_ARG_SPEC_TYPE=mtp gpu")
	f.Fuzz(func(t *testing.T, help, args, options string) {
		d := Parse(help)
		if d == nil {
			return
		}
		d.Advice(args)
		r := request(args, options)
		if first := summary(d, r, true); first != summary(Parse(help), r, true) {
			t.Errorf("the same help gave another line than %s", first)
		}
		if l, err := d.Translate(r); err == nil {
			l.Resolve(&receipts.Model{TrainContext: 4096})
		}
	})
}
