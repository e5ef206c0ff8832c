package states

import (
	"os"

	"golang.org/x/sys/unix"
)

// dropCached advises the kernel to forget a file's pages, which it does only for those
// that are on the disk.
func dropCached(file *os.File) {
	_ = file.Sync()
	_ = unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED)
}
