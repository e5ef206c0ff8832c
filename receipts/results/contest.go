package results

import "slices"

// A Contest sets the best of some cases against the best of some others, by a ranking's goal.
type Contest struct {
	// Challenger and Holder are the best of each side. Each is nil if none of its cases can
	// lead, and the rest is then unset.
	Challenger, Holder *Entry
	// Ratio is the challenger's speed over the holder's, or its context if the goal is context and
	// theirs differ. Low and High are its 95% interval, or nil if the rounds give none.
	Ratio     float64
	Low, High *float64
	// Ahead is set if the challenger ranks first. Standing is that of the side that does not.
	Ahead    bool
	Standing Standing
}

// Contest ranks two sides among themselves, so that its interval allows for all the cases
// from which the best were picked. Only their figures count: a side is not ahead for changing less
// of what the user runs today.
func (r Ranking) Contest(challenges, holds func(*Case) bool) Contest {
	var cases []*Case
	for _, e := range r.Entries {
		if e.Barred == "" && (challenges(e.Case) || holds(e.Case)) {
			cases = append(cases, e.Case)
		}
	}
	if len(cases) == 0 {
		return Contest{}
	}
	both := cases[0].results.rankBy(r.Objective, cases, nil)
	best := func(is func(*Case) bool) *Entry {
		if i := slices.IndexFunc(both.Entries, func(e Entry) bool { return is(e.Case) }); i >= 0 {
			return &both.Entries[i]
		}
		return nil
	}
	c := Contest{Challenger: best(challenges), Holder: best(holds)}
	if c.Challenger == nil || c.Holder == nil {
		return c
	}
	c.Ahead = c.Challenger == both.Leader()
	behind := c.Challenger
	if c.Ahead {
		behind = c.Holder
	}
	c.Standing, c.Ratio = behind.Standing, *both.Leader().Value / *behind.Value
	if behind.lead != nil {
		c.Ratio, c.Low, c.High = r.Objective.Metric().Better.Speedup(behind.lead)
	}
	if !c.Ahead {
		c.Ratio = 1 / c.Ratio
		if c.Low != nil {
			c.Low, c.High = new(1 / *c.High), new(1 / *c.Low)
		}
	}
	return c
}
