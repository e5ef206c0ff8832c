package sweep

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

func (l *launch) artifactsDir() string { return filepath.Join("artifacts", l.id) }

// artifacts are the files that an outside benchmark is expected to write.
type artifacts struct {
	*launch
	patterns []string
	// before holds when each match was last changed before the program ran. One that
	// it leaves alone is another case's.
	before map[string]time.Time
}

func (l *launch) watchArtifacts(patterns []string) (artifacts, error) {
	a := artifacts{l, patterns, map[string]time.Time{}}
	for _, pattern := range patterns {
		for path, changed := range regularFiles(glob(pattern)...) {
			a.before[path] = changed
		}
	}
	return a, os.MkdirAll(l.path(l.artifactsDir()), 0o755)
}

func glob(pattern string) []string {
	matches, _ := filepath.Glob(pattern) // a malformed one matches nothing, which is reported
	return matches
}

// regularFiles yields the files that are, or lie below, the roots.
func regularFiles(roots ...string) func(yield func(path string, changed time.Time) bool) {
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

// keep copies what the program wrote into the launch's folder of artifacts, and adds
// all that is there to its End row.
func (a artifacts) keep() (err error) {
	folder := a.path(a.artifactsDir())
	for _, pattern := range a.patterns {
		found := false
		for path, changed := range regularFiles(glob(pattern)...) {
			if !changed.Equal(a.before[path]) && !strings.HasPrefix(path, a.Dir+"/") {
				found = true
				err = errors.Join(err, copyFile(path, filepath.Join(folder, strings.TrimPrefix(path, a.plan.Sweep.Dir+"/"))))
			}
		}
		if !found {
			a.Log.Warn().Msgf("%s: the command wrote no artifact %s", a.c.Label(), pattern)
		}
	}
	for path := range regularFiles(folder) {
		err = errors.Join(err, a.keepFile(strings.TrimPrefix(path, a.Dir+"/")))
	}
	_ = os.Remove(folder) // only if it is empty
	return err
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
