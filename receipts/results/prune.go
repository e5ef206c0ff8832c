package results

// pruned reports whether another case's failure proves that this pending case
// cannot fit, and names it.
func (c *Case) pruned() (detail string, ok bool) { return "", false }
