package tune_test

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/c-bata/goptuna"
	"github.com/c-bata/goptuna/tpe"

	"llamasweep/receipts/results"
	"llamasweep/sweep/estimate"
	"llamasweep/sweep/internal/replay"
	"llamasweep/sweep/tune"
)

var seeds = flag.Int("seeds", 100, "seeds for each landscape of the replay benchmark")

// budgets are shares of the full grid's time.
var budgets = []float64{0.01, 0.015, 0.02, 0.03, 0.04, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5}

// game is one seed of a landscape, and what is needed to judge a pick.
type game struct {
	*replay.Machine
	objective results.Objective
	// grid is the seconds of launching every case once; best is the least true loss.
	grid, best float64
}

func newGame(l *replay.Landscape, seed int) *game {
	g := &game{Machine: l.Start(uint64(seed)), best: math.Inf(1)}
	g.objective = results.NewObjective(l.Goal, g.All)
	for _, c := range g.All {
		g.grid, g.best = g.grid+g.Cost(c, c.Work[0]), min(g.best, g.loss(c, 1))
	}
	return g
}

// loss is the goal's true time, or its inverse context; infinite for a case that fails.
// The goal's minimum speeds count times leeway.
func (g *game) loss(c *results.Case, leeway float64) float64 {
	if c == nil || !g.Works(c) {
		return math.Inf(1)
	}
	t := g.At(c, g.objective.At)
	if g.objective.ByContext() {
		if t := g.At(c, c.Deepest()); t.Decode < leeway*g.Goal.MinDecodeTPS || t.Prefill < leeway*g.Goal.MinPrefillTPS {
			return math.Inf(1)
		}
		return 1 / float64(*c.Asked.Context)
	}
	prompt, answer := g.objective.Counted()
	return float64(prompt)/t.Prefill + float64(answer)/t.Decode
}

func (g *game) hit(c *results.Case) bool { return g.loss(c, 0.98) <= 1.02*g.best }

func (g *game) search() *tune.Search {
	return tune.New(g.Results, g.All, tune.Estimates{Fits: g.Fits, Seconds: estimate.New(g.Results, replay.Kind, nil).Seconds})
}

// tune plays the search until it ends or the budget does.
func (g *game) tune(budget float64) tune.Verdict {
	for {
		search := g.search()
		trial := search.Next(budget-g.Seconds, budget)
		if trial == nil || g.Seconds+g.Cost(trial.Case, trial.Work(trial.Case)[0]) > budget {
			return search.Verdict() // a launch that the budget cuts off gives nothing
		}
		g.Run(trial.Case, trial.Round, trial.Work(trial.Case)[0])
	}
}

// rival is a search that measures whole cases and picks the best that it saw.
type rival struct {
	*game
	tried []*results.Case
	// hits says for each of budgets whether its pick then was good, and seen
	// whether it had launched a good case at all.
	hits, seen []bool
}

// try launches a case and returns its measured loss, or false when the time is over.
func (r *rival) try(c *results.Case) (float64, bool) {
	for after := r.Seconds + r.Cost(c, c.Work[0]); after > budgets[len(r.hits)]*r.grid; {
		var pick *results.Case
		for _, ranking := range r.Rank(r.tried, r.Goal) {
			if leader := ranking.Leader(); leader != nil {
				pick = leader.Case
			}
		}
		r.seen = append(r.seen, slices.ContainsFunc(r.tried, r.hit))
		if r.hits = append(r.hits, r.hit(pick)); len(r.hits) == len(budgets) {
			return 0, false
		}
	}
	if len(c.Launches) == 0 {
		r.tried = append(r.tried, c)
	}
	r.Run(c, len(c.Launches)+1, c.Work[0])
	value, ok := r.objective.Value(c)
	if !ok || !c.Sound() || r.objective.Shortfall(c) != "" {
		return 1e9, true
	}
	return -value * float64(r.objective.Better()), true
}

func (r *rival) random(seed int) {
	for _, i := range rand.New(rand.NewPCG(uint64(seed), 2)).Perm(len(r.All)) {
		if _, more := r.try(r.All[i]); !more {
			return
		}
	}
}

