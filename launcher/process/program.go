package process

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// FindProgram is exec.LookPath for a process with its own folder and PATH.
func FindProgram(name, dir string, env []string) (string, error) {
	if strings.Contains(name, "/") {
		path, err := exec.LookPath(Absolute(dir, name))
		if err != nil {
			return "", fmt.Errorf("cannot run %s: %w", name, errors.Unwrap(err))
		}
		return path, nil
	}
	for _, folder := range filepath.SplitList(LookupEnv(env, "PATH")) {
		if path, err := exec.LookPath(Absolute(dir, filepath.Join(folder, name))); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("cannot run %s: %w", name, exec.ErrNotFound)
}

// Absolute resolves path as a process that runs in dir would.
func Absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	if whole, err := filepath.Abs(filepath.Join(dir, path)); err == nil {
		return whole
	}
	return path
}

// IsFile reports whether a path leads to a regular file.
func IsFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// Kind tells programs from other files.
type Kind int

// The kinds of file.
const (
	Data Kind = iota
	Script
	Binary
)

// KindOf goes by a file's first bytes, since some file systems mark all as executable.
func KindOf(path string) Kind {
	if !IsFile(path) {
		return Data
	}
	file, err := os.Open(path)
	if err != nil {
		return Data
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 4))
	switch magic, extension := string(start), filepath.Ext(path); {
	case magic == "\x7fELF" || magic == "\xcf\xfa\xed\xfe" || magic == "\xca\xfe\xba\xbe":
		return Binary
	case strings.HasPrefix(magic, "#!") || extension == ".sh" || extension == ".py":
		return Script
	}
	return Data
}

// maxScriptBytes is far more than a wrapper has, and less than an installer with its payload.
const maxScriptBytes = 1 << 20

// ScriptText returns the text of a script, or "" if the path leads to anything else.
func ScriptText(path string) string {
	if info, err := os.Stat(path); err != nil || info.Size() > maxScriptBytes || KindOf(path) != Script {
		return ""
	}
	text, _ := os.ReadFile(path)
	return string(text)
}
