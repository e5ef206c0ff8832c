package dialect

import (
	"math"
	"slices"
	"strings"
)

// Usual returns a dialect with every spelling that we understand and no defaults,
// for reading the settings in a command whose engine cannot be asked.
func Usual() *Dialect {
	d := &Dialect{flags: map[string]*flag{}}
	for r, names := range spellings {
		spec := strings.Join(slices.DeleteFunc(strings.Fields(names), func(name string) bool { return !IsFlag(name) }), ", ")
		if role(r) == flashAttn || role(r) == fit {
			spec += " on|off"
		}
		d.addEntry(spec, "")
	}
	d.assignRoles()
	d.defaultBatch = math.MaxInt
	return d
}

// TakesValue reports whether the engine's help shows a value after a flag.
func (d *Dialect) TakesValue(name string) bool {
	f := d.find(name)
	return f != nil && f.arity > 0
}
