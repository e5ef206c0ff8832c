package guards

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A figure that may be unknown is a *float64, here as in receipts. sum, highest
// and lowest pass over an unknown operand; minus does not.

const mib = 1 << 20

func sum(a, b *float64) *float64     { return merge(a, b, func(x, y float64) float64 { return x + y }) }
func highest(a, b *float64) *float64 { return merge(a, b, math.Max) }
func lowest(a, b *float64) *float64  { return merge(a, b, math.Min) }

func merge(a, b *float64, both func(x, y float64) float64) *float64 {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	return new(both(*a, *b))
}

func minus(a, b *float64) *float64 {
	if a == nil || b == nil {
		return nil
	}
	return new(*a - *b)
}

func over(a *float64, divisor float64) *float64 {
	if a == nil {
		return nil
	}
	return new(*a / divisor)
}

func above(a *float64, limit float64) bool { return a != nil && *a > limit }

// rounded keeps one decimal, and never less than zero.
func rounded(a *float64) *float64 {
	if a == nil {
		return nil
	}
	return new(max(0, math.Round(*a*10)/10))
}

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
