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
	on := func(host, card, driver string) receipts.Run {
		return receipts.Run{Machine: receipts.Machine{Host: host, Kind: "kind-box", GPUs: []receipts.GPU{{UUID: card, Driver: driver}}}}
	}
	l, c := resultstest.New(), resultstest.Case("a", "main", "", 1024)
	l.Record(receipts.Row{Run: new(on("box", "GPU-1", "560"))})
	l.Planned(receipts.Plan{}, c)
	l.Measure("a", 1, 1000, 50)
	// Results from before a change of driver was recorded keep all that they measured.
	l.Record(receipts.Row{Run: new(on("box", "GPU-1", "570"))})
	p := &plan.Plan{Record: l.Plan, Commands: []*launcher.Command{{Case: c}}}
	for now, want := range map[[3]string]receipts.Outcome{
		{"box", "GPU-1", "570"}: receipts.OK, {"twin", "GPU-2", "580"}: receipts.OK,
		{"box", "GPU-1", "580"}: receipts.Pending, {"container", "GPU-1", "580"}: receipts.Pending,
	} {
		run := on(now[0], now[1], now[2])
		j, err := openJournal(l.Write(t), run)
		if err != nil {
			t.Fatal(err)
		}
		if err := j.adopt(p, run); err != nil {
			t.Error(err)
		}
		if got := j.Case("a", "kind-box").Outcome(); got != want {
			t.Errorf("on %q the case is %s, want %s", now, got, want)
		}
		if err := j.writer.Close(); err != nil {
			t.Error(err)
		}
	}
}
