package tune

import (
	"cmp"
	"slices"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/serving"
)

// Verdict is what the measurements say, and what they leave open.
type Verdict struct {
	Goal string `json:"goal"`
	// Metric names the entries' values.
	Metric string `json:"metric"`
	// Best has done all of its work and passed every check; nil if none has.
	Best *Entry `json:"best"`
	// Command serves Best. Notes go with it.
	Command string   `json:"command,omitempty"`
	Notes   []string `json:"notes,omitempty"`
	// Winner is set once Best has held its place over more than one round, unless Keep is.
	Winner bool `json:"winner"`
	// Keep is set if the baseline works, and nothing is proved better.
	Keep bool `json:"keep"`
	// Tied are the cases shown to be within the tolerance of Best. Undecided are the
	// others that did all their work, and are not shown to be slower.
	Tied      []Entry `json:"tied"`
	Undecided []Entry `json:"undecided"`
	Baseline  *Entry  `json:"baseline"`
	// Ratio is Best's speed or context over the baseline's.
	Ratio
	// Automatic is the server's own fitting, with Best's gain over it.
	Automatic *Beside `json:"automatic"`
	// SmallerCache is the best case that may not win because of its KV type, with its gain over Best.
	SmallerCache *Beside  `json:"smaller_cache"`
	Changes      []Change `json:"changes"`
	// Edges name the axes on which a better value may lie outside the matrix.
	Edges []string `json:"edges"`
	// NearMiss would beat Best, but is under a minimum speed by no more than noise could explain.
	NearMiss *Entry `json:"near_miss"`
	// Counts says how many cases stand where, those never launched among them.
	Counts map[string]int `json:"counts"`
	// Open counts the launches that the search would make next, given time.
	Open int `json:"open"`
	// Ranking is the one that Best leads.
	Ranking results.Ranking `json:"-"`
}

// Ratio is a gain in speed or context, with its 95% interval. Each is nil if it cannot be had.
type Ratio struct {
	Gain     *float64 `json:"gain"`
	GainLow  *float64 `json:"gain_low"`
	GainHigh *float64 `json:"gain_high"`
}

// Beside is a case that is shown beside the best.
type Beside struct {
	Entry
	Ratio
	// KL is the largest mean divergence from the reference that it measured at any depth, in nats.
	KL *float64 `json:"kl,omitempty"`
}

// Entry is a case that was measured at the goal's depth.
type Entry struct {
	Case   *results.Case `json:"-"`
	ID     string        `json:"case"`
	Engine string        `json:"engine"`
	Axes   receipts.Axes `json:"axes"`
	// Value is the estimate of the goal's metric.
	Value  float64 `json:"value"`
	Rounds int     `json:"rounds"`
	// The speeds are those at the depth where the goal reads them.
	PrefillTPS *float64 `json:"prefill_tps"`
	DecodeTPS  *float64 `json:"decode_tps"`
	// FreeVRAMMiB is the least that was left on the fullest GPU.
	FreeVRAMMiB *float64 `json:"free_vram_mib"`
	// Survived is set if it has been through its deepest prompt and all its probes.
	Survived bool `json:"survived"`
	// Shortfall says which of the goal's minimum speeds it misses.
	Shortfall string `json:"shortfall,omitempty"`
}

// Verdict names the best case so far.
func (s *Search) Verdict() Verdict {
	v := Verdict{
		Goal: s.objective.String(), Metric: s.objective.Metric().Name, Tied: []Entry{}, Undecided: []Entry{}, Changes: []Change{}, Edges: []string{},
		Baseline: s.entry(s.baseline), Counts: s.counts(), Ranking: s.ranking(),
		Open: len(s.required()) + len(s.moves()) + len(s.ownFitting()) + len(s.smallerCache()) + len(s.confirmations()),
	}
	leader := v.Ranking.Leader()
	if v.NearMiss = s.entry(s.nearMiss(2 * results.Tolerance)); leader == nil {
		return v
	}
	best := leader.Case
	service := results.ServiceOf(best)
	v.Best, v.Command, v.Notes = s.entry(best), serving.Shell(service), service.Notes
	if v.Changes = s.changes(best); len(s.moves()) == 0 { // until then the matrix itself may hold a better case
		v.Edges = s.edges(best)
	}
	if gain := v.Ranking.Gain(); gain != nil && gain.Baseline != nil {
		v.Baseline, v.Ratio = s.entry(gain.Baseline.Case), ratioOf(gain)
		if v.Keep = gain.KeepsToday(); len(v.Changes) == 1 && !s.objective.ByContext() {
			v.Changes[0].Gain = v.Gain
		}
	}
	v.Winner = !v.Keep && leader.Rounds >= minRounds && !best.AwaitsProof() && !s.challenged(best) && s.missingReference() == nil
	if gain := v.Ranking.AgainstAutomatic().Gain(); gain.Baseline != nil {
		v.Automatic = &Beside{Entry: *s.entry(gain.Baseline.Case), Ratio: ratioOf(gain)}
	}
	if shown := s.ranked((*results.Case).TradesQuality); len(shown) > 0 {
		v.SmallerCache = s.beside(shown[0], v.Best)
	}
	for _, e := range v.Ranking.Entries {
		if entry := s.entry(e.Case); entry != nil && e.Standing == results.Tied {
			v.Tied = append(v.Tied, *entry)
		} else if entry != nil && e.Standing == results.Undecided {
			v.Undecided = append(v.Undecided, *entry)
		}
	}
	return v
}

