package guards

import (
	"bytes"
	"errors"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// readText returns a small file of the kernel's, or "" if it cannot be read. It
// makes a third of the system calls of os.ReadFile, and wakes no poller.
func readText(path string) string {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var text []byte
	for chunk := make([]byte, 4096); ; {
		n, err := unix.Read(fd, chunk)
		if n > 0 {
			text = append(text, chunk[:n]...)
		} else if !errors.Is(err, unix.EINTR) {
			return string(bytes.TrimSpace(text))
		}
	}
}

func readNumber(path string) *float64 { return number(readText(path)) }

func number(text string) *float64 {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return nil
	}
	return &n
}

// field returns the number after key in text whose lines read "key number unit".
func field(text, key string) *float64 {
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(line, key); ok && strings.IndexAny(rest, " \t") == 0 {
			value, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
			return number(value)
		}
	}
	return nil
}
