package public_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts"
	"llamasweep/receipts/compare"
	"llamasweep/receipts/views/public"
	"llamasweep/receipts/views/report"
)

const (
	user, host = "wilhelmina", "attic-rig"
	uuid       = "GPU-5e1f0c2a-77aa-4bcd-9e01-0123456789ab"
	home       = "/home/" + user + "/tax papers"
	secret     = "sesame-9000"
	// known is what results reveal to be private. A label may hold it.
	known = user + " " + host + ".example.org " + uuid + " 192.0.2.7 https://intranet.example/x " + home + "/m.gguf"
	prose = "Ask " + user + " on " + host + " (https://intranet.example/x) for /home/" + user + "/m.gguf."
)

// plant fills every empty string and nil record of a value with private text.
func plant(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		if v.Len() == 0 {
			v.SetString(known + " " + secret)
		}
	case reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		plant(v.Elem())
	case reflect.Slice:
		if v.Len() == 0 {
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		}
		for i := range v.Len() {
			plant(v.Index(i))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			plant(v.Field(i))
		}
	}
}

func planted[T any](value T) *T {
	plant(reflect.ValueOf(&value))
	return &value
}

func privateNight() *resultstest.Ledger {
	l := resultstest.New()
	l.Worker = host
	l.Record(receipts.Row{Run: planted(receipts.Run{Command: "run", Version: known, Machine: receipts.Machine{Host: host + ".example.org", Kind: "gpu", OS: known, Kernel: "6.1-" + user,
		CPU: "Ryzen", GPUs: []receipts.GPU{{Name: "RTX 3090", Driver: "595", UUID: uuid}}}})})
	files := []receipts.File{{Path: home + "/" + user + "-tune.gguf", SHA256: "f00d"}}
	good, bad := resultstest.Case("good", known, "", 512), resultstest.Case("bad", known, "", 512)
	good.Name, good.Files, good.EngineSHA256, bad.EngineSHA256 = known, files, "e", "e"
	good.Axes = receipts.Axes{{Name: "kv", Value: "q8_0/q4_0"}, {Name: "model", Value: "tax papers/m.gguf"}, {Name: "args", Value: known},
		{Name: "--pin", Value: secret}, {Name: "env.PIN", Value: secret}}
	good.Argv = []string{home + "/wrap", "ssh", user + "@" + host, secret, home + "/llama-server", "-m", files[0].Path, "-c", "32768", "-ctk", "q8_0",
		"-ot", `blk\.(1|2)\.ffn_.*=CPU`, "-ts", "3,1", "--host", "192.0.2.7", "--alias", user, "--device", uuid, "--pin=" + secret,
		"--api-key", receipts.Redacted, "--system-prompt", "I am " + secret, "--slot-save-path", home}
	good.Serve = good.Argv
	good.Env = map[string]string{"GGML_CUDA_NO_PINNED": "1", "CUDA_VISIBLE_DEVICES": uuid, "LLAMA_CACHE": home, "PIN": secret, "HOME_OF_" + user: "1"}
	l.Record(receipts.Row{Stage: planted(receipts.Stage{})})
	l.Planned(receipts.Plan{Name: known, Title: prose, Notes: prose, Dir: home, Models: []receipts.Model{*planted(receipts.Model{SHA256: "sha-model", Architecture: known, Files: files})},
		Engines: []receipts.Engine{{Name: known, Version: "9222 built by " + user, SHA256: "e", Files: files}}}, good, bad)
	speeds := l.Speeds("good", 100, 10)
	speeds[0].Flags = []string{known + secret}
	l.Launch("good", 1, receipts.End{Outcome: receipts.OK, Files: *planted([]receipts.File{})}, speeds...)
	invalid := planted(l.Speeds("bad", 100, 10)[0])
	invalid.Item, invalid.Outside.Workload, invalid.Outside.Solution, invalid.Outside.Metric = known, known, known, known
	l.Launch("bad", 1, *planted(receipts.End{Outcome: receipts.Crashed, Failure: &receipts.Failure{Cause: receipts.Killed}}), *invalid)
	l.Record(receipts.Row{Correction: planted(receipts.Correction{Reason: prose})}, receipts.Row{Hook: planted(receipts.Hook{})})
	return l
}

func TestNothingPrivateIsPublished(t *testing.T) {
	l := privateNight()
	var catalogue, post, page strings.Builder
	if err := public.Write(&catalogue, l.Results, l.Cases()); err != nil {
		t.Fatal(err)
	}
	if err := report.Markdown(&post, l.Results, l.Cases(), ""); err != nil {
		t.Fatal(err)
	}
	if err := report.PublicHTML(&page, l.Results, l.Cases(), ""); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{catalogue.String(), post.String(), page.String()} {
		expectPublic(t, text, "-ctk")
	}
}

