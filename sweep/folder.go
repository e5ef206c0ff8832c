// Package sweep joins the other packages: it plans a sweep file's cases, runs
// those that are missing, and writes their receipts.
package sweep

import (
	"path/filepath"
	"strings"
)

// ResultsDir is where a sweep file's results go by default: NAME.results beside
// NAME.yaml.
func ResultsDir(file string) string {
	return strings.TrimSuffix(file, filepath.Ext(file)) + ".results"
}
