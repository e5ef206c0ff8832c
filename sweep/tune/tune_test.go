package tune_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"llamasweep/internal/resultstest"
	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/sweep/internal/replay"
	"llamasweep/sweep/tune"
)

var forever = math.Inf(1)

func TestReplaySlice(t *testing.T) {
	const seeds = 4
	var ours, random float64
	landscapes := append(replay.Practice(), recorded())
	for _, l := range landscapes {
		s := play(l, seeds, byTune)
		if s.behind > 0.03 && l.Goal.Maximize != "context" || s.good < 0.5 && l.Goal.Maximize == "context" || s.lost > 1 {
			t.Errorf("%s: %+v", l.Name, s)
		}
		ours, random = ours+s.good, random+play(l, seeds, byRival((*rival).random)).good
	}
	if ours < 0.7*float64(len(landscapes)) || ours < 2*random {
		t.Errorf("good picks on %.1f of %d landscapes, and by random search on %.1f", ours, len(landscapes), random)
	}
}

// The seeds are few, so the limits are loose. make bench-tune gives the figures.
func TestAGainIsProvedInFewLaunches(t *testing.T) {
	for i, launches := range []float64{12, 20, 16, 12, 12} {
		l := replay.FromCommand()[i]
		if s, p := prove(l, 12); p.proved < 0.9 || p.covered < 0.9 || s.launches > launches || s.behind > max(l.Noise.Prefill, 0.01) {
			t.Errorf("%s: %+v, %+v", l.Name, s, p)
		}
	}
}

func TestTheUsualLaunchesFromACommand(t *testing.T) {
	l := replay.FromCommand()[0]
	l.Noise, l.Quirk = replay.Noise{Decode: 1e-3}, 0
	g := newGame(l, 1)
	v := g.tune(forever)
	var got []string
	for _, launch := range g.Launches {
		c := g.Case(launch.Case, replay.Kind)
		name := strings.Join([]string{c.Runs("ubatch"), c.Runs("threads"), c.Runs("load_mode"), c.Runs("kv")}, " ")
		if c == v.Baseline.Case || c == v.Automatic.Case {
			name = c.ID
		}
		if slices.ContainsFunc(launch.Measurements, func(m *results.Measurement) bool { return m.Item == receipts.ProofItem }) {
			name += " with its proof"
		}
		got = append(got, name)
	}
	want := []string{
		"today", "512 16 auto f16", "1024 16 auto f16", "2048 16 auto f16",
		"256 16 auto f16", // one more layer fits, though 512 was slower than 1024
		"256 12 none f16", "automatic", "256 16 auto f16 with its proof", "automatic", "today", "256 16 auto q8_0",
	}
	if !slices.Equal(got, want) || !v.Winner || v.Automatic.GainLow == nil {
		t.Errorf("got %q, winner %v", got, v.Winner)
	}
}

func TestASmallerUbatchThatFreesNoLayerIsNotTriedIfALargerPrefillsFaster(t *testing.T) {
	l := replay.FromCommand()[0]
	l.Noise, l.Quirk, l.FreeMiB = replay.Noise{Decode: 1e-3}, 0, 7900 // 256 and 512 keep as many layers, and 1024 one fewer
	g := newGame(l, 1)
	v := g.tune(forever)
	tried := slices.ContainsFunc(g.All, func(c *results.Case) bool { return c.Runs("ubatch") == "256" && len(c.Launches) > 0 })
	if tried || !g.hit(pick(v)) || !strings.Contains(label(v), "ubatch=512") {
		t.Errorf("got %s; tried 256: %v", label(v), tried)
	}
}