func expectPublic(t *testing.T, text string, kept ...string) {
	t.Helper()
	for _, private := range []string{user, host, "5e1f0c2a", "home", "tax", "papers", secret, "192.0.2", "example"} {
		if at := strings.Index(text, private); at >= 0 {
			t.Errorf("%q is published in: %s", private, text[max(at-80, 0):min(at+80, len(text))])
		}
	}
	for _, phrase := range kept {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
}

func TestAPostedComparisonSaysWhatDiffersAndNothingPrivate(t *testing.T) {
	l := resultstest.New()
	var cases []receipts.Case
	for i, engine := range []string{"old", "new", "broken", "new"} {
		c := resultstest.Case(fmt.Sprint("case", i), engine, fmt.Sprint("--pin=", secret, i/3), 512)
		c.Serve = append(c.Serve, "--system-prompt", "I am "+secret+engine, "-ub", fmt.Sprint(64<<i), "--key="+secret+engine)
		c.Argv, c.Env, c.Asked.Added = []string{home}, map[string]string{"PIN": secret + engine}, secret+engine
		cases = append(cases, c)
	}
	for _, name := range []string{host, host + "2"} {
		l.RunOn(name, "kind")
		l.Planned(receipts.Plan{}, cases...)
		for _, id := range []string{"case0", "case1", "case3"} {
			l.Measure(id, len(l.Workers)-1, 100, 10)
		}
	}
	l.Launch("case2", 1, *planted(receipts.End{Outcome: receipts.Crashed}))
	for by, kept := range map[string][]string{
		"engine": {"-ub 128", "environment differs: PIN=", "what the wrappers added differs", "broken is crashed", "Left out"},
		"host":   {"host 3 against host 2"},
		"--pin":  {"--pin="},
		"case":   {"--pin="},
	} {
		c, err := compare.Within(l.Results, compare.Options{By: by, Public: public.NewFilter(l.Results)})
		var post strings.Builder
		if err != nil || report.Comparison(&post, c, l.Results) != nil {
			t.Fatal(err)
		}
		expectPublic(t, post.String(), kept...)
	}
	var page strings.Builder
	if err := report.PublicHTML(&page, l.Results, l.Cases(), ""); err != nil {
		t.Fatal(err)
	}
	expectPublic(t, page.String(), "-ub 128")
}

func TestTheCatalogueKeepsWhatReproducesAResult(t *testing.T) {
	l := privateNight()
	var text strings.Builder
	if err := public.Write(&text, l.Results, l.Cases()); err != nil {
		t.Fatal(err)
	}
	var got struct {
		Hardware       []struct{ GPUs []struct{ Name string } }
		Runs           []struct{ ID, Configuration, Outcome string }
		Configurations []struct {
			Argv        []string
			Axes        receipts.Axes
			Environment map[string]string
		}
		Measurements []struct {
			Run     string
			Valid   bool
			Figures map[string]*float64
		}
		Files  []struct{ Name, SHA256 string }
		Totals struct{ Runs, Configurations, Measurements int }
	}
	if err := json.Unmarshal([]byte(text.String()), &got); err != nil {
		t.Fatal(err)
	}
	good, m := got.Configurations[0], got.Measurements[0]
	for _, c := range []struct{ got, want any }{
		{strings.ReplaceAll(strings.Join(good.Argv, " "), public.Withheld, "?"), `wrap ? ? ? llama-server -m ?-tune.gguf -c 32768 -ctk q8_0 ` +
			`-ot blk\.(1|2)\.ffn_.*=CPU -ts 3,1 --host ? --alias ? --device ? --pin=? --api-key ? --system-prompt ? --slot-save-path ?`},
		{good.Axes[:2], "kv=q8_0/q4_0 model=m.gguf"},
		{good.Environment["GGML_CUDA_NO_PINNED"], "1"},
		{got.Hardware, "[{[{RTX 3090}]}]"},
		{got.Runs, "[{R0001 C001 ok} {R0002 C002 crashed}]"},
		{[]any{m.Run, m.Valid, *m.Figures["prefill_tps"], *m.Figures["decode_tps"], m.Figures["draft_acceptance"]}, "[R0001 true 100 10 <nil>]"},
		{got.Measurements[1].Valid, "false"},
		{slices.Compact(got.Files), "[{[withheld]-tune.gguf f00d}]"},
		{got.Totals, "{2 2 2}"},
	} {
		if fmt.Sprint(c.got) != c.want {
			t.Errorf("got  %v\nwant %v", c.got, c.want)
		}
	}
}

func TestAHostsNameLeavesNoGapInWordsThatEveryoneKnows(t *testing.T) {
	const command = "llama-server --n-gpu-layers 99"
	for _, name := range []string{"llama", "server", "gpu", "llama-server-2"} {
		l := resultstest.New()
		l.Record(receipts.Row{Run: &receipts.Run{Machine: receipts.Machine{Host: name, Kind: "k"}}})
		l.Planned(receipts.Plan{}, resultstest.Case("a", "up", "", 512))
		f := public.NewFilter(l.Results)
		if got := strings.Join(f.Argv(strings.Fields(command)), " "); got != command || f.Label(name) != public.Withheld {
			t.Errorf("on %s: %s, and the name is %s", name, got, f.Label(name))
		}
	}
}

func TestOutsideBenchmarksAndTheirFailedRowsAreMarked(t *testing.T) {
	l := resultstest.New()
	c := resultstest.Case("a", "up", "", 512)
	c.Work = []receipts.Work{{Probe: "command", Repeats: 1}}
	l.Planned(receipts.Plan{}, c)
	l.Record(receipts.Row{Launch: &receipts.Launch{ID: "l", Case: "a", Round: 1, Program: []string{"bench.py"}}})
	for item, row := range map[string]receipts.Outside{"good": {Value: new(1.5)}, "bad": {Error: secret}} {
		l.Record(receipts.Row{Measurement: &receipts.Measurement{Launch: "l", Unit: receipts.Unit{Probe: "command", Item: item, Repeat: 1},
			Findings: receipts.Findings{Outside: &row}}})
	}
	var text strings.Builder
	if err := public.Write(&text, l.Results, l.Cases()); err != nil {
		t.Fatal(err)
	}
	for phrase, want := range map[string]int{`"outside_benchmark": true`: 1, `"failed": true`: 1, `"time": 1.5`: 1, secret: 0} {
		if got := strings.Count(text.String(), phrase); got != want {
			t.Errorf("%s occurs %d times, want %d", phrase, got, want)
		}
	}
}
