package receipts

import "time"

// These types give a recorded value its unit.
type (
	// Tokens is a count of tokens.
	Tokens int
	// MiB is a size in units of 2^20 bytes.
	MiB float64
	// Seconds is a duration.
	Seconds float64
	// Share is a fraction of one.
	Share float64
	// Path is a file's absolute name.
	Path string
	// Words is a command line, split into its arguments.
	Words []string
)

// Depth is a prompt's length: either absolute, or a share of a case's context.
type Depth struct {
	Tokens Tokens `json:"tokens,omitempty"`
	Share  Share  `json:"share,omitempty"`
}

// Duration converts s for the time package.
func (s Seconds) Duration() time.Duration { return time.Duration(float64(s) * float64(time.Second)) }
