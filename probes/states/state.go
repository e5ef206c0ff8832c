package states

import (
	"os"
	"path/filepath"
	"time"
)

// State is a file that holds a server's cache of the start of the text.
type State struct {
	// Height is how many tokens it holds.
	Height int
	Name   string
	Bytes  int64
	// Checked is set once the launch that saved it has compared its samples with its
	// sum at this depth. No other launch may use it before.
	Checked bool

	folder  *Folder
	changed time.Time
}

func (s *State) path() string { return filepath.Join(s.folder.Path, s.Name) }

func (s *State) intact() bool {
	info, err := os.Stat(s.path())
	return err == nil && info.Size() == s.Bytes && info.ModTime().Equal(s.changed)
}

// remove deletes the file, and those that ik_llama.cpp writes beside it. What cannot be
// deleted now goes with the folder.
func (s *State) remove() {
	entries, _ := os.ReadDir(s.folder.Path)
	for _, entry := range entries {
		if own, _ := filepath.Match(s.Name+"*", entry.Name()); own {
			_ = os.Remove(filepath.Join(s.folder.Path, entry.Name()))
		}
	}
}

// LimitCaching follows each write or read of the file. It drops the file from the page
// cache, unless all the folder's states fit in so many spare bytes of RAM.
func (s *State) LimitCaching(spare int64) (dropped bool) {
	if s.folder.bytes() <= spare {
		return false
	}
	if file, err := os.Open(s.path()); err == nil { // a missing file takes no memory
		dropCached(file)
		file.Close()
	}
	return true
}
