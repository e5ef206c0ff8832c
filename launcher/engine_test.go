package launcher

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"llamasweep/internal/enginetest"
	"llamasweep/launcher/gguf/synth"
	"llamasweep/launcher/identity"
	"llamasweep/launcher/internal/fixture"
	"llamasweep/receipts"
)

func hasFile(e *Engine, name string) bool {
	return slices.ContainsFunc(e.Files, func(file receipts.File) bool { return strings.HasPrefix(filepath.Base(file.Path), name) })
}

func TestEngineFiles(t *testing.T) {
	seen := map[string]bool{}
	onEveryBuild(t, func(t *testing.T, number int) {
		e := build(t, number)
		if !hasFile(e, "llama-server") || !hasFile(e, "libggml-cpu") || hasFile(e, "libc.") || hasFile(e, "libssl") || e.Version != fmt.Sprint("conda ", number) || seen[e.SHA256] {
			t.Errorf("%+v", e.Engine)
		}
		seen[e.SHA256] = true
	})
}

func TestWrappersRevealTheEngine(t *testing.T) {
	server := enginetest.Server(t, 7700)
	direct := build(t, 7700)
	link := filepath.Join(t.TempDir(), "current")
	if err := os.Symlink(server, link); err != nil {
		t.Fatal(err)
	}
	for name, spec := range map[string]Spec{
		"link":      {Command: []string{link}},
		"tools":     {Command: []string{"env", "A=1", "nice", "-n", "1", server}},
		"PATH":      {Env: map[string]string{"PATH": filepath.Dir(server) + ":" + os.Getenv("PATH")}},
		"sh -c":     {Command: []string{"sh", "-c", `exec ` + server + ` "$@"`, "sh"}},
		"script":    {Command: []string{fixture.WriteScript(t, `cd `+filepath.Dir(server)+`; name=llama; ./$name-server "$@"`)}},
		"lingering": {Command: []string{fixture.WriteScript(t, server+` "$@"; [ "$1" = --version ] || sleep 600`)}},
		"silent":    {Command: []string{fixture.WriteScript(t, `exec env -i `+server+` "$@" >/dev/null 2>&1`)}},
		"binary":    {Command: []string{fixture.WriteScript(t, `exit 1 "$@"`)}, Binary: server},
	} {
		if runtime.GOOS != "linux" && (name == "sh -c" || name == "script") {
			spec.Binary = server // only glibc's loader reports what it starts
		}
		e := inspect(t, spec)
		missing := slices.DeleteFunc(slices.Clone(direct.Files), func(file receipts.File) bool {
			return slices.ContainsFunc(e.Files, func(other receipts.File) bool { return other.SHA256 == file.SHA256 })
		})
		if len(missing) > 0 || e.Version != direct.Version || (e.SHA256 == direct.SHA256) == hasFile(e, "wrapper") {
			t.Errorf("%s: version %q, missing %v, files %v", name, e.Version, missing, e.Files)
		}
	}
	for want, command := range map[string]string{
		"does not list llama-server's flags": fixture.WriteScript(t, `echo "$@"`), "no library": fixture.WriteScript(t, `: "$@"; echo no library >&2; exit 127`), "not found": "no-such-engine",
		"Windows line endings": fixture.WriteFile(t, filepath.Join(t.TempDir(), "wrapper"), "#!/bin/sh\r\nexec "+server+" \"$@\"\r\n"),
	} {
		if _, err := Inspect(t.Context(), Spec{Command: []string{command}}, direct.hasher); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", want, err)
		}
	}
}

func TestLibrariesCountByContent(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("macOS has no LD_LIBRARY_PATH")
	}
	// Away from its libraries, the program finds them through the environment alone.
	server, dir := enginetest.Server(t, 7700), t.TempDir()
	libraries := filepath.Join(filepath.Dir(server), "..", "lib")
	moved := fixture.WriteFile(t, filepath.Join(dir, "llama-server"), fixture.ReadFile(server))
	spec := Spec{Command: []string{moved}, Env: map[string]string{"LD_LIBRARY_PATH": dir + ":" + libraries}}
	sums := []string{inspect(t, spec).SHA256}
	if sums[0] != build(t, 7700).SHA256 {
		t.Error("a moved engine is another engine")
	}
	fixture.WriteFile(t, filepath.Join(dir, "libllama.so.0"), fixture.ReadFile(filepath.Join(libraries, "libllama.so.0"))+"rebuilt")
	sums = append(sums, inspect(t, spec).SHA256)
	fixture.WriteFile(t, filepath.Join(dir, "libggml-cuda.so"), "loaded at run time")
	e := inspect(t, spec)
	if sums = append(sums, e.SHA256); len(slices.Compact(sums)) != 3 || e.identity.GPU != identity.GPUBuild {
		t.Errorf("a changed library went unnoticed: %q, GPU support %d", sums, e.identity.GPU)
	}
}

// fakeDocker runs the real server where a container would be, and detaches it.
const fakeDocker = `
case $1 in
image) cat image-id; exit;;
stop) echo "$2" >stopped; exit;;
esac
echo "$@" >arguments
while [ "$1" != the-image ]; do [ "$1" = -p ] && port=$(echo "$2" | cut -d: -f2); shift; done
shift
case $1 in --help|--version) exec $SERVER "$1";; esac
$SERVER $(echo "$@" | sed "s|/models|$MODELS|; s|0.0.0.0|127.0.0.1|; s|8080|$port|") &`

func TestContainer(t *testing.T) {
	dir, model := t.TempDir(), enginetest.Model(t, synth.Plain())
	docker := fixture.WriteFile(t, filepath.Join(dir, "docker"), "#!/bin/sh"+fakeDocker)
	fixture.WriteFile(t, filepath.Join(dir, "image-id"), "sha256:1")
	spec := Spec{
		Command: append([]string{docker}, strings.Fields("run -it --rm --name {alias} -p {port}:8080 -v "+filepath.Dir(model)+":/models the-image -t 1 -c 64")...),
		Stop:    []string{docker, "stop", "{alias}"}, Dir: dir,
		Env: map[string]string{"SERVER": enginetest.Server(t, enginetest.Newest), "MODELS": filepath.Dir(model)},
	}
	e, r := inspect(t, spec), recipe(model, "", "context=256")
	r.Env = spec.Env
	s := start(t, e, r)
	s.complete(t)
	if exit := fixture.Must(s.Stop())(t); !exit.Stopped || fixture.ReadFile(filepath.Join(dir, "stopped")) != s.Alias+"\n" || s.command.Model.Layers == 0 {
		t.Errorf("%+v: the stop command did not run, or the model was not read", exit)
	}
	got := fixture.ReadFile(filepath.Join(dir, "arguments"))
	for _, want := range []string{
		"run -e MODELS -e SERVER --rm", "-p " + strings.TrimPrefix(s.URL, "http://") + ":8080",
		"the-image --model /models/model.gguf -t 1 --ctx-size 256", "--host 0.0.0.0 --port 8080",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in %s", want, got)
		}
	}
	if fixture.WriteFile(t, filepath.Join(dir, "image-id"), "sha256:2"); inspect(t, spec).SHA256 == e.SHA256 {
		t.Error("a new image is the same engine")
	}
}
