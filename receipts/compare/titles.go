package compare

// Sides names a candidate and its baseline, with what sets them apart from others.
func (c *Comparison) Sides(baseline, candidate string, pairs []*Pair) string {
	if len(pairs) == 0 && candidate == baseline { // its own build failed
		return "the baseline, " + baseline
	}
	context := ""
	if len(pairs) > 0 {
		of := pairs[0].Candidate.Case
		if _, isAxis := of.Axes.Get(c.By); isAxis && c.By != ByEngine {
			baseline, candidate = c.By+"="+baseline, c.By+"="+candidate
		}
		if c.By != ByEngine {
			context += " with " + of.Engine
		}
		if c.By != ByHost && c.mixedHardware {
			context += " on " + of.Host()
		}
	}
	return candidate + " against " + baseline + context
}

// Title names a pair for people.
func (c *Comparison) Title(p *Pair) string {
	return c.Sides(p.Baseline.Name, p.Candidate.Name, []*Pair{p}) + prefixed(" at ", p.Axes.String())
}
