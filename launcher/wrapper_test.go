package launcher

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"llamasweep/internal/enginetest"
	"llamasweep/launcher/gguf/synth"
	"llamasweep/launcher/identity"
	"llamasweep/launcher/internal/fixture"
	"llamasweep/receipts"
)

func TestWhatTheServerReceivedDecides(t *testing.T) {
	server, model, other := enginetest.Server(t, enginetest.Newest), enginetest.Model(t, synth.Plain()), enginetest.Model(t, synth.Draft())
	dir := t.TempDir()
	copied := fixture.WriteFile(t, filepath.Join(dir, "copy.gguf"), fixture.ReadFile(model))
	wrapper := fixture.WriteScript(t, `. ./settings; exec `+server+` $before "$@" $after`)
	fixture.WriteFile(t, filepath.Join(dir, "settings"), "")
	e := inspect(t, Spec{Command: []string{wrapper}, Dir: dir})
	for _, test := range []struct{ settings, invalid, added string }{
		{settings: `before="-t 2 -c 64" after="--threads 1 -ncmoe 0 -m ` + copied + ` --slot-save-path ."`, added: receipts.NothingAdded},
		{settings: `after="--keep 3 --api-key-file /dev/null"; export GGML_X=1 EDITOR=ed`, added: "--keep 3 GGML_X=1"},
		{settings: `after="-t 2 -c 2048"`, invalid: "it has 2 threads, not 1; the context is 2048, not 1000"},
		{settings: `after="-m ` + other + `"`, invalid: "replaces --model " + model + " with -m " + other},
		{settings: `after="-ncmoe 2"`, invalid: "replaces --n-cpu-moe 1 with -ncmoe 2"},
		{settings: `before="-ncmoe 2"`, invalid: "replaces --n-cpu-moe 1 with -ncmoe 2"},
		{settings: `before=-cmoe`, invalid: "adds -cmoe, which keeps more"},
		{settings: `export LLAMA_ARG_N_CPU_MOE=2`, invalid: "sets LLAMA_ARG_N_CPU_MOE=2, which keeps more"},
		{settings: `after=--swa-full`, invalid: "adds --swa-full"},
		{settings: `export OMP_NUM_THREADS=2`, invalid: `changes OMP_NUM_THREADS from "1" to "2"`},
		{settings: `for word; do shift; [ "$word" = --no-warmup ] || set -- "$@" "$word"; done`, invalid: "drops --no-warmup"},
	} {
		fixture.WriteFile(t, filepath.Join(dir, "settings"), test.settings)
		r := recipe(model, "--no-warmup", "context=1000 threads=1 n_cpu_moe=1 --swa-full=false")
		r.Env = map[string]string{"OMP_NUM_THREADS": "1"}
		s := start(t, e, r)
		s.complete(t)
		g := s.CheckSettings(t.Context(), Reported{})
		fixture.Must(s.Stop())(t)
		if g.Failure == nil && (test.invalid != "" || g.Effective.Added != test.added) ||
			g.Failure != nil && (test.invalid == "" || !strings.Contains(g.Failure.Detail, test.invalid)) || s.Escaped() != nil {
			t.Errorf("%s: failure %+v, added %q, escape %+v", test.settings, g.Failure, g.Effective.Added, s.Escaped())
		}
	}
}

func TestReportedModel(t *testing.T) {
	model, other := enginetest.Model(t, synth.Plain()), enginetest.Model(t, synth.Draft())
	s := start(t, build(t, enginetest.Newest), recipe(model, "-t 1 -c 256", ""))
	s.complete(t)
	for path, valid := range map[string]bool{model: true, "": true, "/inside/" + filepath.Base(model): true, other: false, "/inside/other.gguf": false} {
		if failure := s.CheckSettings(t.Context(), Reported{ModelPath: path}).Failure; (failure == nil) != valid {
			t.Errorf("%s: %+v", path, failure)
		}
	}
}

