// Package settings is the one table of the server settings that llamasweep knows:
// their axes, spellings and defaults, and what they do to memory and speed. The sweep
// file's reader, the dialects, pruning, the forecast, the llama-bench translation and
// the exports all read it, so a new named axis is one row of table.go.
package settings

import (
	"slices"
	"strconv"

	"llamasweep/receipts"
)

// Setting is one row of the table. Rows are compared by address, and never changed.
type Setting struct {
	// Axis is the setting's name in a sweep file's matrix, or "" if it has none.
	// Nicknames are what people call it by mistake, and Doc is its line in the schema.
	Axis      string
	Nicknames []string
	Doc       string
	// Type is the syntax of the axis's values. A number must be at least Least,
	// and the Words are allowed beside numbers, or as a Choice.
	Type  Type
	Least int
	Words []string

	// Flags are its spellings on any engine. We write the first that an engine has.
	// Variables act as the flag does; not every engine's help lists them.
	Flags, Variables []string
	// Repeats says what a second use of the flag does.
	Repeats Repeats
	// Serving is set if the flag belongs to the user's own server and not to ours,
	// which must neither take its address nor truncate its log.
	Serving bool

	// Number or Text points to the setting's field in a record. A setting needs one
	// only if something reads its value back.
	Number func(*receipts.Settings) **int
	Text   func(*receipts.Settings) *string
	// Default is the number that every build seen uses when the flag is absent, or
	// nil if builds differ or choose for themselves.
	Default *int

	// Memory is what a larger value does to memory. Any effect but Unknown and None
	// needs a field in the record.
	Memory Memory
	// KeepsState is set if the server caches the same state of a text whatever its value, but
	// for rounding. Cases that differ only in such settings borrow each other's prefill.
	KeepsState bool
	// PrefillOnly is set if it should leave the speed of decoding as it is, but for the memory it takes.
	PrefillOnly bool

	// Tries are the values that are worth trying, or CoreShares the shares of the machine's
	// cores. Usual is the number that is most often the best, or 0. A search tries it first.
	Tries      []string
	CoreShares []float64
	Usual      int

	// BenchFlag is llama-bench's flag for it, and BenchField is its name in
	// llama-bench's output. Without a BenchFlag, the server's spelling is tried.
	BenchFlag, BenchField string

	// Index is the row's place in All.
	Index int
}

// Type is the syntax of an axis's values.
type Type uint8

// The types.
const (
	AsTyped    Type = iota
	Count           // a whole number
	Tokens          // a whole number, perhaps written as 32k
	DraftDepth      // a count, or off for 0
	Choice          // one of Words; true and false stand for on and off
	CacheTypes      // a KV type, or two as K/V
)

// Repeats is what giving a flag again does.
type Repeats uint8

// The ways in which a flag repeats.
const (
	Replaces Repeats = iota
	Adds
	AddsAsCommaList // and one value with commas does the same
)

// Memory is what a larger value of a setting does to memory.
type Memory uint8

// The effects on memory.
const (
	Unknown     Memory = iota
	None               // it takes next to none
	Grows              // it takes more, on whichever device computes
	GrowsByBits        // it is a KV type, which takes KVBits for each value
	MovesToCPU         // it takes less VRAM and more RAM
	MovesToGPU         // it takes more VRAM and less RAM
)

// Sizes reports whether the setting's effect on memory is known well enough for
// one case's failure to rule another out. Cases that differ only in such settings
// make up a family.
func (s *Setting) Sizes() bool { return s != nil && s.Memory > None }

// Places reports whether the setting, which may be nil, is a count of layers that says what goes on the GPU.
func (s *Setting) Places() bool {
	return s != nil && (s.Memory == MovesToCPU || s.Memory == MovesToGPU)
}

// Recorded reports whether the setting has a field in receipts.Settings.
func (s *Setting) Recorded() bool { return s.Number != nil || s.Text != nil }

// NumberIn returns the setting's number in a record, else its default, else nil.
func (s *Setting) NumberIn(record *receipts.Settings) *int {
	if n := *s.Number(record); n != nil {
		return n
	}
	return s.Default
}

// TextIn returns the setting's value in a record, or "" if it is unset or has no field.
func (s *Setting) TextIn(record *receipts.Settings) string {
	switch {
	case s.Text != nil:
		return *s.Text(record)
	case s.Number != nil && *s.Number(record) != nil:
		return strconv.Itoa(**s.Number(record))
	}
	return ""
}

// Is reports whether a word is one of the setting's flags or variables.
func (s *Setting) Is(word string) bool { return Spelled(word) == s }

// All holds the table's rows, in its order.
var All []*Setting

var byAxis, bySpelling = map[string]*Setting{}, map[string]*Setting{}

func row(s Setting) *Setting {
	s.Index = len(All)
	All = append(All, &s)
	if s.Axis != "" {
		byAxis[s.Axis] = &s
	}
	for _, name := range slices.Concat(s.Flags, s.Variables) {
		bySpelling[name] = &s
	}
	return &s
}

// ByAxis returns the setting of a named axis, or nil.
func ByAxis(name string) *Setting { return byAxis[name] }

// Axes returns the names of the named axes, in the table's order.
func Axes() (names []string) {
	for _, s := range All {
		if s.Axis != "" {
			names = append(names, s.Axis)
		}
	}
	return names
}

// AxisNicknamed returns the axis that people mean by a name, or "".
func AxisNicknamed(name string) string {
	for _, s := range All {
		if slices.Contains(s.Nicknames, name) {
			return s.Axis
		}
	}
	return ""
}

// Spelled returns the setting that a flag or a variable sets, or nil.
func Spelled(name string) *Setting { return bySpelling[WithDashes(name)] }
