package tune_test

import (
	"flag"
	"maps"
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

// share is the part of the full grid's time that a search gets.
const share = 0.1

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
	if c == nil || !g.Works(c) || c.TradesQuality() {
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
		if trial.Proof && trial.Case.ProofWork() == nil {
			g.replaceSamples()
			continue
		}
		g.Run(trial.Case, trial.Round, trial.Work(trial.Case)...)
	}
}

// replaceSamples does what a run does when the leader's proof refutes its samples.
func (g *game) replaceSamples() {
	contenders := g.Rank(g.All, g.Goal)[0].ToMeasureInFull()
	for round := range len(g.Launches) {
		for _, c := range contenders {
			g.RunInFull(c, round+1)
		}
	}
}

// rival is a search that measures whole cases and picks the best that it saw.
type rival struct {
	*game
	tried []*results.Case
}

// try launches a case and returns its measured loss, or false when the time is over.
func (r *rival) try(c *results.Case) (float64, bool) {
	if r.Seconds+r.Cost(c, c.Work[0]) > share*r.grid {
		return 0, false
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
	for more := true; more; {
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
			var loss float64
			loss, more = r.try(r.All[index])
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

// A search plays a game with a share of the grid's time, and returns its pick or nil.
type search func(g *game, seed int) *results.Case

func byTune(g *game, _ int) *results.Case { return pick(g.tune(share * g.grid)) }

func byRival(explore func(*rival, int)) search {
	return func(g *game, seed int) *results.Case {
		r := &rival{game: g}
		explore(r, seed)
		for _, ranking := range r.Rank(r.tried, r.Goal) {
			if leader := ranking.Leader(); leader != nil {
				return leader.Case
			}
		}
		return nil
	}
}

// score holds means over seeds. Good is the share whose pick is within 2% of the best case, and
// behind how much slower the pick is, counting at most 100%. Used is a share of the grid's time.
type score struct{ good, behind, used, launches, lost float64 }

func play(l *replay.Landscape, seeds int, search search) (s score) {
	each := 1 / float64(seeds)
	for seed := range seeds {
		g := newGame(l, seed)
		c := search(g, seed)
		if g.hit(c) {
			s.good += each
		}
		s.behind += each * min(max(g.loss(c, 0.98)/g.best-1, 0), 1)
		s.used, s.launches = s.used+each*g.Seconds/g.grid, s.launches+each*float64(len(g.Launches))
		for _, tried := range g.All {
			if len(tried.Launches) > 0 && tried.Shortage() != nil {
				s.lost += each
			}
		}
	}
	return s
}

// proofScore holds means over seeds. Proved is the share that end with a winner and an interval against
// the server's own fitting, and covered the share in which no interval misses the true gain.
type proofScore struct{ proved, covered, seconds float64 }

// prove plays a landscape that has a baseline, with no budget.
func prove(l *replay.Landscape, seeds int) (s score, p proofScore) {
	each := 1 / float64(seeds)
	s = play(l, seeds, func(g *game, _ int) *results.Case {
		v := g.tune(math.Inf(1))
		covers := func(r tune.Ratio, over *results.Case) bool {
			gain := g.loss(over, 1) / g.loss(v.Best.Case, 1)
			return r.GainLow == nil || *r.GainLow <= gain && gain <= *r.GainHigh
		}
		if v.Winner && (v.Automatic.GainLow != nil || v.Automatic.Case == v.Best.Case) {
			p.proved += each
		}
		if covers(v.Ratio, v.Baseline.Case) && covers(v.Automatic.Ratio, v.Automatic.Case) {
			p.covered += each
		}
		p.seconds += each * g.Seconds
		return pick(v)
	})
	return s, p
}

func report(b *testing.B, s score, metrics map[string]float64) {
	maps.Copy(metrics, map[string]float64{
		"ns/op": 0, "%good": 100 * s.good, "%behind": 100 * s.behind, "%used": 100 * s.used, "launches": s.launches, "lost": s.lost,
	})
	for unit, value := range metrics {
		b.ReportMetric(value, unit)
	}
}

// BenchmarkReplay reports the score of each search on each landscape.
func BenchmarkReplay(b *testing.B) {
	run := func(group string, landscapes ...*replay.Landscape) {
		for _, l := range landscapes {
			bench := func(name string, search search) {
				b.Run(group+"/"+l.Name+"/"+name, func(b *testing.B) {
					report(b, play(l, *seeds, search), map[string]float64{})
				})
			}
			bench("tune", byTune)
			bench("tpe", byRival((*rival).tpe))
			bench("random", byRival((*rival).random))
		}
	}
	run("practice", append(replay.Practice(), recorded())...)
	for _, l := range replay.FromCommand() {
		b.Run("practice/"+l.Name+"/tune", func(b *testing.B) {
			s, p := prove(l, *seeds)
			report(b, s, map[string]float64{"%proved": 100 * p.proved, "%covered": 100 * p.covered, "seconds": p.seconds})
		})
	}
	run("aside", replay.KeptAside()...)
}

func recorded() *replay.Landscape {
	return must(replay.Recorded("../../testdata/landscapes/h200.csv"))
}
