package taskfile

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxBytes = 64 << 20 // after unpacking
	maxTasks = 2000     // each is a unit of work in every case
)

//go:embed panel.jsonl
var panel []byte

// Read returns the first limit tasks of a file, or all of them if limit is 0. The
// turns of a conversation count as one towards limit.
// With no path, they are those of the built-in panel.
func Read(path string, limit int) ([]Task, error) {
	if path == "" {
		return decode("the built-in panel", panel, limit)
	}
	data, err := load(path)
	if err != nil {
		return nil, fmt.Errorf("task file %s: %w", path, err)
	}
	return decode(path, data, limit)
}

func load(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err) // the caller names the path
	}
	defer file.Close()
	var source io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		if source, err = gzip.NewReader(file); err != nil {
			return nil, err
		}
	}
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > maxBytes:
		return nil, fmt.Errorf("it holds more than %d MiB; keep only the tasks to run", maxBytes>>20)
	case !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0:
		return nil, errors.New("it is not UTF-8 text; save it as UTF-8, or end its name in .gz if it is gzipped")
	}
	return data, nil
}

// decode reads a series of objects, or one array of them.
func decode(name string, data []byte, limit int) ([]Task, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	closing := ""
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")) {
		_, _ = decoder.Token() // the bracket just seen
		closing = "]"
	}
	at := func(offset int64, err error) error {
		start := len(data) - len(bytes.TrimLeft(data[offset:], ", \t\r\n"))
		return fmt.Errorf("%s:%d: %w", name, 1+bytes.Count(data[:start], []byte("\n")), err)
	}
	var tasks []Task
	seen := map[string]bool{}
	for n := 1; decoder.More(); n++ {
		offset := decoder.InputOffset()
		turns, err := next(decoder, n)
		if err != nil {
			return nil, at(offset, err)
		}
		for _, task := range turns {
			if seen[task.ID] {
				return nil, at(offset, fmt.Errorf("an earlier task has the id %q too", task.ID))
			}
			seen[task.ID] = true
		}
		if tasks = append(tasks, turns...); len(tasks) > maxTasks {
			return nil, at(offset, fmt.Errorf("more than %d tasks; set limit to %d or less", maxTasks, n-1))
		}
		if n == limit {
			return tasks, nil
		}
	}
	if end := decoder.InputOffset(); string(bytes.TrimSpace(data[end:])) != closing {
		return nil, at(end, errors.New("not valid JSON: its brackets do not match"))
	}
	if len(tasks) == 0 {
		return nil, fmt.Errorf("%s: it holds no tasks", name)
	}
	return tasks, nil
}

func next(decoder *json.Decoder, n int) ([]Task, error) {
	var object json.RawMessage
	if err := decoder.Decode(&object); err != nil {
		return nil, fmt.Errorf("not valid JSON (%w); write one object a line", err)
	}
	return parse(object, n)
}
