package tune

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/plaintext"
	"llamasweep/receipts/views/serving"
	"llamasweep/receipts/views/terminal"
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
	// Winner is set once Best has held its place over more than one round.
	Winner bool `json:"winner"`
	// Tied are the cases shown to be within the tolerance of Best. Undecided are the
	// others that did all their work, and are not shown to be slower.
	Tied      []Entry `json:"tied"`
	Undecided []Entry `json:"undecided"`
	Baseline  *Entry  `json:"baseline"`
	// Gain is Best's speed or context over the baseline's, with its 95% interval.
	// Each is nil if it cannot be had.
	Gain     *float64 `json:"gain"`
	GainLow  *float64 `json:"gain_low"`
	GainHigh *float64 `json:"gain_high"`
	// NearMiss would beat Best, but is under a minimum speed by no more than noise could explain.
	NearMiss *Entry `json:"near_miss"`
	// Counts says how many cases stand where, those never launched among them.
	Counts map[string]int `json:"counts"`
	// Open counts the cases that the search would still try, given time.
	Open int `json:"open"`
	// Ranking is the one that Best leads.
	Ranking results.Ranking `json:"-"`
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
	// Survived is set if it has been through its deepest prompt and all its probes.
	Survived bool `json:"survived"`
	// Shortfall says which of the goal's minimum speeds it misses.
	Shortfall string `json:"shortfall,omitempty"`
}

// Verdict names the best case so far.
func (s *Search) Verdict() Verdict {
	v := Verdict{
		Goal: s.objective.String(), Metric: s.objective.Metric().Name, Tied: []Entry{}, Undecided: []Entry{},
		Counts: s.counts(), Ranking: s.results.RankBy(s.objective, s.cases),
	}
	_, v.Open = s.explore(math.Inf(1))
	if i := slices.IndexFunc(s.cases, func(c *results.Case) bool { return c.Baseline }); i >= 0 {
		v.Baseline = s.entry(s.cases[i])
	}
	best := s.best()
	if v.NearMiss = s.nearMiss(best); best == nil {
		return v
	}
	service := results.ServiceOf(best.Case)
	v.Best, v.Command, v.Notes = s.entry(best.Case), serving.Shell(service), service.Notes
	v.Winner = best.rounds >= minRounds && !s.challenged(best) && s.missingReference() == nil
	if gain := v.Ranking.Gain(); gain != nil && gain.Baseline != nil {
		v.Baseline = s.entry(gain.Baseline.Case)
		v.Gain, v.GainLow, v.GainHigh = &gain.Ratio, gain.Low, gain.High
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

// challenged reports whether the time ended on a case that looks better than the
// best by more than the tolerance, but has not done all its work.
func (s *Search) challenged(best *candidate) bool {
	rival := s.leader()
	if rival.tier > best.tier || rival.rounds == 0 {
		return true
	}
	seconds := func(x *candidate) float64 { return s.objective.For(x.Case).Seconds(s.entry(x.Case).Value) }
	return seconds(best) > (1+results.Tolerance)*seconds(rival)
}

// entry returns nil for a case without a figure.
func (s *Search) entry(c *results.Case) *Entry {
	value, ok := results.Estimate(s.objective.For(c).Values(c))
	if !ok {
		return nil
	}
	return &Entry{
		Case: c, ID: c.ID, Engine: c.Engine, Axes: c.Axes, Value: value, Rounds: len(s.rounds(c, s.target(c))),
		PrefillTPS: receipts.Known(s.objective.Speed(c, results.PrefillTPS)), DecodeTPS: receipts.Known(s.objective.Speed(c, results.DecodeTPS)),
		Survived: c.Sound(), Shortfall: s.objective.Shortfall(c),
	}
}

// nearMiss returns the case that would lead if the goal's minimum speeds were a
// little lower, or nil if that is best still.
func (s *Search) nearMiss(best *candidate) *Entry {
	relaxed := s.objective
	relaxed.MinDecodeTPS, relaxed.MinPrefillTPS = 0, 0
	var bestValue float64
	if best != nil {
		bestValue, _ = s.objective.Value(best.Case)
	}
	for _, e := range s.results.RankBy(relaxed, s.cases).Entries {
		if e.Barred != "" || *e.Value == bestValue {
			break
		}
		if s.objective.Shortfall(e.Case) != "" && s.nearFloors(e.Case) {
			return s.entry(e.Case)
		}
	}
	return nil
}

// best returns the case that leads the ranking, so that the report and the
// exports name the same one; or nil.
func (s *Search) best() *candidate {
	leader := s.results.RankBy(s.objective, s.cases).Leader()
	if leader == nil {
		return nil
	}
	i := slices.IndexFunc(s.candidates, func(x *candidate) bool { return x.Case == leader.Case && x.rounds > 0 })
	if i < 0 {
		return nil
	}
	return s.candidates[i]
}

// Where a case stands, if nothing rules it out.
const (
	measured    = "measured at the goal's depth"
	screened    = "only screened"
	notMeasured = "not measured"
)

func (s *Search) counts() map[string]int {
	counts := map[string]int{}
	for _, c := range s.cases {
		stands := notMeasured
		if len(s.rounds(c, s.target(c))) > 0 {
			stands = measured
		} else if len(c.Measurements()) > 0 {
			stands = screened
		}
		counts[cmp.Or(s.ruledOut(c), stands)]++
	}
	return counts
}

// Write prints the verdict for people.
func (v Verdict) Write(w io.Writer) {
	if v.Best == nil {
		fmt.Fprintf(w, "No case has both met the goal and survived its deepest prompt. The goal is %s.\n", v.Goal)
	} else {
		title := "leader, unconfirmed"
		if v.Winner {
			title = "winner"
		}
		fmt.Fprintf(w, "Tuned for %s:\n", v.Goal)
		terminal.WriteRanking(w, v.Ranking, title)
	}
	if e := v.NearMiss; e != nil {
		fmt.Fprintf(w, "\nCase %s (%s) would lead with a slightly lower minimum speed: %s.\n", e.ID, plaintext.Printable(e.Case.Label()), e.Shortfall)
	}
	var parts []string
	for _, stands := range slices.Sorted(maps.Keys(v.Counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", v.Counts[stands], stands))
	}
	fmt.Fprintf(w, "\nCases: %s.\n", strings.Join(parts, ", "))
	switch {
	case v.Open > 0:
		fmt.Fprintf(w, "The search stopped early: %d more may be worth trying. Run tune again to go on.\n", v.Open)
	case v.Best != nil && !v.Winner:
		fmt.Fprintln(w, "Run tune again to confirm the leader.")
	case v.Counts[notMeasured]+v.Counts[screened] > 0:
		fmt.Fprintln(w, "Those not measured at the goal's depth are expected, not proved, to be no better or not to fit. `run` measures them all.")
	}
}