// handOver starts a daemon in dir, outside any job. It returns the start of a wrapper that
// has the daemon run a server, as tmux or systemd would. The server's id goes to the file pid.
func handOver(t *testing.T, dir, server string) string {
	daemon := exec.Command("sh", "-c", `until [ -e job ]; do [ -e done ] && exit; sleep 0.02; done; `+server+` $(cat job) & echo $! >pid; wait`)
	daemon.Dir = dir
	if err := daemon.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		fixture.WriteFile(t, filepath.Join(dir, "done"), "")
		if t.Failed() {
			_ = exec.Command("kill", strings.TrimSpace(fixture.ReadFile(filepath.Join(dir, "pid")))).Run()
		}
		_ = daemon.Wait()
	})
	return `case $1 in --help|--version) exec ` + server + ` "$1";; esac; echo "$@" >part; mv part job; `
}

func TestEscapedServer(t *testing.T) {
	server, model := enginetest.Server(t, enginetest.Newest), enginetest.Model(t, synth.Plain())
	for name, test := range map[string]struct {
		ending  string
		stop    []string
		escapes bool
	}{
		"waiting wrapper":    {ending: "sleep 600", escapes: true},
		"attached container": {ending: `trap 'while kill $(cat pid); do sleep 0.2; done; exit' TERM; ./docker 600 & wait`},
		"exiting wrapper":    {escapes: true},
		"declared":           {stop: []string{"sh", "-c", "kill $(cat pid)"}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if err := os.Symlink(fixture.Must(exec.LookPath("sleep"))(t), filepath.Join(dir, "docker")); err != nil {
				t.Fatal(err)
			}
			wrapper := fixture.WriteScript(t, handOver(t, dir, server)+test.ending)
			s := start(t, inspect(t, Spec{Command: []string{wrapper}, Dir: dir, Stop: test.stop}), recipe(model, "-t 1 -c 256", ""))
			escapes := test.escapes
			if name == "exiting wrapper" {
				<-s.Exited()
			} else {
				s.complete(t)
				if failure := s.CheckSettings(t.Context(), Reported{}).Failure; (failure != nil) != escapes || escapes && failure.Cause != receipts.Escaped {
					t.Errorf("the check of settings: %+v", failure)
				}
			}
			fixture.Must(s.Stop())(t)
			if failure := s.Escaped(); (failure != nil) != escapes || escapes && !strings.Contains(failure.Detail, "has been stopped") {
				t.Fatalf("escape: %+v", failure)
			}
			fixture.Eventually(t, "the server is gone", func() bool { return fixture.Gone(fixture.PidIn(t, filepath.Join(dir, "pid"))) })
		})
	}
}

func TestInspectingLeavesNoServer(t *testing.T) {
	serve := fmt.Sprintf("%s -m %s -t 1 -c 256 --port 0", enginetest.Server(t, enginetest.Newest), enginetest.Model(t, synth.Plain()))
	for script, runs := range map[string]bool{
		`echo $$ >pid; exec ` + serve:                             false,
		`echo "$1"; ` + serve + ` >/dev/null 2>&1 & echo $! >pid`: true,
	} {
		dir := t.TempDir()
		_, err := Inspect(t.Context(), Spec{Command: []string{fixture.WriteScript(t, script)}, Dir: dir}, identity.NewHasher(t.Context(), nil))
		if err == nil || !strings.Contains(err.Error(), "ignores its arguments") {
			t.Errorf("%s: got %v", script, err)
		}
		_, err = os.Stat(filepath.Join(dir, "pid"))
		if errors.Is(err, os.ErrNotExist) == runs || runs && !fixture.Gone(fixture.PidIn(t, filepath.Join(dir, "pid"))) {
			t.Errorf("%s: it ran when it should not have, or its server is left: %v", script, err)
		}
	}
}

func TestAServerThatEndsWhileItIsLookedAtHasNotEscaped(t *testing.T) {
	wrapper := fixture.WriteScript(t, enginetest.Server(t, enginetest.Newest)+` "$@"`)
	s := start(t, inspect(t, Spec{Command: []string{wrapper}, Dir: t.TempDir()}), recipe(enginetest.Model(t, synth.Plain()), "-t 1 -c 256", ""))
	s.complete(t)
	listener := s.listener()
	fixture.Must(s.Stop())(t)
	if !s.mustStayInTree() || s.hasEscaped(listener) {
		t.Errorf("process %d counts as escaped", listener.PID)
	}
}
