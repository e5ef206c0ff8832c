package sweep

import (
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/launcher"
	"llamasweep/receipts"
	"llamasweep/sweep/plan"
)

// A finished sweep writes nothing when it is run again, so a new driver must be what opens it.
func TestANewDriverReopensAFinishedSweep(t *testing.T) {
	on := func(driver string) receipts.Run {
		return receipts.Run{Machine: receipts.Machine{Host: "box", Kind: "kind-box", GPUs: []receipts.GPU{{Driver: driver}}}}
	}
	l, c := resultstest.New(), resultstest.Case("a", "main", "", 1024)
	l.Record(receipts.Row{Run: new(on("570"))})
	l.Planned(receipts.Plan{}, c)
	l.Measure("a", 1, 1000, 50)
	p := &plan.Plan{Record: l.Plan, Commands: []*launcher.Command{{Case: c}}}
	for driver, want := range map[string]receipts.Outcome{"570": receipts.OK, "580": receipts.Pending} {
		j, err := openJournal(l.Write(t), on(driver))
		if err != nil {
			t.Fatal(err)
		}
		if err := j.adopt(p, on(driver)); err != nil {
			t.Error(err)
		}
		if got := j.Case("a", "kind-box").Outcome(); got != want {
			t.Errorf("under driver %s the case is %s, want %s", driver, got, want)
		}
		if err := j.writer.Close(); err != nil {
			t.Error(err)
		}
	}
}
