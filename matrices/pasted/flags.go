package pasted

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"llamasweep/receipts/settings"
)

// Flags holds what a command sets, under a key that all spellings of a flag share.
type Flags map[string]Uses

// Uses are the places in a command that set one thing, in the order in which a server
// reads them. Each is a flag or a variable's name, and then its values.
type Uses [][]string

// FlagsOf sorts a server's arguments and its NAME=value entries. It leaves out the
// variables that no engine reads.
func FlagsOf(args, env []string) Flags {
	flags := Flags{}
	for _, entry := range env {
		if name, value, _ := strings.Cut(entry, "="); forEngine(name) {
			flags[keyOf(name)] = append(flags[keyOf(name)], []string{name, value})
		}
	}
	for _, use := range usesIn(args) {
		flags[keyOf(use[0])] = append(flags[keyOf(use[0])], use)
	}
	return flags
}

func usesIn(args []string) (uses Uses) {
	for _, word := range args {
		if last := len(uses) - 1; last >= 0 && !settings.IsFlag(word) {
			uses[last] = append(uses[last], word)
		} else {
			uses = append(uses, strings.SplitN(word, "=", 2))
		}
	}
	return uses
}

func keyOf(name string) string {
	if s := settings.Spelled(name); s != nil {
		return s.Flags[0]
	}
	return settings.WithDashes(name)
}

// Split divides a server's command into its program, with any wrappers, and its arguments.
func Split(words []string) (program, args []string) {
	at := serverAt(words)
	if at == 0 {
		at = max(slices.IndexFunc(words, settings.IsFlag), 0)
	}
	return words[:at], words[at:]
}

// negated matches the flags and variables that switch something off.
var negated = regexp.MustCompile(`^(?:--?no-|-ndio$|LLAMA_ARG_NO_)`)

// Value returns what a server makes of a key's uses. It is equal for uses that act alike.
func (f Flags) Value(key string) string {
	s, uses := settings.Spelled(key), f[key]
	var values []string
	for _, use := range uses {
		value := strings.Join(use[1:], " ")
		if len(use) == 1 || s == settings.FlashAttn && (value == "1" || value == "true") {
			value = "on"
		}
		if negated.MatchString(use[0]) {
			value = "not " + value
		}
		values = append(values, value)
	}
	switch {
	case len(values) == 0:
		return defaultOf(s)
	case slices.Contains(settings.LayersOnCPU, s):
		return slices.MaxFunc(values, func(a, b string) int { return number(a) - number(b) })
	case addsUp(s):
		return strings.Join(values, ",")
	}
	return values[len(values)-1]
}

// addsUp reports whether a later use of a setting leaves an earlier one in force.
func addsUp(s *settings.Setting) bool {
	return slices.Contains(settings.LayersOnCPU, s) || s == settings.SpecType || s != nil && s.Repeats != settings.Replaces
}

func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

// defaultOf returns the value that every build gives a setting, or "".
func defaultOf(s *settings.Setting) string {
	switch {
	case s == nil:
		return ""
	case s.Default != nil:
		return strconv.Itoa(*s.Default)
	case s == settings.KType || s == settings.VType:
		return "f16"
	case s == settings.Mmap:
		return "on"
	}
	return ""
}

// Differences returns the keys whose values differ, sorted.
func (f Flags) Differences(other Flags) []string {
	both := maps.Clone(f)
	maps.Copy(both, other)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(both)), func(key string) bool { return f.Value(key) == other.Value(key) })
}

func (u Uses) String() string {
	if len(u) == 0 {
		return "nothing"
	}
	return strings.Join(slices.Concat(u...), " ")
}

// PlacementOrder lists the kinds of flag that place tensors, as they first come among
// arguments. The first rule that matches a tensor places it.
func PlacementOrder(args []string) (keys []string) {
	flags := FlagsOf(args, nil)
	for _, word := range args {
		s, key := settings.Spelled(word), keyOf(word)
		places := s == settings.OverrideTensor || slices.Contains(settings.LayersOnCPU, s) || s == settings.AllCPUMoE
		if places && flags.Value(key) != defaultOf(s) && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}
