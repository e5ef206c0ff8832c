package outside

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
)

func sample(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile("../../testdata/bench/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// rates lists each test with its first rate, after the axes of the last.
func rates(text string) (string, error) {
	tests, err := ReadSaved(strings.NewReader(text))
	if err != nil {
		return "", err
	}
	list := tests[len(tests)-1].Axes().String() + ":"
	for _, test := range tests {
		m := test.Measurements()[0]
		list += fmt.Sprintf(" %s@%d=%.2f", m.Item, m.Depth, float64(test.Prompt+test.Gen)/float64(m.Bench.Nanoseconds)*1e9)
	}
	return list, nil
}

const sweepTable = `main: n_kv_max = 1024, n_batch = 2048, n_ubatch = 512, flash_attn = 1, n_gpu_layers = 99, n_threads = 8, n_threads_batch = 16

|    PP |     TG |   N_KV |   T_PP s | S_PP t/s |   T_TG s | S_TG t/s |
|-------|--------|--------|----------|----------|----------|----------|
|   512 |    128 |      0 |    1.000 |   512.00 |    2.000 |    64.00 |
a line of the log | with a bar
|   512 |    128 |    512 |    1,280 |   400,00 |    2,560 |    50,00 |
`

func TestSavedFormats(t *testing.T) {
	csv := sample(t, "b9222.csv")
	const fromCSV = "model=smol.gguf kv=f16 flash_attn=on batch=2048 ubatch=16 threads=1 gpu_layers=99 n_cpu_moe=0 backends=BLAS: pp16@0=23.06 "
	for _, test := range []struct{ text, want string }{
		{sample(t, "b9222.md"), "flash_attn=on ubatch=16 threads=1 backends=BLAS: pp16@0=25.09 tg4@0=23.47 pp16@16=23.21 "},
		{csv, fromCSV},
		{strings.ReplaceAll(csv, `"16"`, "16.0"), fromCSV},
		{"Device 0: a card, compute capability 8.6, VMM: yes\n" + csv + "a warning, of sorts\n" + csv, fromCSV},
		{strings.NewReplacer(`","`, ";", `"`, "", ",", ";", "\n", "\r\n").Replace(strings.ReplaceAll(csv, "MKL, ", "")), fromCSV},
		{sample(t, "b9222.sql"), " tg4@16=22.50"},
		{sweepTable, "flash_attn=on batch=2048 ubatch=512 threads=8 gpu_layers=99: pp512@0=512.00 tg128@0=64.00 pp512@512=400.00 tg128@512=50.00"},
		{sweepTable + sweepTable, " table=2: "},
		{"|model|type_k|ot|test|t/s|\n|m|q8_0|(1|2)=CPU|tg32@pp4096|**9.50 ± 0.1**|", "kv=q8_0/f16 tensor_buft_overrides=(1|2)=CPU: tg32@4096=9.50"},
		{sample(t, "benchy.json"), "model=smol latency_mode=api: pp64 before tg8 over HTTP@0=152.58 tg8 after pp64 over HTTP@0=21.63 pp64 before tg8 over HTTP, 2 at once@0=168.20 "},
		{sample(t, "benchy.json"), " pp64 and its context before tg8 over HTTP@64="},
		{sample(t, "benchy-cache.json"), ": the context before pp64+tg8 over HTTP@64=161.31 pp64 before tg8 over HTTP@64=264.94 tg8 after pp64 over HTTP@64=20.22"},
	} {
		if got, err := rates(test.text); !strings.Contains(got, test.want) {
			t.Errorf("got  %s (%v)\nwant %s", got, err, test.want)
		}
	}
}

func TestCSVHasTheSettingsOfJSON(t *testing.T) {
	fromCSV, _ := ReadSaved(strings.NewReader(sample(t, "b9222.csv")))
	fromJSON, _ := ReadSaved(strings.NewReader(sample(t, "b9222.jsonl")))
	if a, b := fromCSV[0].Settings(), fromJSON[0].Settings(); !bytes.Equal(a, b) {
		t.Errorf("%s\n%s", a, b)
	}
}

func TestSavedFilesThatAreRefused(t *testing.T) {
	cut := func(name string) string { return sample(t, name)[:len(sample(t, name))-60] }
	for want, text := range map[string]string{
		"line 10: the row has":          cut("b9222.md"),
		"line 9: the row has":           cut("b9222.csv"),
		"the statement is cut off":      cut("b9222.sql"),
		"not the whole of one report":   cut("benchy.json"),
		`line 2: "1,234" is not a rate`: "| test | t/s |\n| pp512 | 1,234 |",
		"0 a second is no measurement":  "| test | t/s |\n| pp512 | 0.00 ± 0.00 |",
		"the row is cut off":            "| test | t/s |\n| pp512 | 12",
		"names no model":                "model_filename,n_prompt,avg_ns\n,1024,9000",
		"several reports":               sample(t, "benchy.json") + sample(t, "benchy.json"),
		"llama-batched-bench":           "| PP | TG | B | N_KV | T_PP s | S_PP t/s |",
		"--format json":                 "| model | test | t/s | ttfr (ms) |",
	} {
		if _, err := rates(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzReadSaved(f *testing.F) {
	f.Add(sweepTable)
	for _, name := range []string{"b9222.md", "b9222.csv", "b9222.sql", "benchy-cache.json"} {
		f.Add(sample(f, name))
	}
	f.Fuzz(func(t *testing.T, text string) {
		tests, _ := ReadSaved(strings.NewReader(text))
		for _, test := range tests {
			if test.Axes(); test.check() != nil || len(test.Settings()) == 0 {
				t.Errorf("%+v was let through", test)
			}
		}
	})
}
