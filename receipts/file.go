package receipts

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"regexp"
)

// File identifies a file by its content. The path of a file that belongs to the
// results, such as a log, is relative to the results folder.
type File struct {
	Path   string `json:"path"`
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
}

// SamplesFolder holds the series of all launches, within the results folder.
const SamplesFolder = "samples"

// LogPath is where a launch's log is kept, relative to the results folder.
func LogPath(launch string) string { return "logs/" + launch + ".log" }

// SamplesPath is where a launch's series is kept, relative to the results folder.
func SamplesPath(launch string) string { return SamplesFolder + "/" + launch + ".jsonl" }

// Hash is the SHA-256 of data in lower-case hex, as records hold it.
func Hash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// HashFile identifies a file of the results folder, given its relative path.
func HashFile(dir, path string) (File, error) {
	info, err := os.Stat(filepath.Join(dir, path))
	if err != nil {
		return File{}, err
	}
	return HashPrefix(dir, path, info.Size())
}

// HashPrefix is HashFile for at most the first limit bytes of the file.
func HashPrefix(dir, path string, limit int64) (File, error) {
	file, err := os.Open(filepath.Join(dir, path))
	if err != nil {
		return File{}, err
	}
	defer file.Close()
	hash := sha256.New()
	size, err := io.Copy(hash, io.LimitReader(file, limit))
	return File{Path: path, Bytes: size, SHA256: hex.EncodeToString(hash.Sum(nil))}, err
}

var modelEnding = regexp.MustCompile(`(?i)(-\d+-of-\d+)?\.gguf$`)

// ModelStem returns the name or the path of a model's file without its shard number and extension.
func ModelStem(name string) string { return modelEnding.ReplaceAllString(name, "") }
