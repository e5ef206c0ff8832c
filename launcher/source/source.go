// Package source builds an engine from a git repository, in stages that each
// leave a receipt. It works in a cache of its own and only reads the repository.
package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"llamasweep/receipts"
	"llamasweep/receipts/secrets"
)

// Spec says how to build one engine.
type Spec struct {
	Engine string
	Repo   string // an absolute path, or a URL
	Ref    string
	Patch  string // a file, or ""
	// AllowPaths are the files, folders and patterns that the patch may touch.
	AllowPaths []string
	// Build and Digest are shell commands that run in the checkout. Digest prints
	// what identifies a container image; Binary is relative to the checkout.
	Build, Binary, Digest string
	// Beside, if set, makes the build incremental. It then takes one of two checkouts that
	// the results folder uses for commit after commit, and spares one that holds this commit.
	Beside string
}

// Built is a finished build.
type Built struct {
	Commit string
	Binary string // an absolute path, or ""
	Digest string
	// Identity covers the commit, the patch, the build command and the digest.
	Identity string
}

// Recorded reports whether an engine's latest stage is the one that ended this build.
func (b Built) Recorded(engine string, stages []receipts.Stage) bool {
	for _, stage := range slices.Backward(stages) {
		if stage.Engine == engine {
			return stage.OK && strings.HasSuffix(stage.Detail, b.Identity)
		}
	}
	return false
}

// Builder builds engines into a cache that several processes may share.
type Builder struct {
	Cache string
	// Results is the results folder that keeps the stages' logs.
	Results string
	// Offline keeps Cached from asking a remote repository whether a ref has moved.
	Offline bool
	// Begin, which may be nil, is told when a build command starts, and where its
	// output goes meanwhile.
	Begin func(engine, log string)
	// Record takes each stage's receipt as it ends.
	Record func(receipts.Stage) error
}

// StageError is the failure of a stage. It concerns one engine only.
type StageError struct{ receipts.Stage }

func (e *StageError) Error() string { return "the " + e.Name + " stage failed: " + e.Detail }

// A build is the state of one engine's stages.
type build struct {
	Spec
	Built
	cache   string
	results string
	// shared names the folder of an incremental build. It is "" for one with its own.
	shared     string
	mirror     mirror
	patch      []byte
	patchError error  // why the patch does not apply
	log        string // the file that holds the current stage's output, if any
	// resumed is set if an earlier build in this checkout was cut off.
	resumed bool
	unlock  func()
}

// A stageWork is what one stage does. It returns the stage's detail.
type stageWork struct {
	name string
	run  func(context.Context) (string, error)
}

func (b Builder) start(spec Spec) *build {
	spec.Ref = cmp.Or(spec.Ref, "HEAD")
	m := mirror{repo: spec.Repo}
	m.dir = filepath.Join(b.Cache, "repos", digestOf(m.withoutCredentials(spec.Repo)))
	return &build{Spec: spec, cache: b.Cache, results: b.Results, mirror: m, unlock: func() {}}
}

// Build takes an engine through all its stages. An error that is not a
// *StageError means that ctx is done or that receipts cannot be written.
func (b Builder) Build(ctx context.Context, spec Spec) (Built, error) {
	job := b.start(spec)
	defer func() { job.unlock() }()
	steps := []stageWork{{"resolve", job.resolve}}
	if spec.Patch != "" {
		steps = append(steps, stageWork{"patch", job.readPatch}, stageWork{"paths", job.checkPaths})
	}
	for _, s := range append(steps, stageWork{"apply", job.apply}, stageWork{"build", job.compile}, stageWork{"hash", job.hash}) {
		if err := b.runStage(ctx, job, s); err != nil {
			return Built{}, err
		}
	}
	return job.Built, nil
}

