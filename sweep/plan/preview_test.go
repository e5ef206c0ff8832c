package plan

import (
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/launcher"
	"llamasweep/receipts"
)

func TestAPreviewKnowsThatANewDriverIsMeasuredAgain(t *testing.T) {
	with := func(driver string) receipts.Machine {
		return receipts.Machine{Host: "box", Kind: "kind-box", GPUs: []receipts.GPU{{Driver: driver}}}
	}
	l, c := resultstest.New(), resultstest.Case("a", "main", "", 1024)
	l.Record(receipts.Row{Run: &receipts.Run{Machine: with("560")}})
	l.Planned(receipts.Plan{}, c)
	l.Measure("a", 1, 1000, 50)
	p := &Plan{Dir: l.Write(t), Record: l.Plan, byID: map[string]*launcher.Command{"a": {Case: c}}}
	for driver, want := range map[string]receipts.Outcome{"560": receipts.OK, "570": receipts.Pending} {
		view, err := p.view(with(driver), receipts.Free{})
		if err != nil {
			t.Fatal(err)
		}
		if got := view.Case("a", "kind-box").Outcome(); got != want {
			t.Errorf("with driver %s the case is %s, want %s", driver, got, want)
		}
	}
}
