// Package pasted finds the llama-server command in what people already run: a
// shell command or script, a Windows command, a llama-swap config, a systemd unit,
// a router preset, a Compose file or a Quadlet. It never executes any of it. It also
// rewrites such a text so that one of its commands has other flags.
package pasted

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"llamasweep/matrices"
	"llamasweep/receipts"
	"llamasweep/receipts/secrets"
	"llamasweep/receipts/settings"
)

// Input is a text and its surroundings.
type Input struct {
	Data []byte
	// Path is the absolute name of the text's file, if it has one.
	Path string
	// Name picks one of several entries.
	Name string
	// Dir is where a command starts unless it says otherwise.
	Dir       string
	LookupEnv func(string) (string, bool)
	// Processors is what nproc prints.
	Processors int
	// ReadFile reads the files of variables that a unit or a script names.
	ReadFile func(string) ([]byte, error)
	// Option looks a preset's key up among the flags of the server.
	Option func(key string) (Option, error)

	nesting int // how many commands the text is quoted within
}

// Option is a flag of the server. Flag is empty if there is no such flag.
type Option struct {
	Flag       string
	TakesValue bool
}

// Command is a server's command line. A variable whose value the text does not
// give stands in it as Variable(name), and Unknown says why.
type Command struct {
	// Program is the server after any wrappers. It is empty if the text does not
	// name a program that can run here.
	Program []string
	Args    []string
	Env     []string // NAME=value, each name once
	Dir     string
	// Stop is set for a container, whose paths are not this machine's.
	Stop []string
	// Unit is the systemd service that runs the command, with --user if it needs it.
	Unit    []string
	Unknown map[string]string
	// Origin says where the command was read, and what its entry is called.
	Origin receipts.Origin
	// Notes tell the user what was left out or changed.
	Notes []string

	words []string // as the text gives them, whatever program they start
}

// Mark encloses the name of a variable in a word. It is a noncharacter, which no
// real text holds and which a shell's parser lets through.
const Mark = "\ufdd0"

// Variable returns the text that stands for a variable within a word.
func Variable(name string) string { return Mark + name + Mark }

var (
	fenced      = regexp.MustCompile("(?s)(?:^|\n)```\\w*\n(.*?)\n```")
	quoteMarks  = regexp.MustCompile(`(?m)^> ?`)
	prompt      = regexp.MustCompile(`(?m)^(?:\(\S+\) )?(?:\S+@\S+[$#]|\$) `)
	lineEnds    = regexp.MustCompile(`(?m)[ \t\r]+$`)
	typographic = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ", "\u200b", "", "“", `"`, "”", `"`, "‘", "'", "’", "'")
)

// decode turns a file's bytes into text, as its byte order mark says.
func decode(data []byte) (string, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	return text, err
}

// readText reads a file that the input names, however it was saved.
func (in Input) readText(path string) (string, error) {
	data, err := in.ReadFile(path)
	if err != nil {
		return "", err
	}
	return decode(data)
}

// tidy removes what Markdown, a terminal or a web page put around a command.
func tidy(text string) string {
	text = lineEnds.ReplaceAllString(typographic.Replace(text), "")
	if strings.HasPrefix(strings.TrimSpace(text), ">") {
		text = quoteMarks.ReplaceAllString(text, "")
	}
	if block := fenced.FindStringSubmatch(text); block != nil && !strings.HasPrefix(text, "#!") {
		text = block[1]
	}
	if bare := strings.TrimSpace(text); len(bare) > 1 && bare[0] == '`' && bare[len(bare)-1] == '`' {
		text = strings.Trim(bare, "`")
	}
	return prompt.ReplaceAllString(text, "")
}

// folder is where the text's own relative paths start, for the formats that say so.
func (in Input) folder() string {
	if in.Path == "" {
		return in.Dir
	}
	return filepath.Dir(in.Path)
}

// digest changes when the command does. It leaves out secrets, and the variables that
// no engine reads, since those may differ from one shell to the next.
func (c *Command) digest() string {
	env := slices.DeleteFunc(slices.Clone(c.Env), func(entry string) bool { return !forEngine(entry) })
	words := slices.Concat(env, c.Program, c.Args)
	for i, word := range words {
		if len(secrets.InWords(secrets.FlagBefore(words, i), word)) > 0 {
			words[i] = receipts.Redacted
		}
	}
	return receipts.Hash(fmt.Appendf(nil, "%q", words))[:16]
}

// forEngine reports whether a variable, or an entry that sets it, bears on a server.
func forEngine(name string) bool { return (settings.OfEngine | settings.ChangesSpeed).Match(name) }

// lookup returns a variable that the command sets, or else inherits.
func (c *Command) lookup(in Input, name string) (string, bool) {
	for _, entry := range c.Env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value, true
		}
	}
	return in.LookupEnv(name)
}

func (c *Command) setenv(entry string) {
	name, _, _ := strings.Cut(entry, "=")
	c.Env = append(slices.DeleteFunc(c.Env, func(other string) bool { return strings.HasPrefix(other, name+"=") }), entry)
}

// unknown records why a variable has no value, and returns what stands for it.
func (c *Command) unknown(name, why string) string {
	if c.Unknown == nil {
		c.Unknown = map[string]string{}
	}
	c.Unknown[name] = why
	return Variable(name)
}

func (c *Command) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(c.Notes, note) {
		c.Notes = append(c.Notes, note)
	}
}

func within(dir, path string) string {
	if filepath.IsAbs(path) || strings.HasPrefix(path, Mark) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// split divides a line at spaces outside quotes, for the formats that no shell
// reads. A backslash is dropped only where escapes says that it protects the next
// character; quote is the open quote, or 0.
func split(line, quotes string, escapes func(quote, next byte) bool) ([]string, error) {
	var words []string
	var word []byte
	var quote byte
	started := false
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '\\' && i+1 < len(line) && escapes(quote, line[i+1]):
			i++
			word, started = append(word, line[i]), true
		case quote == 0 && strings.IndexByte(quotes, c) >= 0:
			quote, started = c, true
		case c == quote && quote != 0:
			quote = 0
		case quote != 0 || c != ' ' && c != '\t' && c != '\n':
			word, started = append(word, c), true
		case started:
			words, word, started = append(words, string(word)), word[:0], false
		}
	}
	if quote != 0 {
		return nil, fmt.Errorf("a %c quote is never closed", quote)
	}
	if started {
		words = append(words, string(word))
	}
	return words, nil
}

// splitPOSIX splits a line by a shell's rules for quotes, and expands nothing.
func splitPOSIX(line string) ([]string, error) {
	return split(line, `"'`, func(quote, next byte) bool {
		return quote == 0 || quote == '"' && strings.IndexByte("\"\\$`", next) >= 0
	})
}

var errTooLong = errors.New("its variables expand beyond the limit of 1 MiB")

// substitute replaces each match by what value returns for its groups.
func substitute(text string, pattern *regexp.Regexp, value func(groups []string) string) (string, error) {
	size := len(text)
	text = pattern.ReplaceAllStringFunc(text, func(match string) string {
		replacement := value(pattern.FindStringSubmatch(match))
		if size += len(replacement); size > matrices.MaxFileBytes {
			return ""
		}
		return replacement
	})
	if size > matrices.MaxFileBytes {
		return "", errTooLong
	}
	return text, nil
}