// runStage does a stage's work and records it.
func (b Builder) runStage(ctx context.Context, job *build, s stageWork) error {
	if s.name == "build" && b.Begin != nil && !job.finished() {
		b.Begin(job.Engine, job.path(logFile))
	}
	job.log = ""
	began := time.Now()
	detail, failure := s.run(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	stage := receipts.Stage{Engine: job.Engine, Name: s.name, OK: failure == nil, Seconds: time.Since(began).Seconds()}
	if failure != nil {
		detail = failure.Error()
	}
	detail = secrets.Redact(job.mirror.withoutCredentials(detail))
	stage.Detail = strings.ReplaceAll(strings.TrimSpace(detail), "\n", "; ")
	log, _ := os.ReadFile(job.log) // most stages have none
	if failure != nil {
		log = append(log, detail+"\n"...)
	}
	if len(log) > 0 {
		file, err := b.keep(s.name, log)
		if err != nil {
			return fmt.Errorf("keeping the log of engine %s: %w", job.Engine, err)
		}
		stage.Files = []receipts.File{file}
	}
	if err := b.Record(stage); err != nil || stage.OK {
		return err
	}
	return &StageError{stage}
}

// keep stores a log under its own hash, so that no later run changes a file that
// an earlier receipt names.
func (b Builder) keep(stage string, log []byte) (receipts.File, error) {
	name := receipts.LogPath(stage + "-" + digestOf(string(log)))
	path := filepath.Join(b.Results, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return receipts.File{}, err
	}
	if err := renameio.WriteFile(path, log, 0o644); err != nil {
		return receipts.File{}, err
	}
	return receipts.HashFile(b.Results, name)
}

// Cached returns an engine's build if it is finished and its patch is allowed. It
// writes no receipt and runs none of the user's commands.
func (b Builder) Cached(ctx context.Context, spec Spec) (Built, bool) {
	job := b.start(spec)
	resolve := job.mirror.fetch
	if b.Offline {
		resolve = job.mirror.lookUp
	}
	var err error
	if job.Commit, err = resolve(ctx, job.Ref); err != nil {
		return Built{}, false
	}
	if spec.Patch != "" {
		if _, err := job.readPatch(ctx); err != nil {
			return Built{}, false
		}
	}
	if job.chooseFolder(); !job.finished() {
		return Built{}, false
	}
	if _, err := job.checkPaths(ctx); err != nil {
		return Built{}, false
	}
	digest, _ := os.ReadFile(job.path(digestFile)) // only an image has one
	job.identify(string(digest))
	return job.Built, true
}

func (b *build) resolve(ctx context.Context) (detail string, err error) {
	if b.Commit, err = b.mirror.fetch(ctx, b.Ref); err != nil {
		return "", err
	}
	subject, err := b.mirror.git(ctx, "log", "-1", "--format=%s", b.Commit)
	return fmt.Sprintf("%s is %s: %s", b.Ref, b.Commit, subject), err
}

func (b *build) readPatch(context.Context) (string, error) {
	data, err := os.ReadFile(b.Patch)
	if len(bytes.TrimSpace(data)) > 0 {
		b.patch = data
	}
	return fmt.Sprintf("%s, %d bytes, SHA-256 %s", filepath.Base(b.Patch), len(data), receipts.Hash(data)), err
}

func (b *build) checkPaths(ctx context.Context) (string, error) {
	if len(b.patch) == 0 {
		return "the patch is empty", nil
	}
	changes, err := b.mirror.changes(ctx, b.Commit, b.patch)
	if errors.Is(err, errDoesNotApply) {
		b.patchError = err
		return "touches nothing, as it does not apply", nil
	} else if err != nil {
		return "", err
	}
	return describe(changes), checkAllowed(changes, b.AllowPaths)
}

func digestOf(parts ...string) string {
	return receipts.Hash(fmt.Appendf(nil, "%q", parts))[:20]
}

// lock makes a folder, and waits until no other process holds it.
func lock(ctx context.Context, dir string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	file := flock.New(dir + ".lock")
	if _, err := file.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return nil, err
	}
	return func() { _ = file.Unlock() }, nil // the lock ends with the process anyway
}
