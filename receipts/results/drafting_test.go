package results_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

// The figures are those of ten tasks on three packages, from a published
// comparison on two Strix Halo machines.
func TestTasksPoolToPublishedFigures(t *testing.T) {
	for _, study := range []struct {
		speed, acceptance            float64
		generated, drafted, accepted []int
		decodeMS                     []float64
	}{
		{
			speed: 54.824, acceptance: 0.8628,
			generated: []int{173, 232, 97, 157, 169, 154, 214, 112, 163, 162},
			decodeMS:  []float64{3559.760, 4450.154, 1754.860, 2917.604, 3096.307, 2633.104, 4005.973, 1917.278, 2738.335, 2530.405},
			drafted:   []int{168, 240, 90, 150, 174, 150, 228, 108, 144, 144},
			accepted:  []int{142, 191, 85, 134, 143, 129, 179, 97, 139, 138},
		},
		{
			speed: 52.003, acceptance: 0.9675,
			generated: []int{173, 230, 97, 156, 169, 146, 225, 112, 163, 161},
			decodeMS:  []float64{3347.070, 4557.118, 1824.442, 2879.771, 3116.657, 2893.216, 4509.328, 2011.421, 2917.725, 3133.564},
			drafted:   []int{141, 189, 77, 125, 137, 121, 185, 89, 129, 132},
			accepted:  []int{138, 179, 76, 124, 135, 115, 174, 89, 129, 123},
		},
		{
			speed: 47.486, acceptance: 0.9873,
			generated: []int{176, 239, 97, 157, 169, 144, 221, 112, 163, 161},
			decodeMS:  []float64{3667.854, 5220.378, 1970.146, 3322.954, 3501.745, 3008.940, 4640.479, 2280.843, 3331.106, 3360.205},
			drafted:   []int{118, 166, 64, 106, 112, 96, 148, 74, 108, 108},
			accepted:  []int{118, 157, 64, 104, 112, 96, 147, 74, 108, 106},
		},
	} {
		work := receipts.Work{Probe: results.Tasks, Repeats: 1}
		var tasks []receipts.Measurement
		for i, generated := range study.generated {
			work.Items = append(work.Items, fmt.Sprint(i))
			tasks = append(tasks, receipts.Measurement{
				Unit: receipts.Unit{Probe: results.Tasks, Item: fmt.Sprint(i), Repeat: 1},
				Request: &receipts.Request{
					GeneratedTokens: generated, DecodeMS: &study.decodeMS[i],
					Draft: &receipts.Draft{Tokens: study.drafted[i], Accepted: study.accepted[i]},
				},
			})
		}
		l := resultstest.New()
		l.Planned(receipts.Plan{}, withWork("a", "", work))
		speed := results.Figure{Probe: results.Tasks, Metric: results.DecodeTPS}
		l.Launch("a", 1, receipts.End{Outcome: receipts.Interrupted}, tasks[:3]...)
		if partial, ok := l.Get("a").Value(speed); ok {
			t.Errorf("three tasks of ten gave an overall speed, %v", partial)
		}
		l.Launch("a", 1, endedWell, tasks[3:]...)
		expectFigure(t, l.Get("a"), speed, study.speed, 0.0005)
		expectFigure(t, l.Get("a"), results.Figure{Probe: results.Tasks, Metric: "draft_acceptance"}, study.acceptance, 0.00005)
	}
}

func expectFigure(t *testing.T, c *results.Case, f results.Figure, want, within float64) {
	t.Helper()
	if got, ok := c.Value(f); !ok || math.Abs(got-want) > within {
		t.Errorf("%s of %s is %v (known: %v), want %v", f.Metric, c.ID, got, ok, want)
	}
}

// draftingPair has a case that decodes at 60 tokens/s and its twin at 40, beside
// a case that differs in more than drafting.
func draftingPair(change func([]receipts.Measurement)) (*resultstest.Ledger, *results.Case) {
	on := resultstest.Case("on", "e", "kv=f16 mtp=2", 1024)
	on.Asked.Drafter, on.Work[0].Repeats = "mtp", 2
	off, other := resultstest.Case("off", "e", "kv=f16 mtp=0", 1024), resultstest.Case("other", "e", "kv=q8_0 mtp=0", 1024)
	off.Work[0].Repeats = 2
	l := resultstest.New()
	l.Planned(receipts.Plan{}, on, off, other)
	speeds := l.Speeds("on", 1000, 60)
	speeds[0].Request.Draft = &receipts.Draft{Tokens: 80, Accepted: 50, Steps: new(40), AcceptedAt: []int{30, 20}}
	change(speeds)
	l.Launch("on", 1, endedWell, speeds...)
	l.Measure("off", 1, 1000, 40)
	l.Measure("other", 1, 1000, 10)
	return l, l.Get("on")
}