func TestADenseModelGivesTheCPUWhatCostsLeast(t *testing.T) {
	for _, test := range []struct {
		context, depth int
		free           float64
		placement      string
	}{
		{8192, 7168, 1700, "n_cpu_ffn"},
		{32768, 256, 2800, "gpu_layers"},  // a whole layer takes its unused cache along
		{16384, 7168, 1700, "gpu_layers"}, // the cache alone does not fit
		{8192, 7168, 9000, "gpu_layers"},  // everything fits, so the other way is not tried
	} {
		l := replay.Dense("", test.context, test.depth)
		l.Noise, l.Quirk, l.FreeMiB = replay.Noise{Decode: 1e-3}, 0, test.free
		g := newGame(l, 1)
		v := g.tune(forever)
		i := slices.IndexFunc(v.Changes, func(c tune.Change) bool { return c.Axis == test.placement && c.Gain != nil && *c.Gain > 1.3 })
		triesFFN := slices.ContainsFunc(g.All, func(c *results.Case) bool { return c.Fit == "n_cpu_ffn" && len(c.Launches) > 0 })
		if !g.hit(pick(v)) || pick(v).Fit != test.placement || len(g.Launches) > 11 || i < 0 || triesFFN && test.free == 9000 {
			t.Errorf("%+v: got %s after %d launches, and the changes %+v", test, label(v), len(g.Launches), v.Changes)
		}
	}
}

func TestADenseSearchRepeatsNoPlacementAndLeapsToNoUbatch(t *testing.T) {
	l := replay.Dense("", 8192, 7168)
	l.Noise, l.Quirk, l.Today = replay.Noise{Decode: 1e-3}, 0, "context=8192 gpu_layers=18 ubatch=512 kv=f16" // which is the edge
	g := newGame(l, 1)
	v := g.tune(forever)
	wasted := slices.ContainsFunc(g.All, func(c *results.Case) bool {
		return len(c.Launches) > 0 && (c.Fit == "gpu_layers" || *c.Asked.Ubatch > 1024)
	})
	if wasted || !g.hit(pick(v)) || len(g.Launches) > 10 {
		t.Errorf("got %s after %d launches", label(v), len(g.Launches))
	}
}

func TestFitIsNotLaunchedWhereTodayIsAtTheEdgeUnlessOneLayerIsLeft(t *testing.T) {
	for layers, want := range map[string]string{"5": "other", "1": "same"} {
		l := resultstest.New()
		today := resultstest.Case("today", "e", "n_cpu_moe="+layers+" ubatch=512", 512)
		same, other := resultstest.Case("same", "e", "n_cpu_moe=fit ubatch=512", 512), resultstest.Case("other", "e", "n_cpu_moe=fit ubatch=1024", 512)
		today.Baseline, same.Fit, other.Fit = true, "n_cpu_moe", "n_cpu_moe"
		l.Planned(receipts.Plan{}, today, same, other)
		l.Measure("today", 1, 1000, 50)
		search := tune.New(l.Results, l.Cases(), tune.Estimates{Fitted: func(*results.Case) string { return layers }})
		if got := search.Next(forever, forever).Case.ID; got != want {
			t.Errorf("with %s layers on the CPU: got %s", layers, got)
		}
	}
}

func TestTheSmallerCacheHasTheWinnersSettings(t *testing.T) {
	for seed := range 20 {
		v := newGame(replay.FromCommand()[2], seed).tune(forever)
		if v.Best.Case.Fit != "" && v.SmallerCache.Case.Runs("ubatch") != v.Best.Case.Runs("ubatch") {
			t.Errorf("seed %d: %s beside %s", seed, v.SmallerCache.Case.Label(), label(v))
		}
	}
}

func TestACaseThatSpillsToRAMIsNotJudgedByItsNeighbours(t *testing.T) {
	l := small(receipts.Goal{}, func(p replay.Point, _ int, t *replay.Truth) {
		experts, ubatch := p.Number("n_cpu_moe"), p.Number("ubatch")
		t.VRAM, t.Prefill = 1000, 1000/(0.1+(100+30*experts)/ubatch)
		if 0.3*ubatch-200*experts > 400 {
			t.Decode /= 3
		}
	})
	l.Matrix = "context=65536 n_cpu_moe=0,4,8,12,16,24 kv=f16 ubatch=512,1024,2048,4096"
	g := withBaseline(newGame(l, 1), "n_cpu_moe=16 kv=f16 ubatch=512")
	if v := g.tune(forever); !g.hit(pick(v)) || len(g.Launches) > 8 {
		t.Errorf("got %s after %d launches", label(v), len(g.Launches))
	}
}

