package source_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"llamasweep/launcher/source"
	"llamasweep/receipts"
)

// A workshop is a user's repository and a builder that records its stages.
type workshop struct {
	*testing.T
	source.Builder
	repo   string
	stages []receipts.Stage
}

func newWorkshop(t *testing.T) *workshop {
	t.Parallel()
	w := &workshop{T: t, repo: t.TempDir()}
	w.Builder = source.Builder{Cache: t.TempDir(), Results: t.TempDir(), Record: func(s receipts.Stage) error {
		w.stages = append(w.stages, s)
		return nil
	}}
	w.sh(`git init -q -b main; mkdir src docs; echo one >src/a; echo b >src/b; echo notes >docs/n; git add .; git commit -qm first; git tag v1
		echo two >src/a; git commit -qam second`)
	return w
}

func (w *workshop) sh(script string) string {
	w.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = w.repo
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=t", "GIT_COMMITTER_NAME=t", "EMAIL=t@example.org"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// patch returns a file with the changes that a script makes, and undoes them.
func (w *workshop) patch(script string) string {
	file := filepath.Join(w.TempDir(), "change.patch")
	w.sh(script + "; git add -A; git diff --cached -M --binary >" + file + "; git reset -q --hard")
	return file
}

func (w *workshop) spec() source.Spec {
	return source.Spec{Engine: "mine", Repo: w.repo, Build: "echo compiling; cp src/a server", Binary: "server"}
}

// built builds, and returns the binary's content.
func (w *workshop) built(spec source.Spec) (source.Built, string) {
	w.Helper()
	w.stages = nil
	built, err := w.Build(w.Context(), spec)
	if err != nil {
		w.Fatal(err)
	}
	content, _ := os.ReadFile(built.Binary)
	return built, strings.TrimSpace(string(content))
}

// fails checks that a stage fails last, says why and keeps a log.
func (w *workshop) fails(spec source.Spec, stage, detail string) (log string) {
	w.Helper()
	_, err := w.Build(w.Context(), spec)
	var failed *source.StageError
	if !errors.As(err, &failed) || failed.Name != stage || !strings.Contains(failed.Detail, detail) {
		w.Fatalf("got %v, want the %s stage to fail with %q", err, stage, detail)
	}
	last := w.stages[len(w.stages)-1]
	if last.OK || last.Name != stage || len(last.Files) != 1 {
		w.Fatalf("the last receipt is %+v", last)
	}
	if file, err := receipts.HashFile(w.Results, last.Files[0].Path); err != nil || file != last.Files[0] {
		w.Fatalf("the log is %+v (%v), the receipt says %+v", file, err, last.Files[0])
	}
	data, _ := os.ReadFile(filepath.Join(w.Results, last.Files[0].Path))
	return string(data)
}

func (w *workshop) snapshot() string {
	var listing strings.Builder
	err := filepath.Walk(w.repo, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			fmt.Fprintln(&listing, path, info.Size(), info.ModTime())
		}
		return err
	})
	if err != nil {
		w.Fatal(err)
	}
	return listing.String()
}

func TestStagesBuildAPatchAndLeaveTheRepositoryAlone(t *testing.T) {
	w := newWorkshop(t)
	spec := w.spec()
	spec.Patch, spec.AllowPaths = w.patch("echo patched >src/a"), []string{"src/"}
	w.sh("echo unsaved >src/a; echo stray >untracked")
	spec.Build += "; test ! -e untracked"
	before := w.snapshot()

	built, content := w.built(spec)
	if w.snapshot() != before {
		t.Error("the user's repository was written to")
	}
	if content != "patched" || built.Commit != w.sh("git rev-parse HEAD") {
		t.Errorf("built %q at %s", content, built.Commit)
	}
	var names []string
	for _, s := range w.stages {
		if names = append(names, s.Name); !s.OK || s.Detail == "" || s.Seconds <= 0 || s.Engine != "mine" {
			t.Errorf("stage %+v", s)
		}
	}
	if got := strings.Join(names, " "); got != "resolve patch paths apply build hash" {
		t.Errorf("stages: %s", got)
	}
	if log, _ := os.ReadFile(filepath.Join(w.Results, w.stages[4].Files[0].Path)); !strings.Contains(string(log), "compiling") {
		t.Errorf("the build's log is %q", log)
	}
}

