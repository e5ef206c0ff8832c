package results_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

func TestPromptCacheStaysInsideTheGuards(t *testing.T) {
	// The server took 1000 MiB and left 20000 free. One saved prompt takes up to 1000.
	usage := receipts.Usage{PeakRAMMiB: new(1000.0), MinFreeRAMMiB: new(20000.0)}
	for name, test := range map[string]struct {
		guards   receipts.Guards
		own, env string
		want     string
	}{
		"the default fits":            {guards: receipts.Guards{MinFreeRAM: 512}},
		"max_ram":                     {guards: receipts.Guards{MinFreeRAM: 512, MaxRAM: 6000}, want: "--cache-ram 4000"},
		"min_free_ram":                {guards: receipts.Guards{MinFreeRAM: 16000, MaxRAM: 6000}, want: "--cache-ram 3000"},
		"no room for two prompts":     {guards: receipts.Guards{MaxRAM: 2500}, want: "--cache-ram 0"},
		"the user's value fits":       {guards: receipts.Guards{MaxRAM: 6000}, own: "-cram 2048", want: "-cram 2048"},
		"the user's is unlimited":     {guards: receipts.Guards{MaxRAM: 6000}, own: "-cram -1", want: "-cram 4000"},
		"the user's is in a variable": {guards: receipts.Guards{MaxRAM: 6000}, env: "5000", want: "--cache-ram 4000"},
		"no guard":                    {own: "-cram -1", want: "-cram -1"},
	} {
		s := newStory(t, func(s *story) {
			s.plan.Guards, s.spec.Serve = test.guards, strings.Fields("server "+test.own)
			s.spec.Argv = strings.Fields("server " + cmp.Or(test.own, "--cache-ram 0"))
			if test.env != "" {
				s.spec.Argv, s.spec.Env = s.spec.Serve, map[string]string{"LLAMA_ARG_CACHE_RAM": test.env}
			}
		})
		s.Launch("a", 1, receipts.End{Outcome: receipts.OK, Usage: usage}, s.speeds()...)
		service := results.ServiceOf(s.Get("a"))
		got := strings.Join(service.Serve[1:], " ")
		if got != test.want || len(service.Env) > 0 || (len(service.Notes) > 0) != (test.want != test.own) {
			t.Errorf("%s: got %q, %v and the notes %q; want %q", name, got, service.Env, service.Notes, test.want)
		}
		if recorded := strings.Join(s.Get("a").Serve[1:], " "); recorded != test.own {
			t.Errorf("%s: the record became %q", name, recorded)
		}
	}
}

func TestRoomIsLeftForOnePromptOfTheSizeThatTheServerReported(t *testing.T) {
	s := newStory(t, func(s *story) { s.plan.Guards.MaxRAM, s.spec.Argv = 6000, []string{"server", "--cache-ram", "0"} })
	usage := receipts.Usage{PeakRAMMiB: new(1000.0), PeakVRAMMiB: new(20000.0)}
	id := s.Launch("a", 1, receipts.End{Outcome: receipts.OK, Usage: usage}, s.speeds()...)
	s.Record(receipts.Row{Ready: &receipts.Ready{Launch: id, StateMiB: new(300.0)}})
	if got := strings.Join(results.ServiceOf(s.Get("a")).Serve, " "); !strings.HasSuffix(got, "--cache-ram 4700") {
		t.Errorf("got %s", got)
	}
}

func TestCheckpointsCountInTheSlotsAndInASavedPrompt(t *testing.T) {
	// 5000 MiB are spare. A prompt has 300, and a checkpoint of each of two slots 25.
	for own, want := range map[string]string{
		"":           "--cache-ram 2300", // 5000 - 32*50 - (300 + 32*25)
		"-ctxcp 4":   "--cache-ram 4400",
		"-ctxcp 200": "-ctxcp 100 --cache-ram 0",
	} {
		s := newStory(t, func(s *story) {
			s.plan.Guards.MaxRAM, s.spec.Serve, s.spec.Argv = 6000, strings.Fields("server "+own), []string{"server", "--cache-ram", "0"}
		})
		id := s.Launch("a", 1, receipts.End{Outcome: receipts.OK, Usage: receipts.Usage{PeakRAMMiB: new(1000.0)}}, s.speeds()...)
		s.Record(receipts.Row{Ready: &receipts.Ready{Launch: id, StateMiB: new(300.0), CheckpointMiB: new(50.0), Effective: receipts.Settings{Slots: new(2)}}})
		service := results.ServiceOf(s.Get("a"))
		warned := strings.Contains(service.Notes[0], "--ctx-checkpoints")
		if got := strings.Join(service.Serve, " "); !strings.HasSuffix(got, want) || warned != (own == "-ctxcp 200") {
			t.Errorf("%q: got %s, and the notes %q", own, got, service.Notes)
		}
	}
}

func TestAnEngineWithoutAPromptCacheGetsNoFlagForIt(t *testing.T) {
	s := newStory(t, func(s *story) { s.plan.Guards.MaxRAM, s.spec.Argv = 1100, s.spec.Serve })
	s.Launch("a", 1, receipts.End{Outcome: receipts.OK, Usage: receipts.Usage{PeakRAMMiB: new(1000.0)}}, s.speeds()...)
	if got := results.ServiceOf(s.Get("a")).Serve; !slices.Equal(got, s.spec.Serve) {
		t.Errorf("got %q", got)
	}
}

func TestServiceSaysWhatIsUnfinishedAndRunsInItsOwnMachinesFolder(t *testing.T) {
	l := resultstest.New()
	l.Planned(receipts.Plan{Dir: "/here", FileSHA256: "1"}, resultstest.Case("a", "e", "", 64), resultstest.Case("b", "e", "", 64))
	l.Measure("a", 1, 1000, 30)
	here := l.Get("a")
	l.RunOn("other", "kind-other")
	if got := results.Unfinished(l.Cases()); !strings.Contains(got, "unfinished") || !strings.Contains(got, "1 of 2") {
		t.Errorf("got %q", got)
	}
	l.Planned(receipts.Plan{Dir: "/there", FileSHA256: "2"}, resultstest.Case("c", "e", "", 64))
	if dir := results.ServiceOf(here).Plan.Dir; dir != "/here" {
		t.Errorf("it starts in %s", dir)
	}
}

func TestServiceSaysWhichFlagsAreOurs(t *testing.T) {
	s := newStory(t, func(s *story) { s.spec.Pinned = []string{"--parallel 1", "--fit off"} })
	if notes := results.ServiceOf(s.Get("a")).Notes; len(notes) != 1 || !strings.Contains(notes[0], "added --parallel 1, --fit off.") {
		t.Errorf("got %q", notes)
	}
}
