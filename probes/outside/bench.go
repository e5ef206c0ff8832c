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
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// Test is one test that llama-bench printed, or a program like it.
type Test struct {
	Commit  string  `json:"build_commit"`
	CPU     string  `json:"cpu_info"`
	GPU     string  `json:"gpu_info"`
	Prompt  int     `json:"n_prompt"`
	Gen     int     `json:"n_gen"`
	Depth   int     `json:"n_depth"`
	Label   string  `json:"test"` // ik_llama.cpp only
	Samples []int64 `json:"samples_ns"`

	name   string // where it is not llama-bench's for these counts
	fields object
}

// ReadTests calls found for each test in llama-bench's JSON or JSONL, as soon as
// it has been printed. Text between tests is passed over.
func ReadTests(output io.Reader, found func(Test) error) error {
	in := bufio.NewScanner(transform.NewReader(output, unicode.BOMOverride(transform.Nop)))
	in.Buffer(nil, maxRecord)
	in.Split(scanObjects)
	number := 1
	for ; in.Scan(); number++ {
		test, err := parseTest(in.Bytes())
		if err != nil {
			return fmt.Errorf("test %d: %w", number, err)
		}
		if err := found(test); err != nil {
			return err
		}
	}
	if err := in.Err(); errors.Is(err, bufio.ErrTooLong) {
		return fmt.Errorf("test %d is over the limit of 1 MiB", number)
	} else if err != nil {
		return fmt.Errorf("test %d: %w", number, err)
	}
	return nil
}

// scanObjects splits text into the JSON objects that are not inside another.
func scanObjects(data []byte, atEOF bool) (advance int, token []byte, err error) {
	start := bytes.IndexByte(data, '{')
	if start < 0 {
		return len(data), nil, nil
	}
	var raw json.RawMessage
	if err = json.NewDecoder(bytes.NewReader(data[start:])).Decode(&raw); !errors.Is(err, io.ErrUnexpectedEOF) {
		return start + len(raw), raw, err
	} else if atEOF {
		return 0, nil, errors.New("it is cut off")
	}
	return start, nil, nil
}

func parseTest(data []byte) (test Test, err error) {
	if test.fields, err = decodeObject(data); err != nil {
		return test, err
	}
	if err := json.Unmarshal(data, &test); err != nil {
		return test, err
	}
	if strings.Contains(test.Label, "@") { // its prompt is only there to generate after
		test.Depth, test.Prompt = test.Prompt, 0
	}
	return test, test.check()
}

func (t Test) check() error {
	if min(t.Prompt, t.Gen, t.Depth) < 0 || max(t.Prompt, t.Gen, t.Depth) > math.MaxInt32 ||
		t.Prompt+t.Gen == 0 || len(t.Samples) == 0 || slices.Min(t.Samples) <= 0 {
		return errors.New("not a result of llama-bench, which has a count of tokens and the times that they took")
	}
	return nil
}

// item names a test as llama-bench does.
func item(prompt, gen int) string {
	switch {
	case gen == 0:
		return fmt.Sprint("pp", prompt)
	case prompt == 0:
		return fmt.Sprint("tg", gen)
	}
	return fmt.Sprintf("pp%d+tg%d", prompt, gen)
}

// Measurements gives one for each repetition, without Launch and Method.
func (t Test) Measurements() []receipts.Measurement {
	measurements := make([]receipts.Measurement, len(t.Samples))
	for i, ns := range t.Samples {
		measurements[i].Unit = receipts.Unit{Probe: Bench, Depth: t.Depth, Item: cmp.Or(t.name, item(t.Prompt, t.Gen)), Repeat: i + 1}
		measurements[i].Bench = &receipts.Bench{PromptTokens: t.Prompt, GeneratedTokens: t.Gen, Nanoseconds: ns}
	}
	return measurements
}

// notSettings are the fields that describe a test or its outcome.
var notSettings = []string{
	"n_prompt", "n_gen", "n_depth", "test", "test_time", "avg_ns", "stddev_ns", "avg_ts", "stddev_ts", "samples_ns", "samples_ts",
}

// Settings is equal for tests of one build, model and configuration on one machine.
func (t Test) Settings() []byte {
	fields := maps.Clone(t.fields)
	maps.DeleteFunc(fields, func(name string, _ any) bool { return slices.Contains(notSettings, name) })
	text, _ := json.Marshal(fields) // it came from JSON
	return text
}

// Axes gives the test's settings under the names of our axes, and then under their
// own those that are not at their usual value.
func (t Test) Axes() (axes receipts.Axes) {
	rest := maps.Clone(t.fields)
	take := func(field string) string {
		defer delete(rest, field)
		return rest.text(field)
	}
	k, v := take("type_k"), take("type_v")
	if k+v != "" { // Markdown leaves out a type that was not changed
		k, v = cmp.Or(k, "f16"), cmp.Or(v, "f16")
	}
	kv := strings.Join(slices.Compact([]string{k, v}), "/")
	_, file := path.Split(strings.ReplaceAll(take("model_filename"), `\`, "/"))
	flash := take("flash_attn")
	flash = cmp.Or(map[string]string{"true": "on", "1": "on", "false": "off", "0": "off", "-1": "auto"}[flash], flash)
	axes = receipts.Axes{
		{Name: settings.Model.Axis, Value: cmp.Or(file, take("model_name"))},
		{Name: settings.KV.Axis, Value: kv},
		{Name: settings.FlashAttn.Axis, Value: flash},
	}
	for _, s := range settings.All {
		if s.BenchField != "" {
			axes = append(axes, receipts.Axis{Name: s.Axis, Value: take(s.BenchField)})
		}
	}
	axes = slices.DeleteFunc(axes, func(axis receipts.Axis) bool { return axis.Value == "" })
	usual := map[string]string{"poll": "50", "split_mode": "layer", "use_mmap": "true"}
	for _, name := range slices.Sorted(maps.Keys(rest)) {
		value := rest.text(name)
		described := slices.Contains(notSettings, name) || strings.HasPrefix(name, "build_") || strings.HasPrefix(name, "model_") || strings.HasSuffix(name, "_info")
		unset := usual[name] == "" && slices.Contains([]string{"", "0", "0.00", "0x0", "false", "none", "auto"}, value)
		if !described && !unset && value != usual[name] {
			axes = append(axes, receipts.Axis{Name: name, Value: value})
		}
	}
	return axes
}
