package serving_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"gopkg.in/yaml.v3"

	"llamasweep/internal/enginetest"
	"llamasweep/launcher/gguf/synth"
	"llamasweep/launcher/process"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/serving"
)

var awkward = []string{
	"", "two words", `blk\.(1|2)\.ffn_.*=CPU`, `{"a": "it's"}`, "$(echo run) `echo run` $HOME ${PORT}", "50%h", ";", "~", "*",
	"first\\\n# second\n", "[Service]\nUser=root", "ü\t",
}

func export(t *testing.T, format string, plan receipts.Plan, c receipts.Case) string {
	t.Helper()
	text, err := serving.Formats[format](results.Service{Plan: &plan, Case: c})
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// printed runs a script whose output is words that each end in NUL.
func printed(t *testing.T, script string, env ...string) []string {
	t.Helper()
	cmd := exec.Command("sh", "-c", script)
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), env...)
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v", script, err)
	}
	return strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")
}

func TestShellKeepsEveryWordAndReadsSecretsFromVariables(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "my $weep's")
	if err := os.Mkdir(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	show := []string{"sh", "-c", `printf '%s\0' "$PWD" "$NOTE" "$HF_TOKEN" "$@"`, "sh"}
	script := export(t, "shell", receipts.Plan{Dir: dir}, receipts.Case{
		Serve: slices.Concat(show, awkward, []string{"--api-key", receipts.Redacted, "-e", "KEY=" + receipts.Redacted, "{port}:80"}),
		Env:   map[string]string{"NOTE": awkward[4], "HF_TOKEN": receipts.Redacted},
	})
	got := printed(t, script, "API_KEY=a b", "HF_TOKEN=hf", "KEY=k")
	want := slices.Concat([]string{dir, awkward[4], "hf"}, awkward, []string{"--api-key", "a b", "-e", "KEY=k", "8080:80"})
	if !slices.Equal(got, want) {
		t.Errorf("%s\ngives %q\nwant  %q", script, got, want)
	}
	unset := exec.Command("sh", "-c", script)
	unset.Env = []string{"HF_TOKEN=hf", "KEY=k"}
	if out, err := unset.CombinedOutput(); err == nil || !strings.Contains(string(out), "API_KEY") {
		t.Errorf("without its key, the server must not start: %v, %q", err, out)
	}
}

