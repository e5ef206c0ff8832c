package identity

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"

	"llamasweep/receipts"
)

// condaVersion returns the version of the conda package that installed one of some files, or "".
// Such a build reports the commits of its packaging, and not those of llama.cpp.
func condaVersion(files []receipts.File) string {
	const prefix = "llama.cpp-"
	for _, file := range files {
		path, _ := filepath.EvalSymlinks(file.Path)
		if filepath.Base(path) != "llama-server" {
			continue
		}
		folder := filepath.Join(path, "..", "..", "conda-meta")
		records, _ := os.ReadDir(folder)
		for _, record := range records {
			if rest, ok := strings.CutPrefix(record.Name(), prefix); ok {
				if text, _ := os.ReadFile(filepath.Join(folder, record.Name())); bytes.Contains(text, []byte(file.SHA256)) {
					version, _, _ := strings.Cut(rest, "-")
					return "conda " + version
				}
			}
		}
	}
	return ""
}
