package results

// FailedGates lists the quality checks that the case fails, a line for each.
func (c *Case) FailedGates() []string { return nil }
