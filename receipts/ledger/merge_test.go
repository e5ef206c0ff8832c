package ledger

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"llamasweep/receipts"
)

func clone(t *testing.T, dir string) string {
	t.Helper()
	to := t.TempDir()
	must(t, os.CopyFS(to, os.DirFS(dir)))
	return to
}

func merge(t *testing.T, out string, dirs ...string) (added int) {
	t.Helper()
	merged, err := Merge(out, dirs...)
	must(t, err)
	for _, chain := range merged {
		added += chain.Added
	}
	return added
}

func TestMergeJoinsAndIsSafeToRepeat(t *testing.T) {
	a, _ := folder(t)
	b, twin, out := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "new")
	record(t, b, "other", "kind", "three")
	record(t, twin, "box", "another kind", "four") // a second machine of the same name
	if added := merge(t, out, a, b, twin); added != 15 || count(t, out) != 15 {
		t.Fatalf("added %d records", added)
	}
	if added := merge(t, out, twin, b, a, out); added != 0 || count(t, out) != 15 {
		t.Fatalf("added %d records the second time", added)
	}
	record(t, twin, "box", "another kind", "five")
	if added := merge(t, out, twin); added != 4 || count(t, out) != 19 {
		t.Fatalf("added %d records to the renamed chain", added)
	}
}

func TestMergeTakesTheLongerCopy(t *testing.T) {
	long, _ := folder(t)
	short := clone(t, long)
	record(t, long, "box", "kind", "three")
	for _, dirs := range [][]string{{t.TempDir(), short, long}, {t.TempDir(), long, short}, {clone(t, short), long}, {clone(t, long), short}} {
		merge(t, dirs[0], dirs[1:]...)
		if got := count(t, dirs[0]); got != 11 {
			t.Errorf("%d records, want 11", got)
		}
	}
}

func TestMergeRefusesAndChangesNothing(t *testing.T) {
	out, _ := folder(t)
	fork, stranger, damaged, clash, sound := clone(t, out), t.TempDir(), t.TempDir(), t.TempDir(), t.TempDir()
	record(t, out, "box", "kind", "three")
	record(t, fork, "box", "kind", "four", "five")
	record(t, stranger, "box", "kind", "six")
	record(t, damaged, "other", "kind", "seven")
	must(t, os.Remove(filepath.Join(damaged, receipts.LogPath("seven"))))
	w, _ := open(t, clash, Worker{Name: "other"})
	put(t, filepath.Join(clash, receipts.LogPath("one")), []byte("another log"))
	log, err := receipts.HashFile(clash, receipts.LogPath("one"))
	must(t, errors.Join(err, w.Append(receipts.Row{End: &receipts.End{Files: []receipts.File{log}}})))
	record(t, sound, "sound", "kind", "eight")
	for dir, want := range map[string]string{
		fork: "are a fork", stranger: "are a fork", damaged: "seven.log was removed", clash: "different files", t.TempDir(): "no results",
	} {
		_, err := Merge(out, sound, dir)
		wantError(t, err, want)
		if got := count(t, out); got != 11 {
			t.Errorf("%s: %d records, want 11", want, got)
		}
	}
}

func TestMergeDuringARun(t *testing.T) {
	dir, _ := folder(t)
	w, _ := open(t, dir, Worker{Name: "box"})
	begin(t, w, "three")
	out := t.TempDir()
	if merge(t, out, dir); count(t, out) != 9 {
		t.Errorf("%d records, want 9", count(t, out))
	}
	if _, err := Merge(dir, out); !errors.Is(err, ErrLocked) {
		t.Errorf("merging into a run gave %v", err)
	}
}
