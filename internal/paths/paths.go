// Package paths resolves the file names that users write.
package paths

import "path/filepath"

// Within returns what path means to a process that runs in dir.
func Within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
