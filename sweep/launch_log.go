package sweep

import (
	"slices"

	"github.com/rs/zerolog"

	"llamasweep/receipts"
	"llamasweep/receipts/results"
	"llamasweep/receipts/views/ranking"
)

// logEnd says how the launch ended, and where that leaves it among the run's cases.
func (l *launch) logEnd(cases []*results.Case) {
	// Measurements may fail a case whose launch ended well.
	outcome, detail := l.task.c.Status()
	failure := l.end.Failure
	if failure != nil {
		outcome, detail = l.end.Outcome, failure.Detail
	}
	log := l.log.With().Float64("seconds", l.end.WallSeconds).Logger()
	switch {
	case failure != nil && failure.Again:
		log.Warn().Str("outcome", string(outcome)).Str("detail", detail).Msg("{detail}; the case stays open")
	case outcome.Failed():
		log.Warn().Str("outcome", string(outcome)).Str("detail", detail).Msg("{outcome} after {seconds}: {detail}")
	default:
		log.Info().Str("outcome", string(receipts.OK)).Func(l.addSpeeds).Func(func(event *zerolog.Event) {
			if standing := standing(l.task.c, cases, l.plan.Record.Goal); standing != "" {
				event.Str("standing", standing)
			}
		}).Msg("ok in {seconds}")
	}
}

// addSpeeds gives the launch's own speeds, at the deepest depth where it has any.
func (l *launch) addSpeeds(event *zerolog.Event) {
	c := l.task.c
	for _, depth := range slices.Backward(c.Depths(results.Speed)) {
		found := false
		for _, metric := range []string{results.PrefillTPS, results.DecodeTPS} {
			for _, v := range c.Values(results.Figure{Probe: results.Speed, Metric: metric, Depth: depth}) {
				if v.Launch.ID == l.id {
					event.Float64(metric, v.Value)
					found = true
				}
			}
		}
		if found {
			event.Int("depth", depth)
			return
		}
	}
}

// standing gives a case's figure for the goal beside the best so far, or is "" if none has one.
func standing(c *results.Case, cases []*results.Case, goal receipts.Goal) string {
	if !slices.Contains(cases, c) { // fit is still trying it
		cases = append(slices.Clip(cases), c)
	}
	o, best := results.BestSoFar(cases, goal)
	if best == nil {
		return ""
	}
	column := ranking.Goal(o)
	spell := func(value float64) string { return column.Format(value) + " " + column.Unit }
	if best.Case == c {
		return "best so far: this case, " + column.Name + " " + spell(*best.Value)
	}
	text := "best so far: " + results.ConstantsOf([]*results.Case{best.Case, c}).Label(best.Case) + ", " + column.Name + " " + spell(*best.Value)
	if value, known := o.Value(c); known && !o.IsSpeed() {
		text += " (here " + column.Format(value) + ")"
	}
	return text
}
