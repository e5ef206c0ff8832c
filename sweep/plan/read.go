package plan

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"llamasweep/matrices"
)

// ResultsDir is where a sweep file's results go by default: NAME.results beside
// NAME.yaml.
func ResultsDir(file string) string {
	return strings.TrimSuffix(file, filepath.Ext(file)) + ".results"
}

// Read parses a sweep file. Any error is a *matrices.Error.
func Read(path string) (*matrices.Sweep, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, Mistake(path, err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, matrices.MaxFileBytes+1))
	if err != nil {
		return nil, Mistake(path, err)
	}
	return matrices.Parse(path, data)
}

// Mistake blames a sweep file as a whole for an error.
func Mistake(file string, err error) error {
	return &matrices.Error{File: file, Problems: []matrices.Problem{{Cause: err.Error()}}}
}
