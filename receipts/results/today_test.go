package results_test

import (
	"strings"
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts"
)

func TestExpertsThatTheServerPlacesHaveNoLabel(t *testing.T) {
	l := resultstest.New()
	automatic, pinned := resultstest.Case("automatic", "main", "gpu_layers=auto n_cpu_moe=0"), resultstest.Case("pinned", "main", "n_cpu_moe=0")
	automatic.Serve, automatic.Asked.CPUMoE = strings.Fields("main -ngl auto -ncmoe 0"), new(0)
	pinned.Serve, pinned.Family = strings.Fields("main -ngl 999 -ncmoe 0"), "family"
	l.Planned(receipts.Plan{}, automatic, pinned)
	if c := l.Get("automatic"); c.Label() != "main gpu_layers=auto" || c.Runs("n_cpu_moe") != "" {
		t.Errorf("it is %s, and runs %q", c.Label(), c.Runs("n_cpu_moe"))
	}
	if got := l.Get("pinned").Label(); got != "main n_cpu_moe=0" {
		t.Errorf("the pinned case is %s", got)
	}
}

func TestSpellingOutTheServersChoiceIsNoChange(t *testing.T) {
	l := resultstest.New()
	l.Planned(receipts.Plan{}, resultstest.Case("today", "main", "", 512), resultstest.Case("pick", "main", "threads=12", 512))
	today, pick := l.Get("today"), l.Get("pick")
	if !pick.Alters(today, "threads", "", "16") {
		t.Error("a choice that the server never stated is taken for known")
	}
	l.Record(receipts.Row{Ready: &receipts.Ready{Launch: l.Launch("today", 1, receipts.End{}), Effective: receipts.Settings{Threads: new(16), FlashAttn: "on"}}})
	for change, want := range map[string]bool{
		"threads,,16": false, "--threads,,12": true, "threads,8,16": true, "-tb,,12": false, "-tb,,16": true, "load_mode,,auto": false, "load_mode,,none": true,
		"-fa,auto,on": false, "-fa,,off": true, "-ctk,,f16": false, "kv,,q8_0": true, "-ub,,512": false, "-ub,,1024": true, "--numa,,auto": true,
	} {
		if part := strings.Split(change, ","); pick.Alters(today, part[0], part[1], part[2]) != want {
			t.Errorf("%s: want %v", change, want)
		}
	}
}
