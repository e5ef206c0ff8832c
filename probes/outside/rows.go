// Package outside reads what other benchmarks print, and writes command lines for
// llama-bench. It starts nothing.
package outside

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"llamasweep/receipts"
)

// The probes' names.
const (
	Command = "command"
	Bench   = "bench"
)

// Limits on what a program prints.
const (
	maxRecord = 1 << 20 // bytes
	maxRows   = 100_000
	maxText   = 2000 // bytes kept of an error
)

// ReadRows returns the rows that a command prints, even with an error.
// A row is a line of JSON with a field that names a workload; other lines are passed
// over. The measurements lack Launch and Method. Their Repeat counts the rows of one
// workload and solution.
func ReadRows(output io.Reader, settings *receipts.CommandProbe) (rows []receipts.Measurement, err error) {
	in := bufio.NewReaderSize(output, maxRecord)
	repeats := map[string]int{}
	for number := 1; err == nil; number++ {
		var line []byte
		line, err = in.ReadSlice('\n')
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
		isObject := bytes.HasPrefix(line, []byte("{"))
		if isObject && errors.Is(err, bufio.ErrBufferFull) {
			return rows, fmt.Errorf("line %d of its output is over the limit of 1 MiB", number)
		}
		for errors.Is(err, bufio.ErrBufferFull) { // such as a progress bar
			_, err = in.ReadSlice('\n')
		}
		if !isObject || settings.Metric == "" {
			continue
		}
		row, ok := parseRow(line, number, settings)
		if !ok {
			continue
		}
		if len(rows) == maxRows {
			return rows, fmt.Errorf("it printed more than the limit of %d rows", maxRows)
		}
		m := measurement(row)
		repeats[m.Item]++
		m.Repeat = repeats[m.Item]
		rows = append(rows, m)
	}
	if errors.Is(err, io.EOF) {
		return rows, nil
	}
	return rows, err
}

// RunTime is the one row of a command that has no metric.
func RunTime(elapsed time.Duration) receipts.Measurement {
	return measurement(&receipts.Outside{Workload: "the whole command", Metric: "wall_s", Value: new(elapsed.Seconds())})
}

func measurement(row *receipts.Outside) receipts.Measurement {
	item := row.Workload
	if row.Solution != "" {
		item += " by " + row.Solution
	}
	return receipts.Measurement{Unit: receipts.Unit{Probe: Command, Item: item, Repeat: 1}, Findings: receipts.Findings{Outside: row}}
}

// notANumber finds what Python writes for a figure that JSON has no word for.
var notANumber = regexp.MustCompile(`([:,\[]\s*)-?(?:NaN|Infinity)\b`)

func parseRow(line []byte, number int, settings *receipts.CommandProbe) (*receipts.Outside, bool) {
	row := &receipts.Outside{Metric: settings.Metric, Higher: settings.Better == "higher"}
	fields, err := decodeObject(line)
	if err != nil {
		fields, err = decodeObject(notANumber.ReplaceAll(line, []byte("${1}null")))
	}
	if err != nil {
		first, _, _ := strings.Cut(settings.Workload[0], ".")
		row.Workload, row.Error = fmt.Sprint("line ", number), "not valid JSON: "+err.Error()
		return row, bytes.Contains(line, []byte(`"`+first+`"`))
	}
	var names []string
	for _, name := range settings.Workload {
		if value := fields.text(name); value != "" {
			names = append(names, value)
		}
	}
	row.Workload, row.Solution = strings.Join(names, " "), fields.text(cmp.Or(settings.Solution, "solution"))
	value, failure := fields.judge(settings)
	if row.Error = failure[:min(len(failure), maxText)]; failure == "" {
		row.Value = &value
	}
	return row, len(names) > 0
}

// object is another program's JSON, with its numbers as they were written.
type object map[string]any

func decodeObject(data []byte) (fields object, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err = decoder.Decode(&fields); err == nil && decoder.InputOffset() < int64(len(data)) {
		return nil, errors.New("text follows the object")
	}
	return fields, err
}

// get returns a field, which may be named with dots, or nil.
func (o object) get(name string) any {
	if value, ok := o[name]; ok {
		return value
	}
	outer, rest, _ := strings.Cut(name, ".")
	if inner, ok := o[outer].(map[string]any); ok {
		return object(inner).get(rest)
	}
	return nil
}

// text returns a field as text, or "". Objects that are equal give equal text.
func (o object) text(name string) string {
	switch value := o.get(name).(type) {
	case nil:
		return ""
	case string:
		return value
	default:
		text, _ := json.Marshal(value) // it came from JSON
		return string(text)
	}
}

// judge returns a row's figure, or why it has none that can be trusted.
func (o object) judge(settings *receipts.CommandProbe) (value float64, failure string) {
	status := o.text(cmp.Or(settings.Status, "status"))
	passed := slices.ContainsFunc(settings.Passed, func(word string) bool { return strings.EqualFold(word, status) })
	if reason := o.reason(settings.Error); !passed && status+reason != "" {
		return 0, cmp.Or(reason, "its status is "+status)
	}
	for _, name := range append([]string{settings.Status, settings.Solution, settings.Metric}, settings.Workload...) {
		if name != "" && o.text(name) == "" {
			return 0, "the row has no " + name
		}
	}
	value, err := strconv.ParseFloat(o.text(settings.Metric), 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return 0, settings.Metric + " is not a number: " + o.text(settings.Metric)
	}
	return value, ""
}

func (o object) reason(field string) string {
	if field != "" {
		return o.text(field)
	}
	for _, name := range slices.Sorted(maps.Keys(o)) {
		if text, _ := o[name].(string); text != "" && strings.HasPrefix(name, "error") {
			return text
		}
	}
	return ""
}
