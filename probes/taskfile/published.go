package taskfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// This file reads the layouts of GSM8K and MT-Bench.

// maxTurns bounds a conversation, since every turn repeats those before it.
const maxTurns = 100

// turns returns a task for each turn of a conversation. MT-Bench lists them under turns,
// and its copy on huggingface.co under prompt. Only the last turn has the checks of last.
// MT-Bench's references are hints for a judge, and grade nothing.
func (r record) turns(last Task) ([]Task, error) {
	list, _ := r.Turns.([]any)
	if prompts, ok := r.Prompt.([]any); ok {
		list = prompts
	}
	if len(list) == 0 || len(list) > maxTurns {
		return nil, fmt.Errorf("the turns must be a list of 1 to %d texts", maxTurns)
	}
	id := last.ID
	if r.QuestionID != nil {
		id = fmt.Sprint(r.QuestionID)
	} else if r.PromptID != nil {
		id = fmt.Sprint(r.PromptID)
	}
	var tasks []Task
	var earlier []string
	for i, turn := range list {
		text, _ := turn.(string)
		if strings.TrimSpace(text) == "" {
			return nil, fmt.Errorf("turn %d must be the user's text; put a conversation with roles under messages", i+1)
		}
		task := Task{Tools: last.Tools}
		if i == len(list)-1 {
			task = last
		}
		task.ID, task.Messages, task.Earlier = fmt.Sprintf("%s/%d", id, i+1), User(text), earlier
		tasks, earlier = append(tasks, task), append(earlier, text)
	}
	return tasks, nil
}

// problem fills in a task from GSM8K's question, and from its worked answer, whose last
// line gives the result. The answers of other sets mean other things, such as the place
// of a choice, so they are refused.
func (r record) problem(task *Task) error {
	question, _ := r.Question.(string)
	worked, _ := r.Answer.(string)
	at := strings.LastIndex(worked, "####")
	last := strings.TrimSpace(strings.TrimPrefix(worked[max(at, 0):], "####"))
	if strings.TrimSpace(question) == "" || at < 0 || last == "" || len(last) > 30 || amount.FindString(last) != last {
		return errors.New(`a question is read as GSM8K's, whose answer ends in "#### NUMBER"; give any other task as prompt and expect`)
	}
	task.Result = new(valueOf(last))
	task.Messages = User(question + "\n\nWork it out step by step, and end with a line of the form \"Answer: NUMBER\".")
	return nil
}

var (
	// amount is a number as people write it. A dash after a word or a number is no sign.
	amount = regexp.MustCompile(`(\B-\$?)?(\d{1,3}(,\d{3})+\b|\d+|\B\.\d+\b)(\.\d+)?`)
	// conclusion is what follows the mark of a final answer, up to any remark in brackets.
	conclusion = regexp.MustCompile(`(?i)(?:\banswer\**:|\bfinal answer is\b:?|\\boxed\{)[\s*]*(?:\\\()?([^\n(]*)`)
	// typesetting holds what LaTeX and typography put into a number.
	typesetting = strings.NewReplacer("{,}", ",", `\,`, ",", `\!`, "", `\$`, "$", "−", "-")
)

// resultOf returns the number that an answer ends on: the one after its last mark of a
// final answer, or else its last. A number that it only passes on its way does not count.
func resultOf(answer string) (result float64, given bool) {
	answer = typesetting.Replace(answer)
	var stated string
	if marks := conclusion.FindAllStringSubmatch(answer, -1); marks != nil {
		line := marks[len(marks)-1][1]
		stated = amount.FindString(line[strings.LastIndex(line, "=")+1:])
	}
	all := amount.FindAllString(answer, -1)
	if all == nil {
		return 0, false
	}
	return valueOf(cmp.Or(stated, all[len(all)-1])), true
}

// valueOf takes a match of amount.
func valueOf(text string) float64 {
	value, _ := strconv.ParseFloat(strings.NewReplacer(",", "", "$", "").Replace(text), 64) // out of range, it is infinite
	return value
}
