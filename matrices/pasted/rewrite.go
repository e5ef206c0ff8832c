package pasted

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"llamasweep/receipts/settings"
)

// A text is rewritten by trial. The places that look as if they set a flag are edited one at
// a time, the nearest to the entry first, and the text is read again. An edit is kept only if
// it changes that flag of that entry and nothing else. So the readers alone know what a
// variable, a macro or a quote means.

// maxTrials bounds the edits of one kind that are tried for one flag.
const maxTrials = 200

// draft is a text on its way to having other flags, and what was read from it.
type draft struct {
	in Input
	// text is in.Data, and newline is how its lines end.
	text, newline string
	listing
	index   int // of the entry being changed
	command *Command
	flags   Flags
}

func newDraft(in Input, index int) (*draft, error) {
	l, err := list(in)
	if err != nil {
		return nil, err
	} else if index >= len(l.entries) {
		return nil, ErrNoServer
	}
	c, err := l.entries[index].read()
	if err != nil {
		return nil, err
	}
	d := &draft{in, string(in.Data), "\n", l, index, c, FlagsOf(c.Args, c.Env)}
	if strings.Contains(d.text, "\r\n") {
		d.newline = "\r\n"
	}
	return d, nil
}

// Rewrite returns the text in which the entry at a place among them, counted from 0, has
// the wanted uses for each of the keys. All else keeps its bytes and its meaning.
func Rewrite(in Input, index int, want Flags, keys []string) ([]byte, error) {
	if bytes.IndexByte(in.Data, 0) >= 0 {
		return nil, errors.New("it is saved as UTF-16, which a patch cannot change; save it as UTF-8")
	}
	d, err := newDraft(in, index)
	if err != nil {
		return nil, err
	}
	// What cannot be overridden comes first, since it may write out a macro that holds the rest.
	overridable := func(key string) bool { return len(want[key]) > 0 && !addsUp(settings.Spelled(key)) }
	first := slices.DeleteFunc(slices.Clone(keys), overridable)
	for _, key := range append(first, slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !overridable(key) })...) {
		next := d.change(key, want[key])
		if next == nil {
			return nil, fmt.Errorf("no edit of it turns %s into %s for this entry alone", d.flags[key], want[key])
		}
		d = next
	}
	return d.in.Data, nil
}

// change returns the draft in which a key has the value of some uses, or nil. It prefers
// the smallest edit, and writes a shared macro out only if nothing else will do.
func (d *draft) change(key string, want Uses) *draft {
	goal := Flags{key: want}.Value(key)
	if s := settings.Spelled(key); d.entry == sectionEntry && len(want) > 1 && s != nil && s.Repeats == settings.AddsAsCommaList {
		want = Uses{{want[0][0], goal}} // a preset has one line for a key
	}
	reached := func(next *draft) bool { return next.flags.Value(key) == goal }
	for range maxMacroDepth {
		old := d.flags[key]
		if len(old) > 0 && len(want) == 1 && len(old[len(old)-1]) == 2 && len(want[0]) == 2 {
			last := old[len(old)-1]
			if next := d.try(d.replacements(last, want[0][1]), key, reached); next != nil {
				return next
			}
			if settings.IsFlag(last[0]) || d.entry == sectionEntry {
				want = Uses{{last[0], want[0][1]}} // the user's own spelling
			}
		}
		without := d.remove(key)
		if next := without.add(key, want); next != nil && reached(next) {
			return next
		}
		if len(want) == 0 && d.entry == sectionEntry && len(without.flags[key]) > 0 { // a switch of [*]
			return without.try(without.additions([]string{without.flags[key][0][0], "false"}), key, reached)
		}
		if len(without.flags[key]) == 0 {
			return nil
		}
		if d = d.try(d.expansions(without.flags[key][0][0]), "", func(*draft) bool { return true }); d == nil {
			return nil
		}
	}
	return nil
}

// remove takes out all the uses of a key that are the entry's own.
func (d *draft) remove(key string) *draft {
	for _, use := range d.flags[key] {
		if next := d.try(d.removals(use), key, func(next *draft) bool { return len(next.flags[key]) < len(d.flags[key]) }); next != nil {
			d = next
		}
	}
	return d
}

func (d *draft) add(key string, uses Uses) *draft {
	for i, use := range uses {
		goal := Flags{key: uses[:i+1]}.Value(key)
		if d = d.try(d.additions(use), key, func(next *draft) bool { return next.flags.Value(key) == goal }); d == nil {
			return nil
		}
	}
	return d
}

// try returns the draft after the first edit that is accepted and changes nothing but a key, or nil.
func (d *draft) try(edits []edit, key string, accept func(*draft) bool) *draft {
	for _, e := range edits[:min(len(edits), maxTrials)] {
		in := d.in
		in.Data = slices.Concat(in.Data[:e.start], []byte(e.text), in.Data[e.end:])
		if next, err := newDraft(in, d.index); err == nil && accept(next) && next.apartFrom(key) == d.apartFrom(key) {
			return next
		}
	}
	return nil
}

// lineNumber matches the numbers that change when a line is added above.
var lineNumber = regexp.MustCompile(`(?i)line[: ]\d+`)

// apartFrom describes all that was read, but for one key of the entry. It includes the notes,
// which tell where the reader was more lenient than a shell.
func (d *draft) apartFrom(key string) string {
	var all strings.Builder
	flags := maps.Clone(d.flags)
	delete(flags, key)
	notes := slices.DeleteFunc(slices.Clone(d.command.Notes), func(note string) bool { return strings.HasPrefix(note, "$(nproc)") })
	fmt.Fprintf(&all, "%q %q %q %q %q", d.command.Program, d.command.Dir, map[string]Uses(flags), notes, d.entries[d.index].otherCommands)
	for i, e := range d.entries {
		if i == d.index {
			continue
		}
		if c, _ := e.read(); c != nil { // that of another program comes with an error
			fmt.Fprintf(&all, "\n%q %q", c.words, map[string]Uses(FlagsOf(c.Args, c.Env)))
		}
	}
	return lineNumber.ReplaceAllString(all.String(), "")
}
