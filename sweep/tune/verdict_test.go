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

// withBaseline makes the case with some axes the baseline of a game.
func withBaseline(g *game, axes string) *game {
	g.All[slices.IndexFunc(g.All, func(c *results.Case) bool { return strings.Contains(c.Label(), axes) })].Baseline = true
	g.Plan.From = receipts.Origin{File: "serve.sh"}
	return g
}

func text(v tune.Verdict) string {
	var text strings.Builder
	v.Write(&text)
	return text.String()
}

func TestTheVerdictSaysWhatEachChangeGave(t *testing.T) {
	g := withBaseline(newGame(small(receipts.Goal{Generate: 4096}, nil), 1), "n_cpu_moe=24 kv=f16 ubatch=512")
	v := g.tune(forever)
	if !v.Winner || v.Keep || *v.GainLow <= 1 || len(v.Changes) != 2 {
		t.Fatal(text(v))
	}
	// The request takes 127 s of prefill and 139 s of decode today. The first is halved, and the second falls to 74 s.
	for i, want := range []float64{266.0 / 201, 201.0 / 137} {
		if got := *v.Changes[i].Gain; math.Abs(got/want-1) > 0.06 {
			t.Errorf("%s gave %.2f, and not about %.2f", v.Changes[i].Axis, got, want)
		}
	}
	if first, _, _ := strings.Cut(text(v), "\n"); !strings.Contains(first, " is the winner: ") ||
		!strings.Contains(first, "than what you run today") || !strings.Contains(first, "95% interval") {
		t.Errorf("it opens with %q", first)
	}
	if want := []string{"2048 is the highest ubatch in the matrix"}; !slices.Equal(v.Edges, want) {
		t.Errorf("edges %q, want %q", v.Edges, want)
	}
}

func TestNothingWinsOverABaselineThatIsAsGood(t *testing.T) {
	for seed := range 10 { // only ubatch matters to prefill, so five other cases are as good
		g := withBaseline(newGame(small(receipts.Goal{Maximize: "prefill"}, nil), seed), "n_cpu_moe=16 kv=f16 ubatch=2048")
		if v := g.tune(forever); v.Winner || !v.Keep || !strings.HasPrefix(text(v), "Keep what you have:") {
			t.Errorf("seed %d:\n%s", seed, text(v))
		}
	}
}

func TestAChangeThatGainsNothingIsNotPicked(t *testing.T) {
	const seeds = 100
	l, kept := small(receipts.Goal{Generate: 4096}, nil), 0
	l.Matrix += " flash_attn=on,off" // which does nothing here
	for seed := range seeds {
		v := withBaseline(newGame(l, seed), "n_cpu_moe=24 kv=f16 ubatch=512 flash_attn=on").tune(forever)
		if strings.Contains(label(v), "flash_attn=off") {
			kept++
		}
		if !v.Winner || slices.ContainsFunc(v.Changes, func(c tune.Change) bool { return c.Gain != nil && *c.Gain < 1.01 }) {
			t.Errorf("seed %d:\n%s", seed, text(v))
		}
	}
	if kept > seeds/7 { // by chance alone it would be half
		t.Errorf("%d of %d picks turn flash attention off", kept, seeds)
	}
}

func TestASmallerCacheIsShownAndDoesNotWin(t *testing.T) {
	l := small(receipts.Goal{Maximize: "decode"}, func(p replay.Point, _ int, t *replay.Truth) {
		if p["kv"] == "q8_0" {
			t.Decode *= 4
		}
	})
	g := withBaseline(newGame(l, 1), "n_cpu_moe=24 kv=f16 ubatch=512")
	g.Plan.Workload.Probes.Fidelity = &receipts.FidelityProbe{KeepKV: true}
	v := g.tune(forever)
	exported, _, _ := g.Best(g.All)
	if !v.Winner || !strings.Contains(label(v), "kv=f16") || exported != v.Best.Case || v.SmallerCache == nil || *v.SmallerCache.Gain < 1.8 {
		t.Error(text(v))
	}
	// A limit allows nothing to a case that never measured its fidelity.
	g.Plan.Workload.Probes.Fidelity.MaxKL = 1
	if v := g.tune(forever); !strings.Contains(label(v), "kv=f16") {
		t.Error(text(v))
	}
}

func TestTodayIsNotLaunchedAgainWithItsDefaultsSpelledOut(t *testing.T) {
	l := resultstest.New()
	today := resultstest.Case("today", "main", "ubatch=512", 1024)
	today.Baseline = true
	cases := []receipts.Case{today}
	for _, axes := range []string{"ubatch=512 flash_attn=on", "ubatch=512 flash_attn=off", "ubatch=1024 flash_attn=on", "ubatch=1024 flash_attn=off"} {
		cases = append(cases, resultstest.Case(axes, "main", axes, 1024))
	}
	l.Planned(receipts.Plan{}, cases...)
	l.Measure("today", 1, 1000, 20)
	if got := tune.New(l.Results, l.On("kind-box"), tune.Estimates{}).Next(forever, forever).Case.ID; got != "ubatch=1024 flash_attn=on" {
		t.Errorf("after today comes %s", got)
	}
}

func TestATightBudgetGoesToProvingTheGain(t *testing.T) {
	for seed := range 5 {
		g := withBaseline(newGame(small(receipts.Goal{Generate: 4096}, nil), seed), "n_cpu_moe=24 kv=f16 ubatch=512")
		if v := g.tune(1700); !v.Winner {
			t.Errorf("seed %d:\n%s", seed, text(v))
		}
	}
}

func TestTheLastSecondsDoNotGoToConfirmingTodayAlone(t *testing.T) {
	g := withBaseline(newGame(small(receipts.Goal{Generate: 4096}, nil), 1), "n_cpu_moe=24 kv=f16 ubatch=512")
	today := g.search().Next(forever, forever).Case
	g.Run(today, 1, today.Work[0])
	if next := g.search().Next(g.Seconds/2, forever); next == nil || next.Case == today {
		t.Errorf("got %+v", next)
	}
}