func ratioOf(gain *results.Gain) Ratio { return Ratio{&gain.Ratio, gain.Low, gain.High} }

// beside sets a case that cannot win against the best.
func (s *Search) beside(c *results.Case, best *Entry) *Beside {
	b := &Beside{Entry: *s.entry(c)}
	own, _ := s.objective.Value(c)
	theirs, _ := s.objective.Value(best.Case)
	if b.Gain = new(own / theirs); s.objective.Better() == results.Lower {
		b.Gain = new(theirs / own)
	}
	for _, depth := range c.Depths(results.Fidelity) {
		if kl, ok := c.Value(results.Figure{Probe: results.Fidelity, Metric: "kl_mean", Depth: depth}); ok {
			b.KL = new(max(kl, receipts.Or(b.KL, 0)))
		}
	}
	return b
}

// challenged reports whether the time ended on a case that looks better than the
// best by more than the tolerance, but has not done all its work.
func (s *Search) challenged(best *results.Case) bool {
	ranked := s.contenders()
	return len(ranked) > 0 && s.losses[best]-s.losses[ranked[0]] > results.Tolerance
}

// entry returns nil for no case, and for one without a figure.
func (s *Search) entry(c *results.Case) *Entry {
	if c == nil {
		return nil
	}
	value, ok := results.Estimate(s.values(c))
	if !ok {
		return nil
	}
	return &Entry{
		Case: c, ID: c.ID, Engine: c.Engine, Axes: c.Axes, Value: value, Rounds: s.rounds(c),
		PrefillTPS: receipts.Known(s.objective.Speed(c, results.PrefillTPS)), DecodeTPS: receipts.Known(s.objective.Speed(c, results.DecodeTPS)),
		FreeVRAMMiB: c.Usage().MinFreeVRAMMiB, Survived: c.Sound(), Shortfall: s.objective.Shortfall(c),
	}
}

// misses returns the cases that would lead without the goal's minimum speeds, the nearest to them first.
func (s *Search) misses() []*results.Case {
	leaders := s.contenders()
	return s.ranked(func(c *results.Case) bool {
		return !c.TradesQuality() && s.objective.Shortfall(c) != "" && (len(leaders) == 0 || s.value(c) > s.value(leaders[0]))
	})
}

func (s *Search) value(c *results.Case) float64 {
	value, _ := s.objective.Value(c)
	return value
}

// nearMiss returns the case that would lead if the goal's minimum speeds were lower by a share,
// or nil if the leader would stay.
func (s *Search) nearMiss(share float64) *results.Case {
	misses := slices.DeleteFunc(s.misses(), func(c *results.Case) bool { return s.underFloors(c) >= share })
	if len(misses) == 0 {
		return nil
	}
	return slices.MaxFunc(misses, func(a, b *results.Case) int { return cmp.Compare(s.value(a), s.value(b)) })
}

// Where a case stands, if nothing rules it out.
const (
	measured    = "measured"
	notMeasured = "not measured"
)

func (s *Search) counts() map[string]int {
	counts := map[string]int{}
	for _, c := range s.cases {
		stands := notMeasured
		if s.rounds(c) > 0 {
			stands = measured
		}
		if stands == measured && s.objective.Shortfall(c) != "" {
			stands = "below the goal's minimum speed"
		}
		counts[cmp.Or(s.ruledOut(c), stands)]++
	}
	return counts
}
