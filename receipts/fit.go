package receipts

// FitValue is the value of an axis that stands for the most that keeps the guards.
const FitValue = "fit"

// Fit says which case an unfitted one has become, on the hardware of the run that wrote it.
// It follows that case's launch, and a later row for the same case replaces it.
type Fit struct {
	Of   string `json:"of"`
	Case string `json:"case"`
	// Edge says why the search went no further. It is "" while it still goes on.
	Edge string `json:"edge,omitempty"`
	// Guards are those that the search kept.
	Guards Guards `json:"guards"`
}

// Unfitted reports whether the case still has the value fit on an axis. It then has no command
// line, and is never launched: another case, with a number there, takes its place.
func (c *Case) Unfitted() bool {
	value, _ := c.Axes.Get(c.Fit)
	return c.Fit != "" && value == FitValue
}
