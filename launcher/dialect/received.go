package dialect

import (
	"slices"

	"llamasweep/receipts"
	"llamasweep/receipts/settings"
)

// Change is a difference between the arguments that a wrapper was given and those that its
// server received. Each side is a flag with its values. One is empty if the wrapper added
// or dropped the flag.
type Change struct{ Given, Received []string }

// Changes compares the two lists of arguments as the server reads them: the last of a flag
// counts, under any spelling, and the largest --n-cpu-moe or --n-cpu-ffn. The flags that say how to reach the
// server are left out.
func (d *Dialect) Changes(givenWords, receivedWords []string) (changes []Change) {
	given, received := d.deciding(givenWords), d.deciding(receivedWords)
	for _, ours := range given {
		at := slices.IndexFunc(received, func(theirs Arg) bool { return equal(&ours, &theirs) })
		if at < 0 {
			at = slices.IndexFunc(received, func(theirs Arg) bool { return same(&ours, &theirs) })
			if at < 0 {
				changes = append(changes, Change{Given: ours.spelled()})
				continue
			}
			changes = append(changes, Change{ours.spelled(), received[at].spelled()})
		}
		received = slices.Delete(received, at, at+1)
	}
	for _, theirs := range received {
		changes = append(changes, Change{Received: theirs.spelled()})
	}
	return changes
}

// SameOption reports whether two flags set the same thing, as --mmap and --no-mmap do.
func (d *Dialect) SameOption(a, b string) bool {
	first, second := d.find(a), d.find(b)
	return first != nil && second != nil && first.option == second.option
}

// Split returns the arguments that some words spell, as they stand.
func (d *Dialect) Split(words []string) (args []Arg) {
	line := Line{dialect: d}
	for len(words) > 0 {
		var arg Arg
		arg, words = line.next(words)
		args = append(args, arg)
	}
	return args
}

// deciding returns the arguments among words that decide how the server computes.
func (d *Dialect) deciding(words []string) (args []Arg) {
	for _, arg := range d.Split(words) {
		setting := arg.flag.setting
		if setting != nil && (setting.Serving || slices.Contains(outsideComputing, setting)) {
			continue
		}
		if slices.Contains(settings.LayersOnCPU, setting) && slices.ContainsFunc(args, func(earlier Arg) bool {
			return same(&earlier, &arg) && MovesMore(earlier.Name, earlier.value(), setting, receipts.Or(wholeNumber(arg.value()), 0))
		}) {
			continue
		}
		if isList := setting != nil && setting.Repeats != settings.Replaces; !isList {
			args = slices.DeleteFunc(args, func(earlier Arg) bool { return same(&earlier, &arg) })
		}
		args = append(args, arg)
	}
	return args
}

// MovesMore reports whether a flag or a variable keeps more on the CPU than one of settings.LayersOnCPU
// does with so many layers. It then decides wherever it stands, since no other flag moves them back.
func MovesMore(name, value string, than *settings.Setting, layers int) bool {
	s := settings.Spelled(name)
	return s == settings.AllCPUMoE && than == settings.CPUMoE && !isOff(value) || s == than && receipts.Or(wholeNumber(value), 0) > layers
}

var outsideComputing = []*settings.Setting{settings.APIKey, settings.KeyFile, settings.Verbosity, settings.Metrics}

func equal(a, b *Arg) bool { return a.Meaning() == b.Meaning() && slices.Equal(a.Values, b.Values) }

func (a Arg) spelled() []string { return append([]string{a.Name}, a.Values...) }
