package identity

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"llamasweep/launcher/internal/fixture"
	"llamasweep/receipts"
)

func TestHasher(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", "")
	path, read := filepath.Join(t.TempDir(), "large"), int64(0)
	write := func(fill string, age time.Duration) string {
		text := strings.Repeat(fill, 3*smallFile)
		if err := os.Chtimes(fixture.WriteFile(t, path, text), time.Time{}, time.Now().Add(-age)); err != nil {
			t.Fatal(err)
		}
		return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
	}
	hash := func(ctx context.Context) (receipts.File, error) {
		read = 0
		return NewHasher(ctx, func(_ string, bytes int64) { read = bytes }).File(path)
	}
	want := write("a", time.Hour)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := hash(cancelled); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
	for _, wantRead := range []int64{3 * smallFile, 0} {
		if file := fixture.Must(hash(t.Context()))(t); file.SHA256 != want || read != wantRead {
			t.Errorf("%+v after reading %d bytes, not %d", file, read, wantRead)
		}
	}
	if want = write("b", time.Minute); fixture.Must(hash(t.Context()))(t).SHA256 != want {
		t.Error("a changed file kept its hash")
	}
}
