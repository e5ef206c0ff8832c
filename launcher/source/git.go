package source

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A mirror is our own bare copy of the commits wanted from one repository.
// Checkouts are its worktrees, so the user's repository is only ever read.
type mirror struct {
	dir  string
	repo string
}

// gitCall is one run of git.
type gitCall struct {
	dir   string
	stdin []byte
	env   []string
}

// run returns what git printed; its error holds git's own complaint.
func (g gitCall) run(ctx context.Context, args ...string) (string, error) {
	// The user's settings may not run hooks in our checkouts, nor alter their text.
	pinned := []string{"-C", g.dir, "-c", "core.hooksPath=" + os.DevNull, "-c", "core.autocrlf=false",
		"-c", "apply.whitespace=nowarn", "-c", "gc.auto=0"}
	cmd := exec.CommandContext(ctx, "git", append(pinned, args...)...)
	cmd.Env = slices.Concat(environ(), g.env, []string{"GIT_TERMINAL_PROMPT=0"})
	cmd.Stdin = bytes.NewReader(g.stdin)
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		if complaint.Len() > 0 {
			return "", fmt.Errorf("git %s: %s", args[0], bytes.TrimSpace(complaint.Bytes()))
		}
		return "", fmt.Errorf("git %s: %w", args[0], err)
	}
	return strings.TrimSuffix(string(out), "\n"), nil
}

// hookVariables are those by which a git hook that runs us would point git back
// at the user's checkout.
var hookVariables = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"}

func environ() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(hookVariables, name)
	})
}

func (m mirror) git(ctx context.Context, args ...string) (string, error) {
	return gitCall{dir: m.dir}.run(ctx, args...)
}

func (m mirror) local() bool { return filepath.IsAbs(m.repo) }

// lookUp resolves a ref without fetching: in a local repository as it is now,
// and for a remote one as it was last fetched.
func (m mirror) lookUp(ctx context.Context, ref string) (string, error) {
	if m.local() {
		return commitOf(ctx, m.repo, ref)
	}
	return commitOf(ctx, m.dir, pin(ref))
}

func commitOf(ctx context.Context, dir, ref string) (string, error) {
	commit, err := gitCall{dir: dir}.run(ctx, "rev-parse", "--verify", "--end-of-options", ref+"^{commit}")
	if err != nil {
		return "", fmt.Errorf("%q names no commit (%w)", ref, err)
	}
	return commit, nil
}

// pin is where the mirror keeps what a ref resolved to.
func pin(ref string) string { return "refs/pinned/" + digestOf(ref) }

// fetch resolves a ref and brings its commit into the mirror.
func (m mirror) fetch(ctx context.Context, ref string) (string, error) {
	unlock, err := lock(ctx, m.dir)
	if err != nil {
		return "", err
	}
	defer unlock()
	if _, err := m.git(ctx, "init", "--quiet", "--bare"); err != nil {
		return "", err
	}
	if m.local() {
		if ref, err = m.lookUp(ctx, ref); err != nil {
			return "", err
		}
	}
	if commit, err := commitOf(ctx, m.dir, pin(ref)); err == nil && strings.HasPrefix(commit, ref) && len(ref) >= 7 {
		return commit, nil // a hash cannot have moved
	}
	if err := m.fetchRefs(ctx, "+"+ref+":"+pin(ref)); err != nil {
		commit, err := m.resolveLocally(ctx, ref)
		if err != nil {
			return "", err
		}
		if _, err := m.git(ctx, "update-ref", pin(ref), commit); err != nil {
			return "", err
		}
	}
	return commitOf(ctx, m.dir, pin(ref))
}

// resolveLocally fetches every branch to resolve what a server does not know, such as main~2 or a short hash.
func (m mirror) resolveLocally(ctx context.Context, ref string) (string, error) {
	refspecs := []string{"+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"}
	if strings.HasPrefix(ref, "HEAD") { // the mirror's own HEAD is not the repository's
		refspecs, ref = []string{"+HEAD:" + pin("HEAD")}, pin("HEAD")+strings.TrimPrefix(ref, "HEAD")
	}
	if err := m.fetchRefs(ctx, refspecs...); err != nil {
		return "", err
	}
	return commitOf(ctx, m.dir, ref)
}

// fetchRefs prunes only under patterns: git would also prune what an earlier
// fetch stored for a short name, such as main.
func (m mirror) fetchRefs(ctx context.Context, refspecs ...string) error {
	prune := "--no-prune"
	if strings.Contains(refspecs[0], "*") {
		prune = "--prune"
	}
	args := []string{"fetch", "--quiet", "--no-tags", prune, "--update-shallow", "--", m.repo}
	_, err := m.git(ctx, append(args, refspecs...)...)
	return err
}

// checkOut makes tree a clean checkout of a commit with the patch applied.
func (m mirror) checkOut(ctx context.Context, tree, commit string, patch []byte) error {
	if err := os.RemoveAll(tree); err != nil {
		return err
	}
	unlock, err := lock(ctx, m.dir)
	if err != nil {
		return err
	}
	defer unlock()
	// Forced twice, since a checkout that was cut off stays registered and locked.
	if _, err := m.git(ctx, "worktree", "add", "--quiet", "--force", "--force", "--detach", tree, commit); err != nil {
		return err
	}
	return applyPatch(ctx, tree, patch)
}

// moveTo is checkOut for a tree that exists. It rewrites only the files that differ,
// and leaves what a build has made.
func (m mirror) moveTo(ctx context.Context, tree, commit string, patch []byte) error {
	// Naming the git folder keeps a damaged checkout from reaching a repository around it.
	call := gitCall{dir: tree, env: []string{"GIT_DIR=" + filepath.Join(tree, ".git")}}
	if _, err := call.run(ctx, "reset", "--quiet", "--hard", commit); err != nil {
		return err
	}
	return applyPatch(ctx, tree, patch)
}

func applyPatch(ctx context.Context, tree string, patch []byte) error {
	if len(patch) == 0 {
		return nil
	}
	_, err := gitCall{dir: tree, stdin: patch}.run(ctx, "apply", "--index")
	return err
}

// withoutCredentials removes from text the user and token of the repository's URL.
func (m mirror) withoutCredentials(text string) string {
	address, err := url.Parse(m.repo)
	if err != nil || address.User == nil {
		return text
	}
	_, rest, _ := strings.Cut(m.repo, "//")
	credentials, _, _ := strings.Cut(rest, "@"+address.Host)
	return strings.ReplaceAll(text, credentials+"@", "")
}