// small has 24 cases. Fewer experts on the CPU and a larger ubatch are faster;
// q8_0 is faster on a short prompt and slower on a long one.
func small(goal receipts.Goal, change func(replay.Point, int, *replay.Truth)) *replay.Landscape {
	return &replay.Landscape{
		Matrix: "context=65536 n_cpu_moe=0,8,16,24 kv=q8_0,f16 ubatch=512,1024,2048", Goal: goal,
		Depths: func(int) []int { return []int{4096, 16384, 57344} }, Repeats: 2, Generate: 128, Layers: 32, ModelMiB: 16000, FreeMiB: 16000,
		Truth: func(p replay.Point, depth int) replay.Truth {
			t := replay.Truth{Overhead: 20, Prefill: 20 * math.Sqrt(p.Number("ubatch")), Decode: 1000 / (10 + p.Number("n_cpu_moe")), VRAM: 17000 - 400*p.Number("n_cpu_moe")}
			if p["kv"] == "q8_0" {
				t.Decode *= 1.2 - 0.7*float64(depth)/57344
			}
			if change != nil {
				change(p, depth, &t)
			}
			return t
		},
	}
}

func label(v tune.Verdict) string {
	if v.Best == nil {
		return "nothing"
	}
	return v.Best.Case.Label()
}

func TestGoals(t *testing.T) {
	for want, goal := range map[string]receipts.Goal{
		"n_cpu_moe=8 kv=f16 ubatch=2048":  {Generate: 4096},
		"n_cpu_moe=8 kv=q8_0 ubatch=2048": {Prompt: 4096},
		"n_cpu_moe=8 kv=f16":              {Maximize: "decode"},
		"n_cpu_moe=8 kv=q8_0":             {Maximize: "decode", Depth: 4096},
		"ubatch=2048":                     {Maximize: "prefill"},
	} {
		v := newGame(small(goal, nil), 1).tune(forever)
		if !strings.Contains(label(v), want) || !v.Winner || v.Open > 0 || !v.Best.Case.Finished(1) {
			t.Errorf("goal %+v: got %s, winner %v, %d open; want %s", goal, label(v), v.Winner, v.Open, want)
		}
	}
}

func TestLargestContextThatKeepsASpeed(t *testing.T) {
	l := small(receipts.Goal{Maximize: "context", MinDecodeTPS: 45}, func(p replay.Point, _ int, t *replay.Truth) {
		t.VRAM += p.Number("context") / 64 // 128k needs 8 layers on the CPU, and 256k needs 16
	})
	l.Matrix = "context=32768,65536,131072,262144 n_cpu_moe=0,8,16,24 kv=f16 ubatch=1024,2048"
	l.Depths = func(context int) []int { return []int{context / 2} } // so that they share none
	if v := newGame(l, 1).tune(forever); !strings.Contains(label(v), "context=131072 n_cpu_moe=8") || !v.Winner || v.NearMiss != nil {
		t.Errorf("got %s, winner %v", label(v), v.Winner)
	}
	l.Goal.MinDecodeTPS = 39.6 // 256k decodes at 38.5
	v := newGame(l, 1).tune(forever)
	if miss := v.NearMiss; !strings.Contains(label(v), "context=131072") || miss == nil || !strings.Contains(miss.Axes.String(), "context=262144") {
		t.Errorf("just above what 256k does: got %s, and the near miss %+v", label(v), miss)
	}
	l.Goal.MinDecodeTPS = 500
	if v := newGame(l, 1).tune(forever); v.Best != nil || v.Counts["not measured"] == 0 {
		t.Errorf("with an impossible speed: got %s after %v", label(v), v.Counts)
	}
}

func TestTheWinnerSurvivedItsDeepestPrompt(t *testing.T) {
	v := newGame(small(receipts.Goal{Prompt: 4096}, func(p replay.Point, depth int, t *replay.Truth) {
		t.Crashes = p["kv"] == "q8_0" && depth > 16384
	}), 1).tune(forever)
	if want := "n_cpu_moe=8 kv=f16 ubatch=2048"; !strings.Contains(label(v), want) || v.Counts["crashed"] == 0 {
		t.Errorf("got %s after %v; want %s", label(v), v.Counts, want)
	}
}

