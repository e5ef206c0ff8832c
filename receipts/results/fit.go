package results

import (
	"cmp"
	"slices"

	"llamasweep/receipts"
)

func (r *Results) addFit(w *Worker, row *receipts.Fit) {
	kind := w.Run.Machine.Kind
	unfitted, fitted := r.Case(row.Of, kind), r.Case(row.Case, kind)
	if unfitted == nil || fitted == nil {
		return
	}
	if earlier := unfitted.Fitted(); earlier != nil && earlier.fittedFor == unfitted {
		earlier.fittedFor = nil
	}
	unfitted.fit, fitted.fittedFor = row, unfitted
	r.epoch++
}

// LatestFit returns the row that says what an unfitted case has become, or nil.
func (c *Case) LatestFit() *receipts.Fit { return c.fit }

// Fitted returns the case that has taken an unfitted one's place so far, or nil.
func (c *Case) Fitted() *Case {
	if c.fit == nil {
		return nil
	}
	return c.results.Case(c.fit.Case, c.Kind)
}

// FittedFor returns the unfitted case whose place this one has taken, or nil.
func (c *Case) FittedFor() *Case { return c.fittedFor }

// AxesAsWritten are the case's axes with fit where the sweep file has it. Cases are paired by
// them, so that each side of a comparison has the number that suits it.
func (c *Case) AxesAsWritten() receipts.Axes { return cmp.Or(c.fittedFor, c).Axes }

// FitHolds reports whether the search for an unfitted case's value has ended, and nothing
// since has undone it: other guards, --redo, or a launch that ran short of memory.
func (c *Case) FitHolds() bool {
	fitted := c.Fitted()
	if fitted == nil || c.fit.Edge == "" || c.fit.Guards != c.guards() {
		return false
	}
	return len(fitted.Measurements()) > 0 && fitted.Shortage() == nil
}

// WithFitted replaces the unfitted among some cases with what they have become, if replace
// agrees or is nil. A case that comes up twice stays only where it came first.
func WithFitted(cases []*Case, replace func(unfitted *Case) bool) []*Case {
	all, seen := make([]*Case, 0, len(cases)), map[*Case]bool{}
	for _, c := range cases {
		if c.fit != nil && (replace == nil || replace(c)) {
			c = c.Fitted()
		}
		if !seen[c] {
			all = append(all, c)
		}
		if c.fittedFor != nil || c.Fit != "" {
			seen[c] = true
		}
	}
	return all
}

// Among reports whether some ids name the case, or the unfitted one whose place it has taken.
func (c *Case) Among(ids []string) bool {
	return slices.Contains(ids, c.ID) || c.fittedFor != nil && slices.Contains(ids, c.fittedFor.ID)
}

// tried reports whether the case, or one in its place, was launched.
func (c *Case) tried() bool { return len(c.Launches) > 0 || c.fit != nil }

// fitNote says how the search that led to the case ended, or is "".
func (c *Case) fitNote() string {
	if c.fittedFor == nil {
		return ""
	}
	if edge := c.fittedFor.fit.Edge; edge != "" {
		return "fit: " + edge
	}
	return "fit: more may fit; run again to go on"
}
