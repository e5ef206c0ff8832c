package source_test

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// Each build appends its commit's text to a file that only an incremental one finds again.
func TestIncrementalBuildsSpareTheOtherCommit(t *testing.T) {
	w := newWorkshop(t)
	w.sh("echo broken >src/a; git commit -qam third; echo four >src/a; git commit -qam fourth; echo five >src/a; git commit -qam fifth")
	commits := strings.Fields(w.sh("git rev-list --reverse main"))
	spec := w.spec()
	spec.Patch = w.patch("echo patched >src/b; echo new >src/c")
	spec.Build = `if grep -q broken src/a; then echo 'a:1: error: no'; exit 1; fi; grep -q patched src/b; echo $(cat objects 2>/dev/null) $(cat src/a) >next; mv next objects; cp objects server`
	build := func(commit, beside int, want string) string {
		t.Helper()
		spec.Ref, spec.Beside = commits[commit], commits[beside]
		built, content := w.built(spec)
		if content != want {
			t.Fatalf("commit %d was built as %q, want %q", commit, content, want)
		}
		return built.Binary
	}
	good := build(0, 4, "one")
	build(4, 0, "five")
	spec.Ref = commits[2]
	w.fails(spec, "build", "error: no")
	if _, ok := w.Cached(t.Context(), spec); ok {
		t.Error("the last commit's binary passes for the one that failed")
	}
	build(1, 0, "five two")
	if content, _ := os.ReadFile(good); string(content) != "one\n" {
		t.Errorf("the good commit's binary became %q", content)
	}
	build(3, 1, "one four")
	build(1, 3, "five two") // it is still there

	spec.Patch, spec.Build = "", "mkdir out; cp src/a server" // this works only in a clean checkout
	build(0, 4, "one")
	build(3, 4, "four")
}

func TestHistoryFollowsFirstParentsFromTheGoodCommit(t *testing.T) {
	w := newWorkshop(t)
	w.sh(`git checkout -qb side v1; echo s >s; git add s; git commit -qm side; git tag fork; echo t >s; git commit -qam later
		git checkout -q main; git merge -q -m merge side; echo three >src/a; git commit -qam third`)
	for from, want := range map[string][]string{"v1": {"first", "second", "merge", "third"}, "fork": {"side", "later", "merge", "third"}} {
		commits, err := w.History(t.Context(), w.spec(), from, "main")
		var subjects []string
		for _, commit := range commits {
			subjects = append(subjects, commit.Subject)
		}
		if !slices.Equal(subjects, want) {
			t.Errorf("from %s: got %q, %v", from, subjects, err)
		}
	}
	for from, want := range map[string]string{"main": "does not descend", "side": "the same commit", "nowhere": "names no commit"} {
		if _, err := w.History(t.Context(), w.spec(), from, "side"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("from %s: got %v, want %q", from, err, want)
		}
	}
}
