package ledger

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"llamasweep/receipts"
)

// Merged is one chain of a merged folder.
type Merged struct {
	Worker string
	Head   Head
	// Added counts the records that the folder did not have before.
	Added int
}

// source is the longest copy seen of one chain.
type source struct {
	Chain
	dir  string
	name string // in the merged folder
	had  int    // records already there
}

// located is a file and the results folder that holds it.
type located struct {
	receipts.File
	dir string
}

// union is what a merged folder will hold.
type union struct {
	out    string
	chains []*source
	files  map[string]located
}

// Merge joins results folders into out, which may exist and may be one of them.
// It verifies them all, keeps the longest copy of each chain, and changes
// nothing if two copies have forked. It is safe to repeat, also after a crash,
// and while runs write to the other folders.
func Merge(out string, dirs ...string) ([]Merged, error) {
	audits := make([]Audit, len(dirs))
	for i, dir := range dirs {
		var err error
		if audits[i], err = Verify(dir); err != nil {
			return nil, err
		}
	}
	locks, err := lock(out, "", false)
	if err != nil {
		return nil, err
	}
	defer unlock(locks)
	present, err := audit(out, nil) // a merge cut short leaves files ahead of their chains
	if err != nil && !errors.Is(err, ErrNoLedger) {
		return nil, err
	}
	u := union{out: out, files: map[string]located{}}
	if err := u.add(out, present); err != nil {
		return nil, err
	}
	for i, dir := range dirs {
		if err := u.add(dir, audits[i]); err != nil {
			return nil, fmt.Errorf("%w; nothing was merged", err)
		}
	}
	return u.write()
}

func (u *union) add(dir string, audit Audit) error {
	for _, chain := range audit.Chains {
		if chain.Head.Count == 0 {
			continue
		}
		if err := u.addChain(&source{Chain: chain, dir: dir, name: chain.Worker}); err != nil {
			return err
		}
	}
	for _, file := range audit.Files {
		if other, ok := u.files[file.Path]; !ok {
			u.files[file.Path] = located{file, dir}
		} else if other.File != file {
			return fmt.Errorf("%s and %s hold different files named %s", other.dir, dir, file.Path)
		}
	}
	return nil
}

func (u *union) addChain(s *source) error {
	for _, known := range u.chains {
		if known.first == s.first {
			return known.extend(s)
		}
	}
	if s.dir == u.out {
		s.had = s.Head.Count
	}
	for _, known := range u.chains {
		if known.name != s.name {
			continue
		}
		if known.kind() == s.kind() {
			return forkError(known, s)
		}
		s.name += "-" + s.first[:8] // two machines that go by one name
	}
	u.chains = append(u.chains, s)
	return nil
}

// kind is the hardware that the chain began on.
func (s *source) kind() string {
	for _, row := range s.Rows {
		if row.Run != nil {
			return row.Run.Machine.Kind
		}
	}
	return ""
}

func (s *source) path() string { return workerPath(s.dir, s.Worker, chainExt) }

// extend takes another copy of the chain if it is longer.
func (s *source) extend(other *source) error {
	common := min(s.size, other.size)
	ours, err1 := receipts.HashPrefix("", s.path(), common)
	theirs, err2 := receipts.HashPrefix("", other.path(), common)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	if ours.SHA256 != theirs.SHA256 {
		return forkError(s, other)
	}
	if other.Head.Count > s.Head.Count {
		s.Chain, s.dir = other.Chain, other.dir
	}
	return nil
}

func forkError(a, b *source) error {
	return fmt.Errorf("%s and %s are a fork: one worker wrote different records to each; "+
		"keep one of them, or set them side by side with 'llamasweep compare %s %s'", a.path(), b.path(), a.dir, b.dir)
}

// write copies files before the chains that name them, so that every state on
// the way is a sound ledger.
func (u *union) write() ([]Merged, error) {
	for path, file := range u.files {
		if file.dir != u.out {
			if err := copyPrefix(filepath.Join(u.out, path), filepath.Join(file.dir, path), file.Bytes); err != nil {
				return nil, err
			}
		}
	}
	merged := make([]Merged, len(u.chains))
	for i, s := range u.chains {
		merged[i] = Merged{s.name, s.Head, s.Head.Count - s.had}
		if s.Head.Count > s.had {
			if err := s.copyTo(u.out); err != nil {
				return nil, err
			}
		}
	}
	return merged, syncFolder(filepath.Join(u.out, ledgerFolder))
}

func (s *source) copyTo(out string) error {
	head := workerPath(out, s.name, headExt)
	if s.had == 0 {
		if err := writeHead(head, emptyHead); err != nil {
			return err
		}
	}
	if err := copyPrefix(workerPath(out, s.name, chainExt), s.path(), s.size); err != nil {
		return err
	}
	return writeHead(head, s.Head)
}

// copyPrefix atomically replaces a file with the first bytes of another.
func copyPrefix(to, from string, size int64) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	pending, err := renameio.NewPendingFile(to, renameio.WithTempDir(filepath.Dir(to)), renameio.WithPermissions(0o644))
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()
	if _, err := io.CopyN(pending, in, size); err != nil {
		return fmt.Errorf("copying %s: %w", from, err)
	}
	return pending.CloseAtomicallyReplace()
}
