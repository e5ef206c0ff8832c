package receipts

// These types tell the sweep file's reader how a setting may be spelled.
type (
	// Tokens is a count that may be written with k, which is 1024.
	Tokens int
	// MiB is a size, written as 2GiB or 512MiB.
	MiB float64
	// Seconds is a duration, written as 10m or 50ms.
	Seconds float64
	// Share is a fraction of one, written as 2%.
	Share float64
	// Path is a file's name, written relative to the sweep file.
	Path string
	// Words is a command line, written as in a shell or as a list.
	Words []string
)

// Depth is a prompt's length: either absolute, or a share of a case's context.
type Depth struct {
	Tokens Tokens `json:"tokens,omitempty"`
	Share  Share  `json:"share,omitempty"`
}
