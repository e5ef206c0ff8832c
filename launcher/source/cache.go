package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"llamasweep/launcher/process"
	"llamasweep/receipts"
)

// What a build's folder in the cache holds.
const (
	treeDir    = "tree"
	logFile    = "build.log"
	digestFile = "digest"
	// startedMark says that the checkout is whole and fit to build in; builtMark, that
	// the command succeeded. Each holds the commit and the key of its build.
	startedMark = "started"
	builtMark   = "built"
)

// key names the build: the same commit, patch and commands give the same one.
func (b *build) key() string {
	return digestOf(b.Commit, fmt.Sprint(b.Patch != ""), string(b.patch), b.Build, b.Spec.Digest)
}

func (b *build) path(names ...string) string {
	return filepath.Join(b.cache, "builds", cmp.Or(b.shared, b.key()), filepath.Join(names...))
}

// chooseFolder gives an incremental build the shared folder that holds its commit, or
// else one that is not needed. A finished build in a folder of its own is used as it is.
func (b *build) chooseFolder() {
	if b.Beside == "" || b.finished() {
		return
	}
	free := ""
	for _, number := range []string{"2", "1"} {
		b.shared = "bisect-" + digestOf(b.results, b.mirror.dir, b.Build) + "-" + number
		if b.marks(startedMark, b.Commit) {
			return
		} else if !b.marks(startedMark, b.Beside) {
			free = b.shared
		}
	}
	b.shared = free
}

func (b *build) has(names ...string) bool {
	_, err := os.Stat(b.path(names...))
	return err == nil
}

func (b *build) mark(name string) error {
	return os.WriteFile(b.path(name), []byte(b.Commit+" "+b.key()), 0o644)
}

// marks reports whether a mark names a commit or a key.
func (b *build) marks(name, word string) bool {
	text, _ := os.ReadFile(b.path(name)) // a missing mark names nothing
	return slices.Contains(strings.Fields(string(text)), word)
}

func (b *build) finished() bool {
	ours := b.shared == "" || b.marks(builtMark, b.key())
	return ours && b.has(builtMark) && b.has(treeDir, b.Spec.Binary) && (b.Spec.Digest == "" || b.has(digestFile))
}

func (b *build) apply(ctx context.Context) (string, error) {
	if b.patchError != nil {
		return "", b.patchError
	}
	b.chooseFolder()
	unlock, err := lock(ctx, b.path())
	if err != nil {
		return "", err
	}
	b.unlock = unlock
	usable := b.has(startedMark) && b.has(treeDir)
	if b.shared != "" && usable && !b.finished() {
		if b.resumed = b.checkOut(ctx, b.mirror.moveTo) == nil; b.resumed {
			return "moved the checkout in " + b.path(treeDir), nil
		}
		usable = false
	}
	b.resumed = usable && !b.has(builtMark)
	if b.resumed || b.finished() {
		return "cached in " + b.path(treeDir), nil
	}
	return "clean checkout in " + b.path(treeDir), b.checkOut(ctx, b.mirror.checkOut)
}

// checkOut brings the checkout to the build's commit and patch, in one of the mirror's ways.
func (b *build) checkOut(ctx context.Context, way func(ctx context.Context, tree, commit string, patch []byte) error) error {
	stale := []string{builtMark, startedMark, digestFile, logFile}
	if b.Spec.Binary != "" { // another commit's must not pass for this one's
		stale = append(stale, filepath.Join(treeDir, b.Spec.Binary))
	}
	for _, name := range stale {
		if err := os.RemoveAll(b.path(name)); err != nil {
			return err
		}
	}
	if err := way(ctx, b.path(treeDir), b.Commit, b.patch); err != nil {
		return err
	}
	return b.mark(startedMark)
}

// compile runs the build command. A build that was cut off or is incremental goes on from
// what is there, and starts again from a clean checkout if that fails. A clean one would
// not mend an incremental build that the compiler refused.
func (b *build) compile(ctx context.Context) (string, error) {
	b.log = b.path(logFile)
	if b.finished() {
		return "cached: " + b.Build, nil
	}
	if b.resumed {
		_, err := process.Run(ctx, b.shell(b.Build))
		log, _ := os.ReadFile(b.log)
		if err == nil || ctx.Err() != nil || b.shared != "" && sourceError.Match(log) {
			return "resumed: " + b.Build, b.recordEnd(ctx, err)
		}
		if err := b.checkOut(ctx, b.mirror.checkOut); err != nil {
			return "", err
		}
	}
	_, err := process.Run(ctx, b.shell(b.Build))
	return b.Build, b.recordEnd(ctx, err)
}

// recordEnd records in the cache how the build command ended.
func (b *build) recordEnd(ctx context.Context, failure error) error {
	switch {
	case failure == nil:
		return b.mark(builtMark)
	case ctx.Err() != nil:
		return failure
	}
	// A build's last line only says that it failed; its first error says why.
	if log, _ := os.ReadFile(b.log); compilerError.Match(log) {
		failure = fmt.Errorf("%.300s", compilerError.Find(log))
	}
	if b.shared != "" {
		return failure
	}
	return errors.Join(failure, os.Remove(b.path(startedMark)))
}

var (
	compilerError = regexp.MustCompile(`.*(\berror:|CMake Error).*`)
	// sourceError is a compiler's complaint about a line of a file.
	sourceError = regexp.MustCompile(`[:(]\d+\)?: (fatal )?error\b`)
)

// shell runs a command of the user's in the checkout. Its first failing line fails it.
func (b *build) shell(command string) process.Job {
	script := "unset " + strings.Join(hookVariables, " ") + "; " + command
	return process.Job{Argv: []string{"/bin/sh", "-e", "-c", script}, Dir: b.path(treeDir), Log: b.log}
}

func (b *build) hash(ctx context.Context) (string, error) {
	detail := ""
	if b.Spec.Binary != "" {
		file, err := receipts.HashFile(b.path(treeDir), b.Spec.Binary)
		if err != nil {
			return "", fmt.Errorf("the build left no file at binary: %w", err)
		}
		detail = file.Path + " has SHA-256 " + file.SHA256 + "; "
	}
	digest, err := b.imageDigest(ctx)
	if err != nil {
		return "", err
	}
	b.identify(digest)
	return detail + "build " + b.Identity, nil
}

var digestPattern = regexp.MustCompile(`^(\S+[:@])?[0-9a-f]{12,}$`)

// imageDigest asks once, right after the build: later, the tag that the command
// reads may stand for another commit's image.
func (b *build) imageDigest(ctx context.Context) (string, error) {
	if known, err := os.ReadFile(b.path(digestFile)); err == nil || b.Spec.Digest == "" {
		return string(known), nil
	}
	b.log = b.path("digest.log")
	if err := os.RemoveAll(b.log); err != nil {
		return "", err
	}
	var out strings.Builder
	job := b.shell(b.Spec.Digest)
	job.Stdout = &out
	if _, err := process.Run(ctx, job); err != nil {
		return "", err
	}
	digest := strings.TrimSpace(out.String())
	if !digestPattern.MatchString(digest) {
		return "", fmt.Errorf("the digest command printed %.80q, which is not one digest such as sha256:HEX", digest)
	}
	return digest, renameio.WriteFile(b.path(digestFile), []byte(digest), 0o644)
}

func (b *build) identify(digest string) {
	if b.Spec.Binary != "" {
		b.Built.Binary = b.path(treeDir, b.Spec.Binary)
	}
	b.Built.Digest, b.Identity = digest, strings.TrimSpace(b.key()+" "+digest)
}
