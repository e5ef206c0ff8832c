package taskfile

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func readText(t *testing.T, name, text string, limit int) ([]Task, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(path, limit)
}

func gzipped(text string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write([]byte(text))
	writer.Close()
	return packed.String()
}

func TestSavedFormsReadAlike(t *testing.T) {
	const first, second = `{"id": 7, "prompt": "Café?", "expect": 42}`, `{"messages": [{"role": "user", "content": "hi"}]}`
	const clean = first + "\n" + second + "\n"
	want := []Task{
		{ID: "7", Messages: []Object{{"role": "user", "content": "Café?"}}, Text: "42"},
		{ID: "task-2", Messages: []Object{{"role": "user", "content": "hi"}}},
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"clean": clean, "bom": "\ufeff" + clean, "utf16": utf16, "packed.gz": gzipped(clean),
		"crlf": first + "\r\n\r\n" + second, "array": "[\n" + first + ",\n" + second + "\n]\n",
	} {
		got, err := readText(t, name, text, 0)
		if err != nil || len(got) != len(want) {
			t.Fatalf("%s: got %+v, %v", name, got, err)
		}
		if number := got[0].Number; number == nil || !number.MatchString("It is 42.") || number.MatchString("142") {
			t.Errorf("%s: the number's pattern is %v", name, number)
		}
		if got[0].Number = nil; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestHumanEvalLayout(t *testing.T) {
	const line = `{"task_id": "Eval/0", "prompt": "def f(x):\n", "entry_point": "f", "canonical_solution": "  return x", "test": "check(f)"}`
	tasks, err := readText(t, "eval.jsonl.gz", gzipped(line+"\n"+strings.Replace(line, "/0", "/1", 1)), 1)
	if err != nil || len(tasks) != 1 || tasks[0].ID != "Eval/0" || tasks[0].Checked() {
		t.Fatalf("got %+v, %v", tasks, err)
	}
	if sent := tasks[0].Messages[0]["content"].(string); !strings.HasSuffix(sent, "```python\ndef f(x):\n```") {
		t.Errorf("sent %q", sent)
	}
}

func TestRefusals(t *testing.T) {
	const good = `{"prompt": "a"}` + "\n"
	for text, want := range map[string]string{
		"":                                   "holds no tasks",
		good + "\n" + `{"prompt": "b"`:       ":3: not valid JSON",
		good + "}\n" + good:                  ":2: not valid JSON",
		"[" + good:                           "not valid JSON",
		good + `"text"`:                      ":2: a task must be a JSON object",
		`{"input": "a"}`:                     "either prompt or messages",
		`{"prompt": "a", "expected": "b"}`:   `unknown key "expected"`,
		`{"prompt": "a", "expect": ["b"]}`:   "one text or number",
		`{"prompt":"a","expect_regex":"("}`:  "expect_regex: ",
		`{"prompt":"a","expect_regex":"\b"}`: "backspace",
		`{"prompt":"a","expect_tool":"f"}`:   "needs tools",
		`{"question": "a", "choices": ["b", "c"], "answer": 1}`: "#### NUMBER",
		`{"question": "a", "answer": "#### 2 or 3"}`:            "#### NUMBER",
		`{"turns": []}`:                      "a list of 1 to 100",
		`{"turns": ["a", {"role": "user"}]}`: "turn 2 must be",
		`{"prompt": 7}`:                      "prompt must be text",
		`{"messages": "a"}`:                  "messages cannot hold a JSON string",
		`{"messages": [{"role": "User", "content": "a"}]}`: "message 1 needs a role",
		"{\"prompt\": \"caf\xe9\"}":                        "not UTF-8",

		`{"messages": [{"role": "assistant", "content": "a"}]}`: "nothing to answer",
		strings.Repeat(`{"id": "x", "prompt": "a"}`+"\n", 2):    `:2: an earlier task has the id "x"`,
		strings.Repeat(good, maxTasks+1):                        ":2001: more than 2000 tasks",
	} {
		if _, err := readText(t, "tasks.jsonl", text, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
	if _, err := readText(t, "big.gz", gzipped(strings.Repeat(" ", maxBytes+1)), 0); err == nil || !strings.Contains(err.Error(), "64 MiB") {
		t.Errorf("a file that unpacks past the limit: %v", err)
	}
}

func TestPanelGrades(t *testing.T) {
	tasks, err := Read("", 0)
	if err != nil {
		t.Fatal(err)
	}
	reasoning, tool := tasks[2], tasks[3]
	if !reasoning.Passes("391 - 58 = 333.", nil) || reasoning.Passes("It is 3330.", nil) {
		t.Error("the sum is graded wrongly")
	}
	for call, want := range map[Call]bool{
		{"next_high_tide", `{"harbour": "Falmouth"}`}: true,
		{"next_high_tide", `{"harbour": "Falmouth"`}:  false,
		{"next_high_tide", `{"harbour": "Truro"}`}:    false,
		{"weather", `{"harbour": "Falmouth"}`}:        false,
	} {
		if tool.Passes("Falmouth", []Call{call}) != want {
			t.Errorf("%v: want %v", call, want)
		}
	}
}

func TestAnExpectedNumberIsNotFoundInsideAnother(t *testing.T) {
	tasks, err := decode("sums", []byte(`{"prompt": "2 + 3?", "expect": 5}`), 0)
	if err != nil {
		t.Fatal(err)
	}
	for answer, want := range map[string]bool{
		"5": true, "2 + 3 = 5. This is": true, "$5.00": true, "Not 15, but **5**": true,
		"15": false, "50": false, "2.5": false, "5.01": false,
	} {
		if tasks[0].Passes(answer, nil) != want {
			t.Errorf("%q: want %v", answer, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(panel)
	f.Fuzz(func(t *testing.T, data []byte) {
		tasks, err := decode("fuzz", data, 0)
		if (err == nil) == (len(tasks) == 0) {
			t.Fatalf("%d tasks and error %v", len(tasks), err)
		}
	})
}
