package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/jedib0t/go-pretty/v6/text"
	"github.com/rs/zerolog"

	"llamasweep/receipts/views/plaintext"
	"llamasweep/sweep"
)

const (
	// plainInterval is the time between progress lines when stderr is no terminal.
	plainInterval = 10 * time.Second
	// The cursor rests at the top of the live progress, so that erase removes all of it.
	erase, lineUp = "\r\x1b[J", "\r\x1b[A"
)

// screen writes log lines and progress to stderr. A terminal that is paused or a
// pipe that nobody reads never holds up the sweep: what does not fit is dropped.
type screen struct {
	live   bool // progress is redrawn in place
	asJSON bool
	output chan string
	closed chan struct{}
	shown  time.Time // of the last plain progress line
}

func newScreen(asJSON bool) *screen {
	s := &screen{
		asJSON: asJSON,
		live:   !asJSON && plaintext.On(os.Stderr).Width > 0 && os.Getenv("TERM") != "dumb",
		output: make(chan string, 4096), closed: make(chan struct{}), shown: time.Now(),
	}
	go func() {
		defer close(s.closed)
		for text := range s.output {
			fmt.Fprint(os.Stderr, text)
		}
	}()
	return s
}

func (s *screen) print(text string) {
	if s.live {
		text = erase + text
	}
	select {
	case s.output <- text:
	default:
	}
}

func (s *screen) close() {
	s.print("")
	close(s.output)
	<-s.closed
}

// Write takes a log line.
func (s *screen) Write(line []byte) (int, error) {
	s.print(string(line))
	return len(line), nil
}

func (s *screen) logger() zerolog.Logger {
	var out io.Writer = s
	if stderr := plaintext.On(os.Stderr); !s.asJSON {
		out = consoleWriter(plaintext.Screen{Writer: s, Width: stderr.Width, Color: stderr.Color})
	}
	return zerolog.New(out).With().Timestamp().Logger()
}

func (s *screen) progress(p sweep.Progress) {
	switch {
	case s.live && len(s.output) == 0:
		stderr := plaintext.On(os.Stderr)
		s.print(oneLine(stderr, plaintext.Printable(p.Case)) + "\n  " + oneLine(stderr, progressLine(p)) + lineUp)
	case !s.live && time.Since(s.shown) >= plainInterval:
		s.shown = time.Now()
		if s.asJSON {
			logProgress(s.logger(), p)
			return
		}
		s.print(s.shown.Format(time.TimeOnly) + " ... " + progressLine(p) + " | " + plaintext.Printable(p.Case) + "\n")
	}
}

// oneLine keeps the words that fit a line of the live progress, which must never wrap.
func oneLine(s plaintext.Screen, words string) string {
	const margin = len("  ") + len(" .") + 1 // the indent, the ellipsis, and the last column
	lines := s.Wrap(words, margin)
	if len(lines) > 1 {
		lines[0] += " …"
	}
	return text.Snip(lines[0], max(s.Width-3, 1), "…")
}

func logProgress(log zerolog.Logger, p sweep.Progress) {
	event := log.Info().Str("label", p.Case).Int("round", p.Round).Int("rounds", p.Rounds).Int("waiting", p.Waiting).
		Str("phase", p.Phase).Int("depth", p.Depth).Int("done", p.Done).Int("total", p.Total)
	if !p.Finish.IsZero() {
		event = event.Time("finish", p.Finish)
	}
	event.Msg("progress")
}

func progressLine(p sweep.Progress) string {
	phase := p.Phase
	if p.Depth > 0 {
		phase += fmt.Sprintf(" at %d", p.Depth)
	}
	if p.Total > 0 {
		phase += fmt.Sprintf(" %d/%d", p.Done, p.Total)
	}
	parts := []string{phase}
	if vram := p.Sample.VRAMMiB; vram != nil {
		parts = append(parts, fmt.Sprintf("VRAM %.1fG", *vram/1024))
	}
	if rss := p.Sample.RSSMiB; rss != nil {
		parts = append(parts, fmt.Sprintf("RSS %.1fG", *rss/1024))
	}
	if p.Rounds > 1 {
		parts = append(parts, fmt.Sprintf("round %d/%d", p.Round, p.Rounds))
	}
	if p.Waiting > 0 {
		parts = append(parts, fmt.Sprintf("%d to go", p.Waiting))
	}
	if !p.Finish.IsZero() {
		parts = append(parts, roughly(time.Until(p.Finish))+" left")
	}
	return strings.Join(parts, " | ")
}

// roughly gives an expected time no more exactly than it is known.
func roughly(d time.Duration) string {
	if d < 2*time.Minute {
		return max(d, time.Second).Round(time.Second).String()
	}
	return strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
}
