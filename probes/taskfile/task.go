// Package taskfile reads the prompts of the tasks probe, and grades answers
// against what they expect. An answer is only ever matched as text.
package taskfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Task is one conversation for a model to answer.
type Task struct {
	ID string
	// Messages and Tools are as in an OpenAI chat request.
	Messages []Object
	Tools    []Object
	// The answer must contain Text, match Pattern and call Tool, where they are set.
	Text    string
	Pattern *regexp.Regexp
	Tool    string
	// Number is set where Text is a number, which may not be part of another. It
	// is left out of the hash of every other task.
	Number *regexp.Regexp `json:",omitempty"`
}

// Object is the user's own JSON, which goes to the server as it is.
type Object = map[string]any

// Call is a tool call in an answer.
type Call struct{ Name, Arguments string }

// Checked reports whether the task says what to expect.
func (t Task) Checked() bool { return t.Text != "" || t.Pattern != nil || t.Tool != "" }

// Passes grades an answer, without its thinking. When a tool is expected, the
// text and the pattern apply to the arguments of its call.
func (t Task) Passes(answer string, calls []Call) bool {
	matches := func(text string) bool {
		contains := strings.Contains(text, t.Text) && (t.Number == nil || t.Number.MatchString(text))
		return contains && (t.Pattern == nil || t.Pattern.MatchString(strings.TrimSpace(text)))
	}
	if t.Tool == "" {
		return matches(answer)
	}
	return slices.ContainsFunc(calls, func(call Call) bool {
		return call.Name == t.Tool && json.Valid([]byte(call.Arguments)) && matches(call.Arguments)
	})
}

// record is one object of a file. Data sets carry other keys, which are ignored.
type record struct {
	ID          scalar   `json:"id"`
	TaskID      scalar   `json:"task_id"`
	Prompt      string   `json:"prompt"`
	Messages    []Object `json:"messages"`
	Tools       []Object `json:"tools"`
	Expect      scalar   `json:"expect"`
	ExpectRegex string   `json:"expect_regex"`
	ExpectTool  string   `json:"expect_tool"`
	// EntryPoint marks HumanEval, whose prompts are bare code.
	EntryPoint string `json:"entry_point"`
}

// scalar is text that may be written as a number.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '[', '{':
		return errors.New("id, task_id and expect must each be one text or number")
	case '"', 'n':
		return json.Unmarshal(data, (*string)(s))
	}
	*s = scalar(data)
	return nil
}

// parse reads the task that is a file's nth.
func parse(data []byte, n int) (Task, error) {
	if err := checkKeys(data); err != nil {
		return Task{}, err
	}
	var r record
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&r); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			err = fmt.Errorf("%s cannot hold a JSON %s; messages and tools are lists of objects, and the rest is text", wrong.Field, wrong.Value)
		}
		return Task{}, err
	}
	task := Task{
		ID:    cmp.Or(string(r.ID), string(r.TaskID), fmt.Sprint("task-", n)),
		Tools: r.Tools, Text: string(r.Expect), Tool: r.ExpectTool, Number: wholeNumber(string(r.Expect)),
	}
	var err error
	if task.Messages, err = r.conversation(); err != nil {
		return Task{}, err
	}
	if r.ExpectTool != "" && len(r.Tools) == 0 {
		return Task{}, errors.New("expect_tool needs tools")
	}
	if r.ExpectRegex == "" {
		return task, nil
	}
	if strings.Contains(r.ExpectRegex, "\b") {
		return Task{}, errors.New(`expect_regex holds a backspace, which is what \b means in JSON; write \\b`)
	}
	if task.Pattern, err = regexp.Compile(r.ExpectRegex); err != nil {
		return Task{}, fmt.Errorf("expect_regex: %w", err)
	}
	return task, nil
}

var number = regexp.MustCompile(`^-?\d+(\.\d+)?$`)

// wholeNumber gives the pattern that finds 5 in "5." and "5.00", but not in "15",
// "2.5" or "5.1". It is nil for text that is no number.
func wholeNumber(text string) *regexp.Regexp {
	if !number.MatchString(text) {
		return nil
	}
	const start, end = `(^|[^\d.]|(^|\D)\.)`, `($|[^\d.]|\.($|\D))`
	zeros := `(\.0+)?`
	if strings.Contains(text, ".") {
		zeros = `0*`
	}
	return regexp.MustCompile(start + regexp.QuoteMeta(text) + zeros + end)
}

var meantAsCheck = regexp.MustCompile(`^\s*(expect|regex)`)

// checkKeys refuses a misspelled expectation, which would leave a task unchecked.
func checkKeys(data []byte) error {
	var keys map[string]json.RawMessage
	if json.Unmarshal(data, &keys) != nil {
		return errors.New("a task must be a JSON object")
	}
	known := []string{"expect", "expect_regex", "expect_tool"}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if lower := strings.ToLower(key); meantAsCheck.MatchString(lower) && !slices.Contains(known, lower) {
			return fmt.Errorf("unknown key %q; the checks are %s", key, strings.Join(known, ", "))
		}
	}
	return nil
}

// Chat templates drop a message of any other role without a word.
var roles = []string{"system", "developer", "user", "assistant", "tool"}

func (r record) conversation() ([]Object, error) {
	if (strings.TrimSpace(r.Prompt) == "") == (len(r.Messages) == 0) {
		return nil, errors.New("a task needs either prompt or messages")
	}
	if r.EntryPoint != "" && r.Prompt != "" {
		r.Prompt = "Complete this Python function. Reply with the whole function.\n\n```python\n" + r.Prompt + "```"
	}
	if len(r.Messages) == 0 {
		return []Object{{"role": "user", "content": r.Prompt}}, nil
	}
	for i, message := range r.Messages {
		if role, _ := message["role"].(string); !slices.Contains(roles, role) || message["content"] == nil && message["tool_calls"] == nil {
			return nil, fmt.Errorf("message %d needs a role (%s) and content", i+1, strings.Join(roles, ", "))
		}
	}
	// A server would take it as the start of its own answer, and stop at once.
	if r.Messages[len(r.Messages)-1]["role"] == "assistant" {
		return nil, errors.New("the last message is the assistant's, which leaves nothing to answer; remove it, or make it the task's expect")
	}
	return r.Messages, nil
}
