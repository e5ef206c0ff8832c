package forecast

import (
	"cmp"
	"math"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
)

const (
	// timeNoise is the standard deviation of a time's logarithm around its fit.
	timeNoise = 0.1
	// guessedAnswer is the tokens taken for a unit of a probe that has never run.
	guessedAnswer = 256
)

// clock holds additive fits of the logarithms of a launch's parts, in seconds.
type clock struct {
	overhead *linear // loading, warming up and stopping
	prefill  *linear // a token of a prompt, averaged up to a depth
	decode   *linear // a generated token at a depth
	// units sums up the units of each probe.
	units map[string]tally
	fresh bool // every request prefills its whole prompt
}

type tally struct{ count, seconds, tokens float64 }

func (f *Forecast) learnTime() {
	fit := func(axis, depth float64) *linear {
		priors := f.features.axisPriors(func(string) float64 { return axis })
		return newLinear(append([]Normal{belief(0, 20), belief(depth, depth)}, priors...))
	}
	speed := f.results.Plan.Workload.Probes.Speed
	f.clock = clock{fit(0.1, 0), fit(0.25, 0.2), fit(0.2, 0.2), map[string]tally{}, speed != nil && speed.Prefill == "fresh"}
	for i, l := range f.launches {
		busy := f.learnRequests(i, l)
		if l.Ready != nil && l.End.Outcome == receipts.OK {
			f.observeTime(f.clock.overhead, i, 0, max(l.End.WallSeconds-busy, l.Ready.LoadSeconds))
		}
	}
}

// learnRequests returns the seconds of a launch that its requests explain.
func (f *Forecast) learnRequests(i int, l *results.Launch) (busy float64) {
	var prefill float64
	for _, m := range l.Measurements {
		r := m.Request
		if r == nil {
			continue
		}
		seconds := r.LastTokenMS / 1000
		if m.Probe == results.Speed && m.Prefill != nil {
			seconds -= r.FirstTokenMS / 1000
			prefill = f.clock.addPrefill(prefill, m.Prefill.WallMS/1000)
			if m.Repeat == 1 && len(m.Problems) == 0 {
				f.observeTime(f.clock.prefill, i, m.Depth, m.Prefill.WallMS/1000/float64(m.Depth))
				f.observeTime(f.clock.decode, i, m.Depth, seconds/float64(r.GeneratedTokens-1))
			}
		}
		sum := f.clock.units[m.Probe]
		f.clock.units[m.Probe] = tally{sum.count + 1, sum.seconds + seconds, sum.tokens + float64(r.GeneratedTokens-1)}
		busy += seconds
	}
	return busy + prefill
}

// addPrefill adds one request's prompt to a launch's prefill time. On the ladder
// the deepest prompt holds all the others.
func (c *clock) addPrefill(total, seconds float64) float64 {
	if c.fresh {
		return total + seconds
	}
	return max(total, seconds)
}

func (f *Forecast) observeTime(fit *linear, i, depth int, seconds float64) {
	if seconds > 0 && !math.IsInf(seconds, 0) {
		fit.observe(f.timeTerms(i, depth), math.Log(seconds), timeNoise)
	}
}

func (f *Forecast) expectTime(fit *linear, i, depth int) float64 {
	if fit.seen == 0 {
		return 0
	}
	return math.Exp(fit.mean(f.timeTerms(i, depth)))
}

func (f *Forecast) timeTerms(i, depth int) []term {
	return f.features.withAxes(i, 2, term{0, 1}, term{1, float64(depth) / f.features.deepest})
}

// Seconds returns the expected time of one launch of a case that does the work,
// which is the case's own or a part of it. It is nil until a launch has succeeded.
func (f *Forecast) Seconds(c *results.Case, work []receipts.Work) *float64 {
	if f.clock.overhead.seen == 0 {
		return nil
	}
	i := f.index[c]
	prompt := func(depth int) float64 { return float64(depth) * f.expectTime(f.clock.prefill, i, depth) }
	seconds, prefill := f.expectTime(f.clock.overhead, i, 0), 0.0
	for _, w := range work {
		sum := f.clock.units[w.Probe]
		if w.Probe != results.Speed {
			each := cmp.Or(sum.seconds/max(sum.count, 1), guessedAnswer*f.expectTime(f.clock.decode, i, 0))
			seconds += each * float64(max(len(w.Depths), 1)*max(len(w.Items), 1)*w.Repeats)
			continue
		}
		for _, depth := range w.Depths {
			seconds += float64(w.Repeats) * sum.tokens / max(sum.count, 1) * f.expectTime(f.clock.decode, i, depth)
			prefill = f.clock.addPrefill(prefill, prompt(depth))
		}
		if f.clock.fresh {
			prefill *= float64(w.Repeats)
		}
	}
	seconds += max(prefill, prompt(results.Deepest(work...)))
	return &seconds
}

// SecondsLeft returns the expected time of the rounds that the cases have not
// finished, each case weighed by its chance of fitting. It is nil as Seconds is.
func (f *Forecast) SecondsLeft(open []*results.Case) *float64 {
	total := 0.0
	for _, c := range open {
		seconds := f.Seconds(c, c.Work)
		if seconds == nil {
			return nil
		}
		chance := f.Fits(c)
		for round := 1; round <= c.Rounds(); round++ {
			if !c.Finished(round) {
				total += chance * *seconds
			}
		}
	}
	return &total
}
