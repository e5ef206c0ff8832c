package results

// AutomaticName is the name of the case that leaves placement to the server's own
// fitting, so that gains can be given over it.
const AutomaticName = "automatic"

// IsReference reports whether a case is there for others to be judged against.
func (c *Case) IsReference() bool { return c.Baseline || c.Name == AutomaticName }

// Against returns the ranking with its Gain taken over the cases that a test picks,
// which name describes. With an empty name there is no gain.
func (r Ranking) Against(name string, is func(*Case) bool) Ranking {
	r.gainOver, r.isBaseline = name, is
	return r
}

// Proved reports whether the launches show the leader to be better than the baseline.
func (g *Gain) Proved() bool { return g.Standing == Slower || g.Standing == LessContext }

// KeepsToday reports whether the baseline is what the user runs today, works, and is not proved worse.
func (g *Gain) KeepsToday() bool {
	return g.Baseline != nil && g.Baseline.Case.Baseline && g.Baseline.Barred == "" && !g.Proved()
}

// AgainstAutomatic is Against the server's own fitting.
func (r Ranking) AgainstAutomatic() Ranking {
	return r.Against("the server's own fitting", func(c *Case) bool { return c.Name == AutomaticName })
}
