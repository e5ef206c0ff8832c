package dialect

import (
	"math"
	"slices"
	"strings"

	"llamasweep/receipts/settings"
)

// Usual returns a dialect with every spelling that we understand and no defaults,
// for reading the settings in a command whose engine cannot be asked.
func Usual() *Dialect {
	d := &Dialect{flags: map[string]*flag{}}
	for _, s := range settings.All {
		names := slices.Clone(s.Flags)
		slices.Reverse(names) // a help puts each short name before its long one
		spec := strings.Join(names, ", ")
		if s == settings.FlashAttn || s == settings.Fit {
			spec += " on|off"
		}
		d.addEntry(spec, "")
	}
	d.matchSettings()
	d.addUnstated()
	d.defaultBatch = math.MaxInt
	return d
}

// TakesValue reports whether the engine's help shows a value after a flag.
func (d *Dialect) TakesValue(name string) bool {
	f := d.find(name)
	return f != nil && f.arity > 0
}
