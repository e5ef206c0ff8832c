package states

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func open(t *testing.T, root string) *Folder {
	t.Helper()
	folder, err := Open(root)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = folder.Close() })
	return folder
}

func save(g *Group, bytes int64) (*State, error) {
	return g.Save(100, bytes, func(name string) error {
		return os.WriteFile(filepath.Join(g.folder.Path, name), []byte("state"), 0o644)
	})
}

func TestOnlyTheFoldersOfKilledRunsAreRemoved(t *testing.T) {
	root := t.TempDir()
	living, killed := open(t, root), open(t, root)
	_ = killed.lock.Close() // as the kernel does
	RemoveAbandoned(root)
	if _, err := os.Stat(killed.Path); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the killed run's folder: %v", err)
	}
	if info, err := os.Stat(living.Path); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the living run's folder: %v, %v", info, err)
	}
}

func TestAStateThatWouldFillTheDiskIsNotWritten(t *testing.T) {
	g := open(t, t.TempDir()).Group("a")
	if _, err := save(g, 5); err != nil {
		t.Fatal(err)
	}
	if _, err := save(g, 1<<60); !errors.As(err, new(*NoRoom)) || len(g.States()) != 1 {
		t.Errorf("error %v, with %d states left", err, len(g.States()))
	}
}

func TestAStateSavedElsewhereIsAnError(t *testing.T) {
	if _, err := open(t, t.TempDir()).Group("a").Save(100, 5, func(string) error { return nil }); !errors.Is(err, ErrElsewhere) {
		t.Errorf("error %v", err)
	}
}

func TestAFolderInRAMIsRefused(t *testing.T) {
	if runtime.GOOS != "linux" {
		return
	}
	root, err := os.MkdirTemp("/dev/shm", "llamasweep")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(root)
	if _, err := Open(root); err == nil {
		t.Error("states would take the RAM that is being measured")
	}
}

func TestStatesLeaveThePageCacheOnlyIfTheyOutgrowTheSpareRAM(t *testing.T) {
	g := open(t, t.TempDir()).Group("a")
	state, err := save(g, 5)
	if err != nil {
		t.Fatal(err)
	}
	if state.LimitCaching(5) || !state.LimitCaching(4) || len(g.States()) != 1 {
		t.Errorf("5 bytes must be dropped only with less to spare, and stay usable; %d states are left", len(g.States()))
	}
}
