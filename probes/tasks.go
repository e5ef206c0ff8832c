package probes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"

	"llamasweep/probes/client"
	"llamasweep/probes/taskfile"
	"llamasweep/receipts"
)

// tasks sends real prompts as a chat client would.
type tasks struct {
	// An item is a task's id and a hash of it, so that editing a file measures
	// only the tasks that changed.
	items    []string
	byItem   map[string]taskfile.Task
	budget   budget
	thinking bool
}

func newTasks(w receipts.Workload) (Probe, error) {
	settings := w.Probes.Tasks
	if settings == nil {
		return nil, nil
	}
	all, err := taskfile.Read(string(settings.File), settings.Limit)
	if err != nil {
		return nil, err
	}
	p := tasks{byItem: map[string]taskfile.Task{}, thinking: receipts.Or(settings.Thinking, w.Thinking)}
	p.budget = newBudget(settings.Generate, 1024)
	for _, task := range all {
		item := task.ID + "@" + client.HashJSON(task)[:8]
		p.items, p.byItem[item] = append(p.items, item), task
	}
	return p, nil
}

func (p tasks) Work([]int, receipts.Settings) receipts.Work {
	return receipts.Work{Method: fmt.Sprint(p.budget, p.thinking), Items: p.items, Repeats: 1}
}

func (p tasks) Measure(ctx context.Context, s *Session, unit receipts.Unit) (receipts.Measurement, error) {
	task := p.byItem[unit.Item]
	_, thinks, err := s.templateThinking(ctx)
	if err != nil {
		return receipts.Measurement{}, err
	}
	thinks = p.thinking || thinks && !s.Thinking // the template was read with the sweep's setting
	request := client.Chat{Options: client.Options{Generate: p.budget.of(thinks), Sampling: s.Sampling}, Thinking: p.thinking}
	if len(task.Tools) > 0 {
		request.Tools, _ = json.Marshal(task.Tools)
	}
	reply, err := converse(ctx, s, request, task)
	if refusesTask(err) {
		return receipts.Measurement{Findings: receipts.Findings{Task: &receipts.Task{Checked: true, Refusal: describe(err)}}}, nil
	} else if err != nil {
		return receipts.Measurement{}, err
	}
	text, answer := splitAnswer(reply, false)
	var calls []taskfile.Call
	for _, call := range reply.ToolCalls {
		calls = append(calls, taskfile.Call(call))
	}
	m := reply.Measurement()
	m.Task = &receipts.Task{Answer: answer, Checked: task.Checked(), ToolCalls: len(calls)}
	m.Task.Passed = task.Checked() && !answer.OutOfBudget && task.Passes(text, calls)
	return m, nil
}

// lastAnswers holds the model's answers in the latest conversation, by the hash of the
// messages that each followed.
type lastAnswers map[string]string

// converse adds a task's messages to a request, and sends it. Each earlier turn is
// followed by the model's own answer, which is asked for if this launch has not heard it.
func converse(ctx context.Context, s *Session, request client.Chat, task taskfile.Task) (*client.Reply, error) {
	heard := stateOf[lastAnswers](s)
	if *heard == nil || len(task.Earlier) == 0 {
		*heard = lastAnswers{}
	}
	ask := func() (*client.Reply, error) {
		reply, err := s.Chat(ctx, request)
		if err == nil {
			(*heard)[client.HashJSON(request.Messages)], _ = splitAnswer(reply, false)
		}
		return reply, err
	}
	for _, turn := range task.Earlier {
		request.Messages = append(request.Messages, client.Message("user", turn))
		key := client.HashJSON(request.Messages)
		if _, known := (*heard)[key]; !known {
			if _, err := ask(); err != nil {
				return nil, err
			}
		}
		request.Messages = append(request.Messages, client.Message("assistant", (*heard)[key]))
	}
	for _, message := range task.Messages {
		encoded, _ := json.Marshal(message) // it was decoded from JSON
		request.Messages = append(request.Messages, encoded)
	}
	return ask()
}

var aboutTheTask = regexp.MustCompile(`(?i)jinja|template|tool|context size|context length`)

// refusesTask tells an error about this one task, such as a prompt that is too
// long or tools that the template lacks, from a server in trouble.
func refusesTask(err error) bool {
	refusal, ok := errors.AsType[*client.ServerError](err)
	return ok && (client.Garbled(err) || refusal.Status == http.StatusBadRequest || aboutTheTask.MatchString(refusal.Message))
}
