// Package states keeps the files in which servers save their cached prompts, so that
// one launch can restore what another has prefilled. The files last for one run.
package states

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
	"github.com/shirou/gopsutil/v3/disk"
)

// Folder holds the state files of one run, which no other user can read.
type Folder struct {
	// Path is for the servers' --slot-save-path.
	Path string

	lock   *flock.Flock
	groups map[string]*Group
	saves  int // so far; it makes each file's name new
}

// Root is where the runs of this user keep their folders.
func Root() (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "llamasweep", "states"), err
}

// RemoveAbandoned removes the folders under root whose runs were killed. A run that
// lives holds a lock on its folder.
func RemoveAbandoned(root string) {
	entries, _ := os.ReadDir(root) // there may be no root yet
	for _, entry := range entries {
		path := filepath.Join(root, entry.Name())
		lock := lockOf(path, os.O_RDWR)
		if free, _ := lock.TryLock(); free {
			_ = removeFolder(path) // the next run tries again
			_ = lock.Close()
		}
	}
}

const lockName = "lock"

func lockOf(folder string, flag int) *flock.Flock {
	return flock.New(filepath.Join(folder, lockName), flock.SetFlag(flag))
}

// removeFolder deletes the lock last. Large files take seconds to delete, and if the run is
// killed meanwhile, only a folder with a lock is known to be abandoned.
func removeFolder(path string) error {
	entries, _ := os.ReadDir(path) // RemoveAll reports what is wrong with it
	for _, entry := range entries {
		if entry.Name() == lockName {
			continue
		}
		if err := os.RemoveAll(filepath.Join(path, entry.Name())); err != nil {
			return err
		}
	}
	return os.RemoveAll(path)
}

// Open makes a run's folder under root. It refuses a file system that lives in RAM,
// where the files would take the memory that is being measured.
func Open(root string) (*Folder, error) {
	if err := os.MkdirAll(root, 0o700); err != nil {
		return nil, err
	}
	usage, err := disk.Usage(root)
	if err != nil {
		return nil, err
	}
	if usage.Fstype == "tmpfs" || usage.Fstype == "ramfs" {
		return nil, fmt.Errorf("%s is in RAM; set XDG_CACHE_HOME to a folder on a disk", root)
	}
	path, err := os.MkdirTemp(root, "run-")
	if err != nil {
		return nil, err
	}
	f := &Folder{Path: path, lock: lockOf(path, os.O_CREATE|os.O_RDWR), groups: map[string]*Group{}}
	if locked, err := f.lock.TryLock(); !locked {
		return nil, errors.Join(cmp.Or(err, fmt.Errorf("another run has locked %s", path)), f.Close())
	}
	return f, nil
}

// Close removes the folder with all its files.
func (f *Folder) Close() error { return errors.Join(removeFolder(f.Path), f.lock.Close()) }

// Group returns the states of the launches that share a key.
func (f *Folder) Group(key string) *Group {
	if f.groups[key] == nil {
		f.groups[key] = &Group{CheckedFrom: math.MaxInt, folder: f}
	}
	return f.groups[key]
}

// bytes is the size of all the folder's states.
func (f *Folder) bytes() (total int64) {
	for _, g := range f.groups {
		for _, s := range g.states {
			total += s.Bytes
		}
	}
	return total
}

// Group holds the states that one text leaves in servers whose caches are equal.
type Group struct {
	// ClimbTo is the depth up to which the group's launches must prefill for themselves,
	// and Reason says why.
	ClimbTo int
	Reason  string
	// CheckedFrom is the shallowest depth at which a launch has compared its samples with
	// timed steps. Samples err most near the start, so no launch may borrow below it.
	CheckedFrom int
	// Short is set if the disk had no room for one of its states.
	Short *NoRoom
	// Tried is set once a server of the group has been asked to save a state.
	Tried bool

	folder *Folder
	states []*State
}

// Climb has the group's launches prefill for themselves up to a depth.
func (g *Group) Climb(depth int, reason string) {
	if depth > g.ClimbTo {
		g.ClimbTo, g.Reason = depth, reason
	}
}

// States returns those whose files are as they were saved, the lowest first.
func (g *Group) States() []*State {
	for _, s := range slices.Clone(g.states) {
		if !s.intact() {
			g.Remove(s)
		}
	}
	return slices.Clone(g.states)
}

// Save has write make a new file of about that size, given its name in the folder.
// Without room it returns a *NoRoom.
func (g *Group) Save(height int, bytes int64, write func(name string) error) (*State, error) {
	if err := g.makeRoom(bytes); err != nil {
		return nil, err
	}
	g.folder.saves++
	s := &State{Height: height, Name: fmt.Sprintf("%d-%d.state", g.folder.saves, height), folder: g.folder}
	if err := write(s.Name); err != nil {
		s.remove()
		return nil, err
	}
	info, err := os.Stat(s.path())
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrElsewhere, err)
	}
	s.Bytes, s.changed = info.Size(), info.ModTime()
	g.states = append(g.states, s)
	slices.SortFunc(g.states, func(a, b *State) int { return a.Height - b.Height })
	return s, nil
}

// ErrElsewhere is a server that says it has saved a state, which is not in the folder.
var ErrElsewhere = errors.New("the server saves in another folder")

// NoRoom is the error of a state that would take too much of the disk.
type NoRoom struct {
	Path        string
	Bytes, Free int64
}

func (e *NoRoom) Error() string {
	return fmt.Sprintf("a state of %d MiB would take too much of the %d MiB free in %s; set XDG_CACHE_HOME to a larger disk",
		e.Bytes>>20, e.Free>>20, filepath.Dir(e.Path))
}

// makeRoom sees that a new file leaves at least as much of the disk free as all the
// states take, and a GiB for the results. The states of other groups give way.
func (g *Group) makeRoom(bytes int64) error {
	for {
		usage, err := disk.Usage(g.folder.Path)
		if err != nil {
			return err
		}
		free := int64(usage.Free)
		if free-bytes >= max(g.folder.bytes()+bytes, 1<<30) {
			return nil
		}
		if !g.clearAnother() {
			return &NoRoom{g.folder.Path, bytes, free}
		}
	}
}

// clearAnother removes the states of one other group, and reports whether any had some.
func (g *Group) clearAnother() bool {
	for _, other := range g.folder.groups {
		if other != g && len(other.states) > 0 {
			other.Clear()
			return true
		}
	}
	return false
}

// Remove deletes one of the group's states.
func (g *Group) Remove(s *State) {
	s.remove()
	g.states = slices.DeleteFunc(g.states, func(other *State) bool { return other == s })
}

// Clear deletes them all.
func (g *Group) Clear() {
	for len(g.states) > 0 {
		g.Remove(g.states[0])
	}
}
