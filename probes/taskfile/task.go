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
	// Result, if set, is the number that the answer must end on.
	Result *float64 `json:",omitempty"`
	// Earlier are the user's turns before Messages. The model's own answer follows each.
	Earlier []string `json:",omitempty"`
}

// Object is the user's own JSON, which goes to the server as it is.
type Object = map[string]any

// User is a conversation of one question.
func User(content string) []Object { return []Object{{"role": "user", "content": content}} }

// Call is a tool call in an answer.
type Call struct{ Name, Arguments string }

// Checked reports whether the task says what to expect.
func (t Task) Checked() bool {
	return t.Text != "" || t.Pattern != nil || t.Tool != "" || t.Result != nil
}

// Passes grades an answer, without its thinking. When a tool is expected, the
// text and the pattern apply to the arguments of its call.
func (t Task) Passes(answer string, calls []Call) bool {
	matches := func(text string) bool {
		contains := strings.Contains(text, t.Text) && (t.Number == nil || t.Number.MatchString(text))
		if t.Result != nil {
			result, given := resultOf(text)
			contains = contains && given && result == *t.Result
		}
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
	Prompt      any      `json:"prompt"`
	Messages    []Object `json:"messages"`
	Tools       []Object `json:"tools"`
	Expect      scalar   `json:"expect"`
	ExpectRegex string   `json:"expect_regex"`
	ExpectTool  string   `json:"expect_tool"`
	// EntryPoint marks HumanEval, whose prompts are bare code.
	EntryPoint string `json:"entry_point"`
	// The keys of GSM8K and MT-Bench count only where there is no prompt and there are
	// no messages. Elsewhere they may hold anything.
	Question   any `json:"question"`
	Answer     any `json:"answer"`
	Turns      any `json:"turns"`
	QuestionID any `json:"question_id"`
	PromptID   any `json:"prompt_id"`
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

// parse reads a file's nth object, which gives a task for each of its turns.
func parse(data []byte, n int) ([]Task, error) {
	if err := checkKeys(data); err != nil {
		return nil, err
	}
	var r record
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&r); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			err = fmt.Errorf("%s cannot hold a JSON %s; messages and tools are lists of objects, and the rest is text", wrong.Field, wrong.Value)
		}
		return nil, err
	}
	task, err := r.expectation()
	if err != nil {
		return nil, err
	}
	task.ID = cmp.Or(string(r.ID), string(r.TaskID), fmt.Sprint("task-", n))
	_, listsTurns := r.Prompt.([]any)
	switch bare := r.Prompt == nil && len(r.Messages) == 0; {
	case bare && r.Turns != nil, listsTurns && len(r.Messages) == 0:
		return r.turns(task)
	case bare && r.Question != nil:
		err = r.problem(&task)
	default:
		task.Messages, err = r.conversation()
	}
	return []Task{task}, err
}

// expectation returns a task with the record's tools and checks.
func (r record) expectation() (task Task, err error) {
	task = Task{Tools: r.Tools, Text: string(r.Expect), Tool: r.ExpectTool, Number: wholeNumber(string(r.Expect))}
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
	prompt, isText := r.Prompt.(string)
	if r.Prompt != nil && !isText {
		return nil, errors.New("prompt must be text")
	}
	if (strings.TrimSpace(prompt) == "") == (len(r.Messages) == 0) {
		return nil, errors.New("a task needs either prompt or messages, or else the keys of GSM8K or MT-Bench")
	}
	if r.EntryPoint != "" && prompt != "" {
		prompt = "Complete this Python function. Reply with the whole function.\n\n```python\n" + prompt + "```"
	}
	if len(r.Messages) == 0 {
		return User(prompt), nil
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