func TestLlamaSwapEntry(t *testing.T) {
	plan := receipts.Plan{Name: "a: b\n#c", Dir: "/sweeps", Models: []receipts.Model{{Files: []receipts.File{{Path: "/sweeps/m/a.gguf"}}}}}
	text := export(t, "llama-swap", plan, receipts.Case{
		Serve: slices.Concat([]string{"./llama-server", "-m", "m/a.gguf", "--port", "9", "--api-key", receipts.Redacted, "--x"}, awkward),
		Env:   map[string]string{"NOTE": "a: #b", "HF_TOKEN": receipts.Redacted},
	})
	var config struct {
		Models map[string]struct {
			Cmd string
			Env []string
		}
	}
	if err := yaml.Unmarshal([]byte(text), &config); err != nil {
		t.Fatal(err)
	}
	entry := config.Models["a-b-c"]
	// What llama-swap does before it splits the command as a shell would.
	cmd := strings.NewReplacer("${PORT}", "5800", "${env.API_KEY}", "a b").Replace(entry.Cmd)
	for line := range strings.Lines(cmd) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "#") || strings.HasSuffix(line, `\`) || strings.Contains(line, "${") {
			t.Errorf("llama-swap would alter the line %q", line)
		}
	}
	got := printed(t, "for word in "+joinLines(cmd)+`; do printf '%s\0' "$word"; done`)
	want := slices.Concat([]string{"/sweeps/llama-server", "-m", "/sweeps/m/a.gguf", "--api-key", "a b", "--x"}, awkward, []string{"--port", "5800"})
	if !slices.Equal(got, want) || !slices.Equal(entry.Env, []string{"HF_TOKEN=${env.HF_TOKEN}", "NOTE=a: #b"}) {
		t.Errorf("%s\ngives %q\nwant  %q", text, got, want)
	}
}

// joinLines replaces the line breaks outside single quotes with spaces.
func joinLines(cmd string) string {
	parts := strings.Split(strings.ReplaceAll(cmd, `'\''`, "\x00"), "'")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = strings.ReplaceAll(parts[i], "\n", " ")
	}
	return strings.ReplaceAll(strings.Join(parts, "'"), "\x00", `'\''`)
}

func TestSystemdUnit(t *testing.T) {
	got := export(t, "systemd", receipts.Plan{Name: "night\nUser=root", Dir: "/100% mine"}, receipts.Case{
		ID: "abc", Serve: slices.Concat([]string{"./server", "--api-key", receipts.Redacted, "--x"}, awkward),
		Env: map[string]string{"NOTE": `a "b" $c %d`, "HF_TOKEN": receipts.Redacted},
	})
	want := `[Unit]
Description=night-User-root (llamasweep case abc)

[Service]
WorkingDirectory=/100%% mine
# Set API_KEY, HF_TOKEN in this file; %E is ~/.config, or /etc for a system unit.
EnvironmentFile=%E/night-User-root.env
Environment="NOTE=a \"b\" $c %%d"
ExecStart="/100%% mine/server" --api-key "${API_KEY}" \
  --x "" "two words" "blk\\.(1|2)\\.ffn_.*=CPU" "{\"a\": \"it's\"}" "$$(echo run) ` + "`echo run`" +
		` $$HOME $${PORT}" 50%%h ";" "~" "*" "first\\\n# second\n" "[Service]\nUser=root" "ü\t"
Restart=on-failure

[Install]
WantedBy=default.target
`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestPreset(t *testing.T) {
	got := export(t, "preset", receipts.Plan{Name: "night"}, receipts.Case{
		ID: "abc", Env: map[string]string{"GGML_X": "1\n[x]"},
		Serve: []string{"numactl", "-N", "0", "/bin/llama-server", "-ot", "a=CPU", "--no-mmap", "--cache_ram", "-1",
			"--override-tensor", "b=CPU", "--api-key", receipts.Redacted},
	})
	want := `; llamasweep case abc. Start the router with:
; GGML_X='1
; [x]' numactl -N 0 /bin/llama-server --models-preset FILE --api-key "${API_KEY:?}"
[night]
override-tensor = a=CPU,b=CPU
no-mmap = true
cache-ram = -1
`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	for _, args := range [][]string{{"--x", "a;b"}, {"--x", "a#b"}, {"--x", "a\nmodel = b"}, {"--x", "1", "2"}, {"-p", "{port}:80"}} {
		service := results.Service{Plan: &receipts.Plan{}, Case: receipts.Case{Serve: append([]string{"llama-server"}, args...)}}
		if text, err := serving.Formats["preset"](service); err == nil {
			t.Errorf("%q cannot be written in a preset, yet gave\n%s", args, text)
		}
	}
}

// TestRealServersTakeTheShellFormAndThePreset starts each from another folder,
// and reads back a setting.
func TestRealServersTakeTheShellFormAndThePreset(t *testing.T) {
	server, model := enginetest.Server(t, enginetest.Newest), enginetest.Model(t, synth.Plain())
	plan := receipts.Plan{Name: "night", Dir: filepath.Dir(model), Models: []receipts.Model{{Files: []receipts.File{{Path: model}}}}}
	for _, format := range []string{"shell", "preset"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			port, dir := freePort(t), t.TempDir()
			script := export(t, format, plan, receipts.Case{Serve: []string{server, "-m", filepath.Base(model), "-c", "768", "-np", "1", "-t", "1",
				"-fa", "on", "--no-mmap", "-ot", `blk\.(0|1)\.ffn_.*=CPU`, "--port", port, "--api-key", receipts.Redacted}})
			if format == "preset" {
				if err := os.WriteFile(filepath.Join(dir, "FILE"), []byte(script), 0o644); err != nil {
					t.Fatal(err)
				}
				script = strings.TrimPrefix(strings.Split(script, "\n")[1], "; ")
			}
			log := filepath.Join(dir, "log")
			server, err := process.Spawn(process.Job{Argv: []string{"sh", "-c", script}, Dir: dir, Log: log, Env: []string{"API_KEY=sesame", "LLAMA_CACHE=" + dir}})
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _, _ = server.Stop() }()
			context := 0
			for deadline := time.Now().Add(2 * time.Minute); context == 0 && time.Now().Before(deadline); {
				select {
				case <-server.Exited():
					deadline = time.Now()
				case <-time.After(50 * time.Millisecond):
					context = contextOf(port)
				}
			}
			if output, _ := os.ReadFile(log); context != 768 {
				t.Errorf("%s\nserves a context of %d\n%s", script, context, output)
			}
		})
	}
}