func TestBuildsAreCachedByCommitPatchAndCommand(t *testing.T) {
	w := newWorkshop(t)
	counter := filepath.Join(t.TempDir(), "count")
	spec := w.spec()
	spec.Build += "; printf x >>" + counter
	identities := map[string]bool{}
	step := func(what string, builds int) {
		t.Helper()
		if _, ok := w.Cached(t.Context(), spec); ok != (builds == len(identities)) {
			t.Errorf("%s: Cached says %v before the build", what, ok)
		}
		built, _ := w.built(spec)
		identities[built.Identity] = true
		if count, _ := os.ReadFile(counter); len(count) != builds || len(identities) != builds {
			t.Errorf("%s: %d builds and %d identities, want %d", what, len(count), len(identities), builds)
		}
		if cached, ok := w.Cached(t.Context(), spec); !ok || cached != built {
			t.Errorf("%s: Cached gives %+v, Build gave %+v", what, cached, built)
		}
	}
	step("first", 1)
	spec.Ref = "main"
	step("the same commit by another name", 1)
	w.sh("echo three >src/a; git commit -qam third")
	step("the branch moved", 2)
	spec.Patch = w.patch("true")
	step("an empty patch", 3)
	spec.Patch = w.patch("echo c >src/b")
	step("another patch", 4)
	spec.Build += " # optimised"
	step("another command", 5)
	spec.AllowPaths = []string{"docs"}
	if _, ok := w.Cached(t.Context(), spec); ok {
		t.Error("a cached build escapes allow_paths")
	}
	w.fails(spec, "paths", "src/b")
}

func TestRefs(t *testing.T) {
	w := newWorkshop(t)
	first, shallow := w.sh("git rev-parse v1"), filepath.Join(t.TempDir(), "shallow")
	w.sh("git update-ref refs/pull/7/head v1; git clone -q --depth 1 --branch v1 file://" + w.repo + " " + shallow)
	for _, c := range []struct{ repo, ref, want string }{
		{w.repo, "main~1", "one"}, {shallow, "", "one"},
		{"file://" + w.repo, "", "two"}, {"file://" + w.repo, "pull/7/head", "one"},
		{"file://" + w.repo, first[:8], "one"}, {"file://" + w.repo, "main~1", "one"},
	} {
		spec := w.spec()
		spec.Repo, spec.Ref, spec.Build = c.repo, c.ref, spec.Build+" # "+c.repo
		if _, content := w.built(spec); content != c.want {
			t.Errorf("%s of %s built %q, want %q", c.ref, c.repo, content, c.want)
		}
	}
}

func TestAllowPaths(t *testing.T) {
	for name, c := range map[string]struct{ script, refused string }{
		"an edit inside":        {"echo x >src/b; mkdir src/deep; echo y >'src/deep/ü x'", ""},
		"a link inside":         {"ln -s b src/link", ""},
		"a pattern":             {"echo x >docs/new.md", ""},
		"a longer name":         {"mkdir src2; echo x >src2/a", "src2/a"},
		"a deletion":            {"rm docs/n", "docs/n"},
		"a change of mode":      {"chmod +x docs/n", "docs/n"},
		"a rename out":          {"git mv src/b docs/b", "docs/b"},
		"a rename in":           {"git mv docs/n src/n", "docs/n"},
		"a link to elsewhere":   {"ln -s ../docs/n src/link", "src/link (a link to ../docs/n)"},
		"a link to the outside": {"ln -s ../../outside src/link", "src/link"},
		"an absolute link":      {"ln -s /src/a src/link", "src/link"},
		"a link through a link": {"ln -s . src/here; ln -s here/../docs/n src/link", "src/link"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkshop(t)
			spec := w.spec()
			spec.Patch, spec.AllowPaths = w.patch(c.script), []string{"src", "docs/*.md"}
			if c.refused == "" {
				w.built(spec)
			} else {
				w.fails(spec, "paths", c.refused)
			}
		})
	}
}

