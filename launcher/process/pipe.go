package process

import (
	"os"
	"sync"
	"syscall"
)

// pipeCapacity is the most that a pipe holds, and so the most that can have been
// written to it and not yet read.
const pipeCapacity = 1 << 20

// pipeReader hands on what arrives through a pipe. Unlike io.Copy it can catch up
// on demand, and it does not need the writers to be gone in order to finish.
type pipeReader struct {
	file    *os.File
	mu      sync.Mutex // held from reading a chunk until it is consumed
	consume func([]byte)
	buffer  []byte
}

func newPipeReader(file *os.File) *pipeReader {
	r := &pipeReader{file: file, buffer: make([]byte, 32<<10)}
	// Passing a file to a child makes it blocking, here too.
	r.control(func(fd uintptr) { _ = syscall.SetNonblock(int(fd), true) })
	return r
}

func (r *pipeReader) control(use func(fd uintptr)) {
	if conn, err := r.file.SyscallConn(); err == nil {
		_ = conn.Control(use) // fails only once closed
	}
}

// follow passes each chunk to consume, until close.
func (r *pipeReader) follow(consume func([]byte)) {
	r.consume = consume
	conn, err := r.file.SyscallConn()
	if err != nil {
		return
	}
	go func() {
		for ended := false; !ended && err == nil; {
			err = conn.Read(func(fd uintptr) bool {
				n := r.read(fd)
				ended = n == 0
				return n >= 0
			})
		}
	}()
}

// read consumes one chunk. It returns 0 at the end, and -1 if nothing is waiting.
func (r *pipeReader) read(fd uintptr) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	n, _ := syscall.Read(int(fd), r.buffer)
	if n > 0 && r.consume != nil {
		r.consume(r.buffer[:n])
	}
	return n
}

// catchUp returns once all that was written before the call has been consumed.
func (r *pipeReader) catchUp() {
	r.control(func(fd uintptr) {
		for total, n := 0, 1; n > 0 && total <= pipeCapacity; total += n {
			n = r.read(fd)
		}
	})
}

// close catches up and stops following.
func (r *pipeReader) close() {
	r.catchUp()
	r.mu.Lock()
	r.consume = nil
	r.mu.Unlock()
	r.file.Close()
}
