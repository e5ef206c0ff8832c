package gguf

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
)

// Limits on a header. The largest real ones hold about 20 MB, 2,000 tensors and
// 500,000 merges.
const (
	maxHeader   = 256 << 20
	maxEntries  = 1 << 16
	maxElements = 1 << 24
	maxName     = 1 << 16
	maxShards   = 9999
)

// The kinds of value that need more than a width.
const (
	kindFloat32 = 6
	kindString  = 8
	kindArray   = 9
	kindFloat64 = 12
)

// widths gives the size in bytes of each fixed-size kind.
var widths = [...]int{1, 1, 2, 2, 4, 4, 4, 1, 10: 8, 8, 8}

// decoder reads little-endian values. After the first error it yields zeros.
type decoder struct {
	in     *bufio.Reader
	offset int64
	err    error
}

func newDecoder(file io.Reader) *decoder {
	return &decoder{in: bufio.NewReaderSize(file, maxName)}
}

func (d *decoder) fail(format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf("damaged GGUF header at byte %d: %s", d.offset, fmt.Sprintf(format, args...))
	}
}

func (d *decoder) skip(n uint64) {
	if n > uint64(maxHeader-d.offset) {
		d.fail("it runs past the limit of %d MiB", maxHeader>>20)
	}
	if d.err != nil {
		return
	}
	skipped, err := d.in.Discard(int(n))
	d.offset += int64(skipped)
	if errors.Is(err, io.EOF) {
		d.fail("the file ends there; check that its download finished")
	} else {
		d.err = err
	}
}

// bytes returns the next n bytes, which last until the next read.
func (d *decoder) bytes(n int) []byte {
	data, _ := d.in.Peek(n) // skip meets the same error
	if d.skip(uint64(n)); d.err != nil {
		return nil
	}
	return data
}

func (d *decoder) uint(width int) uint64 {
	var wide [8]byte
	copy(wide[:], d.bytes(width))
	return binary.LittleEndian.Uint64(wide[:])
}

func (d *decoder) count(what string, limit int) int {
	n := d.uint(8)
	if n > uint64(limit) {
		d.fail("it claims %d %s, and the limit is %d", n, what, limit)
		return 0
	}
	return int(n)
}

func (d *decoder) text() []byte { return d.bytes(d.count("bytes of text", maxName)) }

// scalar reads a value, and returns it if it is a whole number that an int32 holds
// and is not negative.
func (d *decoder) scalar(kind uint64) (int, bool) {
	switch {
	case kind == kindString:
		d.skip(d.uint(8))
	case kind == kindArray || kind >= uint64(len(widths)):
		d.fail("a value of type %d cannot stand here", kind)
	default:
		if n := d.uint(widths[kind]); n <= math.MaxInt32 && kind != kindFloat32 && kind != kindFloat64 {
			return int(n), true
		}
	}
	return 0, false
}