func TestAFailedStageNamesItself(t *testing.T) {
	w := newWorkshop(t)
	with := func(change func(*source.Spec)) source.Spec {
		spec := w.spec()
		change(&spec)
		return spec
	}
	patched := func(content string) source.Spec {
		file := filepath.Join(t.TempDir(), "p")
		if err := os.WriteFile(file, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
		return with(func(s *source.Spec) { s.Patch = file })
	}
	w.fails(with(func(s *source.Spec) { s.Ref = "nonesuch" }), "resolve", "nonesuch")
	w.fails(with(func(s *source.Spec) { s.Ref = "--help" }), "resolve", "names no commit")
	w.fails(with(func(s *source.Spec) { s.Patch = filepath.Join(w.repo, "missing") }), "patch", "no such file")
	w.fails(patched("<html>a download gone wrong</html>\n"), "paths", "not a patch")
	w.fails(patched("--- /dev/null\n+++ b/../escape\n@@ -0,0 +1 @@\n+x\n"), "paths", "outside the repository")
	w.fails(patched("--- a/src/a\n+++ b/src/a\n@@ -1 +1 @@\n-stale\n+x\n"), "apply", "does not apply")
	w.fails(patched("--- a/src/a\r\n+++ b/src/a\r\n@@ -1 +1 @@\r\n-two\r\n+x\r\n"), "apply", "Windows line endings")
	w.fails(with(func(s *source.Spec) { s.Binary = "elsewhere" }), "hash", "elsewhere")
	broken := with(func(s *source.Spec) {
		s.Build = "test ! -e litter\ntouch litter; echo no compiler >&2; false\ncp src/a server"
	})
	for range 2 { // the second try starts clean
		if log := w.fails(broken, "build", "exit status 1"); strings.Count(log, "no compiler\n") < 1 {
			t.Errorf("the log is %q", log)
		}
	}
	locked := with(func(s *source.Spec) { s.Repo = "file://me:hunter2@" + w.repo + "/missing" })
	if log := w.fails(locked, "resolve", "missing"); strings.Contains(log, "hunter2") {
		t.Errorf("the log holds the password: %s", log)
	}
}

func TestAnInterruptedBuildGoesOn(t *testing.T) {
	for name, c := range map[string]struct{ build, want string }{
		"where it stood":      {"echo step >>server", "step\nstep"},
		"or else from afresh": {"mkdir build; echo step >>server", "step"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkshop(t)
			reached := filepath.Join(t.TempDir(), "reached")
			spec := w.spec()
			spec.Build = fmt.Sprintf("%s; test -e %s || { touch %[2]s; sleep 600; }", c.build, reached)
			ctx, cancel := context.WithCancel(t.Context())
			go func() {
				for _, err := os.Stat(reached); err != nil && ctx.Err() == nil; _, err = os.Stat(reached) {
					time.Sleep(10 * time.Millisecond)
				}
				cancel()
			}()
			if _, err := w.Build(ctx, spec); !errors.Is(err, context.Canceled) {
				t.Fatalf("got %v, want it cancelled", err)
			}
			if _, ok := w.Cached(t.Context(), spec); ok {
				t.Error("half a build counts as cached")
			}
			if _, content := w.built(spec); content != c.want {
				t.Errorf("built %q, want %q", content, c.want)
			}
		})
	}
}

func TestAnImageKeepsTheDigestOfItsOwnBuild(t *testing.T) {
	w := newWorkshop(t)
	tag := filepath.Join(t.TempDir(), "tag") // every build moves it, as with docker build -t
	spec := source.Spec{Engine: "image", Repo: w.repo, Build: "echo sha256:$(git rev-parse HEAD) >" + tag, Digest: "cat " + tag}
	for _, ref := range []string{"v1", "main", "v1"} {
		spec.Ref = ref
		if built, _ := w.built(spec); built.Digest != "sha256:"+built.Commit || !strings.Contains(built.Identity, built.Digest) {
			t.Errorf("%s gives %+v", ref, built)
		}
	}
	spec.Digest = "echo latest"
	w.fails(spec, "hash", `printed "latest"`)
}

func TestARemoteRefResolvesTheSameEveryTime(t *testing.T) {
	w := newWorkshop(t)
	w.sh("git branch master v1; git update-ref refs/pull/7/head v1")
	spec := w.spec()
	spec.Repo = "file://" + w.repo
	for ref, want := range map[string]string{"main": "two", "v1": "one", "pull/7/head": "one", "HEAD": "two", "HEAD~1": "one", "main~1": "one"} {
		spec.Ref = ref
		for range 2 {
			if _, got := w.built(spec); got != want {
				t.Errorf("%s built %q, want %q", ref, got, want)
			}
		}
	}
}
