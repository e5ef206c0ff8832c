package tune

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/settings"
)

// Change is a setting in which the best case differs from the baseline.
type Change struct {
	// Axis names it as the sweep file does. From or To is "" where the setting is left to the server.
	Axis string `json:"axis"`
	From string `json:"from"`
	To   string `json:"to"`
	// Gain is the speed with the change over the speed without it, between launches that differ in
	// nothing else but the placement that it needs. It is nil if the launches do not tell.
	Gain *float64 `json:"gain"`
}

// changes lists what a case does otherwise than the baseline.
func (s *Search) changes(best *results.Case) []Change {
	changes := []Change{}
	if s.baseline == nil || best == s.baseline {
		return changes
	}
	for _, name := range results.AxisNames([]*results.Case{best, s.baseline}, results.EngineAxis) {
		change := Change{Axis: name, From: s.baseline.Runs(name), To: best.Runs(name)}
		if best.Alters(s.baseline, name, change.From, change.To) && (name != "args" || change.To != "") {
			change.Gain = s.contribution(best, name)
			changes = append(changes, change)
		}
	}
	return changes
}

// sameValue takes auto for what the server does when a setting is unset.
func sameValue(a, b string) bool { return cmp.Or(a, "auto") == cmp.Or(b, "auto") }

// contribution returns the gain from giving an axis its value in a case, or nil. That of the
// placement is the gain at today's other settings.
func (s *Search) contribution(best *results.Case, name string) *float64 {
	if s.objective.ByContext() || s.pointOf[best] == nil {
		return nil
	}
	i, levels := slices.IndexFunc(s.dimensions, func(d dimension) bool { return d.name == name }), s.pointOf[best].levels
	if placement, _ := s.placementOf(best); name == placement && i >= 0 {
		return s.gain(s.at(with(s.origin, i, levels[i])), s.baseline)
	} else if name == placement {
		return s.gain(s.at(s.origin), s.baseline)
	}
	if i < 0 || levels[i] == s.origin[i] {
		return nil
	}
	// The pair that differs in this change alone decided the pick, and has the most rounds.
	if without := s.at(with(levels, i, s.origin[i])); without != nil {
		if gain := s.gain(s.pointOf[best], cmp.Or(s.best(without), s.untried(without, false))); gain != nil {
			return gain
		}
	}
	var gains []float64
	for p, other := range s.pairs(s.origin, i, levels[i]) {
		if s.best(other) != nil {
			gains = append(gains, *s.gain(other, s.best(p)))
		}
	}
	if len(gains) == 0 {
		return nil
	}
	return new(stat.GeometricMean(gains, nil))
}

// gain returns the speed of a point's best case over that of another case, which may be known only by
// its halves. It is nil if either is unknown, or they are one case.
func (s *Search) gain(p *point, over *results.Case) *float64 {
	if p == nil || over == nil || s.best(p) == nil || s.best(p) == over {
		return nil
	}
	if loss, measured := s.losses[over]; measured {
		return new(math.Exp(loss - s.losses[s.best(p)]))
	}
	loss, _, known := s.behind(over, s.best(p))
	return receipts.Known(math.Exp(loss), known)
}

// edges says, for each axis of numbers on which a case has the first or the last, what lies beyond.
func (s *Search) edges(best *results.Case) []string {
	edges := []string{}
	for _, axis := range best.Axes {
		d := newDimension(axis.Name, slices.DeleteFunc(slices.Clone(s.cases), (*results.Case).IsReference))
		numbers, own := d.values[d.firstNumber:], number(axis.Value)
		if len(numbers) < 2 || best.Name == results.AutomaticName || axis.Name == best.Fit || d.setting == settings.Context && !s.objective.ByContext() {
			continue
		}
		least, most := s.sensible(d.setting, best)
		switch {
		case axis.Value == numbers[0] && own > least:
			edges = append(edges, fmt.Sprintf("%s is the lowest %s in the matrix", axis.Value, axis.Name))
		case axis.Value == numbers[len(numbers)-1] && own < most:
			edges = append(edges, fmt.Sprintf("%s is the highest %s in the matrix", axis.Value, axis.Name))
		}
	}
	return edges
}

// sensible returns the range of a setting's numbers beyond which nothing is worth trying.
func (s *Search) sensible(setting *settings.Setting, c *results.Case) (least, most float64) {
	least, most = float64(max(setting.Least, 0)), math.Inf(1)
	if n := len(setting.Tries); n > 0 {
		most = number(setting.Tries[n-1])
	}
	if setting == settings.Ubatch && s.objective.At > 0 {
		most = min(most, float64(s.objective.At))
	}
	if setting == settings.Batch { // beyond the ubatch it matters little
		least, most = math.Inf(1), float64(receipts.Or(c.Asked.Ubatch, 0))
	}
	if machine := s.results.Machine(c.Kind); setting.CoreShares != nil && machine != nil {
		least, most = 1, cmp.Or(float64(machine.Cores), most)
	}
	return least, most
}
