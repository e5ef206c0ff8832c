package results_test

import (
	"strings"
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// rankedBy has each case measure a probe's items once, and ranks them by a goal.
func rankedBy(goal receipts.Goal, probe string, items []string, taken ...[]receipts.Measurement) results.Ranking {
	var cases []receipts.Case
	for i := range taken {
		cases = append(cases, withWork(string(rune('a'+i)), "f16", receipts.Work{Probe: probe, Items: items, Repeats: 1}))
	}
	l := resultstest.New()
	l.Planned(receipts.Plan{Goal: goal}, cases...)
	for i, own := range taken {
		for j := range own {
			own[j].Unit = receipts.Unit{Probe: probe, Item: items[j], Repeat: 1}
		}
		l.Launch(cases[i].ID, 1, endedWell, own...)
	}
	return l.Rank(l.Cases(), goal)[0]
}

func expectLeader(t *testing.T, r results.Ranking, id string, value float64, lastBarred string) {
	t.Helper()
	leader, last := r.Leader(), r.Entries[len(r.Entries)-1]
	if leader == nil || leader.Case.ID != id || *leader.Value < value*0.999 || *leader.Value > value*1.001 || !strings.Contains(last.Barred, lastBarred) {
		t.Errorf("the leader is %+v, and the last is barred by %q", leader, last.Barred)
	}
}

// burstOf has one stream of 100 tokens.
func burstOf(seconds float64, reuse *receipts.Reuse, flags ...string) receipts.Measurement {
	load := &receipts.Load{WallMS: 1000 * seconds, Streams: []receipts.Request{{GeneratedTokens: 100}}}
	return receipts.Measurement{Flags: flags, Findings: receipts.Findings{Load: load, Reuse: reuse}}
}

func TestATurnsTimeLeavesOutTheStartAndShortenedConversations(t *testing.T) {
	talk := func(start, first, second float64, flags ...string) []receipts.Measurement {
		return []receipts.Measurement{
			burstOf(start, &receipts.Reuse{Start: true}), burstOf(first, &receipts.Reuse{}, flags...), burstOf(second, &receipts.Reuse{}),
		}
	}
	r := rankedBy(receipts.Goal{Conversation: &receipts.Conversation{}}, "reuse", []string{"start", "turn-1", "turn-2"},
		talk(1, 1, 1, receipts.FlagShortened), talk(1, 4, 4), talk(50, 2, 4))
	expectLeader(t, r, "c", 3, "shortened")
}

func TestThroughputIsReadAtTheGoalsStreams(t *testing.T) {
	r := rankedBy(receipts.Goal{Maximize: "throughput", Streams: 8}, "load", []string{"1", "8"},
		[]receipts.Measurement{burstOf(1, nil), burstOf(5, nil)}, []receipts.Measurement{burstOf(9, nil), burstOf(4, nil)})
	expectLeader(t, r, "b", 25, "")
	if work := r.Objective.Work(r.Leader().Case); len(work) != 1 || strings.Join(work[0].Items, " ") != "8" {
		t.Errorf("the goal's work is %+v", work)
	}
}

func TestACaseCannotLeadByRefusingTheSlowTask(t *testing.T) {
	answer := func(seconds float64) receipts.Measurement {
		return receipts.Measurement{Request: &receipts.Request{GeneratedTokens: 100, LastTokenMS: 1000 * seconds}, Findings: receipts.Findings{Task: &receipts.Task{}}}
	}
	refusal := receipts.Measurement{Findings: receipts.Findings{Task: &receipts.Task{Refusal: "too long"}}}
	r := rankedBy(receipts.Goal{Maximize: "task_speed"}, "tasks", []string{"short", "long", "tools"},
		[]receipts.Measurement{answer(1), refusal, refusal}, []receipts.Measurement{answer(1), answer(9), refusal})
	expectLeader(t, r, "b", 20, "leaves out long")
}

func TestAnExportKeepsWhatTheGoalsConversationUsed(t *testing.T) {
	// Nothing is spare. Each chat fills half the cache, and has a recurrent state and four checkpoints of 10 MiB.
	talk := &receipts.Conversation{Turn: 872, Turns: 1, Streams: 2}
	s := newStory(t, func(s *story) {
		s.plan.Goal.Conversation, s.plan.Guards.MaxRAM, s.spec.Argv = talk, 1000, []string{"server", "--cache-ram", "8192"}
	})
	id := s.Launch("a", 1, receipts.End{Outcome: receipts.OK, Usage: receipts.Usage{PeakRAMMiB: new(1000.0)}}, s.speeds()...)
	s.Record(receipts.Row{Ready: &receipts.Ready{Launch: id, StateMiB: new(300.0), CheckpointMiB: new(10.0), Effective: receipts.Settings{Context: new(2000)}}})
	if got := strings.Join(results.ServiceOf(s.Get("a")).Serve, " "); !strings.HasSuffix(got, "--ctx-checkpoints 4 --cache-ram 390") {
		t.Errorf("got %s", got)
	}
}