func TestTokensAcceptedPastAnAnswersEndDoNotInflateTheSpan(t *testing.T) {
	_, on := draftingPair(func(speeds []receipts.Measurement) {
		for _, m := range speeds {
			m.Request.GeneratedTokens = 8
			m.Request.Draft = &receipts.Draft{Tokens: 6, Accepted: 6, Steps: new(3), AcceptedAt: []int{3, 3}}
		}
	})
	expectFigure(t, on, results.Figure{Probe: results.Speed, Metric: "accepted_span", Depth: 1024}, 7.0/3, 1e-9)
}

func TestDraftingFigures(t *testing.T) {
	_, on := draftingPair(func([]receipts.Measurement) {})
	for metric, want := range map[string]float64{ // the second repeat drafted nothing, and still counts
		"accepted_per_token": 50.0 / 202, "draft_acceptance": 50.0 / 80, "accepted_span": 200.0 / 150, "draft_speedup": 1.5,
	} {
		expectFigure(t, on, results.Figure{Probe: results.Speed, Metric: metric, Depth: 1024}, want, 1e-9)
	}
	if got := results.AcceptanceByPosition(on.Measurements()); !slices.Equal(got, []float64{0.75, 0.5}) {
		t.Errorf("acceptance by position is %v", got)
	}
	if warningsOf(on) != "drafted on generated text only" || warningsOf(on.Undrafted()) != "" {
		t.Error("the drafting case, and it alone, must be labelled")
	}
}

func TestDraftingOnLoopsCannotLead(t *testing.T) {
	for looped, want := range []string{"on", "on", "off"} {
		l, _ := draftingPair(func(speeds []receipts.Measurement) {
			speeds[1].Request.Draft = speeds[0].Request.Draft
			for i := range looped {
				speeds[i].Flags = []string{receipts.FlagLooping}
			}
		})
		if got := l.Rank(l.Cases(), receipts.Goal{})[0].Leader().Case.ID; got != want {
			t.Errorf("with %d of 2 outputs looping %s leads, want %s", looped, got, want)
		}
	}
}

func TestTwinIsFoundInsideBundles(t *testing.T) {
	l := resultstest.New()
	cases := []receipts.Case{}
	for id, argv := range map[string][]string{
		"ngram": {"server", "--spec-type", "ngram-mod", "-t", "4"}, "plain": {"server", "-t", "4"}, "wide": {"server", "-t", "8"},
	} {
		c := resultstest.Case(id, "e", "args="+id, 1024)
		if c.Argv = argv; id == "ngram" {
			c.Asked.Drafter = "ngram"
		}
		cases = append(cases, c)
	}
	l.Planned(receipts.Plan{}, cases...)
	for _, c := range cases {
		l.Measure(c.ID, 1, 1000, 40)
	}
	if twin := l.Get("ngram").Undrafted(); twin == nil || twin.ID != "plain" {
		t.Errorf("the twin is %v", twin)
	}
}

func TestDraftingIsJudgedByTheRecordedTokens(t *testing.T) {
	l := resultstest.New()
	idle := resultstest.Case("idle", "e", "n=2", 1024)
	idle.Asked.Drafter = "ngram"
	l.Planned(receipts.Plan{}, resultstest.Case("unasked", "e", "n=1", 1024), idle)
	for id, draft := range map[string]*receipts.Draft{"unasked": {Tokens: 90, Accepted: 90}, "idle": nil} {
		m := l.Speeds(id, 1000, 400)[0]
		m.Flags, m.Request.Draft = []string{receipts.FlagLooping}, draft
		l.Launch(id, 1, receipts.End{Outcome: receipts.OK}, m)
	}
	if got := places(l.Rank(l.Cases(), receipts.Goal{})[0]); got != "idle (unasked)" || l.Get("idle").Drafts() {
		t.Errorf("got %s", got)
	}
}
