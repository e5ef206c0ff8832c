package outside

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"llamasweep/internal/enginetest"
	"llamasweep/launcher/gguf/synth"
	"llamasweep/receipts"
)

func readTests(output string) (tests []Test, summary string, err error) {
	err = ReadTests(iotest.HalfReader(strings.NewReader(output)), func(test Test) error {
		all := test.Measurements()
		tests, summary = append(tests, test), summary+fmt.Sprintf("%s@%dx%d ", all[0].Item, all[0].Depth, len(all))
		return nil
	})
	return tests, summary, err
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	data, err := os.ReadFile("../../testdata/bench/b9222.json")
	if err != nil {
		t.Fatal(err)
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, data); err != nil {
		t.Fatal(err)
	}
	text := string(data)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
	for name, output := range map[string]string{
		"as printed": text, "on one line": compact.String(), "from PowerShell": wide,
		"with its log": "ggml_cuda_init: found 1 CUDA devices\n" + text, "never closed": strings.TrimRight(text, "]\n"),
	} {
		tests, got, err := readTests(output)
		if err != nil || got != "pp32@0x2 tg8@0x2 pp32@0x2 tg8@0x2 " {
			t.Fatalf("%s: got %s (%v)", name, got, err)
		}
		const axes = "model=plain.gguf kv=f16 flash_attn=off batch=2048 ubatch=16 threads=1 gpu_layers=99 n_cpu_moe=0 backends=BLAS"
		if tests[2].Axes().String() != axes || !bytes.Equal(tests[0].Settings(), tests[1].Settings()) || bytes.Equal(tests[0].Settings(), tests[2].Settings()) {
			t.Errorf("%s: got %s", name, tests[2].Axes())
		}
	}
	for want, output := range map[string]string{
		"test 4: it is cut off":               text[:len(text)-40],
		"test 1: not a result of llama-bench": `{"workload": "a"}`,
		"test 1 is over the limit":            `{"a": "` + strings.Repeat("a", maxRecord),
	} {
		if _, _, err := readTests(output); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, got, _ := readTests(`{"n_prompt": 4096, "n_gen": 32, "test": "tg32@pp4096", "samples_ns": [5]}`); got != "tg32@4096x1 " {
		t.Errorf("ik's generation after a prompt is %s", got)
	}
}

func benchOf(t *testing.T, build int) (string, BenchFlags) {
	t.Helper()
	program := filepath.Join(filepath.Dir(enginetest.Server(t, build)), "llama-bench")
	help, _ := exec.Command(program, "--help").Output()
	flags, err := ParseBenchHelp(string(help))
	if err != nil {
		t.Fatal(err)
	}
	return program, flags
}

func TestEveryBuildRunsWhatWasAsked(t *testing.T) {
	model := enginetest.Model(t, synth.Plain())
	asked := receipts.Settings{Batch: new(64), Ubatch: new(32), Threads: new(1), CPUMoE: new(2), KType: "q8_0", LoadMode: "none", Context: new(100)}
	server := strings.Fields("-m " + model + " -c 100 -ub 32 --jinja -n 7 -nkvo --poll 10 -ot attn_q=CPU,attn_k=CPU -ot output=CPU")
	for _, build := range enginetest.Builds {
		program, flags := benchOf(t, build)
		args, err := flags.Translate(asked, server, []string{"--poll", "-ub"})
		if err != nil {
			t.Fatal(err)
		}
		work, err := flags.BenchWork(&receipts.BenchProbe{Prompt: 16, Generate: 4, After: []receipts.Tokens{64, 0, 90}, Repeats: 2}, asked.Context)
		if err != nil {
			t.Fatal(err)
		}
		var units []receipts.Unit
		for unit := range work.Units {
			units = append(units, unit)
		}
		output, err := exec.Command(program, append(args, flags.TestArgs(units)...)...).Output()
		tests, got, readErr := readTests(string(output))
		if got != "pp16@0x2 tg4@0x2 pp16@64x2 tg4@64x2 " {
			t.Fatalf("b%d ran %s (%v, %v)", build, got, err, readErr)
		}
		axes := tests[0].Axes().String()
		for _, want := range []string{"kv=q8_0/f16 flash_attn=on batch=64 ubatch=32 threads=1", "no_kv_offload=true poll=10", "attn_q=CPU;attn_k=CPU;output=CPU", "use_mmap=false"} {
			if !strings.Contains(axes, want) || !strings.Contains(axes, "n_cpu_moe=2") && !strings.Contains(axes, `blk\.1\.ffn_`) {
				t.Errorf("b%d ran with %s, want %s and two layers' experts on the CPU", build, axes, want)
			}
		}
	}
}

func TestCPUMoEMovesEveryKindOfExpert(t *testing.T) {
	_, flags := benchOf(t, enginetest.Newest)
	args, err := flags.Translate(receipts.Settings{}, []string{"-cmoe"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	pattern := regexp.MustCompile(strings.TrimSuffix(args[len(args)-1], "=CPU"))
	for tensor, moved := range map[string]bool{"up_exps": true, "gate_up_exps": true, "down_chexps": true, "up_shexp": false, "gate_inp": false} {
		if pattern.MatchString("blk.1.ffn_"+tensor+".weight") != moved {
			t.Errorf("%s, by %q", tensor, args)
		}
	}
}

func TestCasesThatBenchCannotRun(t *testing.T) {
	_, flags := benchOf(t, 6441)
	for want, test := range map[string]struct {
		asked receipts.Settings
		args  []string
	}{
		"cannot draft":         {asked: receipts.Settings{Drafter: "mtp"}},
		"has no load mode dio": {asked: receipts.Settings{LoadMode: "dio"}},
		"has no --swa-full":    {args: []string{"--swa-full"}},
	} {
		if _, err := flags.Translate(test.asked, test.args, test.args); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
