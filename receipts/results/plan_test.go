package results_test

import (
	"strings"
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

func wantListing(t *testing.T, l *resultstest.Ledger, want string) {
	t.Helper()
	loaded, err := results.Load(l.Write(t))
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range []*results.Results{l.Results, loaded} {
		var got []string
		for _, c := range r.Cases() {
			got = append(got, c.ID+"@"+c.Host()+":"+string(c.Outcome()))
		}
		if strings.Join(got, " ") != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}

func shallow(id string) receipts.Case { return resultstest.Case(id, "main", "", 1024) }

func TestPlansOfOneFileJoin(t *testing.T) {
	l := resultstest.New()
	l.Planned(receipts.Plan{FileSHA256: "v1"}, shallow("a"), shallow("b"))
	l.Measure("a", 1, 1000, 30)
	l.RunOn("other", "kind-other")
	l.Planned(receipts.Plan{FileSHA256: "v1"}, shallow("a"), shallow("c"))
	wantListing(t, l, "a@box:ok a@other:pending c@other:pending b@box:pending")
	l.Planned(receipts.Plan{FileSHA256: "v2"}, shallow("a"))
	wantListing(t, l, "a@box:ok a@other:pending")
}

func TestOtherHardwareKeepsWhatItRanFromItsOwnFile(t *testing.T) {
	l := resultstest.New()
	l.Planned(receipts.Plan{FileSHA256: "cuda paths"}, shallow("cuda"), shallow("unrun"))
	l.Measure("cuda", 1, 1000, 30)
	l.RunOn("other", "kind-other")
	l.Planned(receipts.Plan{FileSHA256: "rocm paths", Guards: receipts.Guards{MinDecodeTPS: 40}}, shallow("rocm"))
	l.Measure("rocm", 1, 1000, 50)
	wantListing(t, l, "rocm@other:ok cuda@box:ok")
}

func TestShardsOnDifferentHardwareOweACaseOnce(t *testing.T) {
	l := resultstest.New()
	for i, host := range []string{"box", "other"} {
		l.Worker = host
		l.Record(receipts.Row{Run: &receipts.Run{Shard: "I/2", Machine: receipts.Machine{Host: host, Kind: "kind-" + host}}})
		l.Planned(receipts.Plan{}, shallow("a"), shallow("b"), shallow("c"))
		l.Measure(l.Plan.Cases[i], 1, 1000, 30)
	}
	wantListing(t, l, "a@box:ok b@other:ok c@other:pending")
}

func TestALaterPlanReplacesOnlyTheOneThatItContinues(t *testing.T) {
	const replaced, beside = "new@box:pending", "new@box:pending old@box:ok"
	for name, test := range map[string]struct {
		firstShard, host, shard, file, follows, want string
	}{
		"rebuilt, and now sharded":          {host: "box", shard: "1/2", want: replaced},
		"rebuilt, in a new container":       {host: "3f9a", follows: "box", want: replaced},
		"edited, in a new container":        {host: "3f9a", file: "v2", follows: "box", want: replaced},
		"rebuilt, and on another node":      {firstShard: "1/2", host: "node", shard: "1/2", follows: "box", want: replaced},
		"rebuilt, with more workers":        {firstShard: "1/2", host: "node", shard: "2/4", follows: "box", want: replaced},
		"another shard, with its own build": {firstShard: "1/2", host: "node", shard: "2/2", follows: "box", want: beside},
		"merged from a twin":                {host: "twin", want: beside},
		"merged from a twin's own file":     {host: "twin", file: "v2", want: beside},
	} {
		t.Run(name, func(t *testing.T) {
			l := resultstest.New()
			l.Record(receipts.Row{Run: &receipts.Run{Machine: l.Machines[0], Shard: test.firstShard}})
			l.Planned(receipts.Plan{}, shallow("old"))
			l.Measure("old", 1, 1000, 30)
			l.Worker = "later"
			machine := receipts.Machine{Host: test.host, Kind: "kind-box"}
			l.Record(receipts.Row{Run: &receipts.Run{Machine: machine, Shard: test.shard, Follows: strings.Fields(test.follows)}})
			rebuilt := shallow("new")
			rebuilt.EngineSHA256 = "rebuilt"
			l.Planned(receipts.Plan{FileSHA256: test.file}, rebuilt)
			wantListing(t, l, test.want)
		})
	}
}

func TestImportsJoinThePlanWithoutReplacingIt(t *testing.T) {
	l := resultstest.New()
	l.Planned(receipts.Plan{FileSHA256: "v1", Rounds: 2}, shallow("a"))
	l.Measure("a", 1, 1000, 30)
	l.Record(receipts.Row{Run: &receipts.Run{Command: "import", Machine: receipts.Machine{Host: "far", Kind: "kind-far"}}})
	l.Planned(receipts.Plan{}, shallow("b"))
	l.Measure("b", 1, 1000, 30)
	wantListing(t, l, "a@box:pending b@far:ok")
}

func TestPlanInMemoryWritesNothingAndSeesTheLedger(t *testing.T) {
	l := resultstest.New()
	l.Planned(receipts.Plan{}, shallow("a"))
	l.Measure("a", 1, 1000, 30)
	deeper := resultstest.Case("a", "main", "", 1024, 2048)
	l.Add("plan", receipts.Row{Case: &deeper})
	l.Add("plan", receipts.Row{Plan: &receipts.Plan{Cases: []string{"a"}}})
	if here, elsewhere := l.On("kind-box")[0].Missing(1, false), l.On("kind-new")[0].Missing(1, false); len(here) != 1 || len(elsewhere) != 2 {
		t.Errorf("missing %v here and %v elsewhere", here, elsewhere)
	}
}
