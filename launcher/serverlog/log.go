// Package serverlog reads a llama-server's output as it comes, in bounded memory:
// what the server really runs, whether it advances, and what went wrong.
package serverlog

import (
	"bytes"
	"hash/fnv"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"llamasweep/receipts"
)

const (
	// maxShapes and maxDots bound how long a flood can pass for progress.
	maxShapes = 2000
	maxDots   = 1000
)

// Log is what has been learnt from one server's output. Progress and Quitting may
// be called at any time; the other methods must not overlap.
type Log struct {
	settings settings
	faults   faults
	expected []expectation

	quitting chan struct{}
	quit     func()

	progress atomic.Int64
	shapes   map[uint64]bool
	lastStep string
	dots     int // seen in all
	openDots int // of those, in the unfinished line
}

type expectation struct {
	text    string
	matches func(line string) bool
}

// New returns a Log that looks out for the expected texts or regular expressions.
func New(expected []string) *Log {
	l := &Log{shapes: map[uint64]bool{}, quitting: make(chan struct{})}
	l.quit = sync.OnceFunc(func() { close(l.quitting) })
	for _, text := range expected {
		l.expected = append(l.expected, expectation{text, receipts.LogMatcher(text)})
	}
	return l
}

// everyAddress matches how upstream and ik_llama.cpp name a wildcard address.
var everyAddress = regexp.MustCompile(`(://|hostname=")(0\.0\.0\.0|\[?::)`)

// Line reads one line, and reports whether it is evidence that must be kept.
func (l *Log) Line(line string) bool {
	l.noteProgress(line)
	l.settings.read(line)
	if strings.Contains(line, "listening") && everyAddress.MatchString(line) {
		l.settings.Exposed = line
	}
	if l.settings.Settings.Slots != nil && strings.HasSuffix(line, "cleaning up before exit...") {
		l.quit()
	}
	missing := len(l.expected)
	l.expected = slices.DeleteFunc(l.expected, func(e expectation) bool { return e.matches(line) })
	return l.faults.read(line) || len(l.expected) < missing
}

// Partial reads the unfinished last line, where loading prints a dot per percent.
func (l *Log) Partial(line []byte) {
	l.noteDots(len(line) - len(bytes.TrimLeft(line, ".")))
}

func (l *Log) noteDots(count int) {
	if count > l.openDots && l.dots < maxDots {
		l.dots += count - l.openDots
		l.openDots = count
		l.progress.Add(1)
	}
}

// Quitting is closed when a server that had loaded begins to exit.
func (l *Log) Quitting() <-chan struct{} { return l.quitting }

// Progress counts the signs of work so far.
func (l *Log) Progress() int64 { return l.progress.Load() }

// stepMarks begin the part of a line that says how far a prefill or a download is.
var stepMarks = []string{"progress", "n_tokens = ", "n_past = ", "n_decoded", "p0=", "%"}

// noteProgress counts a step that differs from the last one, and any other line
// only the first time that one of its shape appears. A wedged server still logs
// our polls, and may repeat a complaint for ever.
func (l *Log) noteProgress(line string) {
	l.noteDots(len(line) - len(strings.TrimLeft(line, ".")))
	l.openDots = 0
	for _, mark := range stepMarks {
		if at := strings.Index(line, mark); at >= 0 {
			if mark == "%" {
				at = max(0, at-len("100.00"))
			}
			if step := line[at:]; step != l.lastStep {
				l.lastStep = step
				l.progress.Add(1)
			}
			return
		}
	}
	if len(l.shapes) >= maxShapes {
		return
	}
	hash := fnv.New64a()
	hash.Write([]byte(strings.Map(withoutFigures, line)))
	if shape := hash.Sum64(); !l.shapes[shape] {
		l.shapes[shape] = true
		l.progress.Add(1)
	}
}

func withoutFigures(r rune) rune {
	if '0' <= r && r <= '9' || r == '.' || r == ' ' {
		return -1
	}
	return r
}

// Missing returns the expected texts that no line has matched.
func (l *Log) Missing() (texts []string) {
	for _, e := range l.expected {
		texts = append(texts, e.text)
	}
	return texts
}

// Loaded returns what the log says about the target model and its context.
func (l *Log) Loaded() Loaded { return l.settings.Loaded }

// Loaded is what a server says that it runs.
type Loaded struct {
	// Settings lacks the drafter, which the lines do not name alike.
	Settings receipts.Settings
	// StateMiB is the size of the KV cache and of the recurrent state, over all devices.
	StateMiB *float64
	// CheckpointMiB is the part of it that checkpoints copy: the recurrent state and the
	// cache of sliding-window layers.
	CheckpointMiB *float64
	// Layers is how many layers could be offloaded; 0 if unknown.
	Layers int
	// GPUBuild is set if the log shows a backend that exists only to drive a GPU.
	GPUBuild bool
	// HasGPU is set if the server names a GPU that it may load the model on.
	HasGPU bool
	// Complete is set once the log has reached a request, and so holds every line of the load.
	Complete bool
	// Drafts is set if the server says that it will draft.
	Drafts bool
	// The lines that show no GPU in use, drafting switched off and a capped context.
	NoGPU, NoDraft, Capped string
	// Exposed is the line that shows the server listening on every address.
	Exposed string
}