func TestGuardsAreConstraints(t *testing.T) {
	l := small(receipts.Goal{Maximize: "decode"}, nil)
	l.Guards.MinFreeVRAM = 3000
	if v := newGame(l, 1).tune(forever); !strings.Contains(label(v), "n_cpu_moe=16 kv=f16") {
		t.Errorf("got %s", label(v))
	}
}

func TestNothingFits(t *testing.T) {
	l := small(receipts.Goal{}, nil)
	l.FreeMiB = 2000
	g := newGame(l, 1)
	if v := g.tune(forever); v.Best != nil || v.Open > 0 || len(g.Launches) > 3 {
		t.Errorf("got %s after %d launches, with %d open", label(v), len(g.Launches), v.Open)
	}
}

func TestAShortBudgetNamesNoWinnerAndResumes(t *testing.T) {
	g := newGame(small(receipts.Goal{Generate: 4096}, nil), 1)
	v := g.tune(200)
	var text strings.Builder
	v.Write(&text)
	if v.Best == nil || v.Winner || v.Open == 0 || !strings.Contains(text.String(), "leader, unconfirmed") || !strings.Contains(text.String(), "stopped early") {
		t.Errorf("after 200 s:\n%s", &text)
	}
	if v = g.tune(forever); !v.Winner {
		t.Fatalf("no winner after resuming: %+v", v)
	}
	launches := len(g.Launches)
	if again := g.tune(forever); len(g.Launches) != launches || label(again) != label(v) {
		t.Errorf("a finished search made %d more launches, and picked %s", len(g.Launches)-launches, label(again))
	}
}

func TestAWholeRunLeavesOnlyConfirming(t *testing.T) {
	g := newGame(small(receipts.Goal{Maximize: "prefill"}, nil), 1)
	for _, c := range g.All {
		g.Run(c, 1, c.Work[0])
	}
	v := g.tune(forever)
	confirmed := g.Launches[len(g.All):]
	for i, l := range confirmed {
		if l.Round < 2 || i > 1 && i < 6 && l.Case == confirmed[i-1].Case && l.Case == confirmed[i-2].Case {
			t.Errorf("launch %d is round %d of case %s: repeated, or not interleaved", i, l.Round, l.Case)
		}
	}
	// Only ubatch matters to prefill, so only cases with the largest can win or tie.
	worse := func(e tune.Entry) bool { return !strings.Contains(e.Axes.String(), "ubatch=2048") }
	if !v.Winner || worse(*v.Best) || slices.ContainsFunc(v.Tied, worse) {
		t.Errorf("winner %v, tied %v", v.Winner, v.Tied)
	}
}

func TestTheRankingAgreesWithTheVerdict(t *testing.T) {
	l := small(receipts.Goal{Maximize: "prefill"}, nil) // six cases are equally good
	for seed := range 20 {
		g := newGame(l, seed)
		v := g.tune(forever)
		if leader := g.Rank(g.All, g.Goal)[0].Leader(); !v.Winner || leader.Case != v.Best.Case {
			t.Errorf("seed %d: %s leads, and the verdict is %s, winner %v", seed, leader.Case.Label(), label(v), v.Winner)
		}
	}
}

func TestTheBaselineGoesFirstAndIsShown(t *testing.T) {
	g := newGame(small(receipts.Goal{}, nil), 1)
	baseline := g.All[len(g.All)-3]
	baseline.Baseline = true
	if v := g.tune(forever); g.Launches[0].Case != baseline.ID || v.Baseline == nil || v.Baseline.Value < 1.5*v.Best.Value {
		t.Errorf("first launched %s; baseline %+v", g.Launches[0].Case, v.Baseline)
	}
}

