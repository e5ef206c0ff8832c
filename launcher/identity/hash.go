package identity

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
	"github.com/sourcegraph/conc/pool"

	"llamasweep/launcher/gguf"
	"llamasweep/launcher/internal/memo"
	"llamasweep/launcher/process"
	"llamasweep/receipts"
)

const (
	// smallFile is the size below which a hash is not cached between runs. Such a
	// file is quick to read, and is the kind that gets replaced by one of the same
	// size, time and inode.
	smallFile = 1 << 20
	// settleTime is the age that a file needs before its time proves it unchanged.
	settleTime = 50 * time.Millisecond
	// parallelReads keeps a fast disk busy without making a slow one thrash.
	parallelReads = 4
	readSize      = 1 << 20
)

// Hasher hashes files, and remembers them by inode, size and modification time,
// in the user's cache folder. It is safe for concurrent use, also between processes.
type Hasher struct {
	ctx      context.Context
	announce func(path string, bytes int64)
	models   memo.Map[string, *receipts.Model]
	sums     memo.Map[string, string] // by stamp
}

// NewHasher returns a Hasher that works until ctx is done. Announce, which may be nil, is
// told of each file that is really read, perhaps of several at once.
func NewHasher(ctx context.Context, announce func(path string, bytes int64)) *Hasher {
	return &Hasher{ctx: ctx, announce: announce}
}

// File hashes one file.
func (h *Hasher) File(path string) (receipts.File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return receipts.File{}, err
	}
	if !info.Mode().IsRegular() {
		return receipts.File{}, fmt.Errorf("%s is not a regular file", path)
	}
	file := receipts.File{Path: path, Bytes: info.Size()}
	read := func() (string, error) { return h.read(path, info) }
	if time.Since(info.ModTime()).Abs() > settleTime && info.Size() >= smallFile {
		file.SHA256, err = h.sums.Get(stamp(info), func() (string, error) { return cached("hashes", stamp(info), read) })
	} else {
		file.SHA256, err = read()
	}
	return file, err
}

// Same reports whether two paths lead to files with the same content. It reads them only
// if they are two files of one size.
func (h *Hasher) Same(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA != nil || errB != nil || infoA.Size() != infoB.Size() {
		return false
	}
	if os.SameFile(infoA, infoB) {
		return true
	}
	files, err := h.Files([]string{a, b})
	return err == nil && files[0].SHA256 == files[1].SHA256
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// stamp leaves out the device, whose number may change when the machine restarts.
func stamp(info fs.FileInfo) string {
	return fmt.Sprintf("%d-%d-%d", info.Sys().(*syscall.Stat_t).Ino, info.Size(), info.ModTime().UnixNano())
}

func (h *Hasher) read(path string, info fs.FileInfo) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if h.announce != nil {
		h.announce(path, info.Size())
	}
	sum, buffer := sha256.New(), make([]byte, min(readSize, info.Size()+1))
	for done := int64(0); done < info.Size(); {
		if err := context.Cause(h.ctx); err != nil {
			return "", err
		}
		n, err := file.Read(buffer)
		if err == io.EOF {
			break
		} else if err != nil {
			return "", err
		}
		sum.Write(buffer[:n])
		done += int64(n)
	}
	if now, err := file.Stat(); err != nil || stamp(now) != stamp(info) {
		return "", fmt.Errorf("%s changed while it was being hashed: wait until it is complete", path)
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

// Files hashes several files at once.
func (h *Hasher) Files(paths []string) ([]receipts.File, error) {
	files := make([]receipts.File, len(paths))
	readers := pool.New().WithMaxGoroutines(parallelReads).WithErrors().WithFirstError()
	for i, path := range paths {
		readers.Go(func() (err error) {
			files[i], err = h.File(path)
			return err
		})
	}
	return files, readers.Wait()
}

// Model hashes a model, be it a GGUF file with its shards or a folder, and reads
// its header. The hash of a model in one file is that file's.
func (h *Hasher) Model(path string) (*receipts.Model, error) {
	return h.models.Get(path, func() (*receipts.Model, error) {
		model, paths, err := describeModel(path)
		if err != nil {
			return nil, err
		}
		if model.Files, err = h.Files(paths); err != nil {
			return nil, err
		}
		model.SHA256 = sumOfFiles(model.Files)
		return model, nil
	})
}

func describeModel(path string) (model *receipts.Model, paths []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		header, err := gguf.Read(path)
		if err != nil {
			return nil, nil, err
		}
		return &header.Model, header.Shards, nil
	}
	// Hidden entries are a downloader's bookkeeping. Links to files are followed,
	// since Hugging Face's cache is made of them.
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch hidden := name != "." && strings.HasPrefix(filepath.Base(name), "."); {
		case err == nil && hidden && entry.IsDir():
			return fs.SkipDir
		case err == nil && !hidden && process.IsFile(filepath.Join(path, name)):
			paths = append(paths, filepath.Join(path, name))
		}
		return err
	})
	if err == nil && len(paths) == 0 {
		err = fmt.Errorf("the model's folder %s is empty", path)
	}
	return &receipts.Model{Name: filepath.Base(path)}, paths, err
}

func sumOfFiles(files []receipts.File) string {
	if len(files) == 1 {
		return files[0].SHA256
	}
	sums := make([]string, len(files))
	for i, file := range files {
		sums[i] = file.SHA256
	}
	return SumOfText(sums...)
}

// SumOfText hashes lines of text.
func SumOfText(lines ...string) string {
	return receipts.Hash([]byte(strings.Join(lines, "\n")))
}

// cached returns the text kept under a key in the user's cache folder, or computes
// and keeps it. A cache that cannot be used only costs time.
func cached(kind, key string, compute func() (string, error)) (string, error) {
	root, err := os.UserCacheDir()
	if err != nil {
		return compute()
	}
	path := filepath.Join(root, "llamasweep", kind, key)
	if data, err := os.ReadFile(path); err == nil && len(data) > 0 {
		return string(data), nil
	}
	text, err := compute()
	if err == nil && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		_ = renameio.WriteFile(path, []byte(text), 0o600)
	}
	return text, err
}
