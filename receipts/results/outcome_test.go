package results_test

import (
	"slices"
	"strings"
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// story is a ledger of the one case "a", at depths 1024 and 4096.
type story struct {
	*resultstest.Ledger
	t    *testing.T
	plan receipts.Plan
	spec receipts.Case
}

func newStory(t *testing.T, edit func(*story)) *story {
	s := &story{Ledger: resultstest.New(), t: t, spec: resultstest.Case("a", "main", "", 1024, 4096)}
	s.edit(edit)
	return s
}

// edit changes the sweep file and starts another run.
func (s *story) edit(change func(*story)) {
	s.spec.Work = slices.Clone(s.spec.Work)
	if change != nil {
		change(s)
	}
	s.Planned(s.plan, s.spec)
}

func (s *story) speeds() []receipts.Measurement { return s.Speeds("a", 1000, 30) }

func (s *story) finish(measurements ...receipts.Measurement) string {
	return s.Launch("a", 1, receipts.End{Outcome: receipts.OK}, measurements...)
}

func (s *story) fail(outcome receipts.Outcome, failure receipts.Failure, measurements ...receipts.Measurement) string {
	return s.Launch("a", 1, receipts.End{Outcome: outcome, Failure: &failure}, measurements...)
}

// want checks the view that was kept current, and one read back from disk.
func (s *story) want(outcome receipts.Outcome, detail string) {
	s.t.Helper()
	loaded, err := results.Load(s.Write(s.t))
	if err != nil {
		s.t.Fatal(err)
	}
	for _, c := range []*results.Case{s.Get("a"), loaded.Cases()[0]} {
		if got, why := c.Status(); got != outcome || !strings.Contains(why, detail) {
			s.t.Fatalf("got %s (%s), want %s (%s)", got, why, outcome, detail)
		}
	}
}

func (s *story) wantMissing(round int, retry bool, depths ...int) {
	s.t.Helper()
	var got []int
	for _, unit := range s.Get("a").Missing(round, retry) {
		got = append(got, unit.Depth)
	}
	if !slices.Equal(got, depths) {
		s.t.Fatalf("round %d misses depths %v, want %v", round, got, depths)
	}
}

func TestOnlyWhatIsNewIsMissing(t *testing.T) {
	s := newStory(t, nil)
	s.want(receipts.Pending, "")
	s.fail(receipts.Interrupted, receipts.Failure{}, s.speeds()[0])
	s.wantMissing(1, false, 4096)
	s.finish(s.speeds()[1])
	s.want(receipts.OK, "")
	s.edit(func(s *story) { s.plan.Rounds = 2 })
	s.want(receipts.Pending, "1 of 2 rounds")
	s.edit(func(s *story) { s.spec.Work[0].Depths = []int{2048, 4096} })
	s.wantMissing(1, false, 2048)
	s.wantMissing(2, false, 2048, 4096)
	if got := len(s.Get("a").Measurements()); got != 1 {
		t.Errorf("%d measurements count, want only that of the depth still asked for", got)
	}
	s.edit(func(s *story) { s.spec.Work[0].Method = "longer answers" })
	s.wantMissing(1, false, 2048, 4096)
	s.edit(func(s *story) { s.spec.Skip = "no such flag" })
	s.want(receipts.Unsupported, "no such flag")
}

func TestFailureStandsUntilALaunchDoesBetter(t *testing.T) {
	s := newStory(t, nil)
	s.fail(receipts.Crashed, receipts.Failure{Cause: receipts.PortInUse, Again: true})
	s.want(receipts.Pending, "")
	s.fail(receipts.OutOfMemory, receipts.Failure{Depth: 4096, Detail: "no room"})
	s.finish(s.speeds()[0]) // a shallow launch proves nothing
	s.fail(receipts.Interrupted, receipts.Failure{})
	s.want(receipts.OutOfMemory, "no room")
	if c := s.Get("a"); c.Open(false) || !c.Open(true) {
		t.Error("a failed case must run with retry, and only with it")
	}
	s.fail(receipts.Crashed, receipts.Failure{Depth: 4096})
	s.want(receipts.Crashed, "")
	s.finish(s.speeds()[1])
	s.want(receipts.OK, "")
}

func TestFailureAtADroppedDepthLapses(t *testing.T) {
	s := newStory(t, nil)
	s.fail(receipts.OutOfMemory, receipts.Failure{Depth: 4096})
	s.edit(func(s *story) { s.spec.Work[0].Depths = []int{1024} })
	s.want(receipts.Pending, "reopened")
	// A prompt deeper than any depth, such as a task's, must not reopen it forever.
	s.fail(receipts.OutOfMemory, receipts.Failure{Depth: 3000})
	s.want(receipts.OutOfMemory, "")
}

func TestLooseningAGuardReopens(t *testing.T) {
	s := newStory(t, func(s *story) { s.plan.Guards = receipts.Guards{MaxRAM: 100, StallTimeout: 60} })
	s.fail(receipts.Guard, receipts.Failure{Breach: &receipts.Breach{Guard: "max_ram", Limit: 100, Value: 150}})
	for limit, want := range map[receipts.MiB]receipts.Outcome{50: receipts.Guard, 100: receipts.Guard, 120: receipts.Guard, 200: receipts.Pending, 0: receipts.Pending} {
		s.edit(func(s *story) { s.plan.Guards.MaxRAM = limit })
		s.want(want, "")
	}
	s.fail(receipts.Timeout, receipts.Failure{Breach: &receipts.Breach{Guard: "stall_timeout", Limit: 60, Value: 60.2}})
	s.want(receipts.Timeout, "")
	s.edit(func(s *story) { s.plan.Guards.StallTimeout = 600 })
	s.want(receipts.Pending, "")
	// A limit that the plan does not hold was never loosened.
	s.fail(receipts.Guard, receipts.Failure{Breach: &receipts.Breach{Guard: "min_free_ram", Limit: 100, Value: 50}})
	s.want(receipts.Guard, "")
}

func TestRecordedFiguresMeetTodaysGuards(t *testing.T) {
	s := newStory(t, nil)
	m := s.speeds()
	m[1] = resultstest.Speed(m[1].Unit, 500, 20)
	m[0].Usage.PeakVRAMMiB, m[1].Usage.PeakVRAMMiB = new(700.0), new(900.0)
	s.Launch("a", 1, receipts.End{Outcome: receipts.OK, Usage: receipts.Usage{PeakVRAMMiB: new(900.0), MinFreeRAMMiB: new(300.0)}}, m...)
	for guards, detail := range map[receipts.Guards]string{
		{MaxVRAM: 800}: "900 MiB breaks max_vram of 800 MiB", {MinFreeRAM: 400}: "min_free_ram",
		{MinDecodeTPS: 25}: "20 tokens/s breaks min_decode_tps", {MinPrefillTPS: 600}: "min_prefill_tps",
	} {
		s.edit(func(s *story) { s.plan.Guards = guards })
		s.want(receipts.Guard, detail)
	}
	s.edit(func(s *story) { s.plan.Guards = receipts.Guards{MinDecodeTPS: 25} })
	s.wantMissing(1, true, 4096)
	s.edit(func(s *story) { s.plan.Guards = receipts.Guards{MaxVRAM: 900, MinFreeVRAM: 1, MinDecodeTPS: 20} })
	s.want(receipts.OK, "") // an unknown figure breaks nothing
	s.edit(func(s *story) { s.plan.Guards.MaxVRAM, s.spec.Work[0].Depths = 800, []int{1024} })
	s.want(receipts.OK, "") // the peak was at a depth no longer asked for
}

func TestInvalidUnitsAreRetakenOnRetry(t *testing.T) {
	s := newStory(t, nil)
	m := s.speeds()
	m[1].Problems = []string{"generated 3 tokens"}
	s.finish(m...)
	s.want(receipts.Invalid, "generated 3 tokens")
	s.wantMissing(1, false)
	s.wantMissing(1, true, 4096)
	s.finish(s.speeds()[1])
	s.want(receipts.OK, "")
	if got := len(s.Get("a").Measurements()); got != 2 {
		t.Errorf("%d measurements count, want 2", got)
	}
}

func TestInvalidLaunchTaintsItsMeasurements(t *testing.T) {
	s := newStory(t, nil)
	s.fail(receipts.Invalid, receipts.Failure{Detail: "fell back to the CPU"}, s.speeds()...)
	s.want(receipts.Invalid, "fell back")
	s.wantMissing(1, true, 1024, 4096)
	if figures := s.Get("a").Figures(); len(figures) > 0 {
		t.Errorf("got figures %v", figures)
	}
}

func TestDraftingMustDraft(t *testing.T) {
	for _, test := range []struct {
		drafter string
		draft   *receipts.Draft
		want    receipts.Outcome
	}{{"mtp", nil, receipts.Invalid}, {"model", &receipts.Draft{}, receipts.Invalid}, {"mtp", &receipts.Draft{Tokens: 4}, receipts.OK}, {"ngram", nil, receipts.OK}} {
		s := newStory(t, func(s *story) { s.spec.Asked.Drafter = test.drafter })
		m := s.speeds()
		m[1].Request.Draft = test.draft
		s.finish(m...)
		s.want(test.want, "")
	}
}

func TestRetakenAndSupersededCountForNothing(t *testing.T) {
	s := newStory(t, nil)
	m := s.speeds()
	m[1].Retaken, m[1].Problems = true, []string{"suspended"}
	first := s.finish(m...)
	s.wantMissing(1, false, 4096)
	second := s.fail(receipts.Crashed, receipts.Failure{})
	s.Record(receipts.Row{Correction: &receipts.Correction{Launches: []string{first, second}}})
	s.want(receipts.Pending, "")
	s.wantMissing(1, false, 1024, 4096)
}

func TestMachineDownNeverAThirdTime(t *testing.T) {
	s := newStory(t, nil)
	down := receipts.Failure{Cause: receipts.MachineDown, Again: true}
	s.fail(receipts.Interrupted, down)
	s.want(receipts.Pending, "")
	s.fail(receipts.Interrupted, down)
	s.want(receipts.Crashed, "went down twice")
	if s.Get("a").Open(true) {
		t.Error("retry would run it a third time")
	}
}

func TestPrecisionEndsRepeats(t *testing.T) {
	s := newStory(t, func(s *story) { s.spec.Work[0].Repeats, s.spec.Work[0].Precision = 4, 0.02 })
	m := s.speeds()
	m[1], m[5] = resultstest.Speed(m[1].Unit, 1000, 30.05), resultstest.Speed(m[5].Unit, 1000, 30.25) // within 1% and 5%
	s.finish(m[0], m[1], m[4], m[5])
	s.wantMissing(1, false, 4096, 4096)
	s.edit(func(s *story) { s.spec.Work[0].Precision = 0.06 })
	s.want(receipts.OK, "")
	s.edit(func(s *story) { s.spec.Work[0].Precision = 0 })
	s.wantMissing(1, false, 1024, 1024, 4096, 4096)
}

func TestTwoRepeatsThatAgreeAndDraftNothingAreEnough(t *testing.T) {
	for _, drafted := range []int{0, 5} {
		s := newStory(t, func(s *story) { s.spec.Work[0].Repeats, s.spec.Work[0].Agreement = 3, 0.03 })
		m := s.speeds()
		m[1], m[4] = resultstest.Speed(m[1].Unit, 1000, 30.6), resultstest.Speed(m[4].Unit, 1000, 31.2) // 2% and 4% faster
		m[0].Request.Draft = &receipts.Draft{Tokens: drafted}
		s.finish(m[0], m[1], m[3], m[4])
		if drafted == 0 {
			s.wantMissing(1, false, 4096)
		} else {
			s.wantMissing(1, false, 1024, 4096)
		}
	}
}

func TestOneSteadyRequestIsEnoughOnceAShallowerDepthHasAgreed(t *testing.T) {
	for _, test := range []struct {
		second     float64 // tokens/s of the shallow depth's second repeat, after 30
		secondHalf *float64
		missing    []int
	}{
		{30.3, new(1.02), nil},
		{30.3, new(0.95), []int{4096, 4096}},
		{30.3, nil, []int{4096, 4096}},
		{33, new(1.0), []int{1024, 4096, 4096}},
	} {
		s := newStory(t, func(s *story) { s.spec.Work[0].Repeats, s.spec.Work[0].Agreement = 3, 0.03 })
		m := s.speeds()
		m[1] = resultstest.Speed(m[1].Unit, 1000, test.second)
		m[0].Request.SecondHalf, m[3].Request.SecondHalf = new(1.0), test.secondHalf
		s.finish(m[0], m[1], m[3])
		s.wantMissing(1, false, test.missing...)
	}
}