func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

// contextOf is 0 until the server is ready.
func contextOf(port string) int {
	request, _ := http.NewRequest(http.MethodGet, "http://127.0.0.1:"+port+"/props?model=night", nil)
	request.Header.Set("Authorization", "Bearer sesame")
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	var props struct {
		Settings struct {
			Context int `json:"n_ctx"`
		} `json:"default_generation_settings"`
	}
	_ = json.NewDecoder(response.Body).Decode(&props)
	return props.Settings.Context
}

func TestExportsKeepTheEntrysNameAndStopAContainer(t *testing.T) {
	service := results.Service{LoadSeconds: 100, Plan: &receipts.Plan{Name: "night", From: receipts.Origin{Name: "org/coder:Q4"}}, Case: receipts.Case{
		Name: "fast", Serve: strings.Fields("/bin/docker run --name {alias} -p 127.0.0.1:{port}:8080 image -m /a.gguf"), Stop: strings.Fields("docker stop {alias}"),
	}}
	for format, wants := range map[string][]string{
		"llama-swap": {"\nhealthCheckTimeout: 300\n", "\n  org/coder:Q4:\n", "--name org-coder-Q4 ", "cmdStop: docker stop org-coder-Q4\n"},
		"systemd":    {"--name org-coder-Q4 ", "\nExecStop=docker stop org-coder-Q4\n"},
	} {
		text, err := serving.Formats[format](service)
		for _, want := range wants {
			if !strings.Contains(text, want) {
				t.Errorf("%v: no %q in\n%s", err, want, text)
			}
		}
	}
}

// TestSystemdAcceptsTheUnit has systemd's own parser read it. No service is started.
func TestSystemdAcceptsTheUnit(t *testing.T) {
	if runtime.GOOS != "linux" {
		return // systemd exists nowhere else
	}
	dir := t.TempDir()
	verify := func(text string) string {
		path := filepath.Join(dir, "night.service")
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		output, err := exec.Command("systemd-analyze", "verify", "--man=no", "--generators=no", "--recursive-errors=no", path).CombinedOutput()
		if err != nil {
			return fmt.Sprint(err, ": ", string(output))
		}
		return string(output)
	}
	plan := receipts.Plan{Name: "night", Dir: filepath.Join(dir, "100% mine"), Shell: receipts.Shell{Withheld: []string{"LLAMA_ARG_THREADS"}}}
	unit := export(t, "systemd", plan, receipts.Case{
		ID: "abc", Serve: slices.Concat([]string{enginetest.Server(t, enginetest.Newest), "--api-key", receipts.Redacted, "--x"}, awkward),
		Env: map[string]string{"NOTE": `a "b" $c %d`, "HF_TOKEN": receipts.Redacted}, Stop: []string{"true", "{alias}"},
	})
	if complaint := verify(unit); complaint != "" {
		t.Errorf("%s\n%s", unit, complaint)
	}
	if complaint := verify(strings.Replace(unit, `"two words"`, `"two words`, 1)); !strings.Contains(complaint, "night.service") {
		t.Errorf("a broken unit passed: %s", complaint)
	}
}