// tpe uses the library's defaults, with numeric axes as ordered integers.
func (r *rival) tpe(seed int) {
	study := must(goptuna.CreateStudy("replay", goptuna.StudyOptionLogger(nil), goptuna.StudyOptionSampler(tpe.NewSampler(tpe.SamplerOptionSeed(int64(seed))))))
	names, values := r.Axes()
	for len(r.hits) < len(budgets) {
		must(0, study.Optimize(func(trial goptuna.Trial) (float64, error) {
			index := 0
			for i, name := range names {
				level := 0
				if name == "engine" || name == "kv" {
					level = slices.Index(values[i], must(trial.SuggestCategorical(name, values[i])))
				} else if len(values[i]) > 1 {
					level = must(trial.SuggestInt(name, 0, len(values[i])-1))
				}
				index = index*len(values[i]) + level
			}
			loss, _ := r.try(r.All[index])
			return loss, nil
		}, 1))
	}
}

func pick(v tune.Verdict) *results.Case {
	if v.Best == nil {
		return nil
	}
	return v.Best.Case
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// standing says for each of budgets how many seeds gave a good pick.
type standing []int

// needed returns the least budget at which 95% of the seeds did, or +Inf.
func (s standing) needed() float64 {
	if i := slices.IndexFunc(s, func(hits int) bool { return 100*hits >= 95**seeds }); i >= 0 {
		return budgets[i]
	}
	return math.Inf(1)
}

func playTune(l *replay.Landscape, seeds int, budget float64) (hits int, used float64) {
	for seed := range seeds {
		g := newGame(l, seed)
		if g.hit(pick(g.tune(budget * g.grid))) {
			hits++
		}
		used += g.Seconds / g.grid / float64(seeds)
		if misses := seed + 1 - hits; budget != budgets[tenth] && 20*misses > seeds {
			break // 95% is out of reach, and only a tenth's figure is reported
		}
	}
	return hits, used
}

func playRival(l *replay.Landscape, seeds int, search func(*rival, int)) (picked, seen standing) {
	picked, seen = make(standing, len(budgets)), make(standing, len(budgets))
	for seed := range seeds {
		r := &rival{game: newGame(l, seed)}
		search(r, seed)
		for i := range budgets {
			if r.hits[i] {
				picked[i]++
			}
			if r.seen[i] {
				seen[i]++
			}
		}
	}
	return picked, seen
}

// BenchmarkReplay reports for each landscape and search the share of seeds whose
// pick is within 2% of the best case, given a tenth of the full grid's time; and
// the least share of that time at which 95% of the seeds are (+Inf: over half).
func BenchmarkReplay(b *testing.B) {
	run := func(group string, landscapes ...*replay.Landscape) {
		for _, l := range landscapes {
			name := group + "/" + l.Name
			b.Run(name+"/tune", func(b *testing.B) { benchTune(b, l) })
			b.Run(name+"/tpe", func(b *testing.B) { benchRival(b, l, (*rival).tpe) })
			b.Run(name+"/random", func(b *testing.B) { benchRival(b, l, (*rival).random) })
		}
	}
	run("practice", append(replay.Practice(), recorded())...)
	run("aside", replay.KeptAside()...)
}

func recorded() *replay.Landscape {
	return must(replay.Recorded("../../testdata/landscapes/h200.csv"))
}

var tenth = slices.Index(budgets, 0.1)

func (s standing) report(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*float64(s[tenth])/float64(*seeds), "%good")
	b.ReportMetric(100*s.needed(), "%needed")
}

func benchTune(b *testing.B, l *replay.Landscape) {
	s := make(standing, len(budgets))
	hits, used := playTune(l, *seeds, budgets[tenth])
	s[tenth] = hits
	for i, budget := range budgets {
		if i != tenth && budget < s.needed() {
			s[i], _ = playTune(l, *seeds, budget)
		}
	}
	s.report(b)
	b.ReportMetric(100*used, "%used")
}

func benchRival(b *testing.B, l *replay.Landscape, search func(*rival, int)) {
	picked, seen := playRival(l, *seeds, search)
	picked.report(b)
	b.ReportMetric(100*seen.needed(), "%seen")
}
