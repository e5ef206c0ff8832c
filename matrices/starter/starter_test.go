package starter

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"llamasweep/matrices"
	"llamasweep/matrices/pasted"
	"llamasweep/receipts"
)

// facts describe a 24 GiB card and a model of 48 layers.
func facts(weightsGiB float64, experts int) Facts {
	return Facts{
		Machine: receipts.Machine{Cores: 16, RAMMiB: 128 << 10, GPUs: []receipts.GPU{{Name: "NVIDIA card"}}}, CPUs: 32, VRAMMiB: 24 << 10, Home: "/home/u",
		Model: Model{
			Model: receipts.Model{Layers: 48, Experts: experts, TrainContext: 256 << 10}, Path: "/home/u/m $1.gguf", WeightsMiB: weightsGiB * 1024,
		},
	}
}

type fataler interface{ Fatalf(string, ...any) }

// read parses a starter, and lists each axis's values and the baseline.
func read(t fataler, file File, err error) (s *matrices.Sweep, axes string) {
	text := file.Text
	if err == nil {
		s, err = matrices.Parse("/sweeps/s.yaml", []byte(text))
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	points, values, today := s.Expand(), map[string][]string{}, ""
	for _, p := range points {
		if p.Name != "" {
			today += " | " + p.Axes.String()
			continue
		}
		for _, a := range p.Axes {
			if !slices.Contains(values[a.Name], a.Value) {
				values[a.Name] = append(values[a.Name], a.Value)
			}
		}
	}
	if len(points) > nightCases+1 && strings.Contains(text, "See the cases") {
		t.Fatalf("%d cases", len(points))
	}
	for _, a := range points[0].Axes {
		axes += " " + a.Name + "=" + strings.Join(values[a.Name], ",")
	}
	return s, axes[1:] + today
}

func TestForModel(t *testing.T) {
	small, cpu := facts(8, 0), facts(8, 0)
	small.Model.MTPLayers, small.Model.TrainContext = 1, 32<<10
	cpu.Machine.GPUs = nil
	for want, f := range map[string]Facts{
		"context=32768 gpu_layers=fit ubatch=512,2048,4096 mtp=0,2,3 kv=f16,q8_0":                                small,
		"context=8192 ubatch=512,2048,4096 kv=f16,q8_0 threads=12,16":                                            cpu,
		"context=32768,131072 gpu_layers=999 n_cpu_moe=fit ubatch=512,2048,4096 kv=f16,q8_0 threads=12,16":       facts(52, 64),
		"context=32768,131072 gpu_layers=999,fit n_cpu_ffn=fit,0 ubatch=512,2048,4096 kv=f16,q8_0 threads=12,16": facts(40, 0),
	} {
		file, err := ForModel(f, nil)
		if _, got := read(t, file, err); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestForCommand(t *testing.T) {
	for want, asked := range map[string]receipts.Settings{
		"context=32768 ubatch=512,2048,4096 kv=f16,q8_0 | context=32768 ubatch=512 kv=f16": {GPULayers: new(99)},
		"context=262144 ubatch=128,2048,4096 batch=4096 | context=262144 ubatch=128 batch=128": {
			GPULayers: new(99), Context: new(0), Batch: new(128), Ubatch: new(512), FlashAttn: "off"},
		"context=96000 n_cpu_moe=fit ubatch=1024,2048,4096 mtp=0,2,3 kv=f16,q8_0 threads=12,16 | context=96000 n_cpu_moe=99 ubatch=2048 mtp=2 kv=f16": {
			GPULayers: new(99), Context: new(96000), CPUMoE: new(99), Ubatch: new(4096), Drafter: "mtp", DraftDepth: new(2)},
		"context=524288 gpu_layers=999 n_cpu_moe=fit ubatch=512,2048,4096 draft=0,4,8 kv=f16 load_mode=none | context=524288 n_cpu_moe=30 ubatch=512 draft=8 kv=f16 load_mode=none": {
			Context: new(1 << 20), Slots: new(2), CPUMoE: new(30), Drafter: "model", DraftDepth: new(8), LoadMode: "none"},
	} {
		file, err := ForCommand(facts(52, 64), pasted.Command{}, asked)
		if _, got := read(t, file, err); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestASearchVariesWhatAnExpertWould(t *testing.T) {
	cpu, two := facts(8, 0), facts(40, 0)
	cpu.Machine.GPUs = nil
	two.Machine.GPUs = []receipts.GPU{{Name: "AMD", VRAMMiB: new(24.0)}, {Name: "AMD", VRAMMiB: new(16.0)}}
	for _, test := range []struct {
		facts Facts
		args  string
		asked receipts.Settings
		want  string
	}{
		{facts(52, 64), "", receipts.Settings{GPULayers: new(99), CPUMoE: new(16), FlashAttn: "on"},
			"n_cpu_moe=fit ubatch=256,512,1024,2048 kv=f16,q8_0 threads=8,12,16 load_mode=auto,none" +
				" | context=2048 n_cpu_moe=16 ubatch=512 kv=f16 | context=2048 ubatch=512 kv=f16 gpu_layers=auto n_cpu_moe=0"},
		{facts(8, 0), "--draft-p-min 0.50", receipts.Settings{GPULayers: new(99), KType: "q4_0", VType: "q4_0", Drafter: "model", DraftDepth: new(5)},
			"ubatch=256,512,1024,2048 draft=0,2,4,5,8,16 --draft-p-min=0,0.50,0.75" +
				" | context=2048 ubatch=512 draft=5 --draft-p-min=0.50 | context=2048 ubatch=512 draft=5 --draft-p-min=0.50 gpu_layers=auto"},
		{cpu, "--spec-type ngram-mod --spec-ngram-mod-n-max 32", receipts.Settings{Drafter: "ngram"},
			"ubatch=256,512,1024,2048 --spec-type=ngram-mod,none --spec-ngram-mod-n-max=16,32,64 kv=f16,q8_0 threads=8,12,16 --threads-batch=12,16,32 flash_attn=on,off" +
				" | context=2048 ubatch=512 --spec-type=ngram-mod --spec-ngram-mod-n-max=32 kv=f16"},
		{facts(40, 0), "-ncffn 9", receipts.Settings{GPULayers: new(99), CPUFFN: new(9), LoadMode: "none"},
			"gpu_layers=99,fit n_cpu_ffn=fit,0 ubatch=256,512,1024,2048 kv=f16,q8_0 threads=8,12,16 load_mode=none" +
				" | context=2048 gpu_layers=99 n_cpu_ffn=9 ubatch=512 kv=f16 load_mode=none | context=2048 ubatch=512 kv=f16 load_mode=none gpu_layers=auto n_cpu_ffn=0"},
		{facts(40, 0), "", receipts.Settings{GPULayers: new(99), CPUMoE: new(2), CPUFFN: new(9), LoadMode: "none"}, // from variables
			"gpu_layers=99,fit n_cpu_ffn=fit,0 ubatch=256,512,1024,2048 kv=f16,q8_0 threads=8,12,16 load_mode=none" +
				" | context=2048 gpu_layers=99 ubatch=512 kv=f16 load_mode=none | context=2048 ubatch=512 kv=f16 load_mode=none gpu_layers=auto n_cpu_moe=0 n_cpu_ffn=0"},
		{two, "", receipts.Settings{KType: "q8_0", VType: "q8_0", LoadMode: "none"}, // today is the server's own fitting
			"gpu_layers=999,fit n_cpu_ffn=fit,0 ubatch=256,512,1024,2048 --tensor-split=60,40,70,30,50,50 --split-mode=layer,row kv=q8_0,q4_0 threads=8,12,16 load_mode=none" +
				" | context=2048 ubatch=512 kv=q8_0 load_mode=none"},
	} {
		test.facts.Search, test.asked.Context = &Search{TakesValue: func(string) bool { return true }}, new(2048)
		file, err := ForCommand(test.facts, pasted.Command{Args: strings.Fields(test.args)}, test.asked)
		if _, got := read(t, file, err); got != "context=2048 "+test.want {
			t.Errorf("got  %s\nwant context=2048 %s", got, test.want)
		}
	}
}

func TestAGuessedContextIsChangedInOnePlace(t *testing.T) {
	file, err := ForCommand(facts(8, 0), pasted.Command{}, receipts.Settings{})
	file.Text = strings.Replace(file.Text, "context 32k", "context 64k", 1)
	if _, got := read(t, file, err); strings.Count(got, "context=65536") != 2 {
		t.Error(got)
	}
}

func TestCPUMoEBecomesAnAxis(t *testing.T) {
	file, err := ForCommand(facts(52, 64), pasted.Command{Args: []string{"--cpu-moe"}}, receipts.Settings{})
	if _, got := read(t, file, err); !strings.Contains(got, " n_cpu_moe=fit ") || !strings.HasSuffix(got, "| context=32768 ubatch=512 kv=f16") {
		t.Error(got)
	}
}

func TestARuleForAllExpertsStaysWithTheBaseline(t *testing.T) {
	rule := []string{"-ot", `\.ffn_(up|down|gate)_exps\.=CPU`}
	file, err := ForCommand(facts(52, 64), pasted.Command{Args: append([]string{"--mlock"}, rule...)}, receipts.Settings{})
	s, axes := read(t, file, err)
	points := s.Expand()
	if !strings.Contains(axes, " n_cpu_moe=fit ") || !slices.Equal(s.Args, []string{"--mlock"}) || !slices.Equal(points[len(points)-1].Bundle, rule) {
		t.Error(file.Text)
	}
}

func TestWordsSurvive(t *testing.T) {
	t.Setenv("HOME", "/home/u")
	pieces := rapid.SampledFrom([]string{"a", "-x", " ", "\n", "\t", "'", `"`, `\`, "$A", "`", "#", ": ", "{a,b}", "[", "*", "~", "/home/u/", "é", "\u00a0", "–", "|", "=", "null", "1.0"})
	word := rapid.Map(rapid.SliceOfN(pieces, 0, 8), func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		args, value := rapid.SliceOfN(word, 1, 12).Draw(t, "args"), "v"+word.Draw(t, "value")
		command := pasted.Command{Args: args, Env: []string{"A=" + value}, Notes: []string{value}}
		file, err := ForCommand(facts(8, 0), command, receipts.Settings{})
		if s, _ := read(t, file, err); !slices.Equal(s.Args, args) || s.Env["A"] != value || s.Model != "/home/u/m $1.gguf" {
			t.Fatalf("read back %q, %q and %q from:\n%s", s.Args, s.Env, s.Model, file.Text)
		}
	})
}

func TestSecretsBecomeVariables(t *testing.T) {
	t.Setenv("LLAMA_API_KEY", "")
	t.Setenv("HF_TOKEN", "")
	t.Setenv("MY_KEY", "exported")
	file, err := ForCommand(facts(8, 0), pasted.Command{
		Args: []string{"--api-key", "hunter2", "--api-key", pasted.Variable("MY_KEY")},
		Env:  []string{"HF_TOKEN=hf_hunter3"},
	}, receipts.Settings{})
	s, _ := read(t, file, err)
	if strings.Contains(file.Text, "hunter") || !slices.Equal(s.Args, []string{"--api-key", standInKey, "--api-key", "exported"}) ||
		!maps.Equal(s.Env, matrices.Env{"HF_TOKEN": ""}) {
		t.Errorf("read back %q and %q from:\n%s", s.Args, s.Env, file.Text)
	}
}

func TestNoVariableCarriesASecret(t *testing.T) {
	t.Setenv("LLAMA_API_KEY", "")
	t.Setenv("DB", "")
	t.Setenv("HEADER", "exported")
	file, err := ForCommand(facts(8, 0), pasted.Command{
		Args: []string{"--api-key", "hunter2hunter2"},
		Env:  []string{"K=hunter2hunter2", "HEADER=X hunter2hunter2", "DB=pg://me:hunter3@db/x", "MAX_TOKENS=4096"},
	}, receipts.Settings{})
	s, _ := read(t, file, err)
	if want := (matrices.Env{"K": standInKey, "HEADER": "exported", "DB": "", "MAX_TOKENS": "4096"}); strings.Contains(file.Text, "hunter") || !maps.Equal(s.Env, want) {
		t.Errorf("read back %q from:\n%s", s.Env, file.Text)
	}
}

// An empty CUDA_VISIBLE_DEVICES would hide every GPU.
func TestAVariableWithoutAKnownValueIsNotEmptied(t *testing.T) {
	command := pasted.Command{Env: []string{"CUDA_VISIBLE_DEVICES=" + pasted.Variable("CUDA_VISIBLE_DEVICES")}}
	if _, err := ForCommand(facts(8, 0), command, receipts.Settings{}); err == nil || !strings.Contains(err.Error(), "CUDA_VISIBLE_DEVICES") {
		t.Error(err)
	}
}

func TestTheServersFittingIsNotSwitchedOffByAZero(t *testing.T) {
	for experts, want := range map[int]string{
		16: " | context=2048 n_cpu_moe=16 ubatch=512 kv=f16 | context=2048 ubatch=512 kv=f16 gpu_layers=auto n_cpu_moe=0",
		0:  "load_mode=auto,none | context=2048 ubatch=512 kv=f16",
	} {
		f := facts(52, 64)
		f.Search = &Search{TakesValue: func(string) bool { return true }}
		file, err := ForCommand(f, pasted.Command{}, receipts.Settings{Context: new(2048), CPUMoE: &experts, FlashAttn: "on"})
		if _, got := read(t, file, err); !strings.HasSuffix(got, want) {
			t.Errorf("with -ncmoe %d: %s", experts, got)
		}
	}
}
