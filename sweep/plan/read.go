package plan

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"llamasweep/matrices"
	"llamasweep/matrices/pasted"
	"llamasweep/receipts/views/plaintext"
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
	sweep, err := matrices.Parse(path, data)
	if err != nil && pasted.Recognizes(data) {
		return nil, Mistake(path, fmt.Errorf("this starts a server, and is no sweep file; use `llamasweep tune --from %s`, or `llamasweep init --from %[1]s` to write one", plaintext.Quote(path)))
	}
	return sweep, err
}

// Mistake blames a sweep file as a whole for an error.
func Mistake(file string, err error) error {
	return &matrices.Error{File: file, Problems: []matrices.Problem{{Cause: err.Error()}}}
}
