package results

import (
	"cmp"
	"slices"

	"llamasweep/receipts"
)

var retrievalProbe = Probe{
	Metrics: retrievalMetrics,
	fault: func(c *Case, group []*Measurement, p receipts.Probes) string {
		return answerFault(c, group, "facts", "min_found", minFound(p))
	},
	limits:        func(p receipts.Probes) []string { return keyIf(receipts.Or(minFound(p), 0) > 0, "min_found") },
	judgesUnasked: func(p receipts.Probes) bool { return p.Retrieval != nil },
}

var tasksProbe = Probe{
	Metrics: taskMetrics,
	Details: []Detail{
		{"tool_calls", toolCalls},
		errorDetail(func(m *Measurement) string { return receipts.Or(m.Task, receipts.Task{}).Refusal }),
	},
	fault: func(c *Case, group []*Measurement, p receipts.Probes) string {
		return answerFault(c, group, "tasks", "min_passed", minPassed(p))
	},
	limits:        func(p receipts.Probes) []string { return keyIf(receipts.Or(minPassed(p), 0) > 0, "min_passed") },
	judgesUnasked: func(p receipts.Probes) bool { return p.Tasks != nil },
}

func minFound(p receipts.Probes) *receipts.Share {
	return receipts.Or(p.Retrieval, receipts.RetrievalProbe{}).MinFound
}

func minPassed(p receipts.Probes) *receipts.Share {
	return receipts.Or(p.Tasks, receipts.TasksProbe{}).MinPassed
}

func toolCalls(m *Measurement) any {
	if m.Task == nil {
		return nil
	}
	return m.Task.ToolCalls
}

var (
	retrievalMetrics = slices.Concat([]Metric{
		{Name: "found_share", Better: Higher, Pool: found(0, 1)},
		{Name: "found_start", Better: Higher, Pool: found(0, 1.0/3)},
		{Name: "found_middle", Better: Higher, Pool: found(1.0/3, 2.0/3)},
		{Name: "found_end", Better: Higher, Pool: found(2.0/3, 1)},
		{Name: "valid_json", Better: Higher, Pool: share(func(m *Measurement) (bool, bool) {
			return m.Retrieval != nil && m.Retrieval.ValidJSON, m.Retrieval != nil && !m.cutShort()
		})},
	}, answerMetrics, []Metric{decodeMetric}, draftMetrics)

	taskMetrics = overAllItems(slices.Concat([]Metric{
		{Name: "passed_share", Better: Higher, Pool: share(func(m *Measurement) (bool, bool) {
			return m.Task != nil && m.Task.Passed, m.Task != nil && m.Task.Checked && !m.cutShort()
		})},
		{Name: "task_tps", Unit: "tokens/s", Better: Higher, Timed: true, Pool: ratio(func(m *Measurement) (tokens, seconds float64) {
			r := receipts.Or(m.Request, receipts.Request{})
			return float64(r.GeneratedTokens), r.LastTokenMS / 1000
		})},
	}, answerMetrics, speedMetrics, draftMetrics))

	answerMetrics = []Metric{
		{Name: "out_of_budget", Better: Lower, Pool: share(func(m *Measurement) (bool, bool) {
			return m.answer().OutOfBudget, m.Retrieval != nil || m.Task != nil
		})},
		{Name: "reasoning_closed", Better: Higher, Pool: share(func(m *Measurement) (bool, bool) {
			closed := m.answer().ReasoningClosed
			return receipts.Or(closed, false), closed != nil
		})},
		{Name: "answer_s", Unit: "s", Better: Lower, Timed: true, Pool: ratio(func(m *Measurement) (float64, float64) {
			ms := m.answer().AnswerMS
			return receipts.Or(ms, 0) / 1000, count(ms != nil)
		})},
	}
)

func overAllItems(metrics []Metric) []Metric {
	for i := range metrics {
		metrics[i].AllItems = true
	}
	return metrics
}

func (m *Measurement) answer() receipts.Answer {
	switch {
	case m.Retrieval != nil:
		return m.Retrieval.Answer
	case m.Task != nil:
		return m.Task.Answer
	}
	return receipts.Answer{}
}

// stuckRepetition is the repetition above which an answer is taken to be in a
// loop that no budget would end. Code that people write nearly never reaches it.
const stuckRepetition = 0.6

// cutShort reports whether an answer might have come right with a larger budget,
// which makes it neither right nor wrong.
func (m *Measurement) cutShort() bool {
	return m.answer().OutOfBudget && (m.Request == nil || m.Request.Repetition <= stuckRepetition)
}

// share pools by how often something holds, of the times that it applies.
func share(judge func(*Measurement) (holds, applies bool)) Pool {
	return ratio(func(m *Measurement) (float64, float64) {
		holds, applies := judge(m)
		return count(holds), count(applies)
	})
}

func count(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// found is the share found of the facts in one stretch of the prompt. Answers
// that were cut short are left out.
func found(from, to float64) Pool {
	return ratio(func(m *Measurement) (found, asked float64) {
		if m.Retrieval == nil || m.cutShort() {
			return 0, 0
		}
		for _, fact := range m.Retrieval.Facts {
			if from <= fact.Position && fact.Position < to {
				found, asked = found+count(fact.Found), asked+1
			}
		}
		return found, asked
	})
}

// tally counts the facts or tasks that were checked.
type tally struct {
	right, wrong, outOfBudget int
	refusal                   string // of one of the wrong
}

func tallyOf(measurements []*Measurement) tally {
	var t tally
	for _, m := range measurements {
		add := func(right bool) {
			switch {
			case m.cutShort():
				t.outOfBudget++
			case right:
				t.right++
			default:
				t.wrong++
			}
		}
		if m.Task != nil && m.Task.Checked {
			add(m.Task.Passed)
			t.refusal = cmp.Or(t.refusal, m.Task.Refusal)
		}
		for _, fact := range receipts.Or(m.Retrieval, receipts.Retrieval{}).Facts {
			add(fact.Found)
		}
	}
	return t
}

func (t tally) checked() int { return t.right + t.wrong + t.outOfBudget }

// proven is the share known to be right.
func (t tally) proven() float64 { return float64(t.right) / float64(max(t.checked(), 1)) }

// plausible is the share that is not wrong, unless most answers ran out of
// budget: a broken case babbles on, where a sound one is only now and then long.
func (t tally) plausible() float64 {
	if 2*t.outOfBudget > t.checked() {
		return t.proven()
	}
	return 1 - float64(t.wrong)/float64(t.checked())
}
