package results

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"llamasweep/receipts/views/plaintext"
)

// Arguments returns, quoted for a shell, what a command takes to go on with these results: the
// sweep file, and --out if the results are not beside it. The file is looked for beside the
// results and then where it was when it ran. If it is in neither place, it has no folder.
func (r *Results) Arguments() string {
	out := ""
	if r.Dir != "" {
		out = " --out " + plaintext.Quote(r.Dir)
	}
	stem, usual := strings.CutSuffix(filepath.Clean(r.Dir), ".results")
	for _, ending := range []string{".yaml", ".yml", ".json"} {
		if _, err := os.Stat(stem + ending); err == nil && usual && filepath.Base(stem) == r.Plan.Name {
			return plaintext.Quote(stem + ending)
		}
		file := filepath.Join(r.Plan.Dir, r.Plan.Name+ending)
		if _, err := os.Stat(file); err == nil {
			return plaintext.Quote(file) + out
		}
	}
	return plaintext.Quote(cmp.Or(r.Plan.Name, "sweep")+".yaml") + out
}