func TestFidelityNeedsItsReferenceAndGatesTheWinner(t *testing.T) {
	l := resultstest.New()
	var cases []receipts.Case
	for _, kv := range []string{"q4_0", "f16"} {
		c := resultstest.Case(kv, "engine", "kv="+kv, 1024)
		c.Asked.KType, c.Asked.VType = kv, kv
		c.Work = append(c.Work, receipts.Work{Probe: results.Fidelity, Method: "method", Depths: []int{1024}, Repeats: 1})
		cases = append(cases, c)
	}
	cases = append(cases, resultstest.Case("skips fidelity", "engine", "kv=q8_0", 1024))
	l.Planned(receipts.Plan{Workload: receipts.Workload{Probes: receipts.Probes{Fidelity: &receipts.FidelityProbe{MaxKL: 0.01}}}}, cases...)
	launch := func(c *results.Case, round int) {
		speed, likeliest := 100.0, float32(-0.1)
		if c.ID == "q4_0" {
			speed, likeliest = 200, -1
		}
		rows := l.Speeds(c.ID, 10*speed, speed)
		rest := float32(math.Log(1 - math.Exp(float64(likeliest))))
		rows[1].Fidelity = &receipts.Fidelity{Positions: []receipts.Distribution{{Tokens: []int{1, 2}, LogProbs: []float32{likeliest, rest}}}}
		l.Launch(c.ID, round, receipts.End{Outcome: receipts.OK}, rows...)
	}
	search := func() *tune.Search { return tune.New(l.Results, l.On("kind-box"), tune.Estimates{}) }
	launch(l.Get("q4_0"), 1)
	launch(l.Get("q4_0"), 2)
	if search().Verdict().Winner {
		t.Error("a case won with only itself as the reference")
	}
	for trial := search().Next(forever, forever); trial != nil; trial = search().Next(forever, forever) {
		launch(trial.Case, trial.Round)
	}
	if v := search().Verdict(); !v.Winner || v.Best.ID != "f16" || v.Counts["failed a quality check"] != 1 ||
		v.Counts["without a probe that has a limit"] != 1 {
		t.Errorf("got %+v", v)
	}
}

// BenchmarkStep times one decision among 100,000 cases, after 60 launches.
func BenchmarkStep(b *testing.B) {
	l := small(receipts.Goal{}, nil)
	ten := "=1,2,3,4,5,6,7,8,9,10"
	l.Matrix = "context=65536 n_cpu_moe=0,6,12,18,24 kv=q8_0,f16 ubatch=128,256,384,512,768,1024,1536,2048,3072,4096 a" + ten + " b" + ten + " c" + ten
	m := l.Start(1)
	for i := range 60 {
		c := m.All[i*1663]
		m.Run(c, 1, c.Work[0])
	}
	for b.Loop() {
		tune.New(m.Results, m.All, tune.Estimates{}).Next(forever, forever)
	}
}

func TestAnyBudgetThatLetsOneCaseFinishGivesAnAnswer(t *testing.T) {
	for _, withBaseline := range []bool{true, false} {
		for _, times := range []float64{1.01, 1.5, 2.5, 4} {
			g := newGame(small(receipts.Goal{Prompt: 4096}, func(_ replay.Point, _ int, t *replay.Truth) { t.VRAM = 1000 }), 1)
			slowest := g.All[len(g.All)-6] // every expert on the CPU, and the least ubatch
			slowest.Baseline = withBaseline
			v := g.tune(times * g.Cost(slowest, slowest.Work[0]))
			if v.Best == nil || withBaseline && (v.Gain == nil || times > 2 && *v.Gain <= 1) {
				t.Errorf("%v times one case's time, baseline %v: got %s, gain %v", times, withBaseline, label(v), v.Gain)
			}
		}
	}
}

func TestCasesWithoutRoomForTheGoalAreNotLaunched(t *testing.T) {
	g := newGame(small(receipts.Goal{Prompt: 57344, Generate: 16384}, nil), 1)
	if v := g.tune(forever); v.Best != nil || len(g.Launches) > 0 || v.Counts["without room for the goal"] != len(g.All) {
		t.Errorf("got %s after %d launches: %v", label(v), len(g.Launches), v.Counts)
	}
}
