package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// A change is one path that a patch adds, edits or removes. A rename is two.
type change struct {
	path string
	link string // the target, if the path is now a symbolic link
}

// errDoesNotApply marks a patch whose changes cannot be listed.
var errDoesNotApply = errors.New("the patch does not apply")

// changes lists what a patch does to a commit. It applies the patch to a
// scratch index, so that the list is git's own reading and no file is written.
func (m mirror) changes(ctx context.Context, commit string, patch []byte) ([]change, error) {
	scratch, err := os.MkdirTemp(m.dir, "index")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	git := gitCall{dir: m.dir, stdin: patch, env: []string{"GIT_INDEX_FILE=" + filepath.Join(scratch, "index")}}
	if err := staysInside(ctx, git); err != nil {
		return nil, err
	}
	if _, err := git.run(ctx, "read-tree", commit); err != nil {
		return nil, err
	}
	if _, err := git.run(ctx, "apply", "--cached"); err != nil {
		if bytes.Contains(patch, []byte("\r\n")) {
			err = fmt.Errorf("it has Windows line endings, so write it again with git diff --output: %w", err)
		}
		return nil, fmt.Errorf("%w to %.12s: %w", errDoesNotApply, commit, err)
	}
	listing, err := git.run(ctx, "diff-index", "--cached", "--raw", "-z", "--no-renames", "--no-abbrev", commit)
	if err != nil {
		return nil, err
	}
	var changes []change
	for fields := strings.Split(listing, "\x00"); len(fields) >= 2; fields = fields[2:] {
		c := change{path: fields[1]}
		// old mode, new mode, old object, new object, status
		if entry := strings.Fields(fields[0]); entry[1] == "120000" {
			if c.link, err = m.git(ctx, "cat-file", "blob", entry[3]); err != nil {
				return nil, err
			}
		}
		changes = append(changes, c)
	}
	return changes, nil
}

// staysInside refuses a patch that names a file outside the checkout.
func staysInside(ctx context.Context, git gitCall) error {
	listing, err := git.run(ctx, "apply", "--numstat", "-z")
	if err != nil {
		return fmt.Errorf("the file is not a patch as git diff --output writes it (%w)", err)
	}
	for entry := range strings.SplitSeq(listing, "\x00") {
		if fields := strings.SplitN(entry, "\t", 3); len(fields) == 3 && !filepath.IsLocal(fields[2]) {
			return fmt.Errorf("the patch names %s, which is outside the repository", fields[2])
		}
	}
	return nil
}

// checkAllowed refuses changes that the patterns do not cover. No patterns
// allow everything.
func checkAllowed(changes []change, patterns []string) error {
	if len(patterns) == 0 {
		return nil
	}
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("allow_paths: %q: %w", pattern, err)
		}
	}
	var refused []string
	for _, c := range changes {
		switch {
		case !allowed(c.path, patterns):
			refused = append(refused, c.path)
		case c.link != "" && !linkAllowed(c, patterns):
			refused = append(refused, c.path+" (a link to "+c.link+")")
		}
	}
	if len(refused) > 0 {
		return fmt.Errorf("the patch touches what allow_paths does not allow: %s", strings.Join(refused, ", "))
	}
	return nil
}

// linkAllowed requires a plain target, since "other-link/.." does not lead where
// it reads.
func linkAllowed(c change, patterns []string) bool {
	target := path.Join(path.Dir(c.path), c.link)
	plain := !path.IsAbs(c.link) && path.Clean(c.link) == strings.TrimPrefix(c.link, "./")
	return plain && filepath.IsLocal(target) && allowed(target, patterns)
}

// allowed reports whether a pattern matches the file or a folder above it.
func allowed(file string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		pattern = path.Clean(pattern)
		for name := file; name != "."; name = path.Dir(name) {
			if matched, _ := path.Match(pattern, name); matched { // the patterns are known to be valid
				return true
			}
		}
		return pattern == "."
	})
}

// describe names the first few changes.
func describe(changes []change) string {
	const named = 8
	var paths []string
	for _, c := range changes[:min(len(changes), named)] {
		paths = append(paths, c.path)
	}
	if len(changes) > named {
		paths = append(paths, fmt.Sprintf("and %d more", len(changes)-named))
	}
	return "touches " + strings.Join(paths, ", ")
}
