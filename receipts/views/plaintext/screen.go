package plaintext

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/jedib0t/go-pretty/v6/text"
	"golang.org/x/term"
)

// Screen is where text for people goes. Whatever it is given is made Printable.
type Screen struct {
	io.Writer
	// Width is in columns. It is 0 for a pipe or a file, where nothing is wrapped or left out.
	Width int
	Color bool
}

// On returns the Screen of a writer, which may be one already.
func On(w io.Writer) Screen {
	if s, ok := w.(Screen); ok {
		return s
	}
	s := Screen{Writer: w}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		if s.Width, _, _ = term.GetSize(int(file.Fd())); s.Width < 2 { // nobody has set its size
			s.Width = 80
		}
		s.Color = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	}
	return s
}

// Tone is what a colour says of a text. The zero Tone says nothing.
type Tone text.Color

// The tones, which but for Strong are those of the report.
const (
	Good   = Tone(text.FgGreen)
	Bad    = Tone(text.FgRed)
	Warn   = Tone(text.FgYellow)
	Idle   = Tone(text.Faint)
	Strong = Tone(text.Bold)
)

func (s Screen) paint(tone Tone, words string) string {
	if !s.Color || tone == 0 || words == "" {
		return words
	}
	return text.Color(tone).EscapeSeq() + words + text.EscapeReset
}

// Say writes a sentence, unless it is empty.
func (s Screen) Say(format string, args ...any) { s.SayIn(0, format, args...) }

// SayIn is Say in a tone. The lines after the first are indented past any spaces and dash that it starts with.
func (s Screen) SayIn(tone Tone, format string, args ...any) {
	line := Printable(fmt.Sprintf(format, args...))
	words := strings.TrimPrefix(strings.TrimLeft(line, " "), "- ")
	if words == "" {
		return
	}
	lead := line[:len(line)-len(words)]
	for _, part := range s.Wrap(words, len(lead)) {
		s.writeLine(lead, s.paint(tone, part))
		lead = strings.Repeat(" ", len(lead))
	}
}

// Paragraph writes an empty line and then the sentences that have text, if any does.
func (s Screen) Paragraph(tone Tone, sentences ...string) {
	if strings.Join(sentences, "") != "" {
		fmt.Fprintln(s)
	}
	for _, sentence := range sentences {
		s.SayIn(tone, "%s", sentence)
	}
}

// unbroken matches what stays on one line: a word, or a command of ours in quotes.
var unbroken = regexp.MustCompile(`'llamasweep [^']*'\S*|\S+`)

// Wrap breaks text into lines that fit after an indent. A word that is longer than that stays whole.
func (s Screen) Wrap(prose string, indent int) []string {
	if s.Width == 0 || width(prose) <= s.Width-indent {
		return []string{prose}
	}
	return fill(unbroken.FindAllString(prose, -1), s.Width-indent)
}

// Command writes a shell command that is given in quoted parts. It breaks lines only
// between them, and with a backslash, so that the command can still be copied.
func (s Screen) Command(indent string, parts []string) {
	const continued = " \\\n  "
	if s.Width == 0 {
		s.writeLine(indent, Printable(strings.Join(parts, " ")))
		return
	}
	lines := fill(parts, s.Width-len(indent)-len(continued))
	for i := range lines {
		lines[i] = Printable(lines[i])
	}
	s.writeLine(indent, strings.Join(lines, continued+indent))
}

// writeLine copies nothing, since a plan may have 300,000 lines.
func (s Screen) writeLine(lead, rest string) {
	for _, part := range [...]string{lead, rest, "\n"} {
		_, _ = io.WriteString(s.Writer, part)
	}
}

func fill(words []string, room int) (lines []string) {
	for _, word := range words {
		if last := len(lines) - 1; last >= 0 && width(lines[last])+1+width(word) <= room {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

// width counts columns. ASCII is counted here, since a table may have a million cells.
func width(words string) int {
	if utf8.RuneCountInString(words) == len(words) {
		return len(words)
	}
	return text.StringWidth(words)
}
