package process

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"llamasweep/receipts/secrets"
)

// A log keeps its beginning, its end, and the telling lines in between.
const (
	logHeadBytes = 4 << 20
	logTailBytes = 256 << 10
	maxLineBytes = 16 << 10 // a longer line is handled in pieces
	maxQuote     = 400      // bytes of a line that a message quotes
)

// Observer reads a job's output as it comes.
type Observer interface {
	// Line sees each line, secrets included, and reports whether it must be kept
	// even in a flood.
	Line(text string) (keep bool)
	// Partial sees the unfinished last line whenever it has grown.
	Partial(text []byte)
}

// Log writes a job's output to its log file.
type Log struct {
	pipe    *pipeReader
	watch   Observer
	secrets secrets.Known

	mu        sync.Mutex
	file      *os.File // nil if the output is not kept
	out       *bufio.Writer
	pending   []byte // the unfinished line
	last      string
	written   int
	tail      []byte // the latest output beyond the cap
	dropped   int
	inRefusal bool // the line in hand began with one
}

// OpenLog appends to the file at path, or keeps nothing if that is empty. Watch may be nil.
func OpenLog(path string, known secrets.Known, watch Observer) (*Log, error) {
	l := &Log{watch: watch, secrets: known, out: bufio.NewWriter(io.Discard)}
	if path == "" {
		return l, nil
	}
	err := os.MkdirAll(filepath.Dir(path), 0o777)
	if err == nil {
		l.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	}
	if err != nil {
		return nil, fmt.Errorf("opening the log: %w", err)
	}
	l.out.Reset(l.file)
	return l, nil
}

func (l *Log) follow(pipe *pipeReader) {
	l.pipe = pipe
	pipe.follow(l.Take)
}

// Take adds a chunk of output. The buffered writer remembers its first error
// for close, and reading goes on, so that a full disk never blocks the job.
func (l *Log) Take(chunk []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	rest := append(l.pending, chunk...)
	for {
		end := bytes.IndexAny(rest, "\n\r") + 1
		if end == 0 {
			if len(rest) < maxLineBytes {
				break
			}
			if end = l.secrets.SafeCut(string(rest)); end == 0 {
				end = len(rest) // one secret fills it all
			}
		}
		l.emit(string(rest[:end]))
		rest = rest[end:]
	}
	l.pending = append(l.pending[:0], rest...)
	if l.watch != nil && len(rest) > 0 {
		l.watch.Partial(l.pending)
	}
	_ = l.out.Flush()
}

func (l *Log) emit(line string) {
	line = l.withoutRefusal(line) // before the watcher, which would take a prompt's words for the server's
	keep := false
	if text := strings.TrimSpace(line); text != "" {
		keep = l.watch != nil && l.watch.Line(text)
	}
	l.last = cmp.Or(strings.TrimSpace(line), l.last)
	if redacted := l.secrets.Text(line); redacted != line {
		l.secrets, line = l.secrets.Learn(line), redacted
	}
	if l.written < logHeadBytes || keep {
		n, _ := l.out.WriteString(line)
		l.written += n
		return
	}
	if l.tail = append(l.tail, line...); len(l.tail) > 2*logTailBytes {
		cut := len(l.tail) - logTailBytes
		cut += bytes.IndexByte(l.tail[cut:], '\n') + 1
		l.dropped += cut
		l.tail = append(l.tail[:0], l.tail[cut:]...)
	}
}

// refusal finds where llama-server logs the answer to a request that it refused, from the first
// place at which that may quote the request or the model's output.
var refusal = regexp.MustCompile(`(got exception: .*?"message":"|send_error: .*?error: )[^:{\[\r\n]*[:{\[]`)

// withoutRefusal keeps prompts out of the log. A long line comes in several pieces.
func (l *Log) withoutRefusal(piece string) string {
	kept, ending := "", piece[len(strings.TrimRight(piece, "\r\n")):]
	if !l.inRefusal {
		at := refusal.FindStringIndex(piece)
		if at == nil {
			return piece
		}
		kept = piece[:at[1]] + " [llamasweep: the rest may quote a prompt]"
	}
	l.inRefusal = ending == ""
	return kept + ending
}

// inspect runs look while no line is being observed, once the output so far has been.
func (l *Log) inspect(look func()) {
	if l.pipe != nil {
		l.pipe.catchUp()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	look()
}

func (l *Log) lastLine() (line string) {
	l.inspect(func() { line = l.quote(l.last) })
	return line
}

// quote makes a line of output fit for a receipt. The caller holds the lock.
func (l *Log) quote(line string) string {
	line = l.secrets.Text(colours.ReplaceAllString(line, ""))
	return strings.ToValidUTF8(line[:min(len(line), maxQuote)], "")
}

// Close writes what is left, and returns the first error in writing.
func (l *Log) Close() error {
	if l.pipe != nil {
		l.pipe.close()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.emit(string(l.pending))
	if l.dropped > 0 {
		fmt.Fprintf(l.out, "\n[llamasweep: the log is capped; %d bytes are left out]\n", l.dropped)
	}
	_, _ = l.out.Write(l.tail)
	err := l.out.Flush()
	if l.file != nil {
		err = errors.Join(err, l.file.Close())
	}
	l.file, l.pending, l.tail, l.dropped = nil, nil, nil, 0
	if err != nil {
		return fmt.Errorf("writing the log: %w", err)
	}
	return nil
}

var colours = regexp.MustCompile("\x1b\\[[0-9;]*m")
