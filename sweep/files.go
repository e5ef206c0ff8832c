package sweep

import (
	"errors"
	"io"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"llamasweep/receipts"
)

// launchFiles are the files of the results that a launch's End row vouches for. Their
// names are relative to the results folder.
type launchFiles struct {
	dir  string // the results folder
	kept []receipts.File
}

func (f *launchFiles) path(name string) string { return filepath.Join(f.dir, name) }

// keep adds a finished file, if the launch made it.
func (f *launchFiles) keep(name string) error {
	file, err := receipts.HashFile(f.dir, name)
	if err == nil {
		f.kept = append(f.kept, file)
	} else if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return err
}

// artifacts are the files that an outside benchmark is expected to write.
type artifacts struct {
	patterns []string
	sweepDir string // the copies' paths are relative to it
	files    *launchFiles
	folder   string // for the copies
	// before holds when each match was last changed before the program ran. One that
	// it leaves alone is another case's.
	before map[string]time.Time
}

// watchArtifacts comes before the program runs. folder is relative to the results.
func watchArtifacts(patterns []string, sweepDir string, files *launchFiles, folder string) (artifacts, error) {
	a := artifacts{patterns: patterns, sweepDir: sweepDir, files: files, folder: files.path(folder), before: map[string]time.Time{}}
	for _, pattern := range patterns {
		maps.Insert(a.before, regularFiles(glob(pattern)...))
	}
	return a, os.MkdirAll(a.folder, 0o755)
}

// keep copies what the program wrote into the folder, and keeps all that is there.
func (a artifacts) keep(log zerolog.Logger) (err error) {
	inResults := a.files.dir + "/"
	for _, pattern := range a.patterns {
		found := false
		for path, changed := range regularFiles(glob(pattern)...) {
			if !changed.Equal(a.before[path]) && !strings.HasPrefix(path, inResults) {
				found = true
				err = errors.Join(err, copyFile(path, filepath.Join(a.folder, strings.TrimPrefix(path, a.sweepDir+"/"))))
			}
		}
		if !found {
			log.Warn().Str("pattern", pattern).Msg("the command wrote no artifact {pattern}")
		}
	}
	for path := range regularFiles(a.folder) {
		err = errors.Join(err, a.files.keep(strings.TrimPrefix(path, inResults)))
	}
	_ = os.Remove(a.folder) // only if it is empty
	return err
}

func glob(pattern string) []string {
	matches, _ := filepath.Glob(pattern) // a malformed one matches nothing, which is reported
	return matches
}

// regularFiles yields the files that are, or lie below, the roots, and when each was changed.
func regularFiles(roots ...string) iter.Seq2[string, time.Time] {
	return func(yield func(string, time.Time) bool) {
		more := true
		for _, root := range roots {
			_ = filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
				more = more && (err != nil || !info.Mode().IsRegular() || yield(path, info.ModTime()))
				return nil
			})
		}
	}
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Sync(), target.Close())
}
