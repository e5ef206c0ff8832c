package serving_test

import (
	"slices"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/serving"
)

// swapScript is a script that starts an entry as llama-swap would, on port 5800.
func swapScript(t *testing.T, entry string) (script string, env []string) {
	t.Helper()
	var config struct {
		Models map[string]struct {
			Cmd string
			Env []string
		}
	}
	if err := yaml.Unmarshal([]byte(entry), &config); err != nil {
		t.Fatal(err)
	}
	model := config.Models["model"]
	return strings.ReplaceAll(joinLines(model.Cmd), "${PORT}", "5800"), model.Env
}

var sweepShell = receipts.Shell{
	Withheld: []string{"LLAMA_API_KEY", "LLAMA_ARG_CACHE_TYPE_K", "LLAMA_ARG_THREADS"},
	Paths:    map[string]string{"LD_LIBRARY_PATH": "/opt/cuda"},
}

func TestCommandSeesTheEnvironmentAndFolderThatWereMeasured(t *testing.T) {
	plan := receipts.Plan{Dir: t.TempDir(), Shell: sweepShell}
	c := receipts.Case{
		Serve: []string{"sh", "-c", `printf '%s\0' "$PWD" "$LLAMA_ARG_CACHE_TYPE_K" "$LLAMA_ARG_THREADS" "$LLAMA_API_KEY" "$LD_LIBRARY_PATH" "$0"`, "{alias}"},
		Env:   map[string]string{"LLAMA_ARG_THREADS": "3"},
	}
	inherited := []string{"LLAMA_ARG_CACHE_TYPE_K=q4_0", "LLAMA_ARG_THREADS=9", "LLAMA_API_KEY=key"}
	want := []string{plan.Dir, "", "3", "key", "/opt/cuda", "model"}
	if got := printed(t, export(t, "shell", plan, c), inherited...); !slices.Equal(got, want) {
		t.Errorf("the shell form gives %q, want %q", got, want)
	}
	script, env := swapScript(t, export(t, "llama-swap", plan, c))
	if got := printed(t, script, append(inherited, env...)...); !slices.Equal(got, want) {
		t.Errorf("%s gives %q, want %q", script, got, want)
	}
}

func TestEachFormCarriesWhatItsHostLacks(t *testing.T) {
	plan := receipts.Plan{Dir: "/sweeps", Shell: sweepShell, Engines: []receipts.Engine{
		{Name: "e", API: "llama", Files: []receipts.File{{Path: "/opt/bin/llama-server"}}},
	}}
	plan.Shell.Paths = map[string]string{"PATH": "/opt/bin:/bin"}
	for _, test := range []struct {
		format, serve  string
		env            map[string]string
		want, unwanted string
	}{
		{"systemd", "llama-server", nil, "UnsetEnvironment=LLAMA_ARG_CACHE_TYPE_K LLAMA_ARG_THREADS\nExecStart=/opt/bin/llama-server\n", "PATH"},
		{"systemd", "numactl llama-server", nil, `Environment="PATH=/opt/bin:/bin"`, "ExecStart=numactl"},
		{"systemd", "llama-server", map[string]string{"HTTPS_PROXY": "http://me:" + receipts.Redacted + "@proxy"}, `"HTTPS_PROXY=http://me:${SECRET}@proxy"`, receipts.Redacted},
		{"systemd", "serve", map[string]string{"PORT": "{port}"}, `Environment="PORT=8080"`, "{port}"},
		{"llama-swap", "llama-server -m /m.gguf -md ./d.gguf", nil, "-md /sweeps/d.gguf", "cd "},
		{"llama-swap", "llama-server --slot-save-path slots", nil, `'cd "$0" && exec "$@"' /sweeps`, "PATH"},
		{"llama-swap", "serve", map[string]string{"PORT": "{port}"}, "PORT=${PORT}", "--port"},
		{"preset", "llama-server --slot-save-path slots", nil, "; cd /sweeps && env -u LLAMA_ARG_CACHE_TYPE_K", "LLAMA_API_KEY"},
		{"preset", "llama-server", map[string]string{"LLAMA_ARG_MODEL": "./m.gguf"}, "model = /sweeps/m.gguf", "LLAMA_ARG_MODEL"},
	} {
		service := results.Service{Plan: &plan, Notes: []string{"A note\nof ours."},
			Case: receipts.Case{Engine: "e", Serve: strings.Fields(test.serve), Env: test.env}}
		got, err := serving.Formats[test.format](service)
		if err != nil || !strings.Contains(got, test.want) || strings.Contains(got, test.unwanted) || !strings.Contains(got, " A note of ours.\n") {
			t.Errorf("%s of %s: want the note and %q, and no %q, in\n%s%v", test.format, test.serve, test.want, test.unwanted, got, err)
		}
	}
}
